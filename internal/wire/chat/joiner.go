package chat

import (
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/internal/wire"
)

// Joiner joins the fragments of one choice's tool calls and reasoning details by the assembler's rules. It serves a
// reader that keeps the reply in the API's own form.
type Joiner struct{ a assembler }

// NewJoiner returns a joiner for one choice.
func NewJoiner() *Joiner { return &Joiner{assembler{open: map[int]*partialCall{}}} }

// AddCall takes an entry of a delta's tool_calls, and returns the position of the call that it belongs to.
func (j *Joiner) AddCall(entry jsontext.Value) (position int, err error) {
	fragment, err := wire.Decode[toolCall](entry)
	if err != nil {
		return 0, err
	}
	call := j.a.addCall(fragment, true)
	return slices.Index(j.a.calls, call), nil
}

// Call returns what has come of the call at a position.
func (j *Joiner) Call(position int) (id, name, args string) {
	call := j.a.calls[position]
	return call.id, call.name, call.args.String()
}

// AddDetails takes a delta's reasoning_details.
func (j *Joiner) AddDetails(list jsontext.Value) error {
	pieces, err := wire.Decode[[]reasoningDetail](list)
	for _, piece := range pieces {
		j.a.reasoning.addPiece(piece, true)
	}
	return err
}

// Details returns the joined reasoning_details, or nil if there were none.
func (j *Joiner) Details() (jsontext.Value, error) {
	if len(j.a.reasoning.state.Details) == 0 {
		return nil, nil
	}
	return wire.Encode(j.a.reasoning.state.Details)
}
