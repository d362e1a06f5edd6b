package guard

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/observed"
)

// The transcript and the hooks describe the same session, and either may be ahead. A hook writes each call into the log
// as it comes. The transcript later supplies the rest of that call's reply, and everything that fires no hook.

// progress is what one hook leaves for the next.
type progress struct {
	// Read is the offset of the first line that has not been taken. Reading starts again at From, which is a turn or two
	// earlier, since later lines may add to those turns.
	Read int64          `json:"read"`
	From observed.Place `json:"from"`
	// Checksum is that of the bytes just before From. It shows when the client has gone on in another file.
	Checksum string `json:"checksum"`
	// Salt identifies the salt of the checksums here. A checksum whose salt has been lost is empty.
	Salt string `json:"salt"`
	// TurnAt and SpokeAt are the times of the latest turn and of the latest user message that have been taken.
	TurnAt  eventlog.Time `json:"turn_at"`
	SpokeAt eventlog.Time `json:"spoke_at"`
	// Again is set once the transcript has had to be read from its start again.
	Again bool `json:"again"`

	Turns []*knownTurn `json:"turns"`
	// Prompts are the checksums of the user's messages that a hook has recorded, and the transcript has yet to show.
	Prompts []string `json:"prompts"`
	// Unpriced is set once the user has been told that a model has no price.
	Unpriced bool `json:"unpriced"`
	// Batches is set once the client has been seen to report the end of a reply's calls.
	Batches bool `json:"batches"`
	// Halted is how the run is to end, if the latest judgement met the kill switch, the limit on all sessions' cost or a
	// parent's stop.
	Halted *eventlog.Ended `json:"halted"`
	// Working are the client's ids for the subagents whose runs have not ended.
	Working []string `json:"working"`
}

// These bound the lists in [progress], for a transcript that never comes.
const maxKnownTurns, maxPrompts, maxWorking = 16, 8, 64

// knownTurn is a turn in the log to which the transcript may still add.
type knownTurn struct {
	Request int           `json:"request"`
	At      eventlog.Time `json:"at"`
	// Line is the offset of the turn in the transcript, or nil until it has been found there.
	Line *int64 `json:"line"`
	// Over is set if the user has written since the reply, so that no later call is one of its own.
	Over bool `json:"over"`
	// Calls are those that came through hooks.
	Calls []knownCall `json:"calls"`
	// Blocks counts the blocks of the reply that the log has, apart from its calls. Counted has its usage and identity.
	Blocks  int                   `json:"blocks"`
	Counted eventlog.ModelReplied `json:"counted"`
}

type knownCall struct {
	ID          string `json:"id"` // the provider's
	Fingerprint string `json:"fingerprint"`
	Position    int    `json:"position"`
	Nested      bool   `json:"nested"`
	// Returned is set if the call has run to its end. Its result, as the model sees it, may be yet to come.
	Returned bool `json:"returned"`
}

func (k *knownTurn) has(id string) bool {
	return id != "" && slices.ContainsFunc(k.Calls, func(c knownCall) bool { return c.ID == id })
}

// tail is the part of a transcript that one hook has read.
type tail struct {
	steps []observed.Step
	end   int64
	// named is set if the client has named a transcript, and exists if the file is there. more is set if it goes on
	// beyond end.
	named, exists, more bool
	// checksum returns that of the bytes just before an offset.
	checksum func(offset int64) string
}

// find returns the latest call with a provider's id, and its result and its step. All are nil if there is none.
func (t *tail) find(id string) (*eventlog.ToolCall, *eventlog.ToolResult, *observed.Step) {
	for i := len(t.steps) - 1; i >= 0 && id != ""; i-- {
		if turn := t.steps[i].Turn; turn != nil {
			for n, call := range turn.Reply.Content.Calls() {
				if call.ProviderID == id {
					return &call, turn.Calls[n].Result, &t.steps[i]
				}
			}
		}
	}
	return nil, nil, nil
}

// lastTurn returns nil if there is no turn.
func (t *tail) lastTurn() *observed.Step {
	for i := len(t.steps) - 1; i >= 0; i-- {
		if t.steps[i].Turn != nil {
			return &t.steps[i]
		}
	}
	return nil
}

// startOver forgets the places in a transcript that has been replaced.
func (p *progress) startOver() {
	p.Read, p.From, p.Checksum, p.Again = 0, observed.Place{}, "", true
	for _, k := range p.Turns {
		k.Line = nil
	}
}

// changeSalt empties the checksums, since none would match again.
func (p *progress) changeSalt(salt string) {
	p.Salt, p.Checksum = salt, ""
	clear(p.Prompts)
	for _, k := range p.Turns {
		for i := range k.Calls {
			k.Calls[i].Fingerprint = ""
		}
	}
}

