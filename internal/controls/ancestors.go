package controls

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls/subject"
	"github.com/agentlog/agentlog/internal/controls/when"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/lru"
)

// A child is judged by its own policy, and also by each ancestor's rules, scope, budgets and limits on children. The
// strictest verdict decides.

// maxCompiled is how many policies stay compiled. A log has many sessions, and few policies.
const maxCompiled = 64

var compiled = lru.New[string, *Policy](maxCompiled)

// Recorded is like [Parse], for the text that a session has stored. It caches the most recent policies. An error means
// that the recording is damaged, so it is not an [eventlog.ErrInvalid].
func Recorded(text string) (*Policy, error) {
	if p, ok := compiled.Get(text); ok {
		return p, nil
	}
	p, err := parse([]byte(text))
	if err == nil {
		compiled.Add(text, p)
	}
	return p, err
}

// Cache spares [Recorded] compiling the policy again, which matters to a process that lives for one call.
func (p *Policy) Cache() { compiled.Add(p.text, p) }

// policyOf returns the policy that applies on behalf of an ancestor.
func (p *Policy) policyOf(ancestor subject.Subject) (*Policy, error) {
	return p.readAncestor(ancestor.Session(), ancestor.Policy())
}

func (p *Policy) readAncestor(session, recorded string) (*Policy, error) {
	read := p.ancestorReader
	if read == nil {
		read = Recorded
	}
	above, err := read(recorded)
	if err != nil {
		return nil, fmt.Errorf("the policy of session %s cannot be read: %w", session, err)
	}
	if p.builtInPrices {
		above = new(*above)
		above.builtInPrices, above.assumesPrices = true, p.assumesPrices
	}
	return above, nil
}

// askAncestors calls ask with each ancestor's policy, and adopts a ruling that is stricter than the judgement so far.
// It drops their warnings, which each ancestor gives in its own session.
func (p *Policy) askAncestors(j *Judgement, s *fold.State, call string, ask func(*Policy, subject.Subject) Judgement) {
	for ancestor := range subject.Ancestors(s) {
		var theirs Judgement
		if above, err := p.policyOf(ancestor); err == nil {
			theirs = ask(above, ancestor)
		} else {
			theirs = Judgement{Missing: []MissingData{{ControlChildren, err.Error()}}, FailedSafe: true}
			theirs.Ruling = &eventlog.Ruled{Call: call, Control: ControlChildren, Verdict: eventlog.VerdictStop, Reason: eventlog.StopPolicy, Message: err.Error()}
		}
		j.Missing = append(j.Missing, theirs.Missing...)
		theirs.Limit.Ancestor = ancestor.Session()
		j.Limit = LowerLimit(j.Limit, theirs.Limit)
		switch {
		case theirs.Ruling == nil:
		case j.Ruling == nil || theirs.Ruling.Verdict.Strictness() > j.Ruling.Verdict.Strictness():
			j.Ruling, j.FailedSafe = theirs.Ruling, theirs.FailedSafe
			j.Ruling.Ancestor = ancestor.Session()
		case theirs.Ruling.Verdict == eventlog.VerdictAsk && j.Ruling.Verdict == eventlog.VerdictAsk:
			askAlso(j.Ruling, theirs.Ruling)
		}
	}
}

// askAlso adds a second control's reason to a request for approval. The request must name every control that holds the
// call, so that a standing approval for one of them does not lift another.
func askAlso(asked, also *eventlog.Ruled) {
	asked.Undecided = asked.Undecided || also.Undecided
	if also.Control != asked.Control || also.Message != asked.Message {
		asked.Message = strings.TrimSpace(fmt.Sprintf("%s (Held by %s too.) %s", asked.Message, also.Control, also.Message))
	}
}

// judgeAllRules applies the session's rules and those of each ancestor. A policy that several generations share is
// applied only once, on behalf of the eldest, since its rules are about that session's user and all that ran below it.
func (p *Policy) judgeAllRules(scope *when.Scope, known *Answers) Judgement {
	ask := func(policy *Policy, of subject.Subject) Judgement {
		if parent, ok := of.Parent(); ok {
			if above, err := p.policyOf(parent); err == nil && above.text == policy.text {
				return Judgement{}
			}
		}
		return policy.judgeRules(*scope, of, known)
	}
	j := ask(p, scope.Subject)
	p.askAncestors(&j, scope.State, scope.Call.ID, ask)
	return j
}

// missingCounts names the ancestors' rules that count calls and cannot be checked. Under the first version of the
// rules, a child did not record the calls of the children that worked beside it.
func (p *Policy) missingCounts(s *fold.State, call *fold.Call) (missing []MissingData) {
	if s.RulesVersion() != 1 {
		return nil
	}
	for ancestor := range subject.Ancestors(s) {
		above, err := p.policyOf(ancestor)
		if err != nil || ancestor.Share() <= 1 {
			continue
		}
		for _, r := range above.file.Rules {
			if r.condition.CountsCalls() && r.appliesTo(call.Tool) {
				missing = append(missing, MissingData{r.control, "the calls of the children that worked beside this one are not recorded"})
			}
		}
	}
	return missing
}

// judgeAncestorScope applies an ancestor's drift.scope to a child's call. Every new child would start again at the
// first of the escalating actions, so this goes straight to the first one that keeps the call from running.
func (p *Policy) judgeAncestorScope(ancestor subject.Subject, call *fold.Call) (j Judgement) {
	scope := p.file.Drift.Scope
	if scope == nil {
		return j
	}
	step := slices.IndexFunc(scope.Then, func(v eventlog.Verdict) bool { return v != eventlog.VerdictRemind })
	in := detectorInput{state: ancestor.State, subject: ancestor, policy: p, call: call}
	if found := scope.detect(&in); found != "" && step >= 0 {
		j.Ruling = p.correction(&in, controlScope, scope.Then[step], found)
	}
	return j
}
