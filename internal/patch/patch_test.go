package patch_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/internal/patch"
)

const (
	openAIPatch = "*** Begin Patch\n*** Update File: a\n*** Move to: ./b\n@@\n-x\n+*** Add File: no\n*** Delete File: c d\n*** End Patch\n"
	unifiedDiff = "--- a/s/x\t2020-01-01\n+++ b/s/x\n@@ -1,2 +1,2 @@\n--- no\n+++ no\n same\n--- /dev/null\n+++ b/y\n@@ -0,0 +1 @@\n+y\n"
)

func TestFiles(t *testing.T) {
	for text, want := range map[string][]string{
		openAIPatch: {"a", "b", "c d"},
		strings.ReplaceAll(unifiedDiff, "\n", "\r\n"):                     {"s/x", "y"},
		"diff --git a/x y b/z w\nrename from x y\nrename to z w\n":        {"z w", "x y"},
		"diff --git \"a/\\303\\251\" \"b/\\303\\251\"\nold mode 100644\n": {"é"},
		"--- a heading\nand text\n":                                       nil,
	} {
		if got := patch.Files(text, patch.GuessStrip); !slices.Equal(got, want) {
			t.Errorf("the files of %q are %q, want %q", text, got, want)
		}
	}
}
