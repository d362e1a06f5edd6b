package explain

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/timeline"
	"github.com/agentlog/agentlog/internal/tuning"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/drift"
)

// recordedTurn is a reply, with the request that it answered.
type recordedTurn struct {
	// state is the session just after the reply was committed, which is when a rule sees its calls.
	state    *fold.State
	request  projector.Request // with the recorded settings
	entries  []fold.Entry
	reply    *eventlog.ModelReplied
	model    string
	imported bool
}

// readTurn reads a session up to the reply of a turn.
func readTurn(session string, events iter.Seq2[eventlog.Event, error], turn int) (*recordedTurn, error) {
	reader := timeline.NewReader(session)
	s := reader.State
	for e, err := range events {
		if err != nil {
			return nil, err
		}
		var t *recordedTurn
		if _, commits := e.Body.(*eventlog.ReplyCommitted); commits && s.Phase() == fold.PhaseReplied && s.Turn() == turn {
			if err := whyNotAskable(s); err != nil {
				return nil, eventlog.Invalid(fmt.Errorf("turn %d cannot be asked again: %w", turn, err))
			}
			t = &recordedTurn{state: s, request: (*projector.State)(s).Request(), reply: s.Reply(), model: s.Model(), imported: s.FromTranscript()}
			_, entries := s.Context()
			t.entries, t.request.Settings = slices.Clone(entries), s.Settings()
			t.request.MaxOutput = 0 // The recorded limit came from the recorded session's budget.
		}
		if _, err := reader.Add(e); err != nil {
			return nil, err
		}
		if t != nil {
			return t, s.CheckVersion()
		}
	}
	return nil, eventlog.Invalid(fmt.Errorf("session %s has no reply in turn %d: it has %d turns", session, turn, s.Counts().Turns))
}

func whyNotAskable(s *fold.State) error {
	switch origin := s.Started().Origin; {
	case origin != nil && origin.HiddenCalls:
		return errors.New("the transcript's calls are written as text, or in an unknown form")
	case origin != nil && origin.MissingContent:
		return errors.New("the transcript's messages or arguments are not recorded in full")
	case s.Setup().Program:
		return errors.New("a program took it, and no model")
	case s.InSubagentTurn():
		return errors.New("it is a subagent's, whose context is not the session's")
	case s.Revisions().Continued > 0:
		return errors.New("it continues a paused reply, which only its provider can do")
	}
	return nil
}

// adapt makes the recorded request into the one that the options ask for, and says how it differs from what was sent.
func (t *recordedTurn) adapt(o *WhyOptions, called string) (notes []string, err error) {
	r := &t.request
	if t.imported {
		notes = append(notes, "This is a transcript, which may lack the settings, and what its harness added or cut.")
	}
	if o.Prompt != nil {
		var setup eventlog.Setup
		setup.SetPrompt(*o.Prompt, t.state.Setup().Instructions)
		r.Prompt, notes = setup.Prompt, append(notes, "The prompt is supplied, and is not the recorded one.")
	} else if r.Prompt == "" && t.imported {
		notes = append(notes, "No system prompt is recorded or supplied, so a cause in it cannot be found.")
	}
	if o.Tools != nil {
		r.Tools, notes = o.Tools, append(notes, "The tools are supplied, and are not the recorded ones.")
	}
	if !defines(r.Tools, called) {
		if len(r.Tools) == 0 || o.Tools != nil {
			return nil, fmt.Errorf("%w: turn %d calls %.80s, which nothing defines", drift.ErrNoSchemas, r.Turn, called)
		}
		notes = append(notes, "The tool that was called is not among the recorded tools.")
	}
	if t.model != "" && t.model != o.Model.Name() {
		notes = append(notes, fmt.Sprintf("The call was made by %s, so this explains another model.", t.model))
	}
	recorded := r.Settings
	if forced := r.Settings.ToolChoice.Tool(); forced != "" && !defines(r.Tools, forced) {
		r.Settings.ToolChoice = ""
	}
	if r.Settings = tuning.Inherit(o.Model, r.Settings); r.Settings != recorded && !t.imported {
		notes = append(notes, fmt.Sprintf("The settings have changed, from %s to %s.", recorded, r.Settings))
	}
	if slices.ContainsFunc(r.Messages, hasReasoning) {
		notes = append(notes, "The model's earlier reasoning is in no request, so a cause in it cannot be found.")
	}
	if needsNewTurn(r) {
		notes = append(notes, "Each request ends by telling the model to go on, since it may not think in a turn whose reasoning is gone.")
	}
	return notes, nil
}

func hasReasoning(m eventlog.Message) bool {
	return slices.ContainsFunc(m.Content, func(b eventlog.Block) bool { return b.Reasoning != nil })
}

// chooseCall returns the call to explain: the one at a position, or else the first that meets the condition, or else the
// turn's only call or only write.
func (q *inquiry) chooseCall() (fold.Call, error) {
	calls, turn := q.turn.state.Batch(), q.Turn
	switch {
	case len(calls) == 0:
		return fold.Call{}, fmt.Errorf("turn %d made no call", turn)
	case q.Call < 0 || q.Call > len(calls):
		return fold.Call{}, fmt.Errorf("turn %d has no call %d: it has %s", turn, q.Call, listCalls(calls))
	case q.Call > 0:
		calls = calls[q.Call-1 : q.Call]
	}
	if q.condition != nil {
		var failure error
		for _, call := range calls {
			holds, err := q.meets(&call)
			if failure = cmp.Or(failure, err); holds && err == nil {
				return call, nil
			}
		}
		if failure != nil {
			return fold.Call{}, fmt.Errorf("the condition cannot be evaluated for the recorded call: %w", failure)
		}
		return fold.Call{}, fmt.Errorf("the condition must hold for the recorded call, and does not for %s", listCalls(calls))
	}
	writes := slices.DeleteFunc(slices.Clone(calls), func(c fold.Call) bool { return q.policy.Effect(q.turn.state, c.Tool) == eventlog.EffectRead })
	switch {
	case len(calls) == 1:
		return calls[0], nil
	case len(writes) == 1:
		return writes[0], nil
	}
	return fold.Call{}, fmt.Errorf("%w: turn %d has %s", ErrWhichCall, turn, listCalls(calls))
}

func listCalls(calls []fold.Call) string {
	const most = 10
	var texts []string
	for _, call := range calls[:min(len(calls), most)] {
		texts = append(texts, fmt.Sprintf("(%d) %.80s %.80s", call.Position, call.Tool, call.Args))
	}
	if more := len(calls) - most; more > 0 {
		texts = append(texts, fmt.Sprint("and ", more, " more"))
	}
	return strings.Join(texts, ", ")
}
