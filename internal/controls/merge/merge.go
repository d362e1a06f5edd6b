// Package merge carries a session's amendments over to another policy, by a three-way merge of their JSON.
//
// An amendment changed a base policy into an amended one, and the agent's policy may have changed since. What only one
// side has changed stands. Where both have, the merge takes the safer result and reports a conflict. Start at
// [Amendments]; rules.go merges the list of rules, in which order matters.
package merge

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/sorting"
)

// Normalize checks a policy, and returns it as a session would store it.
type Normalize func(policy []byte) (string, error)

// Amendments applies each amendment to a policy in turn, and returns the result and the sorted paths of the conflicts.
// If an amendment came with a copy of a session, only the parts of it that restrict the session are applied.
func Amendments(policy string, amendments []fold.Amendment, normalize Normalize) (text string, conflicts []string, err error) {
	text = policy
	for _, a := range amendments {
		if a.Was == text && !a.Copied {
			text = a.Now
			continue
		}
		m := merger{normalize: normalize, restrictOnly: a.Copied, fallback: eventlog.Verdict(word(members(jsontext.Value(text))["default"]))}
		if text, err = m.policies(a.Was, a.Now, text); err != nil {
			return "", nil, fmt.Errorf("an amendment cannot be made again: %w", err)
		}
		conflicts = append(conflicts, m.conflicts...)
	}
	sorting.Strings(conflicts)
	return text, slices.Compact(conflicts), nil
}

// merger merges three versions of a policy: the base that was amended, the amended one, and the current one.
type merger struct {
	normalize    Normalize
	restrictOnly bool
	fallback     eventlog.Verdict // the current policy's default
	conflicts    []string
}

type object = map[string]jsontext.Value

func (m *merger) policies(base, amended, current string) (string, error) {
	merged := m.value("", jsontext.Value(base), jsontext.Value(amended), jsontext.Value(current))
	text, err := m.normalize(merged)
	if err == nil {
		return text, nil
	}
	// Keys that are each valid may not fit together, such as a reserve that is larger than the window. The amended
	// version of such a section is then taken whole.
	sections, theirs, result := members(merged), members(jsontext.Value(amended)), members(jsontext.Value(current))
	if text, err = m.normalize([]byte(current)); err != nil {
		return "", err
	}
	for _, key := range sorting.Keys(sections) {
		for _, section := range []jsontext.Value{sections[key], theirs[key]} {
			trial := maps.Clone(result)
			trial[key] = section
			if valid, err := m.normalize(encoded(trial)); err == nil {
				text, result = valid, trial
				break
			}
			if m.conflicts = append(m.conflicts, key); m.restrictOnly {
				break
			}
		}
	}
	return text, nil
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
	m.conflicts = append(m.conflicts, path)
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
		duration, _ := time.ParseDuration(word(limit)) // the merged policy is checked as a whole
		return float64(duration)
	}
	return a != nil && (b == nil || size(a) < size(b))
}

func lowest(a, b jsontext.Value) jsontext.Value {
	if lower(a, b) {
		return a
	}
	return b
}

// stricterList merges any list but the rules. A list of escalating actions gets the stricter action at each step. Every
// other list permits what it names, so it keeps only what both versions name.
func stricterList(path string, amended, current jsontext.Value) jsontext.Value {
	theirs, ours, escalates := items(amended), items(current), strings.HasSuffix(path, ".then")
	switch {
	case current == nil && (escalates || strings.HasPrefix(path, "drift.scope.")): // a scope without the list permits everything
		return amended
	case current == nil:
		return nil
	case escalates && len(theirs) > 0 && len(ours) > 0:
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
