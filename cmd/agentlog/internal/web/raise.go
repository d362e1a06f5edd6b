package web

import (
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
)

// raiseCheck says why a session could not go on with a new limit. Problem is empty if it could.
type raiseCheck struct {
	Problem string
	// Refused is set if the new limit is itself too low. Otherwise the problem is another limit.
	Refused bool
}

// checkRaise tries a new limit before the page amends the policy. It leaves a value that is not valid for the API to
// refuse.
func (s *site) checkRaise(v *pageRequest) error {
	if err := checkSessionID(v.PathValue("id")); err != nil {
		return err
	}
	state, err := fold.Load(v.Context(), s.Log, v.PathValue("id"))
	if err != nil {
		return err
	}
	return show(v, frame{Title: "Raise", Section: "sessions"}, "raise-check", tryLimit(state, v.query.Get("key"), v.query.Get("value")))
}

func tryLimit(s *fold.State, key, value string) raiseCheck {
	const tooLow = "The session would stop again at once, so nothing was changed. "
	edit, err := controls.Set(key, value)
	if err != nil {
		return raiseCheck{}
	}
	p, err := controls.Recorded(s.Policy())
	if err == nil {
		p, err = p.With(edit)
	}
	if err != nil {
		return raiseCheck{}
	}
	ruling := p.AtTurn(s, s.Tally()).Ruling
	spent := ruling != nil && ruling.Reason.Budget()
	was, now := numberAt(s.Policy(), key), numberAt(p.String(), key)
	switch {
	case spent && ruling.Control == key:
		return raiseCheck{tooLow + ruling.Message, true}
	case now > 0 && now <= was:
		return raiseCheck{tooLow + "Give more than " + strconv.FormatFloat(was, 'f', -1, 64) + ".", true}
	case spent:
		return raiseCheck{Problem: "The policy is amended, but the session still cannot go on. " + ruling.Message}
	}
	return raiseCheck{}
}

// numberAt returns the number that a recorded policy has at a key such as context.window, or else zero.
func numberAt(recorded, key string) (n float64) {
	var node yaml.Node
	if yaml.Unmarshal([]byte(recorded), &node) != nil {
		return 0
	}
	for name := range strings.SplitSeq(key, ".") {
		var members map[string]yaml.Node
		if node.Decode(&members) != nil {
			return 0
		}
		node = members[name]
	}
	if node.Decode(&n) != nil {
		return 0
	}
	return n
}
