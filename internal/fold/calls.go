package fold

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"

	"github.com/agentlog/agentlog/eventlog"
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
	StageRunning     Stage = "running"     // started, under the standing claim
	StageInterrupted Stage = "interrupted" // started under an earlier claim, or its tool cannot say how it ended
	StageSuspended   Stage = "suspended"   // its child waits, or is paused
	StageInDoubt     Stage = "in_doubt"    // waits for a person to say what happened
	StageAnswered    Stage = "answered"    // a person refused it, or resolved the doubt
	StageClosed      Stage = "closed"      // has its outcome
)

var openStages = []Stage{StageProposed, StageHeld, StageAllowed, StageRunning, StageInterrupted, StageSuspended, StageInDoubt, StageAnswered}

// Call is a committed tool call.
type Call struct {
	eventlog.ToolCall
	Turn, Place int // Place is in its reply, from 1
	// Key is the same on every start of this call, and on no other call in any log.
	Key      string
	Resource string
	Stage    Stage
	Starts   int
	// Effect and Deadline are those of the latest start. Hung is set if any start never returned.
	Effect   eventlog.Effect
	Deadline eventlog.Time
	Hung     bool
	// Host is where the latest start was, if the tool runs commands.
	Host string
	// Child is the session that does the work, if the tool is an agent. Stirred is set if that may have more to do than it knows.
	Child   string
	Stirred bool
	Report  *eventlog.ChildReported // the child's latest to this call
	// Outdated is set if the policy has been amended since the call started, and so may no longer allow it.
	Outdated bool
	// Copied is set if the call was open, or its reply was a candidate, in a copy of the session.
	Copied bool
	// Ruling is the one that decided the call's gate, in the event RuledAt. See [Call.Unjudged].
	Ruling  eventlog.Ruled
	RuledAt uint64
	// Deferred is set if the call may not start beside others, though its tool is concurrent.
	Deferred bool
	Hold     Hold
	// Until is how long the call waits, at StageHeld, StageInDoubt or StageSuspended. Zero is for ever.
	Until eventlog.Time
	// Cleared are the holds that have been lifted. Approved is set if a person approved this very call,
	// and SpokenSince if the user has written after that. AskedAgain counts the approvals that such a message has undone.
	Cleared               []Hold
	Approved, SpokenSince bool
	AskedAgain            int
	// Checks are the questions about it that the agent's code has been asked.
	Checks []Check
	// Returned is set if the result is the tool's own.
	Returned bool
	// Outcome is set from StageAnswered on. Why is the reason that the person gave, or the cause of a doubt.
	Outcome eventlog.Outcome
	Why     string
	Result  eventlog.Content
	Source  uint64 // the event that holds Result
	// Edited and Reminders follow the result in the history, and are no part of it.
	Edited     eventlog.Content
	Reminders  eventlog.Content
	RemindedBy []string
	// After is the sequence number of the latest user message that the model had heard.
	After uint64
}

// Batch is the calls of the turn under way, in order.
func (s *State) Batch() []Call { return s.f.Batch }

// Ending is the call of this turn that succeeded and ends the task, or nil.
func (s *State) Ending() *eventlog.ToolCall { return s.f.Ending }

// Ran is the calls that ran, or may have run, in earlier turns, in order. Unless a rule reads them,
// a compaction has them forgotten, and they are no longer whole.
func (s *State) Ran() (calls []*Call, whole bool) { return s.f.Ran, !s.f.Forgot }

// Call finds a call of the turn under way, or returns nil.
func (s *State) Call(id string) *Call {
	for i := range s.f.Batch {
		if s.f.Batch[i].ID == id {
			return &s.f.Batch[i]
		}
	}
	return nil
}

// openBatch gives a reply's calls their ids, and returns its content as the history holds it.
func (s *State) openBatch(reply eventlog.Content, ids []string) (eventlog.Content, error) {
	s.emptyBatch()
	calls := 0
	for i := range reply {
		if reply[i].Call != nil {
			calls++
		}
	}
	if calls != len(ids) || calls > MaxCalls {
		return reply, fmt.Errorf("it has %d ids for %d calls", len(ids), calls)
	}
	content, whole := reply, !s.f.History.summaryOnly
	if whole {
		content = slices.Clone(reply)
	}
	s.f.Batch = slices.Grow(s.f.Batch, calls)
	for i := range reply {
		if reply[i].Call == nil {
			continue
		}
		made, n := *reply[i].Call, len(s.f.Batch)
		made.ID = ids[n]
		if made.ID == "" || s.Call(made.ID) != nil {
			return reply, fmt.Errorf("call id %q is not unique", made.ID)
		}
		put(&s.f.Made, made.Tool, s.f.Made[made.Tool]+1)
		s.f.Batch = append(s.f.Batch, Call{
			ToolCall: made, Turn: s.f.Counts.Turns, Place: n + 1, Stage: StageProposed, After: s.f.Heard.Seq, Resource: s.resourceOf(&made),
			Copied: s.f.Copies.Reply != 0 && s.f.Copies.Reply == s.f.ReplySeq,
		})
		if whole {
			content[i].Call, s.f.Batch[n].Key = new(made), hex.EncodeToString(s.f.Head.Hash[:16])+"-"+strconv.Itoa(n+1)
		}
	}
	return content, nil
}

// emptyBatch keeps the memory for the next batch only where nobody can still have a pointer to a call.
func (s *State) emptyBatch() {
	if s.f.Batch = s.f.Batch[:0]; !s.f.History.summaryOnly {
		s.f.Batch = nil
	}
}

// closeBatch returns the results in call order, whatever order they came in.
func (s *State) closeBatch() (results item, err error) {
	results = item{Entry{Kind: KindResults, Turn: s.Turn(), Tokens: messageTokens}, eventlog.Message{Role: eventlog.RoleTool}}
	results.Parts = slices.Grow(results.Parts, len(s.f.Batch))
	for i := range s.f.Batch {
		call := &s.f.Batch[i]
		if call.Stage != StageClosed {
			err = fmt.Errorf("call %s has no outcome", call.ID)
		}
		if s.f.History.summaryOnly {
			results.Parts = append(results.Parts, Part{Source: call.Source})
			continue
		}
		results.addResult(call)
		s.trace(call)
		if call.Outcome.Ran() {
			ran := *call
			ran.Checks, ran.Report = nil, nil
			s.f.Ran = append(s.f.Ran, &ran)
			put(&s.f.RanByTool, call.Tool, s.f.RanByTool[call.Tool]+1)
		}
	}
	s.emptyBatch()
	return results, err
}

func (it *item) addResult(call *Call) {
	part, added := partOf(call.Source, call.Result), slices.Concat(call.Edited, call.Reminders)
	result := &eventlog.ToolResult{Call: call.ID, Outcome: call.Outcome, Content: append(slices.Clip(call.Result), added...)}
	it.Message.Content, it.Parts = append(it.Message.Content, eventlog.Block{Result: result}), append(it.Parts, part)
	it.Tokens += blockTokens + part.Tokens + ContentTokens(added)
}

func (s *State) anyCall(stages ...Stage) bool {
	for i := range s.f.Batch {
		if slices.Contains(stages, s.f.Batch[i].Stage) {
			return true
		}
	}
	return false
}
