package merge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls/glob"
)

// rule is as much of a policy's rule as decides its place in the list.
type rule struct {
	Name string           `json:"name"`
	Tool []string         `json:"tool"`
	Then eventlog.Verdict `json:"then"`

	text string // the whole rule as JSON, by which two versions of it are compared
}

type ruleList []rule

func rulesOf(list jsontext.Value) (rules ruleList) {
	for _, item := range items(list) {
		r := rule{text: string(item)}
		_ = json.Unmarshal(item, &r) // the merged policy is checked as a whole
		rules = append(rules, r)
	}
	return rules
}

func (l ruleList) index(r rule) int {
	return slices.IndexFunc(l, func(other rule) bool { return other.text == r.text })
}

func (l ruleList) has(r rule) bool { return l.index(r) >= 0 }

func (l ruleList) named(name string) bool {
	return slices.ContainsFunc(l, func(r rule) bool { return r.Name == name })
}

// rules merges the rules one by one. The first that matches a call decides it, so a rule of one side must never come
// before a stricter one that the other side has added for the same tools.
func (m *merger) rules(base, amended, current jsontext.Value) jsontext.Value {
	was, theirs, result := rulesOf(base), rulesOf(amended), rulesOf(current)
	if !m.restrictOnly { // a rule that the amendment removed or changed goes, unless it has been changed here too
		result = slices.DeleteFunc(result, func(r rule) bool {
			return !theirs.has(r) && (was.has(r) || was.named(r.Name) && r.Then == eventlog.VerdictAllow)
		})
	}
	for i, r := range slices.Backward(theirs) {
		before, after := theirs[:i], theirs[i+1:]
		switch place := was.index(r); {
		case m.restrictOnly && (place >= 0 || result.has(r) || !m.restricts(r)):
			continue
		case m.restrictOnly:
			after = nil
		case place >= 0 && (!result.has(r) || !slices.ContainsFunc(after, was[:place].has)): // neither changed nor moved up
			continue
		}
		result = result.with(r, before, after)
	}
	if len(result) == 0 {
		return nil
	}
	list := make([]jsontext.Value, len(result))
	for i, r := range result {
		list[i] = jsontext.Value(r.text)
	}
	return encoded(list)
}

// restricts reports whether a rule is at least as strict as the default, and does not allow.
func (m *merger) restricts(r rule) bool {
	return r.Then != eventlog.VerdictAllow && r.Then.Strictness() >= m.fallback.Strictness()
}

// with inserts a rule, given the rules that were before and after it in the amended list. The rule goes ahead of those
// that it was an exception to, and ahead of any more lenient rule that the amendment did not have. A stricter rule that
// the amendment did not have stays ahead of it.
func (l ruleList) with(r rule, before, after ruleList) ruleList {
	l = slices.DeleteFunc(l, func(other rule) bool { return other.text == r.text })
	if l.named(r.Name) { // both sides have a rule of that name, and the stricter must count
		if r.Then == eventlog.VerdictAllow {
			return l
		}
		r = l.renamed(r)
	}
	at := slices.IndexFunc(l, func(other rule) bool {
		return r.overlaps(other) && (after.has(other) || !before.has(other) && other.Then.Strictness() < r.Then.Strictness())
	})
	if at < 0 {
		return append(l, r)
	}
	var ahead, behind ruleList
	for _, other := range l[at:] {
		switch {
		case !r.overlaps(other) || after.has(other) || other.Then.Strictness() <= r.Then.Strictness():
			behind = append(behind, other)
		case r.Then == eventlog.VerdictAllow: // moving a rule that asks up could put it before one that denies
			ahead, behind = append(slices.Concat(ahead, behind), other), nil
		default:
			ahead = append(ahead, other)
		}
	}
	return slices.Concat(l[:at], ahead, ruleList{r}, behind)
}

// renamed gives a rule a name that the list does not have.
func (l ruleList) renamed(r rule) rule {
	for n, name := 2, r.Name; l.named(r.Name); n++ {
		r.Name = fmt.Sprintf("%.70s-%d", name, n)
	}
	r.text = withMember(r.text, "name", r.Name)
	return r
}

// withMember replaces the value of one member of a JSON object, and leaves the rest of its text as it is.
func withMember(object, key, value string) string {
	dec := jsontext.NewDecoder(strings.NewReader(object))
	for _, err := dec.ReadToken(); err == nil && dec.PeekKind() == '"'; {
		name, _ := dec.ReadToken() // after an error here, reading the value fails too
		found := name.String() == key
		var old jsontext.Value
		if old, err = dec.ReadValue(); err == nil && found {
			end := int(dec.InputOffset())
			quoted, _ := jsontext.AppendQuote(nil, value) // the value came from valid JSON
			return object[:end-len(old)] + string(quoted) + object[end:]
		}
	}
	return object
}

// overlaps is false only if no tool can match both rules.
func (r rule) overlaps(other rule) bool {
	isGlob := func(tool string) bool { return strings.ContainsAny(tool, `*?[\`) }
	for _, a := range r.Tool {
		for _, b := range other.Tool {
			if isGlob(a) && isGlob(b) || glob.Match(a, b) || glob.Match(b, a) {
				return true
			}
		}
	}
	return r.Tool == nil || other.Tool == nil
}
