package main_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"iter"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
)

const docsModule = "github.com/agentlog/agentlog"

// publicFiles are those of the packages that a user may import.
func publicFiles(yield func(name, text string) bool) {
	library := regexp.MustCompile(`^(eventlog|projector|runtime|replay)/.*\.go$`)
	for name, text := range repository() {
		if library.MatchString(name) && !strings.HasSuffix(name, "_test.go") && !strings.Contains(name, "/internal/") && !yield(name, text) {
			return
		}
	}
}

// docImports has the packages that an example may use without saying so, by name.
var docImports = sync.OnceValue(func() map[string]string {
	imports := map[string]string{
		"context": "context", "errors": "errors", "fmt": "fmt", "http": "net/http", "os": "os", "testing": "testing", "time": "time",
		"pgxpool": "github.com/jackc/pgx/v5/pgxpool", "slog": "log/slog",
	}
	for name := range publicFiles {
		imports[path.Base(path.Dir(name))] = docsModule + "/" + path.Dir(name)
	}
	return imports
})

func inAnExample(code string) bool {
	squeeze := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	for name, text := range repository() {
		if strings.HasSuffix(name, "_test.go") && strings.Contains(text, "\nfunc Example") && strings.Contains(squeeze(text), squeeze(code)) {
			return true
		}
	}
	return false
}

// asFile gives a block its imports, unless it is a whole file, and has the compiler report the page's own lines.
func asFile(p docPage, b docBlock) string {
	if strings.HasPrefix(b.text, "package ") {
		return fmt.Sprintf("//line %s:%d\n%s", p.name, b.line, b.text)
	}
	file, code := "package example\n", regexp.MustCompile(`// .*`).ReplaceAllString(b.text, "")
	for name, from := range docImports() {
		if regexp.MustCompile(`(^|[^.\w])` + name + `\.[A-Z]`).MatchString(code) {
			file += fmt.Sprintf("import %q\n", from)
		}
	}
	return fmt.Sprintf("%s//line %s:%d\n%s", file, p.name, b.line, b.text)
}

// compileBlocks builds each as a package of this module that only an overlay has, so the checkout is not written to.
func compileBlocks(t *testing.T, p docPage) error {
	dir, overlay := t.TempDir(), map[string]string{}
	args := []string{"build", "-overlay", filepath.Join(dir, "overlay.json")}
	for _, b := range p.blocks() {
		if b.language == "go" && !inAnExample(b.text) {
			folder, file := fmt.Sprint("./docs/line", b.line), filepath.Join(dir, fmt.Sprint(b.line, ".go"))
			check(os.WriteFile(file, []byte(asFile(p, b)), 0o600))
			overlay[filepath.Join(root, folder, "example.go")], args = file, append(args, folder)
		}
	}
	if len(overlay) == 0 {
		return nil
	}
	check(os.WriteFile(args[2], must(json.Marshal(map[string]any{"Replace": overlay})), 0o600))
	build := exec.CommandContext(t.Context(), "go", args...)
	build.Dir = root
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return nil
}

func TestDocsGoCompiles(t *testing.T) {
	t.Parallel()
	requireOfDocs(t, func(p docPage) error { return compileBlocks(t, p) }, fenced("go", "var _ = eventlog.Gone"))
}

// sourceFiles yields the Go files of every package, internal ones too, without their tests.
func sourceFiles(yield func(name, text string) bool) {
	for name, text := range repository() {
		if path.Ext(name) == ".go" && !strings.HasSuffix(name, "_test.go") && !yield(name, text) {
			return
		}
	}
}

