package workspace_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json"
	"go.uber.org/goleak"

	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/tool/internal/tooltest"
	"github.com/agentlog/agentlog/runtime/tool/workspace"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var check = tooltest.Check

type (
	files map[string]string
	args  map[string]any
)

type rig struct {
	*testing.T
	*workspace.Workspace
	dir string
}

func newRig(t *testing.T, content files, options ...workspace.Option) rig {
	return openRig(t, fill(t.TempDir(), content), options...)
}

func openRig(t *testing.T, dir string, options ...workspace.Option) rig {
	w := tooltest.Must(workspace.Open(dir, options...))
	t.Cleanup(func() { check(w.Close()) })
	return rig{t, w, tooltest.Must(filepath.Abs(dir))}
}

func fill(dir string, content files) string {
	for name, text := range content {
		path := filepath.Join(dir, name)
		check(os.MkdirAll(filepath.Dir(path), 0o777))
		check(os.WriteFile(path, []byte(text), 0o666))
	}
	return dir
}

func (r rig) path(name string) string { return filepath.Join(r.dir, name) }

func (r rig) call(tool string, a args) tooltest.Result {
	r.Helper()
	return tooltest.Call(r.T, r.Tools(), tool, string(tooltest.Must(json.Marshal(a))))
}

func (r rig) read(path string) tooltest.Result { return r.call("read_file", args{"path": path}) }

func (r rig) write(path, content string) tooltest.Result {
	return r.call("write_file", args{"path": path, "content": content})
}

func (r rig) edit(path, from, to string) tooltest.Result {
	return r.call("edit_file", args{"path": path, "old_string": from, "new_string": to})
}

func (r rig) shell(command string) tooltest.Result { return r.call("shell", args{"command": command}) }

func (r rig) content(name string) string { return string(tooltest.Must(os.ReadFile(r.path(name)))) }

func (r rig) expectFile(name, want string) {
	r.Helper()
	if got := r.content(name); got != want {
		r.Errorf("%s holds %.200q, want %.200q", name, got, want)
	}
}

// expectRefused tries a path on every file tool.
func (r rig) expectRefused(path, why string) {
	r.Helper()
	r.read(path).Fails(why)
	r.write(path, "changed").Fails(why)
	r.edit(path, "private", "changed").Fails(why)
	r.call("list_files", args{"path": path}).Fails(why)
	r.call("search", args{"path": path, "pattern": "."}).Fails(why)
}

// folded gives a test the parts of a state that are not public.
func folded(s *projector.State) *fold.State { return (*fold.State)(s) }
