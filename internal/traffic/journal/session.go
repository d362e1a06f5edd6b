package journal

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/decide"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/observed"
	"github.com/agentlog/agentlog/internal/traffic"
)

// controlProgram stands in a [eventlog.Retried] for the recorded program, which made that decision.
const controlProgram = "program"

// session is a recorded session that is in memory.
type session struct {
	// These never change.
	name         name
	root, parent string
	lacksStart   bool // its history begins with something that only the provider has

	// mu is held for a whole append. It is taken before the journal's lock, never after it.
	mu sync.Mutex
	// draft is nil after a failed append, until the session has been read again.
	draft *draft

	joinState // is guarded by the journal's lock
}

// draft is a session's state, with the events that are yet to be stored.
type draft struct {
	*observed.Writer
	state   *fold.State
	stored  eventlog.Head
	records []eventlog.Record
	events  []eventlog.Event // those of the records
	counted usage            // what the session had used before those events, if the journal has one budget
	asking  *Pending         // the request that those events hold or answer, if any

	// history is the fold's context. While calls are open, it also has the entry for their results.
	history        history
	answered       bool          // it ends with the reply to the last request
	askedAt        eventlog.Head // the event that holds that request
	api            traffic.API
	request, reply document // the latest of each
	encoder        encoder
	tasks          observed.TaskReplies
	bytes          int // of all its events, as a measure of the memory that it takes
}

func newDraft(state *fold.State) *draft {
	return &draft{Writer: observed.Continue(state), state: state, stored: state.Head()}
}

// apply seals what has been written, and brings the state up to date with it.
func (d *draft) apply() error {
	events := d.Take()
	records, err := eventlog.Seal(d.state.Session(), d.state.Head(), events...)
	if err != nil {
		return err
	}
	for i, record := range records {
		events[i].Head, d.bytes = record.Head, d.bytes+len(record.Data)
		if err := d.state.Apply(events[i]); err != nil {
			return err
		}
	}
	d.records, d.events = append(d.records, records...), append(d.events, events...)
	return nil
}

// store appends all that has been written, and returns those events.
func (d *draft) store(ctx context.Context, log eventlog.Log) ([]eventlog.Event, error) {
	if err := d.apply(); err != nil || len(d.records) == 0 {
		return nil, err
	}
	records, events, after := d.records, d.events, d.stored
	d.records, d.events, d.stored = nil, nil, d.state.Head()
	return events, log.Append(ctx, d.state.Session(), after, records)
}

// catchUp writes what a request shows to have happened since the session's last: the results of calls, a new setup, an
// edit of the history, and new messages. It leaves the session between turns.
func (d *draft) catchUp(s *session, r *request, sent history) error {
	if d.state.Head().Seq == 0 {
		d.Add(r.at, s.start(r))
		d.encoder.addTexts(textsIn(&r.setup))
	} else {
		d.closeTurn(r.at, d.resultsIn(sent))
		if err := d.apply(); err != nil {
			return err
		}
		if d.state.Phase() == fold.PhaseFailed {
			d.Add(r.at, &eventlog.Retried{Control: controlProgram})
		}
		d.changeSetup(r)
	}
	messages, _ := d.state.Context()
	if len(messages) != len(d.history) {
		return fmt.Errorf("session %s has %d messages, and %d were expected", d.state.Session(), len(messages), len(d.history))
	}
	edit, rest := d.history.editTo(sent, messages, "earlier_"+strconv.FormatUint(d.state.Head().Seq, 10)+"_")
	if edit != nil {
		d.Add(r.at, edit)
	}
	for _, e := range rest {
		if e.typed {
			d.Add(r.at, &eventlog.UserSpoke{Content: contentOf(e.blocks)})
		} else {
			d.Add(r.at, &eventlog.ContextAdded{Role: e.role, Content: contentOf(e.blocks)})
		}
	}
	d.history, d.answered = sent, false
	return d.apply()
}

