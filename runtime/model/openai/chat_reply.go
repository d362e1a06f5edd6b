package openai

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/runtime/model/internal/wire"
)

// chatChunk is an event, or a whole completion.
type chatChunk struct {
	Choices []struct {
		Index   int            `json:"index"`
		Delta   chatDelta      `json:"delta"`
		Message chatDelta      `json:"message"`
		Finish  string         `json:"finish_reason"`
		Error   jsontext.Value `json:"error"`
	} `json:"choices"`
	Usage  usage          `json:"usage"`
	Object string         `json:"object"`
	Error  jsontext.Value `json:"error"`
}

type chatDelta struct {
	Content          chatText         `json:"content"`
	Refusal          string           `json:"refusal"`
	Calls            []chatCall       `json:"tool_calls"`
	Reasoning        string           `json:"reasoning"`
	ReasoningContent string           `json:"reasoning_content"`
	Details          []reasoningPiece `json:"reasoning_details"`
	Extra            jsontext.Value   `json:"extra_content"`
}

// chatText is a string, or the text in a list of parts.
type chatText string

func (t *chatText) UnmarshalJSON(data []byte) error {
	if jsontext.Value(data).Kind() != '[' {
		text, err := wire.Decode[string](data)
		*t = chatText(text)
		return err
	}
	parts, err := wire.Decode[[]part](data)
	*t = chatText(joinParts(parts, ""))
	return err
}

type callDraft struct {
	id, name string
	args     strings.Builder
	extra    jsontext.Value
	// namedAgain is set while the latest fragment has repeated the call's name, and brought no arguments.
	namedAgain bool
}

// chatAssembler implements [wire.Assembler].
type chatAssembler struct {
	tally
	emit      wire.Emitter
	reasoning reasoningDraft
	text      strings.Builder
	calls     []*callDraft
	open      map[int]*callDraft
	reason    string
	refused   bool
	answered  bool // there was a choice
	ended     bool
}

func (a *chatAssembler) Event(data []byte) (last bool, err error) {
	if string(data) == "[DONE]" {
		a.ended = true
		return true, nil
	}
	return false, a.take(data, true)
}

func (a *chatAssembler) CallTokens() (n int) {
	for _, call := range a.calls {
		n += fold.Tokens(call.args.String())
	}
	return n
}

func (a *chatAssembler) Whole(body []byte) error {
	a.ended = true
	return a.take(body, false)
}

func (a *chatAssembler) take(data []byte, streamed bool) error {
	chunk, err := wire.Decode[chatChunk](data)
	if err != nil {
		return err
	}
	a.count(chunk.Usage)
	if wire.Given(chunk.Error) || chunk.Object == "error" {
		return wire.Failure(data)
	}
	for _, choice := range chunk.Choices {
		switch {
		case choice.Index != 0:
			continue
		case wire.Given(choice.Error):
			return wire.Failure(choice.Error)
		case choice.Finish == "error":
			return errUndescribed
		case streamed:
			a.add(choice.Delta, true)
		default:
			a.add(choice.Message, false)
		}
		a.answered = true
		if finishOf(a.reason, false) == eventlog.FinishComplete { // a later "stop" does not undo a "length"
			a.reason = cmp.Or(choice.Finish, a.reason)
		}
	}
	return nil
}

func (a *chatAssembler) add(d chatDelta, streamed bool) {
	a.emit.Reasoning(a.reasoning.add(d, streamed))
	text := string(d.Content) + d.Refusal
	a.emit.Text(text)
	a.text.WriteString(text)
	a.refused = a.refused || d.Refusal != ""
	for _, fragment := range d.Calls {
		call := a.open[fragment.Index]
		if call != nil && call.namedAgain && fragment.Function.Name == "" {
			fragment.ID, fragment.Function.Name = cmp.Or(fragment.ID, call.id), call.name
		}
		if call == nil || !streamed || call.isFollowedBy(fragment) {
			call = new(callDraft)
			a.open[fragment.Index], a.calls = call, append(a.calls, call)
		}
		call.namedAgain = call.id != "" && call.args.Len() > 0 && fragment.Function.Name == call.name && fragment.Function.Args == ""
		call.id, call.name = cmp.Or(call.id, fragment.ID), cmp.Or(call.name, fragment.Function.Name)
		call.args.WriteString(string(fragment.Function.Args))
		if wire.Given(fragment.Extra) {
			call.extra = fragment.Extra
		}
	}
}

// isFollowedBy reports whether a fragment with the call's index begins another call. Some servers give every call
// the same index, and others repeat the id and the name in every fragment.
func (c *callDraft) isFollowedBy(fragment chatCall) bool {
	name, args := fragment.Function.Name, string(fragment.Function.Args)
	startsAnew := strings.HasPrefix(args, "{") && wire.IsJSON(c.args.String())
	switch {
	case name == "" || c.name == "":
		return false
	case fragment.ID == "" || c.id == "":
		return name != c.name || startsAnew
	case fragment.ID != c.id:
		return true
	case name != c.name:
		return wire.IsJSON(c.args.String())
	}
	// Under one id, {} may only hold the place of the arguments that follow, and must not run as a call of its own.
	return startsAnew && (c.args.String() != "{}" || args == "{}")
}

func (a *chatAssembler) Reply() (eventlog.Content, eventlog.Finish, error) {
	// Some servers send no finish_reason and some no [DONE]. One of the two is enough.
	if !a.answered || a.reason == "" && !a.ended {
		return nil, "", wire.ErrCut
	}
	finish := finishOf(a.reason, a.refused)
	partial := func(c *callDraft) bool { return !wire.IsJSON(c.args.String()) }
	if a.reason == "" && slices.ContainsFunc(a.calls, partial) {
		finish = eventlog.FinishLength
	}
	content, err := a.reasoning.content()
	if err != nil {
		return nil, "", err
	}
	content = append(content, eventlog.Text(a.text.String())...)
	for _, c := range a.calls {
		b := eventlog.Block{Call: wire.Call(c.id, c.name, c.args.String(), finish)}
		if c.extra != nil {
			b.Opaque, err = keep(chatProvider, chatState{Extra: c.extra})
		}
		if err != nil {
			return nil, "", err
		}
		if b.Call != nil {
			content = append(content, b)
		}
	}
	return content, finish, nil
}
