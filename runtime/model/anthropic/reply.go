package anthropic

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/runtime/model/internal/wire"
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
	Message answer         `json:"message"`
	Block   jsontext.Value `json:"content_block"`
	Delta   delta          `json:"delta"`
	Usage   *usage         `json:"usage"`
	Error   jsontext.Value `json:"error"`
}

// answer is a whole message, or the start of one.
type answer struct {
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
	drafts []*draft
	open   map[int]*draft
	stop   string
	ended  bool
	usage  usage
}

func (a *assembler) Event(data []byte) (last bool, err error) {
	e, err := wire.Decode[event](data)
	switch {
	case err != nil:
		return true, err
	case e.Type == "error" || wire.Given(e.Error):
		return true, wire.Failure(data)
	}
	switch e.Type {
	case "message_start":
		err = a.take(e.Message)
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
	for _, d := range a.drafts {
		n += fold.Tokens(d.args.String())
	}
	return n
}

func (a *assembler) Whole(body []byte) error {
	whole, err := wire.Decode[answer](body)
	switch {
	case err != nil:
		return err
	case wire.Given(whole.Error):
		return wire.Failure(body)
	}
	if err := a.take(whole); err != nil {
		return err
	}
	// Here a call that was cut off has arguments that look whole.
	if last := len(a.drafts) - 1; last >= 0 && (finishes[a.stop] == eventlog.FinishLength || finishes[a.stop] == eventlog.FinishFull) {
		a.drafts[last].closed = false
	}
	a.ended = true
	return nil
}

func (a *assembler) take(m answer) error {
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

func (a *assembler) start(raw jsontext.Value) (*draft, error) {
	first, err := wire.Decode[opening](raw)
	if err != nil {
		return nil, err
	}
	if !wire.Given(raw) { // it would be kept as a block of a kind that we do not know, and could never be sent back
		return nil, errors.New("the reply is malformed: a content block is null")
	}
	d := &draft{opening: first, raw: raw}
	d.add(delta{Text: first.Text, Thinking: first.Thinking, Signature: first.Signature}, a.emit)
	a.drafts = append(a.drafts, d)
	return d, nil
}

func (a *assembler) Reply() (content eventlog.Content, finish eventlog.Finish, err error) {
	finish, known := finishes[a.stop]
	if !known {
		finish = eventlog.Finish(a.stop)
	}
	unclosedCall := slices.ContainsFunc(a.drafts, func(d *draft) bool { return !d.closed && strings.HasSuffix(d.Type, "tool_use") })
	if !a.ended || a.stop == "" || unclosedCall && finish == eventlog.FinishComplete {
		return nil, "", wire.ErrCut
	}
	for _, d := range a.drafts {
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
