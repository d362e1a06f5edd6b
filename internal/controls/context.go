package controls

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/allowance"
	"github.com/agentlog/agentlog/internal/controls/window"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/strictyaml"
)

// contextLimits is how a request is kept within the model's window. Its sizes are in tokens.
type contextLimits struct {
	Window *int64 `json:"window"`
	// DefaultWindow is for a model that has no built-in window, where Window is not given.
	DefaultWindow *int64          `json:"default_window"`
	Reserve       *int64          `json:"reserve"`
	CompactAt     *float64        `json:"compact_at"`
	Strategy      eventlog.Method `json:"strategy"`
	Keep          *float64        `json:"keep"`
	Clip          *int64          `json:"clip"`
}

type memory struct {
	Recall *int64 `json:"recall"`
}

// These are part of the rules: changing one changes what the runtime decides.
const (
	defaultKeep = 0.3
	maxKeep     = 0.5
	// maxOverflows is how often one turn's request is shortened for a provider that refuses it.
	maxOverflows = 4
	maxWindow    = 1_000_000_000
	maxRecall    = 50
)

func (c *contextLimits) Check() error {
	key, given := "window", cmp.Or(c.Window, c.DefaultWindow)
	if c.Window == nil {
		key = "default_window"
	}
	switch {
	case given != nil && (*given == 0 || *given > maxWindow):
		return strictyaml.InKey(key, fmt.Errorf("want a number of tokens from 1 to %d", maxWindow))
	case given != nil && c.Reserve != nil && *c.Reserve >= *given:
		return strictyaml.InKey("reserve", fmt.Errorf("must be less than the %s, which is %d", key, *given))
	case c.CompactAt != nil && (*c.CompactAt == 0 || *c.CompactAt > 1):
		return strictyaml.InKey("compact_at", errors.New("want a fraction above 0 and up to 1, such as 0.8"))
	case c.Keep != nil && *c.Keep > maxKeep:
		return strictyaml.InKey("keep", fmt.Errorf("want a fraction from 0 to %v", maxKeep))
	case c.Clip != nil && (*c.Clip < window.MinClip || *c.Clip > maxWindow):
		return strictyaml.InKey("clip", fmt.Errorf("want a number of tokens from %d to %d", window.MinClip, maxWindow))
	case c.Strategy == "" && given == nil && c.Reserve == nil && c.CompactAt == nil && c.Keep == nil:
		return nil
	}
	return oneOf("strategy", c.Strategy, eventlog.MethodSummarize, eventlog.MethodDrop, eventlog.MethodReset)
}

func (m *memory) Check() error { return inRange("recall", valueOr(m.Recall, 1), 1, maxRecall) }

// compactor is needed even if the policy has no context section, since a drift control or an operator can change the
// context too.
func (f *file) compactor() window.Compactor {
	c := cmp.Or(f.Context, new(contextLimits))
	return window.Compactor{
		CompactAt: valueOr(c.CompactAt, 1), Keep: valueOr(c.Keep, defaultKeep),
		Strategy: c.Strategy, ForgetsCalls: f.ruleReadingCalls() == "", Scope: f.Drift.Scope.describe(),
	}
}

// compactorFor returns the policy's compactor, with the room that the session's model has.
func (p *Policy) compactorFor(s *fold.State) *window.Compactor {
	if p.compactor.Strategy == "" {
		return &p.compactor
	}
	compactor, c := p.compactor, p.file.Context
	server := s.ServerWindow(modelOfTurns(s))
	if size := p.fullWindow(s); size > 0 {
		reserve := int(valueOr(c.Reserve, 0))
		if own := int(valueOr(cmp.Or(c.Window, c.DefaultWindow), 0)); size != own && reserve > size/2 { // The reserve was meant for a larger model.
			reserve = size / 4
		}
		compactor.Room, compactor.SetByServer = size-reserve, size == server.Listed || size == server.Learned
	}
	if room := allowance.Lowest(compactor.Room, server.Longest); room != compactor.Room {
		compactor.Room, compactor.SetByServer = room, true
	}
	return &compactor
}

// Window is the context window that the policy keeps a session within, or zero if there is none. It is the policy's own,
// else the one that the server or the built-in table lists for the model that takes the turns, and else the policy's
// default. It is never more than the server has been found to take.
func (p *Policy) Window(s *fold.State) int {
	if p.compactor.Strategy == "" {
		return 0
	}
	return allowance.Lowest(p.fullWindow(s), s.ServerWindow(modelOfTurns(s)).Longest)
}

// fullWindow is the size of the window that holds both the request and the reply, or zero if that is not known. It
// ignores a bound that is known only for requests.
func (p *Policy) fullWindow(s *fold.State) int {
	c, model := p.file.Context, modelOfTurns(s)
	server := s.ServerWindow(model)
	size := cmp.Or(int(valueOr(c.Window, 0)), server.Listed)
	if size == 0 {
		listed := cmp.Or(listing(s, model, p.builtInWindows), new(eventlog.Listing))
		size = int(cmp.Or(listed.Window, valueOr(c.DefaultWindow, 0)))
	}
	return allowance.Lowest(size, allowance.Lowest(server.Listed, server.Learned))
}

