package responses

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/internal/tokencount"
	"github.com/agentlog/agentlog/internal/wire"
	"github.com/agentlog/agentlog/internal/wire/openai"
)

type event struct {
	Type         string         `json:"type"`
	Index        int            `json:"output_index"`
	SummaryIndex int            `json:"summary_index"`
	Item         item           `json:"item"`
	Delta        jsontext.Value `json:"delta"`
	Response     response       `json:"response"`
	Error        jsontext.Value `json:"error"`
}

type response struct {
	Status     string `json:"status"`
	Incomplete struct {
		Reason string `json:"reason"`
	} `json:"incomplete_details"`
	Output []item         `json:"output"`
	Usage  openai.Usage   `json:"usage"`
	Error  jsontext.Value `json:"error"`
}

// partialItem is an item of the output that is still being streamed.
type partialItem struct {
	item
	streamed strings.Builder
	done     bool
}

// assembler implements [wire.Assembler].
type assembler struct {
	openai.UsageCounter
	emit     wire.Emitter
	partials map[int]*partialItem
	emitted  bool
	reason   string
	output   []item // as the terminal event lists it
	// callTokens counts the deltas of arguments, which are otherwise read only once their call is whole.
	callTokens int
	// maxTokens is the limit on output, or zero. A reply of exactly that length counts as cut off, because llama.cpp and
	// Ollama report such a reply as completed.
	maxTokens int64
}

// NewAssembler returns an assembler for the response to a request with these parameters.
func NewAssembler(emit wire.Emitter, p openai.Params) wire.Assembler {
	a := &assembler{emit: emit, partials: map[int]*partialItem{}}
	if p.Server == openai.Compatible {
		a.maxTokens = int64(p.Settings.MaxTokens)
	}
	return a
}

func (a *assembler) Event(data []byte) (last bool, err error) {
	if string(data) == "[DONE]" {
		return true, nil
	}
	e, err := wire.Decode[event](data)
	switch {
	case err != nil:
		return true, err
	case e.Type == "error" || wire.IsSet(e.Error):
		return true, wire.ParseError(data)
	}
	switch kind := strings.TrimPrefix(e.Type, "response."); kind {
	case "output_item.added", "output_item.done":
		d := a.partialAt(e.Index)
		d.item, d.done = e.Item, kind == "output_item.done"
	case "output_text.delta", "refusal.delta":
		err = a.stream(e, a.emit.Text)
	case "reasoning_text.delta", "reasoning_summary_text.delta":
		err = a.stream(e, a.emit.Reasoning)
	case "function_call_arguments.delta":
		a.callTokens += tokencount.Text(strings.Trim(string(e.Delta), `"`))
	case "reasoning_summary_part.added":
		if e.SummaryIndex > 0 {
			a.emit.Reasoning("\n\n")
		}
	case "completed", "incomplete", "failed", "cancelled":
		e.Response.Status = cmp.Or(e.Response.Status, kind)
		return true, a.end(e.Response)
	}
	return false, err
}

func (a *assembler) CallTokens() int { return a.callTokens }

func (a *assembler) Body(body []byte) error {
	whole, err := wire.Decode[response](body)
	if err != nil {
		return err
	}
	return a.end(whole)
}

func (a *assembler) partialAt(index int) *partialItem {
	if a.partials[index] == nil {
		a.partials[index] = new(partialItem)
	}
	return a.partials[index]
}

func (a *assembler) stream(e event, emit func(string)) error {
	text, err := wire.Decode[string](e.Delta)
	a.partialAt(e.Index).streamed.WriteString(text)
	a.emitted = true
	emit(text)
	return err
}

func (a *assembler) end(r response) error {
	a.Count(r.Usage)
	switch {
	case wire.IsSet(r.Error):
		return wire.ParseError(r.Error)
	case r.Status == "failed":
		return openai.ErrUndescribed
	}
	a.reason, a.output = cmp.Or(r.Incomplete.Reason, r.Status), r.Output
	if a.reason == "completed" && a.maxTokens > 0 && a.Usage() != nil && a.Usage().Output == a.maxTokens {
		a.reason = "max_output_tokens"
	}
	return nil
}

// items returns the streamed items, unless the final event lists more items than were streamed to their end.
func (a *assembler) items() []item {
	var items []item
	done := 0
	for _, index := range sorting.Collect(maps.Keys(a.partials), cmp.Compare) {
		d := a.partials[index]
		if d.done {
			done++
		} else { // the item's first form may be partial, so only the text that was streamed is kept
			d.item = item{itemFields: itemFields{Type: d.Type, Phase: d.Phase, Status: "incomplete", Summary: []openai.Part{{Text: d.streamed.String()}}}}
		}
		items = append(items, d.item)
	}
	if len(a.output) > done {
		return a.output
	}
	return items
}

func (a *assembler) Reply() (content eventlog.Content, finish eventlog.Finish, err error) {
	if a.reason == "" {
		return nil, "", wire.ErrIncomplete
	}
	items := a.items()
	finish = openai.FinishOf(a.reason, slices.ContainsFunc(items, func(it item) bool { return it.refuses() }))
	for _, it := range items {
		if it.Type == "function_call" && it.Status == "incomplete" {
			finish = cmp.Or(finish, eventlog.FinishLength)
			continue
		}
		b, err := it.block(finish)
		if err != nil {
			return nil, "", err
		}
		if b == (eventlog.Block{}) {
			continue
		}
		content = append(content, b)
		if !a.emitted && b.Reasoning != nil {
			a.emit.Reasoning(b.Reasoning.Text)
		} else if !a.emitted {
			a.emit.Text(b.Text)
		}
	}
	return content, finish, nil
}
