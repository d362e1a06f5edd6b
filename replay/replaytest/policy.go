package replaytest

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/runtime/policy"
)

// policies are the one that a session had at some point, and the one that it would have there today.
type policies struct{ was, now string }

func startPolicies(was, now string, result *replayed) policies {
	if alike(was, now) {
		return policies{was, was}
	}
	if before, after := systemOf(was), systemOf(now); before != after { // they depend on what other sessions did meanwhile
		result.doubt(difference{At: "the limits on all sessions together", Was: before, Now: after})
	}
	return policies{was, now}
}

// systemOf is empty for a policy that cannot be read, which the backtest reports.
func systemOf(text string) string {
	p, err := policy.Parse([]byte(text))
	if err != nil {
		return ""
	}
	return indented(p.SystemLimits())
}

// amend makes an operator's change to today's policy. An amendment records the whole policy, so the change is what differs.
func (p *policies) amend(amended string, seq uint64, result *replayed) string {
	merged, clash := merge(jsontext.Value(p.was), jsontext.Value(amended), jsontext.Value(p.now), "")
	if clash != "" {
		result.doubt(difference{
			At: fmt.Sprintf("the amendment at event %d", seq), Why: "it and today's policy both change " + clash + ", so from there on only its own list was tried",
		})
	}
	p.was, p.now = amended, string(merged)
	return p.now
}

// merge goes key by key. Where both have changed a value, the operator's stands, as it would live. But
// a list is changed by its items, and which of them were meant is not known: that is a clash.
func merge(base, operators, todays jsontext.Value, path string) (merged jsontext.Value, clash string) {
	switch {
	case bytes.Equal(base, operators):
		return todays, ""
	case bytes.Equal(base, todays) || bytes.Equal(operators, todays):
		return operators, ""
	case operators.Kind() == '[':
		return operators, path
	case operators.Kind() != '{':
		return operators, ""
	}
	was, theirs, ours := members(base), members(operators), members(todays)
	keys := maps.Clone(was)
	maps.Copy(keys, theirs)
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		var inner string
		if ours[key], inner = merge(was[key], theirs[key], ours[key], join(path, key)); ours[key] == nil {
			delete(ours, key)
		}
		clash = cmp.Or(clash, inner)
	}
	merged, _ = json.Marshal(ours, json.Deterministic(true)) // each part has been read as JSON
	return merged, clash
}

func members(object jsontext.Value) map[string]jsontext.Value {
	var members map[string]jsontext.Value
	if json.Unmarshal(object, &members) != nil || members == nil {
		return map[string]jsontext.Value{}
	}
	return members
}

func join(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}
