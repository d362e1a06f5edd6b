package workspace_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/policy"
	"github.com/agentlog/agentlog/runtime/runtimetest"
	"github.com/agentlog/agentlog/runtime/tool/internal/tooltest"
	"github.com/agentlog/agentlog/runtime/tool/workspace"
)

func TestASessionsScopeFollowsItsWorkspace(t *testing.T) {
	first, second := tooltest.Must(filepath.EvalSymlinks(t.TempDir())), t.TempDir()
	link := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(first, link); err != nil {
		t.Skip(err)
	}
	write := func(dir, name string) runtime.Reply {
		return runtimetest.Call("write_file", string(tooltest.Must(json.Marshal(map[string]string{"path": filepath.Join(dir, name), "content": "x"}))))
	}
	model := runtimetest.Script(
		write(link, "src/a"), write(first, "src/b"), write(first, "c"), runtimetest.Say("Done."),
		write(second, "src/d"), write(second, "e"), runtimetest.Say("Done."))
	log, rules := logtest.Open(t), policy.MustParse("default: allow\ndrift: {scope: {write_paths: src, then: block}}")
	for _, dir := range []string{link, second} {
		files := tooltest.Must(workspace.Open(dir))
		rt := tooltest.Must(runtime.Open(t.Context(), log, runtime.Agent{Name: "a", Model: model, Policy: rules, Tools: files.Tools()}))
		tooltest.Must(rt.Send(t.Context(), "s", "Go on."))
		tooltest.Check(rt.Close())
		tooltest.Check(files.Close())
		if got := folded(tooltest.Must(projector.Load(t.Context(), log, "s"))).Folder(); got != dir {
			t.Errorf("the session's folder is %q, want %q", got, dir)
		}
	}
	for name, want := range map[string]bool{first + "/src/a": true, first + "/src/b": true, first + "/c": false, second + "/src/d": true, second + "/e": false} {
		if _, err := os.Stat(name); (err == nil) != want {
			t.Errorf("%s: %v", name, err)
		}
	}
	if result := replay.Exact("s", eventlog.Events(log.Read(t.Context(), "s", 0))); result.Verdict != replay.Unchanged {
		t.Errorf("it does not replay exactly: %+v", result)
	}
}
