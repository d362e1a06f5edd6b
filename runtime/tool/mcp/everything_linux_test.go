package mcp_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/runtime/tool/mcp"
)

// everything is the protocol's reference server. It has tools that fetch URLs and print the environment,
// so it runs with no network, and with nothing in its environment but a home of its own.
func everything(t *testing.T) mcp.Server {
	program := os.Getenv("AGENTLOG_TEST_MCP_EVERYTHING")
	if program == "" {
		t.Skip("AGENTLOG_TEST_MCP_EVERYTHING does not name the program of @modelcontextprotocol/server-everything")
	}
	node, err := exec.LookPath("node")
	check(err)
	home := t.TempDir()
	return mcp.Server{Name: "all", Dir: home, Command: []string{"unshare", "--net", "--map-root-user", "env", "-i", "HOME=" + home, node, program, "stdio"}}
}

func TestTheEverythingServer(t *testing.T) {
	r := connect(t, everything(t))
	prompt := promptWith(t, logtest.Open(t), r.Tools())
	if !strings.Contains(prompt, `MCP server "all"`) || !strings.Contains(prompt, "Everything Server") {
		t.Errorf("the prompt is %s", prompt)
	}
	r.call("all_simulate-research-query", tea).Has("Research Report: tea")
	r.call("all_echo", `{"message":"hello"}`).Has("hello")
	if content := r.call("all_get-tiny-image", "{}").Content; len(content) != 3 || content[1].Media == nil {
		t.Errorf("the image came as %+v", content)
	}
}

func TestTheEverythingServersTaskIsInDoubtIfItTakesTooLong(t *testing.T) {
	server := everything(t)
	server.Timeout = 2 * time.Second // the task takes four
	_, err := connect(t, server).CallAsTask(t.Context(), "simulate-research-query", tea)
	expectError(t, err, true, "timed out")
}
