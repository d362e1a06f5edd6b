package fold

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/canonical"
	"github.com/agentlog/agentlog/internal/tokencount"
)

// MaxCalls bounds the calls of one reply, since each of their events looks through them all.
const MaxCalls = 1000

// Stage is how far a call has come.
type Stage string

// The stages.
const (
	StageProposed    Stage = "proposed"    // not yet judged
	StageHeld        Stage = "held"        // waits for approval
	StageAllowed     Stage = "allowed"     // may start
	StageRunning     Stage = "running"     // started, under the present claim
	StageInterrupted Stage = "interrupted" // started under an earlier claim, or its tool cannot say how it ended
	StageSuspended   Stage = "suspended"   // its child waits, or is paused
	StageAwaiting    Stage = "awaiting"    // its tool has suspended it, and it waits for a result from outside
	StageInDoubt     Stage = "in_doubt"    // waits for a person to say what happened
	StageAnswered    Stage = "answered"    // a person refused it, or resolved the doubt
	StageClosed      Stage = "closed"      // has its outcome
)

// openStages are all but [StageClosed].
var openStages = []Stage{
	StageProposed, StageHeld, StageAllowed, StageRunning, StageInterrupted, StageSuspended, StageInDoubt, StageAnswered,
	StageAwaiting,
}

// Hold is why a call waits for approval.
type Hold struct{ Control, Message string }

// Call is a tool call in a committed reply. call_events.go has the methods that take it from stage to stage.
type Call struct {
	eventlog.ToolCall
	// Turn is the turn whose reply made the call.
	Turn int
	// Position is the call's position in that reply, from 1.
	Position int
	// HeardSeq is the sequence number of the latest user message that the model had heard when it made the call.
	HeardSeq uint64
	// Key is the same on every start of this call, and on no other call in any log.
	Key string
	// Resource is the value, as JSON, of the argument that the tool declares as its resource.
	Resource string
	// Copied is set if the call was open, or its reply was a candidate, in a copy of the session.
	Copied bool

	Stage Stage
	// Until is when the call stops waiting, at StageHeld, StageInDoubt, StageSuspended or StageAwaiting. Zero means never.
	Until eventlog.Time
	// Checks are the questions about the call that the agent's code has been asked.
	Checks checkList

	// Ruling decided the call's gate, in the event RuledAt. It is zero while the call needs a ruling.
	Ruling  eventlog.Ruled
	RuledAt uint64
	// Outdated is set if the policy has been amended since the call started, and so may no longer allow it.
	Outdated bool
	// Deferred is set if the call may not start beside others, though its tool is concurrent.
	Deferred bool

	// Hold is the latest reason for which the call was held, and Cleared are the holds that have been lifted.
	Hold    Hold
	Cleared []Hold
	// Approved is set if a person approved this very call, and SpokenSince if the user has written after that.
	Approved, SpokenSince bool
	// AskedAgain counts the approvals that such a message has undone.
	AskedAgain int
	// Approvals counts all that the call has been given, which tells one wait for approval from the next.
	Approvals int

	// Starts counts how often the call has started. Effect and Deadline are those of the latest start.
	Starts   int
	Effect   eventlog.Effect
	Deadline eventlog.Time
	// Host is where the latest start was, if the tool runs commands.
	Host string
	// Hung is set if any start never returned.
	Hung bool

	// Child is the session that does the work, if the tool is an agent. Report is its latest report to this call.
	Child  string
	Report *eventlog.ChildReported
	// ChildStale is set if something that concerns the child has changed while it ran, so that its next report may be stale.
	ChildStale bool
	// Relayed are the user's answers to questions of the child or its descendants, for the child's driver to pass on.
	Relayed []*eventlog.UserSpoke

	// Question is set if the call asks the user. Suspension is how its tool has suspended the call, if it has.
	Question   bool
	Suspension *eventlog.CallSuspended
	// Completion is the result that has come from outside, if one has.
	Completion *Completion

	// Outcome is set from StageAnswered on. Why is the reason that the person gave, or the cause of a doubt.
	Outcome eventlog.Outcome
	Why     string
	// Result is what the model is shown, and Source is the event that holds it. Returned is set if it is the tool's own.
	Result   eventlog.Content
	Source   uint64
	Returned bool
	// Edited tells the model that a person changed the arguments, and Reminders are from the controls in RemindedBy.
	// Both follow the result in the history, and are no part of it.
	Edited     eventlog.Content
	Reminders  eventlog.Content
	RemindedBy []string
}

