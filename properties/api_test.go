package properties

import (
	"flag"
	"fmt"
	"go/constant"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var promise = flag.Bool("promise", false, "add what is newly exported to "+apiFile)

// apiFile has a line for each thing that a program may rely on. Lines are added, and never changed or removed.
const apiFile = "testdata/api.txt"

func TestTheAPIOnlyGrows(t *testing.T) {
	promised, now := strings.FieldsFunc(string(must(os.ReadFile(apiFile))), func(r rune) bool { return r == '\n' || r == '\r' }), exported()
	for _, line := range without(promised, now) {
		t.Errorf("a program may rely on this, and it is gone or changed:\n%s", line)
	}
	added := without(now, promised)
	if *promise {
		all := slices.Sorted(slices.Values(slices.Concat(promised, added)))
		check(os.WriteFile(apiFile, []byte(strings.Join(all, "\n")+"\n"), 0o644))
	} else if len(added) > 0 {
		t.Errorf("if these are worth keeping for good, run go test ./properties -run API -promise:\n%s", strings.Join(added, "\n"))
	}
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}

func exported() (lines []string) {
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(packages()[slices.IndexFunc(packages(), func(p listed) bool { return p.ImportPath == path })].Export)
	})
	for _, p := range packages() {
		if slices.Contains(withKeys, p.path()) {
			lines = append(lines, keysOf(p)...)
		}
		if !p.public() {
			continue
		}
		api := apiLister{pkg: must(compiled.Import(p.ImportPath)), path: p.path()}
		for _, name := range api.pkg.Scope().Names() {
			if token.IsExported(name) {
				api.object(api.pkg.Scope().Lookup(name))
			}
		}
		lines = append(lines, api.lines...)
	}
	return lines
}

// withKeys are the packages whose own types spell the keys of policy files, agent files and the commands' JSON.
var withKeys = []string{"runtime/policy", "cmd/agentlog", "cmd/agentlog/internal/recipe", "cmd/agentlog/internal/view"}

// keysOf sees a key leave a package, but not one document among several that have it.
func keysOf(p listed) (lines []string) {
	tag := regexp.MustCompile(`(?:json|yaml):"(\w+)`)
	for _, file := range p.GoFiles {
		for _, match := range tag.FindAllStringSubmatch(string(must(os.ReadFile(filepath.Join(p.Dir, file)))), -1) {
			lines = append(lines, p.path()+" key "+match[1])
		}
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

// apiLister describes what one package exports.
type apiLister struct {
	pkg   *types.Package
	path  string
	lines []string
}

func (a *apiLister) add(name string, words ...string) {
	a.lines = append(a.lines, strings.TrimSpace(a.path+" "+name+" "+strings.Join(words, " ")))
}

func (a *apiLister) object(o types.Object) {
	switch o := o.(type) {
	case *types.Const:
		value := "" // a number is a limit or a version, and may rise
		if o.Val().Kind() == constant.String {
			value = o.Val().ExactString()
		}
		a.add(o.Name(), "const", a.typeOf(o.Type()), value)
	case *types.Var:
		a.add(o.Name(), "var", a.typeOf(o.Type()))
	case *types.Func:
		a.add(o.Name(), a.typeOf(o.Type()))
	case *types.TypeName:
		if o.IsAlias() {
			a.add(o.Name(), "=", a.typeOf(types.Unalias(o.Type())))
		} else {
			a.named(o.Name(), o.Type())
		}
	}
}

func (a *apiLister) named(name string, t types.Type) {
	methods := types.NewMethodSet(types.NewPointer(t))
	switch under := t.Underlying().(type) {
	case *types.Struct:
		a.add(name, "struct")
		a.fields(name, under)
	case *types.Interface:
		methods = types.NewMethodSet(t)
		var all []string // on one line, since one more would break those who implement it
		for method := range under.Methods() {
			all = append(all, method.Name())
		}
		a.add(name, "interface", fmt.Sprint(all))
	default:
		a.add(name, "type", a.typeOf(under))
	}
	for method := range methods.Methods() {
		if method.Obj().Exported() {
			a.add(name+"."+method.Obj().Name(), a.typeOf(method.Type()))
		}
	}
}

func (a *apiLister) fields(name string, s *types.Struct) {
	for i := range s.NumFields() {
		field := s.Field(i)
		if inner, isStruct := field.Type().Underlying().(*types.Struct); isStruct && field.Embedded() && !field.Exported() {
			a.fields(name, inner)
		}
		if field.Exported() {
			kind, key := "field", reflect.StructTag(s.Tag(i)).Get("json")
			if field.Embedded() {
				kind = "embedded"
			}
			if key != "" {
				key = "json:" + key
			}
			a.add(name+"."+field.Name(), kind, a.typeOf(field.Type()), key)
		}
	}
}

// typeOf leaves out the names of a function's parameters, which no caller can rely on.
func (a *apiLister) typeOf(t types.Type) string {
	signature, isFunc := t.(*types.Signature)
	if !isFunc {
		return types.TypeString(t, func(p *types.Package) string {
			if p == a.pkg {
				return ""
			}
			return p.Name()
		})
	}
	var generic, params, results []string
	for p := range signature.TypeParams().TypeParams() {
		generic = append(generic, a.typeOf(p)+" "+a.typeOf(p.Constraint()))
	}
	for v := range signature.Params().Variables() {
		params = append(params, a.typeOf(v.Type()))
	}
	if last := len(params) - 1; signature.Variadic() {
		params[last] = "..." + strings.TrimPrefix(params[last], "[]")
	}
	for v := range signature.Results().Variables() {
		results = append(results, a.typeOf(v.Type()))
	}
	return "func" + enclosed("[", generic, "]") + "(" + strings.Join(params, ", ") + ")" + enclosed(" (", results, ")")
}

func enclosed(open string, items []string, end string) string {
	if len(items) == 0 {
		return ""
	}
	return open + strings.Join(items, ", ") + end
}
