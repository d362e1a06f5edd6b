package properties

import (
	"go/ast"
	"go/doc"
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/projector"
)

// These limits keep the code small enough to learn. At one of them, divide a package or move a name under internal.
const (
	maxFilesInPackage = 30
	maxStateMethods   = 25
	maxExportedFuncs  = 420 // functions and methods of all public packages, apart from each event's Kind
)

func TestNoPackageHasTooManyFiles(t *testing.T) {
	for _, p := range packages() {
		if p.path() == "" {
			continue
		}
		files := must(filepath.Glob(filepath.Join(p.Dir, "*.go"))) // with those for other systems
		files = slices.DeleteFunc(files, func(name string) bool { return strings.HasSuffix(name, "_test.go") })
		if len(files) > maxFilesInPackage {
			t.Errorf("%s has %d source files, and may have %d", p.path(), len(files), maxFilesInPackage)
		}
	}
}

func TestThePublicAPIStaysSmall(t *testing.T) {
	if n := reflect.TypeFor[*projector.State]().NumMethod(); n > maxStateMethods {
		t.Errorf("projector.State has %d methods, and may have %d", n, maxStateMethods)
	}
	exported := 0
	for _, p := range packages() {
		if p.public() {
			exported += exportedFuncs(p)
		}
	}
	t.Logf("the public packages export %d functions and methods", exported)
	if exported > maxExportedFuncs {
		t.Errorf("they may export %d", maxExportedFuncs)
	}
}

// exportedFuncs counts the functions and methods in a package's documentation, apart from those named Kind.
func exportedFuncs(p listed) int {
	positions := token.NewFileSet()
	var files []*ast.File
	for _, name := range p.GoFiles {
		files = append(files, must(parser.ParseFile(positions, filepath.Join(p.Dir, name), nil, parser.SkipObjectResolution)))
	}
	documented := must(doc.NewFromFiles(positions, files, p.ImportPath))
	funcs := documented.Funcs
	for _, declared := range documented.Types {
		funcs = slices.Concat(funcs, declared.Funcs, declared.Methods)
	}
	return len(slices.DeleteFunc(funcs, func(f *doc.Func) bool { return f.Name == "Kind" }))
}
