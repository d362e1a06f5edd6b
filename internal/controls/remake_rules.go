package controls

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
)

// listedRule is a rule with the text by which two versions of it are compared.
type listedRule struct {
	rule
	text string
}

type ruleList []listedRule

func rulesOf(list jsontext.Value) (rules ruleList) {
	for _, item := range items(list) {
		r := listedRule{text: string(item)}
		_ = json.Unmarshal(item, &r.rule) // the merged policy is checked as a whole
		rules = append(rules, r)
	}
	return rules
}

func (l ruleList) index(r listedRule) int {
	return slices.IndexFunc(l, func(other listedRule) bool { return other.text == r.text })
}

func (l ruleList) has(r listedRule) bool { return l.index(r) >= 0 }

func (l ruleList) named(name string) bool {
	return slices.ContainsFunc(l, func(r listedRule) bool { return r.Name == name })
}

// rules merges the rules one by one. The first that matches a call decides it, so a rule of one side must never come
// before a stricter one that the other side has added for the same tools.
func (m *merger) rules(base, amended, current jsontext.Value) jsontext.Value {
	was, theirs, result := rulesOf(base), rulesOf(amended), rulesOf(current)
	if !m.restrictOnly { // a rule that the amendment removed or changed goes, unless it has been changed here too
		result = slices.DeleteFunc(result, func(r listedRule) bool {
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

// restricts reports whether a rule lets no call further than the default would.
func (m *merger) restricts(r listedRule) bool {
	return r.Then != eventlog.VerdictAllow && r.Then.Strictness() >= m.fallback.Strictness()
}

// with puts in a rule that had these rules before and after it. It goes before those that it was an exception to, and before
// any more lenient one that is new to it. A stricter one that is new to it stays ahead of it.
func (l ruleList) with(r listedRule, before, after ruleList) ruleList {
	l = slices.DeleteFunc(l, func(other listedRule) bool { return other.text == r.text })
	if l.named(r.Name) { // both sides have a rule of that name, and the stricter must count
		if r.Then == eventlog.VerdictAllow {
			return l
		}
		r = l.renamed(r)
	}
	at := slices.IndexFunc(l, func(other listedRule) bool {
		return r.overlaps(&other.rule) && (after.has(other) || !before.has(other) && other.Then.Strictness() < r.Then.Strictness())
	})
	if at < 0 {
		return append(l, r)
	}
	var ahead, behind ruleList
	for _, other := range l[at:] {
		switch {
		case !r.overlaps(&other.rule) || after.has(other) || other.Then.Strictness() <= r.Then.Strictness():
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
func (l ruleList) renamed(r listedRule) listedRule {
	for n, name := 2, r.Name; l.named(r.Name); n++ {
		r.Name = fmt.Sprintf("%.70s-%d", name, n)
	}
	text, _ := json.Marshal(&r.rule, json.OmitZeroStructFields(true)) // it has been read as JSON
	r.text = string(text)
	return r
}

// overlaps is false only if no tool can match both rules.
func (r *rule) overlaps(other *rule) bool {
	isGlob := func(p pattern) bool { return strings.ContainsAny(string(p), `*?[\`) }
	for _, a := range r.Tool {
		for _, b := range other.Tool {
			if isGlob(a) && isGlob(b) || a.matches(string(b)) || b.matches(string(a)) {
				return true
			}
		}
	}
	return r.Tool == nil || other.Tool == nil
}