// known returns the turn in the log that a turn of the transcript is, or nil.
func (p *progress) known(step *observed.Step) *knownTurn {
	calls := step.Turn.Reply.Content.Calls()
	for _, k := range p.Turns {
		switch {
		case k.Line != nil && *k.Line == step.Offset:
			return k
		case k.Line != nil || step.Offset < p.Read:
		case slices.ContainsFunc(calls, func(c eventlog.ToolCall) bool { return k.has(c.ProviderID) }),
			len(k.Counted.Identity) > 0 && slices.Equal(k.Counted.Identity, step.Turn.Identity):
			return k
		}
	}
	return nil
}

// takeTranscript adds what is new in the transcript to the session. It stops before until, which is the turn of a call
// that is about to be judged, and may be nil. complete says that the transcript's last reply will get no more calls.
func (s *session) takeTranscript(until *observed.Step, complete bool) {
	p, read := &s.progress, s.tail.end
	before := progress{TurnAt: p.TurnAt, SpokeAt: p.SpokeAt, Again: p.Again}
	var places []observed.Place
	for i := range s.tail.steps {
		step := &s.tail.steps[i]
		if !s.takeStep(step, &before, step == until, complete) {
			read = step.Offset
			break
		}
		if step.Turn != nil {
			places, p.TurnAt = append(places, step.Place), max(p.TurnAt, step.At)
		}
	}
	if p.Read = max(p.Read, read); len(places) > 1 {
		p.From = places[len(places)-2]
		p.Checksum = s.tail.checksum(p.From.Offset)
	}
	open := s.openTurn()
	p.Turns = slices.DeleteFunc(p.Turns, func(k *knownTurn) bool { return k != open && k.Line != nil && *k.Line < p.From.Offset })
	s.closeAnswered()
}

// takeStep reports false if a step must be left for a later hook.
func (s *session) takeStep(step *observed.Step, before *progress, isJudged, complete bool) bool {
	if step.Turn != nil {
		if k := s.progress.known(step); k != nil {
			s.extend(k, step)
			return true
		}
	}
	open := s.openTurn()
	// A turn that only hooks have shown so far may come after the step, and nothing can be put before it.
	mustWait := open != nil && open.Line == nil && step.At <= open.At
	switch _, compacts := step.Body.(*eventlog.Compacted); {
	case step.Offset < s.progress.Read:
	case isJudged:
		return false
	case s.isRepeat(step, before), step.Inherited && s.state.Started().Parent != "":
	case step.Turn == nil && !compacts:
		s.takeMessage(step, mustWait)
	case mustWait, step.Turn != nil && (step.Turn.Aside && open != nil || !complete && s.mayGetCalls(step)):
		return false
	case compacts:
		s.finishTurn(nil)
		s.add(step.At, step.Body)
	default:
		s.finishTurn(nil)
		s.takeTurn(step)
	}
	return true
}

// isRepeat reports whether a step has been taken from an earlier line. Claude Code may write lines again when it resumes,
// with their old times.
func (s *session) isRepeat(step *observed.Step, before *progress) bool {
	if step.At == 0 || !before.Again && clients.Of(s.client).Copies != clients.KeepsTimes {
		return false
	}
	if _, spoke := step.Body.(*eventlog.UserSpoke); spoke { // A queued message is older than the turn before it.
		return step.At < before.SpokeAt || step.At == before.SpokeAt && step.At < before.TurnAt
	}
	return step.At < before.TurnAt
}

// mayGetCalls reports whether a hook may yet come for a call of a turn.
func (s *session) mayGetCalls(step *observed.Step) bool {
	calls := step.Turn.Calls
	if step != s.tail.lastTurn() || len(calls) > 0 && !slices.ContainsFunc(calls, (*observed.Call).IsOpen) && !s.tail.more {
		return false
	}
	return !slices.ContainsFunc(s.tail.steps, func(later observed.Step) bool {
		_, spoke := later.Body.(*eventlog.UserSpoke)
		_, compacts := later.Body.(*eventlog.Compacted)
		return (spoke || compacts) && later.Offset > step.Offset
	})
}

// takeMessage takes an event between turns. mayBeEarlier says that it may have come before the turn that is open.
func (s *session) takeMessage(step *observed.Step, mayBeEarlier bool) {
	if spoke, ok := step.Body.(*eventlog.UserSpoke); ok {
		p := &s.progress
		p.SpokeAt = max(p.SpokeAt, step.At)
		i := slices.Index(p.Prompts, s.promptChecksum(spoke.Content.Text()))
		if i < 0 {
			i = slices.Index(p.Prompts, "") // A message that has lost its checksum is known by its order.
		}
		if i >= 0 {
			p.Prompts = p.Prompts[i+1:]
			return
		}
		if s.closeAnswered(); !mayBeEarlier {
			s.userSpoke()
		}
	}
	s.add(step.At, step.Body)
}

