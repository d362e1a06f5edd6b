package anthropic

import (
	"cmp"
	"maps"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/wire"
)

// blockStart is a content block as it first arrives, before any delta.
type blockStart struct {
	Type      string           `json:"type"`
	Text      string           `json:"text"`
	Citations []jsontext.Value `json:"citations"`
	Thinking  string           `json:"thinking"`
	Signature string           `json:"signature"`
	Data      wire.Verbatim    `json:"data"`
	ID        string           `json:"id"`
	Name      string           `json:"name"`
	Input     wire.Verbatim    `json:"input"`
}

// partialBlock is a content block that is still being streamed.
type partialBlock struct {
	blockStart
	raw                   jsontext.Value
	text, signature, args strings.Builder
	// extra holds the fields of deltas that we do not know, such as a compaction's summary.
	extra  members
	closed bool
}

func (d *partialBlock) add(more delta, emit wire.Emitter) {
	emit.Text(more.Text)
	emit.Reasoning(more.Thinking)
	d.text.WriteString(more.Text + more.Thinking)
	d.signature.WriteString(more.Signature)
	d.args.WriteString(string(more.JSON))
	if wire.IsSet(more.Citation) {
		d.Citations = append(d.Citations, more.Citation)
	}
	if d.extra == nil {
		d.extra = members{}
	}
	maps.Copy(d.extra, more.Rest)
}

// block returns the finished block, or the zero block if there is nothing to keep.
func (d *partialBlock) block(finish eventlog.Finish) (b eventlog.Block, err error) {
	var state []byte
	switch {
	case d.Type == "text":
		b.Text = d.text.String()
		if b.Text != "" && len(d.Citations) > 0 {
			state, err = wire.Encode(d.Citations)
		}
	case d.Type == "thinking":
		b.Reasoning, state = &eventlog.Reasoning{Text: d.text.String()}, []byte(d.signature.String())
	case d.Type == "redacted_thinking":
		b.Reasoning, state = &eventlog.Reasoning{Redacted: true}, []byte(d.Data)
	case !d.closed:
	case d.Type == "tool_use":
		b.Call = wire.NewCall(d.ID, d.Name, d.arguments(finish), finish)
	default:
		state, err = d.rawJSON()
	}
	if len(state) > 0 {
		b.Opaque = &eventlog.Opaque{Provider: stateProvider, Data: string(state)}
	}
	return b, err
}

// arguments returns a call's arguments: the joined deltas, or else the input that the block started with. A streamed
// call always starts with {}, so that counts only if the reply is complete.
func (d *partialBlock) arguments(finish eventlog.Finish) string {
	if d.Input == "{}" && finish != eventlog.FinishComplete {
		return d.args.String()
	}
	return cmp.Or(d.args.String(), string(d.Input))
}

// rawJSON returns the JSON of a kind of block that we pass through unread, or nil if the block was cut off.
func (d *partialBlock) rawJSON() ([]byte, error) {
	if args := d.args.String(); args != "" {
		if !wire.IsJSON(args) {
			return nil, nil
		}
		d.extra["input"] = jsontext.Value(args)
	}
	if len(d.extra) == 0 {
		return d.raw, nil
	}
	all, err := wire.Decode[members](d.raw)
	if err != nil {
		return nil, err
	}
	maps.Copy(all, d.extra)
	return wire.Encode(all)
}
