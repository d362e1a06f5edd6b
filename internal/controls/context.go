package controls

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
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
	usualKeep = 0.3
	maxKeep   = 0.5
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

// keeper also serves a policy that says nothing of the context, since drift and an operator can change that too.
func (f *file) keeper() window.Keeper {
	c := cmp.Or(f.Context, new(contextLimits))
	return window.Keeper{
		CompactAt: valueOr(c.CompactAt, 1), Keep: valueOr(c.Keep, usualKeep),
		Strategy: c.Strategy, ForgetsCalls: f.readerOfCalls() == "", Scope: f.Drift.Scope.inWords(),
	}
}

// keeperFor is the keeper with the room that a session has.
func (p *Policy) keeperFor(s *fold.State) *window.Keeper {
	keeper, c := p.keeper, p.file.Context
	if keeper.Strategy == "" {
		return &keeper
	}
	server := s.ServerWindow(modelOfTurns(s))
	if size := p.namedWindow(s); size > 0 {
		reserve := int(valueOr(c.Reserve, 0))
		if own := int(valueOr(cmp.Or(c.Window, c.DefaultWindow), 0)); size != own && reserve > size/2 { // It was meant for a larger model.
			reserve = size / 4
		}
		keeper.Room, keeper.ServersOwn = size-reserve, size == server.Told || size == server.Learned
	}
	if room := least(keeper.Room, server.Longest); room != keeper.Room {
		keeper.Room, keeper.ServersOwn = room, true
	}
	return &keeper
}

// Window is the context window that the policy keeps a session within, or zero if there is none. It is the policy's own,
// else the one that the server or the built-in table lists for the model that takes the turns, and else the policy's
// default. It is never more than the server has been found to take.
func (p *Policy) Window(s *fold.State) int {
	if p.keeper.Strategy == "" {
		return 0
	}
	return least(p.namedWindow(s), s.ServerWindow(modelOfTurns(s)).Longest)
}

// namedWindow is a window that holds the reply too, as opposed to a bound that is known only of requests.
func (p *Policy) namedWindow(s *fold.State) int {
	c, model := p.file.Context, modelOfTurns(s)
	server := s.ServerWindow(model)
	size := cmp.Or(int(valueOr(c.Window, 0)), server.Told)
	if size == 0 {
		listed := cmp.Or(listing(s, model, p.todaysWindows), new(eventlog.Listing))
		size = int(cmp.Or(listed.Window, valueOr(c.DefaultWindow, 0)))
	}
	return least(size, least(server.Told, server.Learned))
}

// least is the smaller of two limits, where zero is none.
func least(a, b int) int { return min(cmp.Or(a, b), cmp.Or(b, a)) }

func modelOfTurns(s *fold.State) string {
	if setup := s.Setup(); s.Attempts().Fallback && setup.Fallback != "" {
		return setup.Fallback
	}
	return s.Setup().Model
}

// LacksWindow returns an error if the policy compacts at a point that depends on a window, and none is known.
func (p *Policy) LacksWindow(s *fold.State) error {
	if c := p.file.Context; c != nil && (c.Reserve != nil || c.CompactAt != nil) && !s.Setup().Program && p.Window(s) == 0 {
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

// readerOfCalls names the first rule whose condition needs every earlier call, if one does.
func (f *file) readerOfCalls() string {
	if i := slices.IndexFunc(f.Rules, func(r rule) bool { return r.condition.ReadsCalls() }); i >= 0 {
		return f.Rules[i].control
	}
	return ""
}

// CanTakeOver returns an error if the policy cannot take over a session, since it needs what that has forgotten.
func (p *Policy) CanTakeOver(s *fold.State) error {
	if _, whole := s.Ran(); !whole && p.file.readerOfCalls() != "" {
		return fmt.Errorf("%s reads calls, which session %s stopped keeping when it was compacted; called and count still work", p.file.readerOfCalls(), s.Session())
	}
	return nil
}

// Clips reports whether the policy may have the model shown only a part of a result.
func (p *Policy) Clips() bool { return p.file.Context != nil }

// GoalMessage is the message that states a goal, its criteria and its constraints to a model.
func GoalMessage(goal string, criteria, constraints []string) string {
	return window.Brief(goal, criteria, constraints)
}

// AtStrike returns the decision that carries out an operator's strike, or nil if none is due.
// The answer to an errand that was begun before it would bring back what is struck.
func (p *Policy) AtStrike(s *fold.State) eventlog.Decision {
	strike := p.keeperFor(s).Strike(s)
	if strike != nil && s.Errand() != nil {
		return window.Fail(s, "An operator struck a message meanwhile.", true)
	}
	return strike
}

// AtContext returns what is due before the next turn, or nothing if its request may be sent as it is. There is at most one
// step of each control. The runtime takes the first, and asks again; a backtest, which can take none, wants them all.
func (p *Policy) AtContext(s *fold.State, tally *fold.Tally) (steps []eventlog.Decision) {
	if s.Setup().Program {
		return nil
	}
	if m := p.file.Memory; m != nil && s.Unrecalled() && slices.Contains(s.Setup().Checks, eventlog.PointRecall) {
		steps = append(steps, &eventlog.CheckAsked{Point: eventlog.PointRecall, Limit: int(*m.Recall)})
	}
	if c := p.file.Context; c != nil && c.Clip != nil {
		if clipped := window.ClipLong(s, int(*c.Clip)); clipped != nil {
			steps = append(steps, clipped)
		}
	}
	if r := p.file.Drift.Review; r.due(s) && s.Review().Turn != s.Counts().Turns && s.Correction() == nil { // before the evidence is compacted away
		steps = append(steps, p.keeperFor(s).AskForReview(s, controlReview))
	}
	if step := p.keeperFor(s).Next(s, tally.Spared); step != nil {
		steps = append(steps, step)
	}
	return steps
}

// AtAnswer makes use of a model's answer to an errand, or says why it cannot.
func (p *Policy) AtAnswer(s *fold.State) eventlog.Decision { return p.keeperFor(s).Conclude(s) }

// lastResort has a request summarized when all its time for retries has gone, since some servers answer a long one with
// a 429 or a 500, or crash. In a real outage the summary fails too, and the context stays as it is.
func (p *Policy) lastResort(s *fold.State) *eventlog.Retried {
	failure, r := s.Failure(), p.file.Retry
	if failure.Refused == 0 || !failure.Fault.Passes() || r == nil || r.Attempts != nil || !p.keeperFor(s).CanSummarize(s) {
		return nil
	}
	return &eventlog.Retried{Control: window.Control, Shorter: true}
}

// atOverflow has a request that the provider found too long made again, which the next gate shortens first.
func (p *Policy) atOverflow(s *fold.State) *eventlog.Retried {
	if p.keeper.Strategy == "" || s.Errand() != nil || s.Pressure().Overflows > maxOverflows {
		return nil
	}
	return &eventlog.Retried{Control: window.Control}
}