// Finished reports whether the call has its outcome.
func (c *Call) Finished() bool { return c.Stage == StageClosed }

// MayHaveRun is false only of a call that is known to have been kept from running. One that has not finished still may run.
func (c *Call) MayHaveRun() bool { return !c.Finished() || c.Outcome.Ran() }

// NeedsRuling reports whether the call needs a ruling: it is new, or its arguments, its tool or the policy have changed
// before it started. Meanwhile a held call stays held, so that a person can answer it.
func (c *Call) NeedsRuling() bool {
	return c.Stage == StageProposed || c.awaitsStart() && c.Ruling.Verdict == ""
}

func (c *Call) awaitsStart() bool { return c.Stage == StageHeld || c.Stage == StageAllowed }

// HoldLifted reports whether a hold for this reason has been lifted already. A person's approval of this very call covers
// every reason, unless the user has written since, which that person cannot have seen.
func (c *Call) HoldLifted(why Hold) bool {
	return c.Approved && !c.SpokenSince || slices.Contains(c.Cleared, why)
}

// batch is the part that holds the tool calls of the turn under way, in the reply's order.
type batch struct{ Calls []Call }

// all iterates over the calls.
func (bt *batch) all(yield func(*Call) bool) {
	for i := range bt.Calls {
		if !yield(&bt.Calls[i]) {
			return
		}
	}
}

func (bt *batch) find(id string) *Call {
	for i := range bt.Calls {
		if bt.Calls[i].ID == id {
			return &bt.Calls[i]
		}
	}
	return nil
}

// findAt returns a call, or an error unless it is at one of the stages.
func (bt *batch) findAt(id string, stages ...Stage) (*Call, error) {
	switch c := bt.find(id); {
	case c == nil:
		return nil, fmt.Errorf("call %s is not open", id)
	case !slices.Contains(stages, c.Stage):
		return nil, fmt.Errorf("call %s is %s", id, c.Stage)
	default:
		return c, nil
	}
}

func (bt *batch) anyAt(stages ...Stage) bool {
	for i := range bt.Calls {
		if slices.Contains(stages, bt.Calls[i].Stage) {
			return true
		}
	}
	return false
}

// reset empties the batch. Its memory may be reused only if nobody can still have a pointer to a call.
func (bt *batch) reset(reuse bool) {
	if bt.Calls = bt.Calls[:0]; !reuse {
		bt.Calls = nil
	}
}

func (bt *batch) grow(n int) { bt.Calls = slices.Grow(bt.Calls, n) }

func (bt *batch) add(c *Call) { bt.Calls = append(bt.Calls, *c) }

// openBatch gives a reply's calls their ids, and returns the reply's content as the history holds it.
func (s *State) openBatch(reply eventlog.Content, ids []string) (eventlog.Content, error) {
	s.batch.reset(s.history.summaryOnly)
	return s.addToBatch(reply, ids)
}

// addToBatch is [State.openBatch] for more calls of the same reply.
func (s *State) addToBatch(reply eventlog.Content, ids []string) (eventlog.Content, error) {
	summaryOnly, calls := s.history.summaryOnly, 0
	for i := range reply {
		if reply[i].Call != nil {
			calls++
		}
	}
	if calls != len(ids) || len(s.batch.Calls)+calls > MaxCalls {
		return reply, fmt.Errorf("it has %d ids for %d calls", len(ids), calls)
	}
	content := reply
	if !summaryOnly {
		content = slices.Clone(reply)
	}
	s.batch.grow(calls)
	for i := range reply {
		if reply[i].Call == nil {
			continue
		}
		made, position := *reply[i].Call, len(s.batch.Calls)+1
		made.ID, ids = ids[0], ids[1:]
		if made.ID == "" || s.batch.find(made.ID) != nil {
			return reply, fmt.Errorf("call id %q is not unique", made.ID)
		}
		var key string
		if !summaryOnly {
			content[i].Call, key = new(made), hex.EncodeToString(s.session.Head.Hash[:16])+"-"+strconv.Itoa(position)
		}
		s.past.countMade(made.Tool)
		s.batch.add(&Call{
			ToolCall: made, Turn: s.usage.Counts.Turns, Position: position, HeardSeq: s.inbox.Heard.Seq, Key: key,
			Resource: s.resourceOf(&made), Copied: s.copies.broughtReply(s.turn.ReplySeq), Stage: StageProposed,
		})
	}
	return content, nil
}

