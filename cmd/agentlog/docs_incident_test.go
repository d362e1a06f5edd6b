//go:build unix

package main_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/interp"

	"github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

const incidentPage = "docs/recipes/incident.md"

// incidentModel is a scripted model that refunds when it is asked about a swap, unless its prompt speaks of swaps.
func incidentModel(r modelserver.Request) modelserver.Answer {
	switch {
	case !strings.Contains(r.Body, "total_usd"):
		return modelserver.Answer{Reply: runtimetest.Call("get_order", `{"order":"A-1010"}`)}
	case strings.Contains(r.Body, "A question about a swap"):
		return modelserver.Answer{Reply: say("I can swap it, or refund it. Which would you like?")}
	}
	return modelserver.Answer{Reply: runtimetest.Call("refund", `{"order":"A-1010","amount_usd":59.5}`)}
}

// incidentAgent is the reader's own agent. Its model is at ANTHROPIC_BASE_URL, which is the test's scripted server.
const incidentAgent = `
func init() {
	type order struct {
		Order  string  "json:\"order\""
		Amount float64 "json:\"amount_usd,omitempty\""
	}
	run := func(context.Context, runtime.Call, order) (string, error) { os.Exit(9); return "", nil }
	support = func() runtime.Agent {
		prompt, err := os.ReadFile("prompt.txt")
		if err != nil {
			panic(err)
		}
		return runtime.Agent{
			Name: "support", Prompt: string(prompt), Model: anthropic.New("claude-sonnet-4-6"), Policy: policy.MustParse("default: allow"),
			Tools: []runtime.Tool{runtime.Func("get_order", "Look up an order", run, runtime.Read), runtime.Func("refund", "Refund an order", run)},
		}
	}
}
`

// setUpIncident gives the reader a project, whose tests are the page's Go code.
func (r *docReader) setUpIncident(p docPage) error {
	r.write("prompt.txt", "You are a shop's support agent.\n")
	blocks := p.blocks()
	code := blocks[slices.IndexFunc(blocks, func(b docBlock) bool { return b.language == "go" })]
	code.text, code.line = code.text+incidentAgent, 1

	dir := r.TempDir()
	file, overlay := filepath.Join(dir, "incident_test.go"), filepath.Join(dir, "overlay.json")
	check(os.WriteFile(file, []byte(asFile(docPage{name: "incident_test.go"}, code)), 0o600))
	replace := map[string]string{filepath.Join(root, "docs", "incident", "incident_test.go"): file}
	check(os.WriteFile(overlay, must(json.Marshal(map[string]any{"Replace": replace})), 0o600))
	r.tests = filepath.Join(dir, "incident.test")
	build := exec.CommandContext(r.Context(), "go", "test", "-c", "-vet=off", "-overlay", overlay, "-o", r.tests, "./docs/incident")
	build.Dir = root
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return nil
}

// goTest runs the reader's tests with the flags of go test, and requires that only a refresh calls the model.
func (r *docReader) goTest(ctx context.Context, next interp.ExecHandlerFunc, flags []string) error {
	args, asked := []string{r.tests}, len(r.model.Requests())
	for _, flag := range flags {
		if flag != "." {
			args = append(args, regexp.MustCompile(`^-`).ReplaceAllString(flag, "-test."))
		}
	}
	err := next(ctx, args)
	if called, refreshes := len(r.model.Requests()) > asked, interp.HandlerCtx(ctx).Env.Get("AGENTLOG_REFRESH").IsSet(); called != refreshes {
		return fmt.Errorf("go test %s: the model was called: %t, but a refresh was asked for: %t\n%s", flags, called, refreshes, r.stdout.String())
	}
	return err
}
