package properties

import (
	"slices"
	"testing"
)

// Each of these libraries would add many megabytes to the command, and many seconds to its first build.
func TestTheCommandLinksNoModelSDKAndNoGRPC(t *testing.T) {
	heavy := []string{"github.com/anthropics", "github.com/openai", "google.golang.org/grpc"}
	all := packages()
	command := all[slices.IndexFunc(all, func(p listed) bool { return p.path() == "cmd/agentlog" })]
	for _, library := range heavy {
		if slices.ContainsFunc(command.Deps, func(path string) bool { return within(path, library) }) {
			t.Errorf("the command depends on %s", library)
		}
	}
}