func modelOfTurns(s *fold.State) string {
	if setup := s.Setup(); s.Attempts().Fallback && setup.Fallback != "" {
		return setup.Fallback
	}
	return s.Setup().Model
}

// CheckWindow returns an error if the policy compacts at a point that depends on the model's window, and the window is
// not known.
func (p *Policy) CheckWindow(s *fold.State) error {
	if c := p.file.Context; c != nil && (c.Reserve != nil || c.CompactAt != nil) && s.Mode().UsesModel() && p.Window(s) == 0 {
		return fmt.Errorf("the window of model %q is not known", modelOfTurns(s))
	}
	return nil
}

func valueOr[T any](value *T, otherwise T) T {
	if value == nil {
		return otherwise
	}
	return *value
}

// ruleReadingCalls names the first rule whose condition needs every earlier call, if one does.
func (f *file) ruleReadingCalls() string {
	if i := slices.IndexFunc(f.Rules, func(r rule) bool { return r.condition.ReadsCalls() }); i >= 0 {
		return f.Rules[i].control
	}
	return ""
}

// CanTakeOver returns an error if the policy cannot be applied to a session, because a rule needs earlier calls that
// the session dropped when it was compacted.
func (p *Policy) CanTakeOver(s *fold.State) error {
	if _, whole := s.Ran(); !whole && p.file.ruleReadingCalls() != "" {
		return fmt.Errorf("%s reads calls, which session %s stopped keeping when it was compacted; called and count still work", p.file.ruleReadingCalls(), s.Session())
	}
	return nil
}

// ReadsCalls reports whether a rule reads the whole of the earlier calls, and not only their counts.
func (p *Policy) ReadsCalls() bool { return p.file.ruleReadingCalls() != "" }

// Clips reports whether the policy may show the model only a part of a result.
func (p *Policy) Clips() bool { return p.file.Context != nil }

// GoalMessage is the message that states a goal, its criteria and its constraints to a model.
func GoalMessage(goal string, criteria, constraints []string) string {
	return window.StateGoal(goal, criteria, constraints)
}

// AtStrike returns the decision that carries out an operator's request to remove a message from the context, or nil if
// none is due. A summary, handoff or review that is under way fails first, since its answer could bring the message
// back.
func (p *Policy) AtStrike(s *fold.State) eventlog.Decision {
	strike := p.compactorFor(s).Strike(s)
	if strike != nil && s.AuxCall() != nil {
		return window.FailAuxCall(s, "An operator struck a message meanwhile.", true)
	}
	return strike
}

// AtContext returns what must be done to the context before the next turn, or nothing if the request may be sent as it
// is. Each control contributes at most one step. The runtime takes the first step and asks again. A backtest cannot
// take any, so it needs them all.
func (p *Policy) AtContext(s *fold.State, tally *fold.Tally) (steps []eventlog.Decision) {
	if !s.Mode().UsesModel() {
		return nil
	}
	if m := p.file.Memory; m != nil && s.NeedsRecall() && slices.Contains(s.Setup().Checks, eventlog.PointRecall) {
		steps = append(steps, &eventlog.CheckAsked{Point: eventlog.PointRecall, Limit: int(*m.Recall)})
	}
	if c := p.file.Context; c != nil && c.Clip != nil {
		if clipped := window.ClipLong(s, int(*c.Clip)); clipped != nil {
			steps = append(steps, clipped)
		}
	}
	if r := p.file.Drift.Review; r.due(s) && s.Review().Turn != s.Counts().Turns && s.Correction() == nil { // before the evidence is compacted away
		steps = append(steps, p.compactorFor(s).AskForReview(s, controlReview))
	}
	if step := p.compactorFor(s).Next(s, tally.TokensSaved); step != nil {
		steps = append(steps, step)
	}
	return steps
}

// AtAnswer turns a model's summary, handoff or review into a decision, or says why the answer cannot be used.
func (p *Policy) AtAnswer(s *fold.State) eventlog.Decision { return p.compactorFor(s).UseAnswer(s) }

// summarizeAndRetry is the last resort once the time for retries has run out. Some servers answer a request that is too
// long with a 429 or a 500, or crash, so it has the context summarized. In a real outage the summary fails too, and the
// context stays as it is.
func (p *Policy) summarizeAndRetry(s *fold.State) *eventlog.Retried {
	failure, r := s.Failure(), p.file.Retry
	if failure.Refused == 0 || !failure.Fault.Transient() || r == nil || r.Attempts != nil || !p.compactorFor(s).CanSummarize(s) {
		return nil
	}
	return &eventlog.Retried{Control: window.Control, Shorter: true}
}

// retryShorter retries a request that the provider found too long. [Policy.AtContext] shortens it first.
func (p *Policy) retryShorter(s *fold.State) *eventlog.Retried {
	if p.compactor.Strategy == "" || s.AuxCall() != nil || s.Pressure().Overflows > maxOverflows {
		return nil
	}
	return &eventlog.Retried{Control: window.Control}
}
