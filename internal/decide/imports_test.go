package decide

import (
	"go/build"
	"slices"
	"strings"
	"testing"
)

// The list says what is allowed, so that a new way to reach the world is refused without being foreseen.
func TestImportsNothingThatReachesTheWorld(t *testing.T) {
	const module = "github.com/agentlog/agentlog/"
	allowed := []string{
		"cmp", "fmt", "slices", "strings", "eventlog", "internal/controls", "internal/fold", "internal/schema",
		"internal/idgen", // It derives ids by hashing, and draws none.
	}
	pkg, err := build.ImportDir(".", 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range pkg.Imports {
		if !slices.Contains(allowed, strings.TrimPrefix(path, module)) {
			t.Errorf("package decide imports %s; it must have no clock, randomness or I/O, so it may import only %v", path, allowed)
		}
	}
}
