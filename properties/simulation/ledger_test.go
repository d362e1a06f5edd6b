package simulation

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
)

// ledger is what the world outside the runtime saw: what the model said, the tools did, the person asked and the disk took.
type ledger struct {
	history
	terms *scenario

	books    []*book
	calls    map[string]*call
	keys     map[string]*call   // by idempotency key
	replies  map[string]*answer // by text
	messages map[string]bool    // those that the disk took
	granted  map[string]bool    // the tools that the person has approved for a whole session

	killed   bool
	switches int // how often the kill switch has moved

	// latest is the furthest that the wall clock or a recorded time has been. The world takes no write whose deadline is behind it.
	latest     eventlog.Time
	onTheirWay []*call
	effects    int // how often the model or a tool was entered
}

// book is one session, kept by the ledger's own reading of its events.
type book struct {
	id     string
	parent *book
	events []eventlog.Event
	// state is the product's fold, made apart from any driver. It is what the person looks at.
	state *projector.State

	claimant          *process
	stopping, pausing bool
	stops, pauses     int
	asked             []*start
	candidate         *answer
	batch             []*call
	usage             *eventlog.Usage
	unmetered         int
}

// answer is a reply as the scripted model gave it.
type answer struct {
	runtime.Reply
	stored, committed bool
}

// start is a stored decision to call the model or a tool. It is good for one run, in the process that stored it.
type start struct {
	by   *process
	used bool
	// orphaned says that an ancestor had stopped when it was stored. killedBy is the move of the kill switch that stood then, if one did.
	orphaned bool
	killedBy int
	request  runtime.Request
}

type call struct {
	// asks says that the agent which last started it holds every write for approval.
	asks bool

	id, tool, args string
	book           *book
	reply          *answer

	// What the log says.
	judged, held, approved, answered, running bool
	starts                                    []*start
	deadline                                  eventlog.Time
	child                                     string
	handedOver                                bool
	outcome                                   eventlog.Outcome
	completion                                *eventlog.CallCompleted

	// What the person asked for.
	permitted, mayBeEdited bool

	// What the tool did. underWay counts its requests that have neither landed nor been refused.
	runs     []runtime.Call
	underWay int
	happened bool
	receipts int // results that it returned, less those that are stored
}

func newLedger(terms *scenario) ledger {
	return ledger{
		history: history{reached: map[situation]int{}}, terms: terms,
		calls: map[string]*call{}, keys: map[string]*call{}, replies: map[string]*answer{}, messages: map[string]bool{}, granted: map[string]bool{},
	}
}

func (l *ledger) book(session string) *book {
	if i := slices.IndexFunc(l.books, func(b *book) bool { return b.id == session }); i >= 0 {
		return l.books[i]
	}
	return nil
}

func (l *ledger) roots() []*book {
	return slices.DeleteFunc(slices.Clone(l.books), func(b *book) bool { return b.parent != nil })
}

// atRest is also true of a fork that begins with nothing to answer.
func (b *book) atRest() bool {
	s := b.state
	return !folded(s).NeedsDriver() && (s.Ended() != nil || folded(s).Forked() != nil && folded(s).Phase() == fold.PhaseIdle && !folded(s).ReplyDue())
}

func (l *ledger) atRest() bool {
	return !slices.ContainsFunc(l.books, func(b *book) bool { return !b.atRest() })
}

func (l *ledger) unfinished() string {
	open := []string{"these are unfinished:"}
	for _, b := range l.books {
		if !b.atRest() {
			open = append(open, fmt.Sprintf("%s (%s)", b.id, b.state.Status()))
		}
	}
	return strings.Join(open, " ")
}

// orphaned reports whether an ancestor has been told to stop, or no longer waits for the session.
func (b *book) orphaned() bool {
	if b.parent == nil {
		return false
	}
	awaited := slices.ContainsFunc(b.parent.batch, func(c *call) bool { return c.child == b.id && c.outcome == "" })
	return !awaited || b.parent.stopping || b.parent.orphaned()
}
