package replaytest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
)

// policyHistory follows a recorded session's amendments, and gives the policy that the session would have under today's
// agent.
type policyHistory struct {
	today   string
	source  string // the text that today was taken from, in which a secret may be spelled otherwise
	clashed bool   // the rules have been merged, which is said once
	// was and amendments are for an ancestor, of which a child records only the policy in force.
	was        string
	amendments []fold.Amendment
}

func newPolicyHistory(was, now string, result *sessionResult) policyHistory {
	p := policyHistory{was: was}
	p.follow(was, now)
	if before, after := systemOf(was), systemOf(p.today); before != after { // they depend on what other sessions did meanwhile
		result.addInconclusive(difference{At: "the limits on all sessions together", Was: before, Now: after})
	}
	return p
}

// follow takes up today's policy where the recorded session took up its agent's.
func (p *policyHistory) follow(was, now string) {
	if now == p.source {
		return
	}
	if p.today, p.source = now, now; equalButForSecrets(was, now) {
		p.today = was
	}
}

// checkIs finds that the session's labels would give it another policy today, at a place where the recording has no
// change of policy to put that in.
func (p *policyHistory) checkIs(now string, seq uint64, result *sessionResult) {
	if now != p.source {
		result.addInconclusive(difference{At: fmt.Sprint("event ", seq), Why: "its labels had changed by then, and today that changes its policy too"})
	}
}

// systemOf is empty for a policy that cannot be read, which the backtest reports.
func systemOf(text string) string {
	p, err := controls.Parse([]byte(text))
	if err != nil {
		return ""
	}
	return indented(p.SystemText())
}

// with applies amendments to today's policy, as a runtime would. seq is the event that led to this.
func (p *policyHistory) with(amendments []fold.Amendment, seq uint64, result *sessionResult) string {
	text, clashes, err := controls.ReapplyAmendments(p.today, amendments)
	at := fmt.Sprintf("the amendment at event %d", seq)
	if err != nil {
		result.addInconclusive(difference{At: at, Why: err.Error()})
		return p.today
	}
	if slices.Contains(clashes, "rules") && !p.clashed {
		p.clashed = true
		why := "it and today's policy both change " + strings.Join(clashes, ", ") + ", so from there on their safe merge was tried"
		result.addInconclusive(difference{At: at, Why: why})
	}
	return text
}

// bound is with for an ancestor, whose amendments a child does not record. It takes any change of the ancestor's policy
// for one.
func (p *policyHistory) bound(recorded string, seq uint64, result *sessionResult) string {
	if recorded != p.was {
		p.was, p.amendments = recorded, append(p.amendments, fold.Amendment{Was: p.was, Now: recorded})
	}
	return p.with(p.amendments, seq, result)
}
