package anthropic

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/tokencount"
	"github.com/agentlog/agentlog/internal/wire"
)

var finishes = map[string]eventlog.Finish{
	"end_turn":                      eventlog.FinishComplete,
	"stop_sequence":                 eventlog.FinishComplete,
	"tool_use":                      eventlog.FinishComplete,
	"max_tokens":                    eventlog.FinishLength,
	"model_context_window_exceeded": eventlog.FinishFull,
	"pause_turn":                    eventlog.FinishPaused,
	"compaction":                    eventlog.FinishPaused,
	"refusal":                       eventlog.FinishRefusal,
}

type event struct {
	Type    string         `json:"type"`
	Index   int            `json:"index"`
	Message response       `json:"message"`
	Block   jsontext.Value `json:"content_block"`
	Delta   delta          `json:"delta"`
	Usage   *usage         `json:"usage"`
	Error   jsontext.Value `json:"error"`
}

// response is a whole message, or the start of a streamed one.
type response struct {
	Content    []jsontext.Value `json:"content"`
	StopReason string           `json:"stop_reason"`
	Usage      *usage           `json:"usage"`
	Error      jsontext.Value   `json:"error"`
}

type delta struct {
	Text       string         `json:"text"`
	Thinking   string         `json:"thinking"`
	Signature  string         `json:"signature"`
	JSON       wire.Verbatim  `json:"partial_json"`
	Citation   jsontext.Value `json:"citation"`
	StopReason string         `json:"stop_reason"`
	Type       string         `json:"type"`
	Rest       members        `json:",embed"`
}

type members = map[string]jsontext.Value

// assembler implements [wire.Assembler].
type assembler struct {
	emit   wire.Emitter
	blocks []*partialBlock
	open   map[int]*partialBlock
	stop   string
	ended  bool
	usage  usage
}

// NewAssembler returns an assembler for one response.
func NewAssembler(emit wire.Emitter) wire.Assembler {
	return &assembler{emit: emit, open: map[int]*partialBlock{}}
}

func (a *assembler) Event(data []byte) (last bool, err error) {
	e, err := wire.Decode[event](data)
	switch {
	case err != nil:
		return true, err
	case e.Type == "error" || wire.IsSet(e.Error):
		return true, wire.ParseError(data)
	}
	switch e.Type {
	case "message_start":
		err = a.addMessage(e.Message)
		if a.stop == "" {
			a.usage.Output = nil // a placeholder, until message_delta
		}
	case "content_block_start":
		a.open[e.Index], err = a.start(e.Block)
	case "content_block_delta", "content_block_stop":
		d := a.open[e.Index]
		if d == nil {
			return true, fmt.Errorf("the stream goes on with block %d, which it never began", e.Index)
		}
		d.closed = e.Type == "content_block_stop"
		d.add(e.Delta, a.emit)
	case "message_delta":
		a.stop = cmp.Or(e.Delta.StopReason, a.stop)
		a.count(e.Usage)
	case "message_stop":
		a.ended = true
	}
	return a.ended, err
}

func (a *assembler) CallTokens() (n int) {
	for _, d := range a.blocks {
		n += tokencount.Text(d.args.String())
	}
	return n
}

func (a *assembler) Body(body []byte) error {
	whole, err := wire.Decode[response](body)
	switch {
	case err != nil:
		return err
	case wire.IsSet(whole.Error):
		return wire.ParseError(body)
	}
	if err := a.addMessage(whole); err != nil {
		return err
	}
	// In a response that is not streamed, a call that was cut off has arguments that look complete.
	if last := len(a.blocks) - 1; last >= 0 && (finishes[a.stop] == eventlog.FinishLength || finishes[a.stop] == eventlog.FinishFull) {
		a.blocks[last].closed = false
	}
	a.ended = true
	return nil
}

func (a *assembler) addMessage(m response) error {
	a.stop = m.StopReason
	a.count(m.Usage)
	for _, raw := range m.Content {
		d, err := a.start(raw)
		if err != nil {
			return err
		}
		d.closed = true
	}
	return nil
}

func (a *assembler) start(raw jsontext.Value) (*partialBlock, error) {
	first, err := wire.Decode[blockStart](raw)
	if err != nil {
		return nil, err
	}
	if !wire.IsSet(raw) { // it would be kept as a block of a kind that we do not know, and could never be sent back
		return nil, errors.New("the reply is malformed: a content block is null")
	}
	d := &partialBlock{blockStart: first, raw: raw}
	d.add(delta{Text: first.Text, Thinking: first.Thinking, Signature: first.Signature}, a.emit)
	a.blocks = append(a.blocks, d)
	return d, nil
}

func (a *assembler) Reply() (content eventlog.Content, finish eventlog.Finish, err error) {
	finish, known := finishes[a.stop]
	if !known {
		finish = eventlog.Finish(a.stop)
	}
	unclosedCall := slices.ContainsFunc(a.blocks, func(d *partialBlock) bool { return !d.closed && strings.HasSuffix(d.Type, "tool_use") })
	if !a.ended || a.stop == "" || unclosedCall && finish == eventlog.FinishComplete {
		return nil, "", wire.ErrIncomplete
	}
	for _, d := range a.blocks {
		b, err := d.block(finish)
		if err != nil {
			return nil, "", err
		}
		if b != (eventlog.Block{}) {
			content = append(content, b)
		}
	}
	return content, finish, nil
}