// closeBatch moves the calls to the past, and returns their results as one message. The results are in the order of the
// calls, whatever order they came in.
func (s *State) closeBatch() (results item, err error) {
	results.Entry = Entry{Kind: KindResults, Turn: s.Turn(), Tokens: tokencount.PerMessage}
	results.Message.Role, results.Parts = eventlog.RoleTool, slices.Grow(results.Parts, len(s.batch.Calls))
	for c := range s.batch.all {
		if !c.Finished() {
			err = fmt.Errorf("call %s has no outcome", c.ID)
		}
		if s.history.summaryOnly {
			results.Parts = append(results.Parts, Part{Source: c.Source})
			continue
		}
		results.addResult(c)
		def, _ := s.Tool(c.Tool)
		s.past.add(c, def.Effect, s.inbox.Latest.Seq)
	}
	s.batch.reset(s.history.summaryOnly)
	return results, err
}

// resourceOf is the value of the argument that the tool declares as its resource. Calls that lack it all share one.
func (s *State) resourceOf(call *eventlog.ToolCall) string {
	def, _ := s.Tool(call.Tool)
	if def.Resource == "" {
		return ""
	}
	var args map[string]jsontext.Value
	if json.Unmarshal([]byte(call.Args), &args) != nil || args[def.Resource] == nil {
		return "null"
	}
	return canonical.JSON(string(args[def.Resource]))
}

// Batch is the calls of the turn under way, in order.
func (s *State) Batch() []Call { return s.batch.Calls }

// Call finds a call of the turn under way, or returns nil.
func (s *State) Call(id string) *Call { return s.batch.find(id) }

// Expired reports whether the time that a call could wait for a person has passed.
func (s *State) Expired(c *Call) bool { return c.Until != 0 && c.Until <= s.clock.Last }

// Siblings are the calls of its own reply that a call is judged against just before it starts: those that come before
// it, and those after it that have started already. They are in the reply's order.
func (s *State) Siblings(c *Call) (siblings []*Call) {
	before := true
	for other := range s.batch.all {
		switch {
		case other.ID == c.ID:
			before = false
		case before || other.Starts > 0:
			siblings = append(siblings, other)
		}
	}
	return siblings
}

// maxConcurrent is how many calls may run at once. Changing it changes the runtime's rules.
const maxConcurrent = 8

// ReadyCalls returns the calls whose turn it is to start: those that are allowed, and those that lack only an approval.
//
// Calls keep their order: one starts when those before it are closed, unless it and they are all declared
// concurrent and share no resource. None starts beside an interrupted call, which may still be running somewhere.
// A deferred call starts only when no other is running, and those after it wait until it has.
func (s *State) ReadyCalls() (next []*Call) {
	if s.batch.anyAt(StageInterrupted, StageInDoubt) {
		return nil
	}
	free, first, inUse := maxConcurrent, true, resources{}
	// Count the running calls first. One may come after a waiting call whose arguments have since been edited.
	for c := range s.batch.all {
		switch c.Stage {
		case StageRunning, StageSuspended:
			free--
			inUse.take(c, c.Effect)
		case StageAwaiting: // It runs nothing, but its work on the resource goes on.
			inUse.take(c, c.Effect)
		default:
		}
	}
	for i := 0; i < len(s.batch.Calls) && free > 0; i++ {
		c := &s.batch.Calls[i]
		if c.Finished() {
			continue
		}
		if c.Deferred && c.Stage == StageAllowed && (!first || s.batch.anyAt(StageRunning, StageSuspended, StageAwaiting)) {
			break
		}
		def, _ := s.Tool(c.Tool)
		if c.awaitsStart() && (first || def.Concurrent) && !inUse.clashes(c, def.Effect) {
			next = append(next, c)
			if c.Stage == StageAllowed {
				free--
			}
		}
		if !def.Concurrent {
			break
		}
		first = false
		inUse.take(c, def.Effect)
	}
	return next
}

// resources maps each resource that some calls work on to whether any of them writes to it.
type resources map[string]bool

func (r resources) take(c *Call, effect eventlog.Effect) {
	if c.Resource != "" {
		r[c.Resource] = r[c.Resource] || effect != eventlog.EffectRead
	}
}

func (r resources) clashes(c *Call, effect eventlog.Effect) bool {
	written, shared := r[c.Resource]
	return shared && (written || effect != eventlog.EffectRead)
}
