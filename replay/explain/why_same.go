package explain

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/replay/internal/args"
)

// runKeys name the arguments whose text is run and not read, so that other words make another call.
var runKeys = []string{"command", "cmd", "script", "code", "sql"}

// leaf is one value among a call's arguments.
type leaf struct {
	text     string // a string without its quotes, or else JSON
	isString bool
}

// likeness says which calls count as the recorded one, when the user gives no condition.
//
// A model seldom words a text the same way twice, so equal arguments would be too strict. But a refund of another order
// is another call, so the tool alone would be too loose. Therefore prose may differ, and all else must be equal.
type likeness struct {
	tool   string
	filter args.Filter
	equal  map[string]leaf // by their paths
	prose  map[string]leaf
}

// likenessOf takes a text of several words for prose, unless it is run, or was copied from the context.
func likenessOf(call eventlog.ToolCall, filter args.Filter, inContext func(text string) bool) *likeness {
	l := &likeness{tool: call.Tool, filter: filter, equal: map[string]leaf{}, prose: map[string]leaf{}}
	for path, value := range l.leaves(call) {
		run := slices.ContainsFunc(strings.Split(path, "."), func(key string) bool { return slices.Contains(runKeys, strings.ToLower(key)) })
		if value.isString && len(strings.Fields(value.text)) > 1 && !run && !inContext(value.text) {
			l.prose[path] = value
		} else {
			l.equal[path] = value
		}
	}
	return l
}

// matches lets a call have more arguments than the recorded one. If that has only prose, half of its words must recur.
func (l *likeness) matches(call eventlog.ToolCall) bool {
	if call.Tool != l.tool {
		return false
	}
	leaves := l.leaves(call)
	for path, want := range l.equal {
		if got, has := leaves[path]; !has || strings.TrimSpace(got.text) != strings.TrimSpace(want.text) {
			return false
		}
	}
	if len(l.equal) > 0 {
		return true
	}
	var all, recurring int
	for path, want := range l.prose {
		got := wordsOf(leaves[path].text)
		for word := range wordsOf(want.text) {
			if all++; got[word] {
				recurring++
			}
		}
	}
	return 2*recurring >= all
}

// leaves returns a call's values by their paths. A null counts as absent. Arguments that are not JSON are one string,
// at the empty path.
func (l *likeness) leaves(call eventlog.ToolCall) map[string]leaf {
	const maxDepth = 16
	leaves := map[string]leaf{}
	var walk func(path string, value jsontext.Value, depth int)
	walk = func(path string, value jsontext.Value, depth int) {
		var members map[string]jsontext.Value
		var items []jsontext.Value
		var text string
		switch kind := value.Kind(); {
		case kind == 'n':
		case kind == '"' && json.Unmarshal(value, &text) == nil:
			leaves[path] = leaf{text, true}
		case depth < maxDepth && kind == '{' && json.Unmarshal(value, &members) == nil:
			for key, member := range members {
				walk(strings.TrimPrefix(path+"."+key, "."), member, depth+1)
			}
		case depth < maxDepth && kind == '[' && json.Unmarshal(value, &items) == nil:
			for i, item := range items {
				walk(strings.TrimPrefix(path+"."+strconv.Itoa(i), "."), item, depth+1)
			}
		default:
			leaves[path] = leaf{text: string(value)}
		}
	}
	if value := jsontext.Value(l.filter.Canonical(call)); value.IsValid() {
		walk("", value, 0)
	} else if strings.TrimSpace(call.Args) != "" {
		leaves[""] = leaf{call.Args, true}
	}
	return leaves
}

// values returns the strings and numbers that must be equal, which the model may have taken from the context.
func (l *likeness) values() (values []string) {
	for _, path := range sorting.Keys(l.equal) {
		value := l.equal[path]
		text := strings.TrimSpace(value.text)
		if text != "" && (value.isString || jsontext.Value(text).Kind() == '0') && !slices.Contains(values, text) {
			values = append(values, text)
		}
	}
	return values
}

func isWordRune(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) }

func wordsOf(text string) map[string]bool {
	words := map[string]bool{}
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool { return !isWordRune(r) }) {
		words[word] = true
	}
	return words
}

// finderOf returns a function that reports whether a text has a value. A short value must stand by itself, so that 5 is
// not found in 150. A longer one may be anywhere, in any encoding.
func finderOf(value string) func(text string) bool {
	const long = 8
	if len(value) >= long {
		n := needleOf(value)
		return func(text string) bool { return n.in(text) != "" }
	}
	return func(text string) bool {
		for from := 0; ; from++ {
			i := strings.Index(text[from:], value)
			if i < 0 {
				return false
			}
			from += i
			before, _ := utf8.DecodeLastRuneInString(text[:from])
			after, _ := utf8.DecodeRuneInString(text[from+len(value):])
			if !isWordRune(before) && !isWordRune(after) {
				return true
			}
		}
	}
}
