package controls

import (
	"fmt"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls/when"
	"github.com/agentlog/agentlog/internal/fold"
)

// A child is judged by its own policy and by each ancestor's rules, scope, budgets and limits on children. The strictest decides.

// maxCompiled is how many policies stay compiled. A log has many sessions, and few policies.
const maxCompiled = 64

var compiled, _ = lru.New[string, *Policy](maxCompiled) // it fails only for a size below 1

// Recorded is [Parse] for the text that a session has stored. It remembers the latest few. An error is the recording's fault,
// and so no [eventlog.ErrInvalid].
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

// WithAncestors returns the policy as a backtest tries it: in a child, read says what stands for each ancestor's recorded policy.
func (p *Policy) WithAncestors(read func(recorded string) (*Policy, error)) *Policy {
	reading := *p
	reading.read = read
	return &reading
}

// ancestor is the policy of a bound.
func (p *Policy) ancestor(b *eventlog.Bound) (*Policy, error) {
	read := p.read
	if read == nil {
		read = Recorded
	}
	above, err := read(b.Policy)
	if err != nil {
		return nil, fmt.Errorf("the policy of session %s cannot be read: %w", b.Session, err)
	}
	if p.todaysPrices {
		above = new(*above)
		above.todaysPrices = true
	}
	return above, nil
}

// askAncestors puts a question to each ancestor's policy, and lets an answer stand if it is stricter than the judgement so far.
// Their warnings are left for them to give.
func (p *Policy) askAncestors(j *Judgement, s *fold.State, call string, ask func(above *Policy, b *eventlog.Bound) Judgement) {
	for i := range s.Bounds() {
		var (
			b      = &s.Bounds()[i]
			theirs Judgement
		)
		if above, err := p.ancestor(b); err == nil {
			theirs = ask(above, b)
		} else {
			theirs = Judgement{Lacks: []Lack{{ControlChildren, err.Error()}}, Blind: true}
			theirs.Ruling = &eventlog.Ruled{Call: call, Control: ControlChildren, Verdict: eventlog.VerdictStop, Reason: eventlog.StopPolicy, Message: err.Error()}
		}
		j.Lacks = append(j.Lacks, theirs.Lacks...)
		theirs.Limit.Ancestor = b.Session
		j.Limit = LowerLimit(j.Limit, theirs.Limit)
		switch {
		case theirs.Ruling == nil:
		case j.Ruling == nil || theirs.Ruling.Verdict.Strictness() > j.Ruling.Verdict.Strictness():
			j.Ruling, j.Blind = theirs.Ruling, theirs.Blind
			j.Ruling.Ancestor = b.Session
		case theirs.Ruling.Verdict == eventlog.VerdictAsk && j.Ruling.Verdict == eventlog.VerdictAsk:
			askAlso(j.Ruling, theirs.Ruling)
		}
	}
}

// askAlso has one request name each control that holds the call, so that a standing approval of one does not lift another.
func askAlso(asked, also *eventlog.Ruled) {
	asked.Undecided = asked.Undecided || also.Undecided
	if also.Control != asked.Control || also.Message != asked.Message {
		asked.Message = strings.TrimSpace(fmt.Sprintf("%s (Held by %s too.) %s", asked.Message, also.Control, also.Message))
	}
}

// judgeRulesOfLine asks a policy that a child has from its parent only once, as the eldest's that has it.
// Its rules were written of that session's user, and of all that has run below it.
func (p *Policy) judgeRulesOfLine(scope when.Scope, known *Answers) (j Judgement) {
	s := scope.State
	inherited := func(own *Policy, above []eventlog.Bound) bool {
		if len(above) == 0 {
			return false
		}
		parents, err := p.ancestor(&above[0])
		return err == nil && parents.text == own.text
	}
	above := s.Bounds()
	if !inherited(p, above) {
		j = p.judgeRules(scope, nil, known)
	}
	p.askAncestors(&j, s, scope.Call.ID, func(theirs *Policy, b *eventlog.Bound) Judgement {
		if inherited(theirs, above[generations(s, b):]) {
			return Judgement{}
		}
		return theirs.judgeRules(scope, b, known)
	})
	return j
}

// uncounted names the ancestors' rules that count calls, in a child that worked beside others without recording theirs.
// The first version of the rules did not.
func (p *Policy) uncounted(s *fold.State, call *fold.Call) (lacks []Lack) {
	for i := 0; i < len(s.Bounds()) && s.Rules() == 1; i++ {
		b := &s.Bounds()[i]
		above, err := p.ancestor(b)
		if err != nil || b.Share <= 1 {
			continue
		}
		for _, r := range above.file.Rules {
			if r.condition.CountsCalls() && r.appliesTo(call.Tool) {
				lacks = append(lacks, Lack{r.control, "the calls of the children that worked beside this one are not recorded"})
			}
		}
	}
	return lacks
}

// scopeOver is an ancestor's scope. Each child would begin its ladder anew, so it begins at the first step that keeps the call from running.
func (p *Policy) scopeOver(s *fold.State, b *eventlog.Bound, call *fold.Call) (j Judgement) {
	scope := p.file.Drift.Scope
	if scope == nil {
		return j
	}
	step := slices.IndexFunc(scope.Then, func(v eventlog.Verdict) bool { return v != eventlog.VerdictRemind })
	v := sight{State: s, policy: p, call: call, began: b.Began, bound: b}
	if found := scope.finds(&v); found != "" && step >= 0 {
		j.Ruling = p.correction(&v, controlScope, scope.Then[step], found)
	}
	return j
}

// generations is how far above the session one of its bounds is: 1 for its parent's, and 0 for none.
func generations(s *fold.State, b *eventlog.Bound) int {
	for i := range s.Bounds() {
		if b == &s.Bounds()[i] {
			return i + 1
		}
	}
	return 0
}
