package controls

import (
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls/subject"
	"github.com/agentlog/agentlog/internal/controls/when"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/strictyaml"
)

type rule struct {
	Name    string           `json:"name"`
	Tool    patterns         `json:"tool"`
	When    string           `json:"when"`
	Then    eventlog.Verdict `json:"then"`
	Message strictyaml.Prose `json:"message"`

	control   string
	condition *when.Condition
}

const maxNameLen = 80

// isRuleName allows no dot, so that a name can be part of a path such as rules.NAME.then. It uses no regular
// expression, which would take milliseconds to compile at every start.
func isRuleName(name string) bool {
	foreign := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsNumber(r) && !strings.ContainsRune(" _-", r)
	}
	return name != "" && name[0] != ' ' && utf8.RuneCountInString(name) <= maxNameLen && !strings.ContainsFunc(name, foreign)
}

func (r *rule) Check() (err error) {
	if !isRuleName(r.Name) {
		return strictyaml.InKey("name", errors.New("each rule needs a name of up to 80 letters, digits, spaces, - and _"))
	}
	if r.Tool != nil && len(r.Tool) == 0 {
		return strictyaml.InKey("tool", errors.New("is an empty list; leave the key out to match every tool"))
	}
	r.control = "rules." + r.Name
	if r.When != "" {
		if r.condition, err = when.Compile(r.When); err != nil {
			return strictyaml.InKey("when", err)
		}
	}
	return oneOf("then", r.Then, eventlog.VerdictAllow, eventlog.VerdictAsk, eventlog.VerdictDeny, eventlog.VerdictStop)
}

// judgeRules applies the policy's rules on behalf of a subject. It applies them once for each message that could be the
// user's last word, and takes the strictest answer. A "no" therefore counts at once, but a "yes" cannot approve
// something that the model proposed before it had read that message.
func (p *Policy) judgeRules(scope when.Scope, of subject.Subject, known *Answers) (j Judgement) {
	scope.Subject = of
	p.complete(&scope)
	for _, scope.Message = range of.UserMessages() {
		answer := p.judgeCached(&scope, known)
		if j.Ruling == nil || answer.Ruling.Verdict.Strictness() > j.Ruling.Verdict.Strictness() {
			j = answer
		} else if answer.Ruling.Verdict == j.Ruling.Verdict {
			j.Ruling.Undecided = j.Ruling.Undecided || answer.Ruling.Undecided
		}
	}
	return j
}

// complete adds to a scope what the policy knows: the tool's effect, and the prices.
func (p *Policy) complete(scope *when.Scope) {
	s := scope.State
	scope.Effect = p.Effect(s, scope.Call.Tool)
	scope.Cost = func(charged eventlog.Charge) (eventlog.Money, error) { return p.costOf(s, charged) }
}

// firstMatch applies the first rule that matches a call, or else the defaults. It also returns the rule, if there is
// one.
func (p *Policy) firstMatch(scope *when.Scope) (Judgement, *rule) {
	s, call := scope.State, scope.Call
	for i := range p.file.Rules {
		r := &p.file.Rules[i]
		if !r.appliesTo(call.Tool) {
			continue
		}
		if holds, err := r.holds(scope); err != nil {
			return p.applyLaterDenial(undecided(r.control, call, err), i, scope), r
		} else if holds {
			return Judgement{Ruling: ruling(call, r.control, r.Then, string(r.Message))}, r
		}
	}
	if def, _ := s.Tool(call.Tool); def.Child != "" {
		return Judgement{Ruling: ruling(call, ControlChildren, eventlog.VerdictAllow, "")}, nil
	}
	if p.Effect(s, call.Tool) == eventlog.EffectRead {
		return Judgement{Ruling: ruling(call, ControlRead, eventlog.VerdictAllow, "")}, nil
	}
	return Judgement{Ruling: ruling(call, ControlDefault, p.file.Default, "")}, nil
}

// applyLaterDenial is called when a rule cannot be evaluated, which holds the call for approval. If a later rule denies
// the call or stops the session, that ruling applies instead, since an approval would run a call that the policy
// forbids. But a failed rule that allows may be the exception to the later one, so then a person decides.
func (p *Policy) applyLaterDenial(held Judgement, failed int, scope *when.Scope) Judgement {
	if p.file.Rules[failed].Then == eventlog.VerdictAllow {
		return held
	}
	for i := failed + 1; i < len(p.file.Rules); i++ {
		r := &p.file.Rules[i]
		if !r.appliesTo(scope.Call.Tool) {
			continue
		}
		switch holds, err := r.holds(scope); {
		case err != nil || !holds:
		case r.Then.Admits():
			return held
		default:
			held.Ruling = ruling(scope.Call, r.control, r.Then, string(r.Message))
			return held
		}
	}
	return held
}

// appliesTo is true of every tool if the rule names none.
func (r *rule) appliesTo(tool string) bool { return r.Tool == nil || r.Tool.match(tool) }

// holds evaluates the rule's condition. Any doubt about the call's files counts against the call.
func (r *rule) holds(scope *when.Scope) (bool, error) {
	if r.Then == eventlog.VerdictAllow {
		return r.condition.SurelyHolds(scope)
	}
	return r.condition.Holds(scope)
}

// undecided asks for approval of a call whose condition could not be evaluated. An error never lets a call through.
func undecided(control string, call *fold.Call, err error) Judgement {
	j := Judgement{Ruling: ruling(call, control, eventlog.VerdictAsk, "The condition cannot be evaluated: "+err.Error())}
	j.Ruling.Undecided = true
	if missing, ok := errors.AsType[when.Unrecorded](err); ok {
		j.Missing, j.FailedSafe = []MissingData{{control, string(missing)}}, true
	}
	return j
}

func ruling(call *fold.Call, control string, verdict eventlog.Verdict, message string) *eventlog.Ruled {
	r := &eventlog.Ruled{Call: call.ID, Control: control, Verdict: verdict, Message: message}
	switch {
	case verdict == eventlog.VerdictAllow:
		r.Message = ""
	case verdict == eventlog.VerdictDeny && message == "":
		r.Message = "The call was not run: the policy does not allow it."
	case verdict == eventlog.VerdictStop:
		r.Reason = eventlog.StopPolicy
	}
	return r
}
