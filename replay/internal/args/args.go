// Package args compares the arguments of calls as JSON values, leaving out those that are to be ignored.
package args

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/canonical"
	"github.com/agentlog/agentlog/internal/sorting"
)

// Filter leaves arguments out. The zero Filter leaves none.
type Filter struct{ ignored []ignored }

type ignored struct {
	tool string // a glob
	keys []string
}

// Ignoring takes paths such as timestamp, items.*.id or book_*:note. Before a colon stands a glob of tools.
// The keys are joined by dots, an item of a list goes by its number from 0, and * is any one key or item.
func Ignoring(paths ...string) (f Filter, err error) {
	for _, text := range paths {
		tool, keys, ofTool := strings.Cut(text, ":")
		if !ofTool {
			tool, keys = "*", text
		}
		next := ignored{tool, strings.Split(keys, ".")}
		if _, err := path.Match(tool, ""); err != nil || tool == "" || slices.Contains(next.keys, "") || strings.ContainsAny(keys, "[]$,") {
			return Filter{}, fmt.Errorf("%.80q is not the path of an argument, such as timestamp, items.*.id or book_*:note", text)
		}
		f.ignored = append(f.ignored, next)
	}
	return f, nil
}

// Key is the same for calls to one tool whose arguments are equal, but for those that are ignored.
func (f Filter) Key(call eventlog.ToolCall) string { return call.Tool + " " + f.Canonical(call) }

// Canonical spells equal arguments the same. Large integers keep their digits. Text that is not JSON stays as it is.
func (f Filter) Canonical(call eventlog.ToolCall) string {
	value := jsontext.Value(call.Args)
	if !value.IsValid() {
		return call.Args
	}
	for _, ig := range f.ignored {
		if matched, _ := path.Match(ig.tool, call.Tool); matched {
			value = without(value, ig.keys)
		}
	}
	return canonical.JSON(string(value))
}

// without keeps the place of an item of a list, so that the later ones keep their numbers.
func without(value jsontext.Value, keys []string) jsontext.Value {
	members, isList := membersOf(value)
	if len(members) == 0 {
		return value
	}
	for name, member := range members {
		switch {
		case keys[0] != "*" && keys[0] != name:
		case len(keys) > 1:
			members[name] = without(member, keys[1:])
		case isList:
			members[name] = jsontext.Value("null")
		default:
			delete(members, name)
		}
	}
	if !isList {
		text, _ := json.Marshal(members) // its parts have been decoded
		return text
	}
	items := make([]jsontext.Value, len(members))
	for i := range items {
		items[i] = members[strconv.Itoa(i)]
	}
	text, _ := json.Marshal(items)
	return text
}

// membersOf is those of an object, or the items of a list by their numbers. It is nil for any other value.
func membersOf(value jsontext.Value) (members map[string]jsontext.Value, isList bool) {
	var items []jsontext.Value
	if value.Kind() == '{' && json.Unmarshal(value, &members) == nil || value.Kind() != '[' || json.Unmarshal(value, &items) != nil {
		return members, false
	}
	members = make(map[string]jsontext.Value, len(items))
	for i, item := range items {
		members[strconv.Itoa(i)] = item
	}
	return members, true
}

// Differing lists the paths at which the arguments of two calls differ, in a form that [Ignoring] takes.
// The empty path stands for the whole, as when one is not JSON.
func (f Filter) Differing(a, b eventlog.ToolCall) []string {
	const maxDepth = 16
	return differing("", jsontext.Value(f.Canonical(a)), jsontext.Value(f.Canonical(b)), maxDepth)
}

func differing(at string, a, b jsontext.Value, depth int) (paths []string) {
	if string(a) == string(b) {
		return nil
	}
	ofA, aIsList := membersOf(a)
	ofB, bIsList := membersOf(b)
	if ofA == nil || ofB == nil || aIsList != bIsList || aIsList && len(ofA) != len(ofB) || depth == 0 {
		return []string{at}
	}
	both := maps.Clone(ofA)
	maps.Copy(both, ofB)
	for _, name := range sorting.Keys(both) {
		paths = append(paths, differing(strings.TrimPrefix(at+"."+name, "."), ofA[name], ofB[name], depth-1)...)
	}
	return paths
}