func (s *session) start(r *request) *eventlog.Started {
	format := cmp.Or(r.client, string(r.api))
	labels := map[string]string{"model": r.setup.Model}
	if folder := r.setup.Folder; folder != nil {
		dir := strings.TrimRight(clients.ProjectFolder(folder.Path), `/\`)
		labels["project"] = dir[strings.LastIndexAny(dir, `/\`)+1:]
	}
	return &eventlog.Started{
		Setup: r.setup, Goal: r.goal(), Labels: fold.WithLabels(labels, r.labels), Parent: s.parent,
		Origin: &eventlog.Origin{
			Format: format, Reads: clients.Of(format).Reads, MissingContent: s.lacksStart,
			Recorded: true, Conversation: s.name.session, Subagent: s.name.subagent, Side: r.side,
		},
	}
}

func (d *draft) changeSetup(r *request) {
	was, now := d.state.Setup(), r.setup
	now.Folder = cmp.Or(was.Folder, now.Folder) // An agent must not widen its own scope by moving.
	if r.isChained() && now.Prompt == "" && d.request.find("instructions") < 0 {
		now.Prompt = was.Prompt // It is among the messages that the provider holds.
	}
	if now.Model != was.Model || now.Prompt != was.Prompt || now.Settings != was.Settings || now.Provider != was.Provider ||
		now.Folder != was.Folder || !slices.Equal(now.Tools, was.Tools) {
		d.Add(r.at, &eventlog.AgentChanged{Setup: now})
		d.encoder.addTexts(textsIn(&now))
	}
	labels := maps.Clone(r.labels)
	maps.DeleteFunc(labels, func(name, value string) bool { return d.state.Labels()[name] == value })
	if len(labels) > 0 {
		d.Add(r.at, &eventlog.Labelled{Labels: labels})
	}
}

// resultsIn returns the results that a history has for the calls that are open, or nil if it does not have their reply.
func (d *draft) resultsIn(sent history) []block {
	if d.state.Phase() != fold.PhaseActing {
		return nil
	}
	at := len(d.history) - 2
	open, earlier := &d.history[at], d.history[:at]
	i := sent.echoOf(open, earlier)
	if i < 0 || len(sent[i].calls()) != len(open.calls()) {
		return nil
	}
	return sent[i+1].blocks
}

// closeTurn ends whatever is under way. The calls that are open get the results at their positions, or else none.
func (d *draft) closeTurn(at eventlog.Time, results []block) {
	if d.state.Phase() == fold.PhaseAsked {
		d.Add(at, &eventlog.ModelFailed{Request: d.state.Counts().ModelCalls, Error: unanswered, Fault: eventlog.FaultTransient})
	}
	if d.state.Phase() != fold.PhaseActing {
		return
	}
	last := len(d.history) - 1
	closed := slices.Clone(d.history[last].blocks)
	for i, call := range d.state.Batch() {
		if call.Finished() {
			continue
		}
		if results != nil {
			closed[i] = results[i]
		}
		d.CloseCall(at, call.ID, closed[i].Result)
	}
	d.EndTurn()
	d.history = append(d.history[:last:last], newEntry(eventlog.RoleTool, false, closed))
}

// ask writes a request, after [draft.catchUp].
func (d *draft) ask(r *request) error {
	sent := &eventlog.Sent{Body: d.encoder.changes(d.request, r.body)}
	if r.api != d.api {
		sent.API = string(r.api)
	}
	d.api, d.request = r.api, r.body
	d.Ask(r.at, d.state, &eventlog.ModelAsked{Model: r.setup.Model, Estimate: d.state.Estimate(), Sent: sent})
	err := d.apply()
	d.askedAt = d.state.Head()
	return err
}

// refuse writes that a request was not sent, after [draft.catchUp].
func (d *draft) refuse(at eventlog.Time, why *Refusal) {
	if why.Reason.Budget() {
		d.Add(at, &eventlog.Ruled{Control: why.Control, Verdict: eventlog.VerdictStop, Reason: why.Reason, Message: why.Message})
	} else { // The inputs that wait must not make the session look as if it went on.
		d.Add(at, &eventlog.StopRequested{Reason: why.Reason})
	}
	d.Add(at, &eventlog.Ended{Reason: why.Reason, Control: why.Control, Message: why.Message})
}

// answer writes the response to the request that is awaited, and returns our ids for the reply's calls.
func (d *draft) answer(r *request, got *response) (calls []string) {
	received := got.received
	if got.body != nil {
		received.Body, d.reply = d.encoder.changes(d.reply, got.body), got.body
	}
	if got.failure != nil {
		if got.body != nil && received.Body == nil { // With no change, the event would seem to have no body.
			received.Text = string(got.body.json())
		}
		failed := *got.failure
		failed.Request, failed.Received = d.state.Counts().ModelCalls, &received
		d.Add(got.at, &failed)
		return nil
	}
	reply := got.reply
	reply.Received, reply.Identity = &received, d.identify(r, got)
	calls = d.Commit(got.at, d.state, &reply)
	d.Allow(calls...)
	open := len(calls)
	for i, call := range calls {
		if result := got.entries[1].blocks[i]; result.key != noResult.key {
			d.CloseCall(got.at, call, result.Result)
			open--
		}
	}
	if d.history, d.answered = slices.Concat(d.history, got.entries), true; open == 0 {
		d.EndTurn()
		if reason := reasonByFinish[reply.Finish]; reason != "" {
			d.Add(got.at, &eventlog.Ended{Reason: reason})
		}
	}
	return calls
}

// reasonByFinish says how a reply ends its run, if it leaves no call open. A reply that is paused does not.
var reasonByFinish = map[eventlog.Finish]eventlog.StopReason{
	eventlog.FinishComplete: eventlog.StopFinalAnswer,
	eventlog.FinishLength:   eventlog.StopTruncated,
	eventlog.FinishRefusal:  eventlog.StopRefusal,
}

// identify returns the identity that the client's own transcript gives the reply too, or else one of the reply's own.
func (d *draft) identify(r *request, got *response) (identity []string) {
	switch r.client {
	case clients.ClaudeCode:
		identity = observed.MessageIdentity(r.name.session, got.id, cmp.Or(got.reply.LastPass(), new(eventlog.Usage)).Input)
	case clients.Codex:
		identity = d.tasks.Next(r.task, cmp.Or(append(got.entries[0].calls(), new(eventlog.ToolCall))...).ProviderID)
	}
	if identity != nil {
		return identity
	}
	return []string{observed.Identity(d.state.Head().Hash.String())}
}

// end writes that nothing more is expected of a session, unless it has ended already. interruption says why its program
// did not finish, if that is known. A program that does finish may leave a call open, such as one that holds its result.
func (d *draft) end(interruption string) {
	if d.state.Head().Seq == 0 || d.state.Ended() != nil {
		return
	}
	ended := &eventlog.Ended{Reason: eventlog.StopCancelled, Message: interruption}
	switch failure := d.state.Failure(); {
	case failure != nil && (failure.Error == traffic.ClientCancelled || failure.Error == traffic.RecorderClosed):
		ended.Message = cmp.Or(interruption, failure.Error)
	case failure != nil:
		ended.Reason, ended.Message = decide.ReasonAfter(failure.Fault), failure.Error
	case d.state.Phase() == fold.PhaseAsked:
		ended.Message = cmp.Or(interruption, unanswered)
	case interruption == "":
		ended.Reason = eventlog.StopTranscriptEnd
	}
	d.closeTurn(d.Now(), nil)
	d.Add(d.Now(), ended)
}

func (d *draft) lastRequest() traffic.Request {
	return traffic.Request{API: d.api, Body: d.request.json()}
}
