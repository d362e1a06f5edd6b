package tally_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/tally"
	"github.com/agentlog/agentlog/projector"
)

// forest is sessions that each copy some of an earlier one's replies, at times with less usage, and then add their own.
func forest(random *rand.Rand) (sessions []*tally.Session, turns []int, output int64) {
	now := eventlog.Time(0)
	for n := range 8 {
		s := &tally.Session{Summary: projector.Summary{Session: fmt.Sprint(random.Uint64()), Format: "claude-code"}}
		if n > 0 {
			from := sessions[random.IntN(n)].Rows
			s.Rows = append(s.Rows, from[:random.IntN(len(from)+1)]...)
		}
		for i := range s.Rows {
			s.Rows[i].Usage = &eventlog.Usage{Input: 100, Output: random.Int64N(s.Rows[i].Usage.Output + 1)}
		}
		turns = append(turns, 1+random.IntN(3))
		for range turns[n] {
			now++
			usage := &eventlog.Usage{Input: 100, Output: random.Int64N(50)}
			s.Rows = append(s.Rows, tally.Row{Turn: len(s.Rows) + 1, At: now, Identity: []string{fmt.Sprint(now)}, Usage: usage})
			output += usage.Output
		}
		s.Summary.Started, s.Summary.Updated = s.Rows[0].At, now
		sessions = append(sessions, s)
	}
	return sessions, turns, output
}

func TestEachReplyCountsInTheSessionThatGotItInAnyOrder(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		sessions, turns, output := forest(random)
		var shuffled []*tally.Session
		for _, i := range random.Perm(len(sessions)) {
			shuffled = append(shuffled, sessions[i])
		}
		tally.Settle(shuffled)
		if got := (tally.Query{}).Run(shuffled).Spend.Usage.Output; got != output {
			t.Errorf("seed %d: %d tokens out, want %d", seed, got, output)
		}
		for i, s := range sessions {
			if got := s.Own().Turns; got != turns[i] {
				t.Errorf("seed %d: session %d counts %d turns, want %d", seed, i, got, turns[i])
			}
		}
	}
}

func TestAnAdvisorsTokensGoToItsOwnModel(t *testing.T) {
	passes := []eventlog.ModelUsage{{Model: "house-advisor", Usage: eventlog.Usage{Input: 900}}, {Usage: eventlog.Usage{Input: 100}}}
	row := tally.Row{Turn: 1, Model: "claude-sonnet-4-6", Usage: &eventlog.Usage{Input: 1000}, Passes: passes}
	report := tally.Query{By: tally.ByModel}.Run([]*tally.Session{{Rows: []tally.Row{row}}})
	got := fmt.Sprint(report.UnknownModels, report.Spend.Unpriced, report.Spend.Cost.USD())
	for _, g := range report.Groups {
		got += fmt.Sprintf(" %s:%d/%d", g.Key, g.Turns, g.Spend.Usage.Input)
	}
	if want := "[house-advisor] 1 0.0003 house-advisor:0/900 claude-sonnet-4-6:1/100"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
