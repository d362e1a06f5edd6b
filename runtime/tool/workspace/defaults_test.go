//go:build unix

package workspace_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/tool/internal/tooltest"
)

// converse has a scripted model make calls, and returns all that is then in the log as text.
func (r rig) converse(logPath string, rules *policy.Policy, replies ...runtime.Reply) string {
	log := tooltest.Must(eventlog.Open(logPath))
	defer log.Close()
	agent := runtime.Agent{Name: "a", Model: runtimetest.Script(append(replies, runtimetest.Say("Done."))...), Policy: rules, Tools: r.Tools()}
	rt := tooltest.Must(runtime.Open(r.Context(), log, agent))
	defer rt.Close()
	if end := tooltest.Must(rt.Send(r.Context(), "s", "The password is pw-51f0c7e2.")); end.Text != "Done." {
		r.Errorf("it has ended so: %+v", end)
	}
	var stored strings.Builder
	for record, err := range log.Read(r.Context(), "s", 0) {
		check(err)
		stored.Write(record.Data)
	}
	return stored.String()
}

func TestWithNoOptionTheLogThePolicyAndTheSecretsAreSafe(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	r := newRig(t, files{"policy.yaml": "default: allow", ".env": "DB_PASSWORD=pw-51f0c7e2"})
	stored := r.converse(r.path("log.db"), tooltest.Must(policy.Load(r.path("policy.yaml"))),
		runtimetest.Call("write_file", `{"path": "log.db", "content": ""}`),
		runtimetest.Call("write_file", `{"path": "policy.yaml", "content": ""}`),
		runtimetest.Call("shell", `{"command": "cat .env; echo 'default: deny' >policy.yaml"}`))
	if strings.Count(stored, "it is protected") != 2 || strings.Contains(stored, "pw-51f0c7e2") {
		t.Errorf("the log holds %q", stored)
	}
	if _, err := policy.Load(r.path("policy.yaml")); err == nil || !strings.Contains(err.Error(), "agentlog review") {
		t.Errorf("got %v", err)
	}
}

func TestWithNoOptionAConfinedCommandCannotReadTheLog(t *testing.T) {
	r, outside := newRig(t, nil), fill(t.TempDir(), files{"other": "other"})
	if r.Sandbox() != eventlog.SandboxLandlock {
		t.Skip("there is no Landlock")
	}
	r.converse(filepath.Join(outside, "log.db"), policy.MustParse("default: allow"), runtimetest.Call("shell", `{"command": "cat `+outside+`/* >seen"}`))
	r.expectFile("seen", "other")
}
