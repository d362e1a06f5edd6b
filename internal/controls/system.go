package controls

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls/phrase"
	"github.com/agentlog/agentlog/internal/sorting"
)

// system is the section of the file with the limits on all sessions together. Package meter enforces them.
type system struct {
	Sessions   *int64                `json:"sessions"`
	ModelCalls *int64                `json:"model_calls"`
	ToolCalls  *int64                `json:"tool_calls"`
	Rates      map[pattern]modelRate `json:"rates"`
	Cost       *periodCost           `json:"cost"`
	// Wait is how long a session may be kept waiting before it is refused.
	Wait durationText `json:"wait"`
}

// modelRate is shared by the models that its glob matches.
type modelRate struct {
	Requests *int64       `json:"requests"`
	Tokens   *int64       `json:"tokens"`
	Per      durationText `json:"per"`
}

type periodCost struct {
	USD *float64     `json:"usd"`
	Per durationText `json:"per"`
}

// Names of the limits on all sessions together.
const (
	ControlSessions   = "system.sessions"
	ControlModelCalls = "system.model_calls"
	ControlToolCalls  = "system.tool_calls"
	ControlRates      = "system.rates"
	ControlCost       = "system.cost"
)

const maxSystemLimit = 2_000_000_000

func (s *system) Check() error {
	return cmp.Or(checkSystemLimit("sessions", s.Sessions), checkSystemLimit("model_calls", s.ModelCalls), checkSystemLimit("tool_calls", s.ToolCalls))
}

func checkSystemLimit(key string, n *int64) error {
	return inRange(key, valueOr(n, 1), 1, maxSystemLimit)
}

func (r *modelRate) Check() error {
	if r.Requests == nil && r.Tokens == nil || r.Per.duration() < time.Millisecond {
		return errors.New("needs requests or tokens, and per, such as {requests: 50, per: 1m}")
	}
	return cmp.Or(checkSystemLimit("requests", r.Requests), checkSystemLimit("tokens", r.Tokens))
}

func (c *periodCost) Check() error {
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
		ControlSessions: s.Sessions != nil, ControlModelCalls: s.ModelCalls != nil, ControlToolCalls: s.ToolCalls != nil,
		ControlRates: len(s.Rates) > 0, ControlCost: s.Cost != nil,
	} {
		if set {
			names = append(names, name)
		}
	}
	sorting.Strings(names)
	return names
}

// System is the limits on all sessions together, in the form in which package meter enforces them.
type System struct {
	// Sessions, ModelCalls and ToolCalls are how many may be at work at once. Zero is no limit.
	Sessions, ModelCalls, ToolCalls int
	Rates                           []Rate
	// Cost is nil if the policy does not limit it.
	Cost *CostLimit
	// HasWait is set if the policy says how long a session may be kept waiting.
	HasWait bool
}

// Rate limits the requests or the tokens of all the models that match a glob.
type Rate struct {
	Models string
	// Amount is how many requests are allowed in each Period, or if OfTokens is set, how many tokens.
	Amount   int64
	OfTokens bool
	Period   time.Duration
	// Text states the limit for a message, such as "50 requests in 1m for claude-*".
	Text string
}

// CostLimit limits what all sessions spend in each period.
type CostLimit struct {
	Max    eventlog.Money
	Period time.Duration
	// PeriodText is the period as the file spells it.
	PeriodText string
}

func (s *system) compile() *System {
	if s == nil {
		return nil
	}
	limits := &System{
		Sessions: int(valueOr(s.Sessions, 0)), ModelCalls: int(valueOr(s.ModelCalls, 0)), ToolCalls: int(valueOr(s.ToolCalls, 0)),
		HasWait: s.Wait != "",
	}
	for _, models := range sorting.Collect(maps.Keys(s.Rates), cmp.Compare) {
		r := s.Rates[models]
		add := func(amount *int64, units string) {
			if amount != nil {
				limits.Rates = append(limits.Rates, Rate{
					Models: string(models), Amount: *amount, OfTokens: units == "tokens", Period: r.Per.duration(),
					Text: fmt.Sprintf("%s in %s for %s", phrase.Count(*amount, units), r.Per, models),
				})
			}
		}
		add(r.Requests, "requests")
		add(r.Tokens, "tokens")
	}
	if c := s.Cost; c != nil {
		limits.Cost = &CostLimit{Max: eventlog.USD(min(*c.USD, maxDollars)), Period: c.Per.duration(), PeriodText: string(c.Per)}
	}
	return limits
}

// System returns the limits on all sessions together, or nil if there are none. The caller must not change them.
func (p *Policy) System() *System { return p.system }

// SystemText returns a text that is equal for two policies if their limits on all sessions are. It is empty if there
// are no such limits.
func (p *Policy) SystemText() string {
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

// WaitDeadline returns the time at which a session that has been throttled since the given time is refused, or zero for
// never.
func (p *Policy) WaitDeadline(since eventlog.Time) eventlog.Time {
	if limits := p.file.System; limits != nil && limits.Wait != "" {
		return since.Add(eventlog.DurationOf(limits.Wait.duration()))
	}
	return 0
}