// declaredNames has the fuzz targets, and what the files declare: as Name, as package.Name, and a member as Type.Name too.
func declaredNames(files iter.Seq2[string, string]) map[string]bool {
	names, fuzzer := map[string]bool{}, regexp.MustCompile(`\nfunc (Fuzz\w+)`)
	for _, text := range repository() {
		for _, target := range captures(fuzzer, text) {
			names[target] = true
		}
	}
	for name, text := range files {
		file := must(parser.ParseFile(token.NewFileSet(), name, text, parser.SkipObjectResolution))
		declare := func(within string, idents ...*ast.Ident) {
			for _, ident := range idents {
				names[ident.Name], names[within+"."+ident.Name] = true, true
			}
		}
		within := file.Name.Name
		ast.Inspect(file, func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.FuncDecl:
				declare(ownerOf(node, file.Name.Name), node.Name)
				return false
			case *ast.ValueSpec:
				declare(file.Name.Name, node.Names...)
			case *ast.TypeSpec:
				declare(file.Name.Name, node.Name)
				within = node.Name.Name
			case *ast.Field:
				declare(within, node.Names...)
			}
			return true
		})
	}
	return names
}

func ownerOf(f *ast.FuncDecl, pkg string) string {
	if f.Recv == nil {
		return pkg
	}
	receiver := f.Recv.List[0].Type
	if pointer, ok := receiver.(*ast.StarExpr); ok {
		receiver = pointer.X
	}
	return fmt.Sprint(receiver)
}

// architecturePage is for maintainers, so it alone may name what internal packages declare.
const architecturePage = "docs/architecture.md"

// namesInTheSource checks every name that has a capital letter in it, exported or not.
func namesInTheSource(p docPage) (err error) {
	names, goName := declaredNames(sourceFiles), regexp.MustCompile(`^(\w+\.)?[a-z]*[A-Z][A-Za-z]*[a-z]$`)
	for _, span := range p.spans() {
		if goName.MatchString(span) && !names[span] {
			err = errors.Join(err, fmt.Errorf("no package declares %s", span))
		}
	}
	return err
}

// isClientsName reports whether a name is that of a hook or a tool of Claude Code or Codex, which the guard has as a string.
func isClientsName(name string) bool {
	for file, text := range repository() {
		if path.Dir(file) == "internal/guard" && !strings.HasSuffix(file, "_test.go") && strings.Contains(text, `"`+name+`"`) {
			return true
		}
	}
	return false
}

func TestDocsGoNamesAreDeclared(t *testing.T) {
	t.Parallel()
	names, goName := declaredNames(publicFiles), regexp.MustCompile(`^(?:(\w+)\.)?[A-Z]\w*[a-z]$`)
	requireOfDocs(t, func(p docPage) (err error) {
		if p.name == architecturePage {
			return namesInTheSource(p)
		}
		for _, span := range p.spans() {
			match := goName.FindStringSubmatch(span)
			if match == nil || names[span] || strings.Contains(span, "_") || isClientsName(span) {
				continue
			}
			if within := match[1]; within == "" || token.IsExported(within) || strings.HasPrefix(docImports()[within], docsModule) {
				err = errors.Join(err, fmt.Errorf("no public package declares %s", span))
			}
		}
		return err
	}, "`runtime.Gone`", "`eventlog.Decide`", "`Agent.BeforeTool`", "`WithNothing`")
}

// A weak check, which still finds a field, key, event or variable that was misspelt or has gone.
func TestDocsKeysAndVariablesAreInTheSource(t *testing.T) {
	t.Parallel()
	known, word := map[string]bool{}, regexp.MustCompile(`\w+`)
	for name, text := range repository() {
		for _, w := range word.FindAllString(text, -1) {
			known[w] = known[w] || path.Ext(name) != ".md"
		}
	}
	key := regexp.MustCompile("`[a-z]+(_[a-z]+)+`|AGENTLOG_\\w+")
	requireOfDocs(t, func(p docPage) (err error) {
		for _, named := range key.FindAllString(p.text, -1) {
			if !known[strings.Trim(named, "`")] {
				err = errors.Join(err, fmt.Errorf("the source has no %s", named))
			}
		}
		return err
	}, "`turns_per_massage`", "$AGENTLOG_GONE")
}
