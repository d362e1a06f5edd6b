package controls

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
)

// Remake makes a session's amendments again on an agent's policy. All policies are JSON text, as sessions record them. The
// result depends on nothing else, so runtimes with different policies can take turns at a session without losing an amendment.
//
// What only one side has changed stands. clashes names what both have changed, where the safe result is taken.
// Of an amendment that came with a copy, only what restricts the session is made again.
func Remake(agentPolicy string, amendments []fold.Amendment) (text string, clashes []string, err error) {
	text = agentPolicy
	for _, a := range amendments {
		if a.Was == text && !a.Copied {
			text = a.Now
			continue
		}
		m := merger{restrictOnly: a.Copied, fallback: eventlog.Verdict(word(members(jsontext.Value(text))["default"]))}
		if text, err = m.policies(a.Was, a.Now, text); err != nil {
			return "", nil, fmt.Errorf("an amendment cannot be made again: %w", err)
		}
		clashes = append(clashes, m.clashes...)
	}
	slices.Sort(clashes)
	return text, slices.Compact(clashes), nil
}

// merger merges three versions of a policy: the base that was amended, the amended one, and the current one.
type merger struct {
	restrictOnly bool
	fallback     eventlog.Verdict // the current policy's default
	clashes      []string
}

type object = map[string]jsontext.Value

func (m *merger) policies(base, amended, current string) (string, error) {
	merged := m.value("", jsontext.Value(base), jsontext.Value(amended), jsontext.Value(current))
	p, err := parse(merged)
	if err == nil {
		return p.text, nil
	}
	// Keys that are each right may not fit together, as a reserve that is larger than the window. Such a section is taken whole.
	sections, theirs, result := members(merged), members(jsontext.Value(amended)), members(jsontext.Value(current))
	if p, err = parse([]byte(current)); err != nil {
		return "", err
	}
	for _, key := range slices.Sorted(maps.Keys(sections)) {
		for _, section := range []jsontext.Value{sections[key], theirs[key]} {
			trial := maps.Clone(result)
			trial[key] = section
			if valid, err := parse(encoded(trial)); err == nil {
				p, result = valid, trial
				break
			}
			if m.clashes = append(m.clashes, key); m.restrictOnly {
				break
			}
		}
	}
	return p.text, nil
}

// value merges what is at a path. A value is nil where a policy lacks the key.
func (m *merger) value(path string, base, amended, current jsontext.Value) jsontext.Value {
	switch {
	case bytes.Equal(base, amended) || bytes.Equal(amended, current):
		return current
	case m.restrictOnly:
		return m.restricted(path, base, amended, current)
	case bytes.Equal(base, current):
		return amended
	case amended.Kind() == '{' || amended == nil && base.Kind() == '{':
		return m.object(path, base, amended, current)
	}
	m.clashes = append(m.clashes, path)
	switch {
	case path == "rules":
		return m.rules(base, amended, current)
	case path == "default":
		return stricterVerdict(amended, current)
	case isLimit(path) && lower(amended, base): // what was meant to tighten a limit must not now raise it
		return lowest(amended, current)
	case amended.Kind() == '[':
		return stricterList(path, amended, current)
	}
	return amended
}

// restricted is [merger.value] for a change that stands only if it restricts the session.
func (m *merger) restricted(path string, base, amended, current jsontext.Value) jsontext.Value {
	switch {
	case amended == nil:
		return current
	case path == "drift.scope" && current == nil:
		return amended
	case path == "" || path == "budget" || path == "children" || path == "drift" || path == "drift.scope":
		return m.object(path, base, amended, current)
	case path == "rules":
		return m.rules(base, amended, current)
	case path == "default":
		return stricterVerdict(amended, current)
	case isLimit(path):
		return lowest(amended, current)
	case amended.Kind() == '[':
		return stricterList(path, amended, current)
	}
	return current
}

func (m *merger) object(path string, base, amended, current jsontext.Value) jsontext.Value {
	was, theirs, result := members(base), members(amended), members(current)
	keys := maps.Clone(was)
	maps.Copy(keys, theirs)
	for key := range keys {
		if result[key] = m.value(strings.TrimPrefix(path+"."+key, "."), was[key], theirs[key], result[key]); result[key] == nil {
			delete(result, key)
		}
	}
	if len(result) == 0 && (amended == nil || current == nil) {
		return nil
	}
	return encoded(result)
}

func members(value jsontext.Value) object {
	var members object
	if json.Unmarshal(value, &members) != nil || members == nil {
		return object{}
	}
	return members
}

func items(list jsontext.Value) (items []jsontext.Value) {
	_ = json.Unmarshal(list, &items) // a list that is not there has none
	return items
}

func encoded[T object | []jsontext.Value](parts T) jsontext.Value {
	value, _ := json.Marshal(parts, json.Deterministic(true)) // each part has been read as JSON
	return value
}

func word(value jsontext.Value) string { return strings.Trim(string(value), `"`) }

func stricterVerdict(a, b jsontext.Value) jsontext.Value {
	if eventlog.Verdict(word(a)).Strictness() > eventlog.Verdict(word(b)).Strictness() {
		return a
	}
	return b
}

// isLimit reports whether a lower value at the path is a stricter one.
func isLimit(path string) bool {
	return strings.HasPrefix(path, "budget.") || strings.HasPrefix(path, "children.") || path == "drift.scope.time"
}

// lower compares two numbers, or two durations. A limit that is not set is the highest.
func lower(a, b jsontext.Value) bool {
	size := func(limit jsontext.Value) float64 {
		if number, err := strconv.ParseFloat(string(limit), 64); err == nil {
			return number
		}
		return float64(span(word(limit)).duration())
	}
	return a != nil && (b == nil || size(a) < size(b))
}

func lowest(a, b jsontext.Value) jsontext.Value {
	if lower(a, b) {
		return a
	}
	return b
}

// stricterList merges any list but the rules. A list of escalating actions gets the stricter at each step.
// Every other list permits what it names, and so keeps what both versions name.
func stricterList(path string, amended, current jsontext.Value) jsontext.Value {
	theirs, ours, isLadder := items(amended), items(current), strings.HasSuffix(path, ".then")
	switch {
	case current == nil && (isLadder || strings.HasPrefix(path, "drift.scope.")): // a scope without the list permits everything
		return amended
	case current == nil:
		return nil
	case isLadder && len(theirs) > 0 && len(ours) > 0:
		steps := make([]jsontext.Value, max(len(theirs), len(ours)))
		for i := range steps {
			steps[i] = stricterVerdict(theirs[min(i, len(theirs)-1)], ours[min(i, len(ours)-1)])
		}
		return encoded(steps)
	}
	return encoded(slices.DeleteFunc(ours, func(item jsontext.Value) bool {
		return !slices.ContainsFunc(theirs, func(other jsontext.Value) bool { return bytes.Equal(item, other) })
	}))
}
