package workspace_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/tool/workspace"
)

// An agent writes a file in a folder that also holds its log, which it cannot touch. The model is scripted.
func Example() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "example"))
	defer os.RemoveAll(dir)
	log := must(eventlog.Open(filepath.Join(dir, "agentlog.db")))
	defer log.Close()
	files := must(workspace.Open(dir, workspace.Protect(log.Path())))
	defer files.Close()

	model := runtimetest.Script(runtimetest.Call("write_file", `{"path":"notes.txt","content":"Buy tea."}`), runtimetest.Say("Noted."))
	rt := must(runtime.Open(ctx, log, runtime.Agent{Name: "scribe", Model: model, Policy: policy.MustParse("default: allow"), Tools: files.Tools()}))
	defer rt.Close()
	fmt.Println(must(rt.Send(ctx, "errand", "Remind me to buy tea.")).Text)
	fmt.Printf("%s\n", must(os.ReadFile(filepath.Join(dir, "notes.txt"))))
	// Output:
	// Noted.
	// Buy tea.
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
