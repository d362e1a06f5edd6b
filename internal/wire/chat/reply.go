package chat

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/tokencount"
	"github.com/agentlog/agentlog/internal/wire"
	"github.com/agentlog/agentlog/internal/wire/openai"
)

// chunk is the data of one event, or a whole completion.
type chunk struct {
	Choices []struct {
		Index   int            `json:"index"`
		Delta   delta          `json:"delta"`
		Message delta          `json:"message"`
		Finish  string         `json:"finish_reason"`
		Error   jsontext.Value `json:"error"`
	} `json:"choices"`
	Usage  openai.Usage   `json:"usage"`
	Object string         `json:"object"`
	Error  jsontext.Value `json:"error"`
}

type delta struct {
	Content          deltaText         `json:"content"`
	Refusal          string            `json:"refusal"`
	Calls            []toolCall        `json:"tool_calls"`
	Reasoning        string            `json:"reasoning"`
	ReasoningContent string            `json:"reasoning_content"`
	Details          []reasoningDetail `json:"reasoning_details"`
	Extra            jsontext.Value    `json:"extra_content"`
}

// deltaText is decoded from a string, or from a list of parts.
type deltaText string

func (t *deltaText) UnmarshalJSON(data []byte) error {
	if jsontext.Value(data).Kind() != '[' {
		text, err := wire.Decode[string](data)
		*t = deltaText(text)
		return err
	}
	parts, err := wire.Decode[[]openai.Part](data)
	*t = deltaText(openai.JoinParts(parts, ""))
	return err
}

// partialCall is a tool call that is still being streamed.
type partialCall struct {
	id, name string
	args     strings.Builder
	extra    jsontext.Value
	// namedAgain is set while the latest fragment has repeated the call's name, and brought no arguments.
	namedAgain bool
}

// assembler implements [wire.Assembler].
type assembler struct {
	openai.UsageCounter
	emit      wire.Emitter
	reasoning partialReasoning
	text      strings.Builder
	calls     []*partialCall
	open      map[int]*partialCall
	reason    string
	refused   bool
	answered  bool // some chunk had a choice
	ended     bool
}

// NewAssembler returns an assembler for one response.
func NewAssembler(emit wire.Emitter) wire.Assembler {
	return &assembler{emit: emit, open: map[int]*partialCall{}}
}

func (a *assembler) Event(data []byte) (last bool, err error) {
	if string(data) == "[DONE]" {
		a.ended = true
		return true, nil
	}
	return false, a.addChunk(data, true)
}

func (a *assembler) CallTokens() (n int) {
	for _, call := range a.calls {
		n += tokencount.Text(call.args.String())
	}
	return n
}

func (a *assembler) Body(body []byte) error {
	a.ended = true
	return a.addChunk(body, false)
}

func (a *assembler) addChunk(data []byte, streamed bool) error {
	c, err := wire.Decode[chunk](data)
	if err != nil {
		return err
	}
	a.Count(c.Usage)
	if wire.IsSet(c.Error) || c.Object == "error" {
		return wire.ParseError(data)
	}
	for _, choice := range c.Choices {
		switch {
		case choice.Index != 0:
			continue
		case wire.IsSet(choice.Error):
			return wire.ParseError(choice.Error)
		case choice.Finish == "error":
			return openai.ErrUndescribed
		case streamed:
			a.add(choice.Delta, true)
		default:
			a.add(choice.Message, false)
		}
		a.answered = true
		if openai.FinishOf(a.reason, false) == eventlog.FinishComplete { // a later "stop" does not undo a "length"
			a.reason = cmp.Or(choice.Finish, a.reason)
		}
	}
	return nil
}

func (a *assembler) add(d delta, streamed bool) {
	a.emit.Reasoning(a.reasoning.add(d, streamed))
	text := string(d.Content) + d.Refusal
	a.emit.Text(text)
	a.text.WriteString(text)
	a.refused = a.refused || d.Refusal != ""
	for _, fragment := range d.Calls {
		a.addCall(fragment, streamed)
	}
}

// addCall adds a fragment to the call that it belongs to, and returns that call.
func (a *assembler) addCall(fragment toolCall, streamed bool) *partialCall {
	call := a.open[fragment.Index]
	if call != nil && call.namedAgain && fragment.Function.Name == "" {
		fragment.ID, fragment.Function.Name = cmp.Or(fragment.ID, call.id), call.name
	}
	if call == nil || !streamed || call.isFollowedBy(fragment) {
		call = new(partialCall)
		a.open[fragment.Index], a.calls = call, append(a.calls, call)
	}
	call.namedAgain = call.id != "" && call.args.Len() > 0 && fragment.Function.Name == call.name && fragment.Function.Args == ""
	call.id, call.name = cmp.Or(call.id, fragment.ID), cmp.Or(call.name, fragment.Function.Name)
	call.args.WriteString(string(fragment.Function.Args))
	if wire.IsSet(fragment.Extra) {
		call.extra = fragment.Extra
	}
	return call
}

// isFollowedBy reports whether a fragment with the call's index begins another call. Some servers give every call
// the same index, and others repeat the id and the name in every fragment.
func (c *partialCall) isFollowedBy(fragment toolCall) bool {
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

func (a *assembler) Reply() (eventlog.Content, eventlog.Finish, error) {
	// Some servers send no finish_reason and some no [DONE]. One of the two is enough.
	if !a.answered || a.reason == "" && !a.ended {
		return nil, "", wire.ErrIncomplete
	}
	finish := openai.FinishOf(a.reason, a.refused)
	partial := func(c *partialCall) bool { return !wire.IsJSON(c.args.String()) }
	if a.reason == "" && slices.ContainsFunc(a.calls, partial) {
		finish = eventlog.FinishLength
	}
	content, err := a.reasoning.content()
	if err != nil {
		return nil, "", err
	}
	content = append(content, eventlog.Text(a.text.String())...)
	for _, c := range a.calls {
		b := eventlog.Block{Call: wire.NewCall(c.id, c.name, c.args.String(), finish)}
		if c.extra != nil {
			b.Opaque, err = openai.EncodeState(stateProvider, blockState{Extra: c.extra})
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
