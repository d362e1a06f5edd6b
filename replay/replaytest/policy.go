package replaytest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
)

// policies gives a recorded session the policy that it would have under today's agent.
type policies struct {
	today   string
	clashed bool // the rules have been merged, which is said once
	// was and amendments are for an ancestor, of which a child records only the policy in force.
	was        string
	amendments []fold.Amendment
}

func startPolicies(was, now string, result *replayed) policies {
	if alike(was, now) {
		now = was
	} else if before, after := systemOf(was), systemOf(now); before != after { // they depend on what other sessions did meanwhile
		result.doubt(difference{At: "the limits on all sessions together", Was: before, Now: after})
	}
	return policies{today: now, was: was}
}

// systemOf is empty for a policy that cannot be read, which the backtest reports.
func systemOf(text string) string {
	p, err := controls.Parse([]byte(text))
	if err != nil {
		return ""
	}
	return indented(p.SystemLimits())
}

// with makes amendments again on today's policy, as a runtime would. seq is the event that has led to that.
func (p *policies) with(amendments []fold.Amendment, seq uint64, result *replayed) string {
	text, clashes, err := controls.Remake(p.today, amendments)
	at := fmt.Sprintf("the amendment at event %d", seq)
	if err != nil {
		result.doubt(difference{At: at, Why: err.Error()})
		return p.today
	}
	if slices.Contains(clashes, "rules") && !p.clashed {
		p.clashed = true
		why := "it and today's policy both change " + strings.Join(clashes, ", ") + ", so from there on their safe merge was tried"
		result.doubt(difference{At: at, Why: why})
	}
	return text
}

// bound takes any change of an ancestor's policy for an amendment.
func (p *policies) bound(recorded string, seq uint64, result *replayed) string {
	if recorded != p.was {
		p.was, p.amendments = recorded, append(p.amendments, fold.Amendment{Was: p.was, Now: recorded})
	}
	return p.with(p.amendments, seq, result)
}
