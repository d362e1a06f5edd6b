package realpath_test

import (
	"path/filepath"
	"testing"

	"github.com/agentlog/agentlog/internal/realpath"
)

func TestWithinComparesWholeNames(t *testing.T) {
	for _, c := range []struct {
		path, folder string
		want         bool
	}{{"/a", "/a", true}, {"/a/b", "/a", true}, {"/a/b", "/a/", true}, {"/a", "/", true}, {"/ab", "/a", false}, {"/a", "/a/b", false}} {
		if got := realpath.Within(filepath.FromSlash(c.path), filepath.FromSlash(c.folder)); got != c.want {
			t.Errorf("Within(%q, %q) = %t", c.path, c.folder, got)
		}
	}
}
