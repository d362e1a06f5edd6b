// Package document has the JSON forms of a session that the HTTP API and the command line share.
package document

import (
	"encoding/json"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
)

// Session is a session as the API and the command line give it. What is unknown is null.
type Session struct {
	ID         string               `json:"id"`
	Status     projector.Status     `json:"status"`
	StopReason *eventlog.StopReason `json:"stop_reason"`
	Turns      int                  `json:"turns"`
	Pending    []projector.Pending  `json:"pending"`
	ToolCalls  int                  `json:"tool_calls"`
	Outcome    projector.Outcome    `json:"outcome"`
	Labels     map[string]string    `json:"labels"`
	Goal       string               `json:"goal"`
	Agent      *string              `json:"agent"`
	Model      *string              `json:"model"`
	Parent     *string              `json:"parent"`
	Children   []string             `json:"children"`
	ForkOf     *string              `json:"fork_of"`
	Format     *string              `json:"format"`
	Started    *time.Time           `json:"started"`
	Updated    *time.Time           `json:"updated"`
	Spend
}

// SessionOf is the JSON form of a summary.
func SessionOf(s projector.Summary) Session {
	return Session{
		ID: s.Session, Status: s.Status, StopReason: OrNull(s.StopReason), Turns: s.Turns, Pending: s.Pending,
		ToolCalls: s.ToolCalls(), Outcome: s.Outcome(), Labels: s.Labels, Goal: s.Goal,
		Agent: OrNull(s.Agent), Model: OrNull(s.Model), Parent: OrNull(s.Parent), Children: s.Children, ForkOf: OrNull(s.ForkOf),
		Format: OrNull(s.Format), Started: OrNull(s.Started.Time()), Updated: OrNull(s.Updated.Time()), Spend: SpendOf(s.Spend),
	}
}

// Spend is tokens and money. A sum is a lower bound unless the last three counts are zero.
type Spend struct {
	InputTokens       *int64   `json:"input_tokens"`
	OutputTokens      *int64   `json:"output_tokens"`
	CacheReadTokens   *int64   `json:"cache_read_tokens"`
	CacheWriteTokens  *int64   `json:"cache_write_tokens"`
	CostUSD           *float64 `json:"cost_usd"`
	TurnsWithoutUsage int      `json:"turns_without_usage"`
	TurnsWithoutCost  int      `json:"turns_without_cost"`
	CallsInterrupted  int      `json:"model_calls_interrupted"`
}

// SpendOf is the JSON form of what was spent.
func SpendOf(s projector.Spend) Spend {
	out := Spend{TurnsWithoutUsage: s.Unmetered, TurnsWithoutCost: s.Unpriced, CallsInterrupted: s.Interrupted}
	if u := s.Usage; u != nil {
		out.InputTokens, out.OutputTokens, out.CacheReadTokens, out.CacheWriteTokens = &u.Input, &u.Output, &u.CacheRead, &u.CacheWrite
	}
	if s.Cost != nil {
		out.CostUSD = new(s.Cost.USD())
	}
	return out
}

// Total is what some sessions have used.
type Total struct {
	Sessions  int `json:"sessions"`
	Turns     int `json:"turns"`
	ToolCalls int `json:"tool_calls"`
	Spend
}

// Stats is a [Total], and how it breaks down. Statuses leaves out the imported sessions.
type Stats struct {
	Total
	Imported    int                       `json:"imported"`
	Outcomes    map[projector.Outcome]int `json:"outcomes"`
	Statuses    map[projector.Status]int  `json:"statuses"`
	CallsByTool map[string]int            `json:"calls_by_tool"`
}

// StatsOf is the JSON form of totals.
func StatsOf(t *projector.Totals) Stats {
	return Stats{Total{t.Sessions, t.Turns, t.ToolCalls, SpendOf(t.Spend)}, t.Imported, t.Outcomes, t.Statuses, t.Calls}
}

// Conclusion is the answer or the reason that a session gave when it ended or paused.
type Conclusion struct {
	// Detail is what a control, a person or the model's error said of the stop or the pause.
	Detail *string `json:"detail"`
	Answer *string `json:"answer"`
	// Result is the arguments of the call that ended the work, if one did.
	Result *json.RawMessage `json:"result"`
}

// ConclusionOf is the JSON form of how a session has ended or paused.
func ConclusionOf(state *projector.State) (c Conclusion) {
	s := (*fold.State)(state)
	interim, failure := s.Interim()
	c.Answer, c.Detail = OrNull(interim), OrNull(failure)
	if paused := s.Paused(); paused != nil {
		c.Detail = OrNull(paused.Message)
	}
	if runEnds := s.RunEnds(); s.Ended() != nil {
		last := runEnds[len(runEnds)-1]
		c.Detail, c.Answer = OrNull(last.Ended.Message), OrNull(last.Answer)
		if last.Value != "" {
			c.Result = new(json.RawMessage(last.Value))
		}
	}
	if stop := s.GuardStop(); stop != nil {
		c.Detail = OrNull(stop.Message)
	}
	return c
}

// Checkpoint is where a session's work stands.
type Checkpoint struct {
	ID string `json:"id"`
	projector.Checkpoint
	// Spend takes the place of the checkpoint's own, in the form that every other document has.
	Spend Spend `json:"spend"`
}

// CheckpointOf is the JSON form of a session's checkpoint.
func CheckpointOf(s *projector.State) Checkpoint {
	c := s.Checkpoint()
	return Checkpoint{s.Session(), c, SpendOf(c.Spend)}
}

// OrNull returns nil for a zero value, which is then encoded as null.
func OrNull[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
