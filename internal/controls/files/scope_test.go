package files_test

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls/files"
)

func TestAScopesStarTakesInSlashesAndItsDoubleStarWholeFolders(t *testing.T) {
	joined := func(parts ...string) *rapid.Generator[string] {
		return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(parts), 1, 4), func(parts []string) string { return strings.Join(parts, "/") })
	}
	rapid.Check(t, func(t *rapid.T) {
		entry := joined("a", "b", "*", "a*", "*b", "a*b", "**").Draw(t, "folders") + "/" + joined("a", "*b", "a*b").Draw(t, "rest")
		name := joined("a", "b", "ab", "ba", "aab").Draw(t, "start") + "/" + joined("a", "b", "ab").Draw(t, "end")
		meaning := regexp.MustCompile("^" + strings.NewReplacer("**/", "(.*/)?", "*", ".*").Replace(entry) + "(/.*)?$")
		if got := files.NewFolder(eventlog.Folder{}, "").Named(name).Within(entry); got != meaning.MatchString(name) {
			t.Fatalf("%s within %s: got %t", name, entry, got)
		}
	})
}

func BenchmarkADeepPathOutsideAScope(b *testing.B) {
	f := files.NewFolder(eventlog.Folder{Path: "/app"}, "").Named(strings.Repeat("a/", 100) + "x")
	for b.Loop() {
		f.Within("*/a*/a*/*.md")
	}
}