// userSpoke ends the open turn before a message, or if some of its calls may still be running, before the next call.
func (s *session) userSpoke() {
	if k := s.openTurn(); k != nil && s.hasOpenCalls() {
		k.Over = true
	} else {
		s.finishTurn(nil)
	}
}

func (s *session) promptChecksum(text string) string { return s.checksum(strings.TrimSpace(text)) }

// takePrompt records a message of the user's before the transcript has it, so that no rule reads an older one.
func (s *session) takePrompt(prompt string) {
	s.userSpoke()
	_, typed := clients.Of(s.client).Split(prompt)
	if isLatest := s.state.LastUserMessageSeq() > s.state.HeardSeq() && s.state.LastUserMessage() == s.masked(typed); typed == "" || isLatest {
		return
	}
	p := &s.progress
	p.Prompts = append(p.Prompts[max(len(p.Prompts)+1-maxPrompts, 0):], s.promptChecksum(typed))
	s.add(s.now, &eventlog.UserSpoke{Content: eventlog.Text(typed)})
}

// takeTurn writes a whole turn of the transcript, for which no hook has come.
func (s *session) takeTurn(step *observed.Step) {
	whole := step.Turn
	t := &observed.Turn{Reply: whole.Reply, At: cmp.Or(whole.At, s.state.LatestTime()), Aside: whole.Aside, Identity: whole.Identity}
	if whole.Folder != nil {
		t.Folder = s.movedTo(cmp.Or(whole.Folder.Current, whole.Folder.Path))
	}
	t.Reply.Content = nil
	n := 0
	for _, b := range whole.Reply.Content {
		if b.Call != nil {
			call := *whole.Calls[n]
			// While the transcript was behind, the call may have been taken for one of the reply before.
			if n++; len(t.Calls) == fold.MaxCalls || slices.ContainsFunc(s.progress.Turns, func(k *knownTurn) bool { return k.has(b.Call.ProviderID) }) {
				continue
			}
			call.At = cmp.Or(call.At, t.At)
			t.Calls = append(t.Calls, &call)
		}
		t.Reply.Content = append(t.Reply.Content, b)
	}
	s.write(func(w *observed.Writer) { _ = w.AddTurn(t) }) // Its only error is for too many calls.
	s.remember(t.Reply.Request, step)
}

// remember notes a turn that has just been written. step is nil unless the turn has all that the transcript has of its
// reply's text and usage.
func (s *session) remember(request int, step *observed.Step) {
	k, p := &knownTurn{Request: request, At: s.now}, &s.progress
	p.Turns = append(p.Turns[max(len(p.Turns)+1-maxKnownTurns, 0):], k)
	if step != nil {
		k.Line, k.Blocks = &step.Offset, len(withoutCalls(step.Turn.Reply.Content))
		s.count(k, step)
	}
}

// count notes the usage that the log has for a turn.
func (s *session) count(k *knownTurn, step *observed.Step) {
	k.Counted = usageOf(step.Turn)
	if k.Counted.Usage != nil && !step.Inherited {
		s.replies = append(s.replies, paidReply{cmp.Or(step.At, s.now), new(k.Counted)})
		s.replies[len(s.replies)-1].reply.Request = k.Request
	}
}

// usageOf returns a turn's reply without its content.
func usageOf(t *observed.Turn) eventlog.ModelReplied {
	return eventlog.ModelReplied{Model: t.Reply.Model, Usage: t.Reply.Usage, Passes: t.Reply.Passes, Cost: t.Reply.Cost, Identity: t.Identity}
}

func withoutCalls(content eventlog.Content) eventlog.Content {
	return slices.DeleteFunc(slices.Clone(content), func(b eventlog.Block) bool { return b.Call != nil })
}

// extend adds to a turn in the log the text and the usage that the transcript has gained for it.
func (s *session) extend(k *knownTurn, step *observed.Step) {
	blocks, was := withoutCalls(step.Turn.Reply.Content), k.Counted
	extended := &eventlog.ReplyExtended{More: usageOf(step.Turn)}
	more := &extended.More
	more.Request, more.Content = k.Request, blocks[min(k.Blocks, len(blocks)):]
	k.Line, k.Blocks = &step.Offset, max(k.Blocks, len(blocks))
	switch {
	case more.Usage != nil && (was.Usage == nil || *was.Usage != *more.Usage):
		was.Identity, extended.Replaces = nil, &was
		s.count(k, step)
	case len(more.Content) == 0 && slices.Equal(more.Identity, was.Identity):
		return
	default:
		more.Usage, more.Passes, more.Cost, k.Counted.Identity = nil, nil, nil, more.Identity
	}
	s.add(0, extended)
}
