//go:build unix

package workspace_test

import (
	"fmt"
	"testing"

	"github.com/agentlog/agentlog/runtime/tool/internal/tooltest"
	"github.com/agentlog/agentlog/runtime/tool/workspace"
)

// BenchmarkCommand runs a command that does nothing, so it shows what confining it and looking for credentials cost.
func BenchmarkCommand(b *testing.B) {
	for _, size := range []int{0, 20_000} {
		dir := b.TempDir()
		for i := range size {
			fill(dir, files{fmt.Sprintf("folder%d/file%d.go", i/20, i): ""})
		}
		for name, options := range map[string][]workspace.Option{"confined": nil, "unconfined": {workspace.NoSandbox()}} {
			b.Run(fmt.Sprintf("files=%d/%s", size, name), func(b *testing.B) {
				w := tooltest.Must(workspace.Open(dir, options...))
				defer w.Close()
				for b.Loop() {
					check(w.Check(b.Context(), "true"))
				}
			})
		}
	}
}
