package properties

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

const module = "github.com/agentlog/agentlog/"

// listed is what go list says of a package.
type listed struct {
	ImportPath, Name, Dir, Doc string
	Imports, Deps              []string
	GoFiles, XTestGoFiles      []string
}

// path is the package's path in this module, or empty for another's.
func (p listed) path() string {
	if path, ours := strings.CutPrefix(p.ImportPath, module); ours {
		return path
	}
	return ""
}

// public reports whether a user can import the package, and gets something from it.
func (p listed) public() bool {
	return p.path() != "" && len(p.GoFiles) > 0 && p.Name != "main" && !slices.Contains(strings.Split(p.path(), "/"), "internal") &&
		!within(p.path(), "properties") && !within(p.path(), "fixtures")
}

func within(path, folder string) bool { return path == folder || strings.HasPrefix(path, folder+"/") }

// packages lists the module's packages, and all that they depend on.
var packages = sync.OnceValue(func() (all []listed) {
	list := exec.CommandContext(ctx, "go", "list", "-deps", "-json=ImportPath,Name,Dir,Doc,Imports,Deps,GoFiles,XTestGoFiles", "./...")
	list.Dir, list.Stderr = "..", os.Stderr
	for decoder := json.NewDecoder(bytes.NewReader(must(list.Output()))); decoder.More(); {
		var p listed
		check(decoder.Decode(&p))
		if all = append(all, p); p.path() != "" {
			must(os.ReadDir(p.Dir)) // so that go test keeps no result from before a file changed
		}
	}
	return all
})

// layers is the table of packages in docs/architecture.md. A package belongs to the longest folder that it is within.
var layers = [][]string{
	{"internal"},
	{"eventlog"},
	{
		"internal/clients", "internal/copymark", "internal/logfile", "internal/pricing", "internal/provider",
		"internal/tokencount", "internal/tuning",
		"internal/chatmsg", "internal/jsonfile", "internal/loose",
	},
	{"internal/fold"},
	{"internal/timeline", "internal/observed"},
	{"projector", "internal/telemetry"},
	{"internal/lineage", "internal/document", "internal/tally", "internal/wire"},
	{"internal/controls"},
	{"internal/decide", "internal/meter", "internal/runtimeext", "runtime/policy"},
	{"runtime"},
	{"internal/modelclient"},
	{"runtime/model"},
	{"replay/transcript", "replay/source"},
	{"internal/guard", "internal/search", "internal/totals", "internal/traffic", "runtime/record"},
	{"replay"},
	{"fixtures"},
	{"cmd"},
	{"properties"},
}

// layerOf returns the index of a package's layer, or -1 if it has none.
func layerOf(path string) int {
	layer, longest := -1, 0
	for i, folders := range layers {
		for _, folder := range folders {
			if within(path, folder) && len(folder) > longest {
				layer, longest = i, len(folder)
			}
		}
	}
	return layer
}

func TestAPackageImportsOnlyThoseAboveIt(t *testing.T) {
	for _, p := range packages() {
		if p.path() == "" {
			continue
		}
		if layerOf(p.path()) < 0 {
			t.Errorf("%s is in no layer", p.path())
		}
		for _, imported := range p.Imports {
			if path, ours := strings.CutPrefix(imported, module); ours && layerOf(path) > layerOf(p.path()) {
				t.Errorf("%s imports %s, which is in a later layer", p.path(), path)
			}
		}
	}
}

// confined names the folders that alone may import each SDK, driver, command-line or test library.
var confined = map[string][]string{
	"github.com/anthropics":           {"runtime/model/anthropic"},
	"github.com/openai":               {"runtime/model/openai"},
	"github.com/modelcontextprotocol": {"runtime/tool/mcp"},
	"github.com/jackc":                {"eventlog/postgres", "runtime/cluster"},
	"github.com/riverqueue":           {"runtime/cluster"},
	"go.opentelemetry.io":             {"internal/telemetry", "projector/otel", "cmd"},
	"github.com/spf13":                {"cmd"},
	"charm.land/lipgloss":             {"cmd"},
	"github.com/google/go-cmp":        {"eventlog/logtest", "replay/replaytest"},
	"pgregory.net/rapid":              {"eventlog/logtest", "replay/proptest"},
	"testing":                         {"eventlog/logtest", "eventlog/postgres/postgrestest", "runtime/runtimetest", "runtime/tool/internal/tooltest", "replay/replaytest", "replay/proptest"},
}

func TestSDKsAndDriversStayInTheirOwnPackages(t *testing.T) {
	for _, p := range packages() {
		core := slices.Contains([]string{"eventlog", "projector", "runtime", "replay"}, p.path())
		for library, folders := range confined {
			ofLibrary := func(path string) bool { return within(path, library) }
			allowed := slices.ContainsFunc(folders, func(folder string) bool { return within(p.path(), folder) })
			if p.path() != "" && !allowed && slices.ContainsFunc(p.Imports, ofLibrary) {
				t.Errorf("%s imports %s, which is for %v", p.path(), library, folders)
			}
			if core && slices.ContainsFunc(p.Deps, ofLibrary) {
				t.Errorf("%s depends on %s", p.path(), library)
			}
		}
	}
}

func TestEveryPublicPackageHasAnOverviewAndAnExample(t *testing.T) {
	for _, p := range packages() {
		if !p.public() {
			continue
		}
		if !strings.HasPrefix(p.Doc, "Package "+p.Name+" ") {
			t.Errorf("%s has no overview", p.path())
		}
		if !slices.ContainsFunc(p.XTestGoFiles, func(file string) bool {
			return bytes.Contains(must(os.ReadFile(filepath.Join(p.Dir, file))), []byte("\nfunc Example"))
		}) {
			t.Errorf("%s has no example", p.path())
		}
	}
}
