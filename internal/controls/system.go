package controls

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/agentlog/agentlog/eventlog"
)

// system is the limits on all sessions together. A [Meter] keeps them.
type system struct {
	Sessions   *int64                `json:"sessions"`
	ModelCalls *int64                `json:"model_calls"`
	ToolCalls  *int64                `json:"tool_calls"`
	Rates      map[pattern]modelRate `json:"rates"`
	Cost       *periodCost           `json:"cost"`
	// Wait is how long a session may be kept waiting before it is refused.
	Wait span `json:"wait"`
}

// modelRate is shared by the models that its glob matches.
type modelRate struct {
	Requests *int64 `json:"requests"`
	Tokens   *int64 `json:"tokens"`
	Per      span   `json:"per"`
}

type periodCost struct {
	USD *float64 `json:"usd"`
	Per span     `json:"per"`
}

const (
	controlSessions   = "system.sessions"
	controlModelCalls = "system.model_calls"
	controlToolCalls  = "system.tool_calls"
	controlRates      = "system.rates"
	controlCost       = "system.cost"

	maxSystemLimit = 2_000_000_000
)

func (s *system) check() error {
	return cmp.Or(aLimit("sessions", s.Sessions), aLimit("model_calls", s.ModelCalls), aLimit("tool_calls", s.ToolCalls))
}

func aLimit(key string, n *int64) error { return inRange(key, valueOr(n, 1), 1, maxSystemLimit) }

func (r *modelRate) check() error {
	if r.Requests == nil && r.Tokens == nil || r.Per.duration() < time.Millisecond {
		return errors.New("needs requests or tokens, and per, such as {requests: 50, per: 1m}")
	}
	return cmp.Or(aLimit("requests", r.Requests), aLimit("tokens", r.Tokens))
}

func (c *periodCost) check() error {
	if c.USD == nil || c.Per.duration() < time.Second {
		return errors.New("needs usd, and per of at least 1s, such as {usd: 100, per: 24h}")
	}
	return nil
}

func (s *system) controls() (names []string) {
	if s == nil {
		return nil
	}
	for name, set := range map[string]bool{
		controlSessions: s.Sessions != nil, controlModelCalls: s.ModelCalls != nil, controlToolCalls: s.ToolCalls != nil,
		controlRates: len(s.Rates) > 0, controlCost: s.Cost != nil,
	} {
		if set {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// SystemLimits is a text that is the same for policies whose limits on all sessions together are, and is empty if there are none.
func (p *Policy) SystemLimits() string {
	if p.file.System == nil {
		return ""
	}
	limits := file{System: p.file.System}
	if p.file.System.Cost != nil {
		limits.Prices = p.file.Prices
	}
	text, _ := json.Marshal(&limits, json.Deterministic(true), json.OmitZeroStructFields(true)) // the whole has been encoded once already
	return string(text)
}

// WaitEnds is when a session that a limit on all of them has held back since a time is refused, or zero for never.
func (p *Policy) WaitEnds(since eventlog.Time) eventlog.Time {
	if limits := p.file.System; limits != nil && limits.Wait != "" {
		return since.Add(eventlog.For(limits.Wait.duration()))
	}
	return 0
}
