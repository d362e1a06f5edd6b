package openai

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/runtime/model/internal/wire"
)

type responsesEvent struct {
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
	Usage  usage          `json:"usage"`
	Error  jsontext.Value `json:"error"`
}

type itemDraft struct {
	item
	streamed strings.Builder
	done     bool
}

// responsesAssembler implements [wire.Assembler].
type responsesAssembler struct {
	tally
	emit   wire.Emitter
	drafts map[int]*itemDraft
	spoke  bool // something has been emitted
	reason string
	output []item // as the terminal event lists it
	// callTokens counts the deltas of arguments, which are otherwise read only once their call is whole.
	callTokens int
	// cutAt is the limit on output, or zero. llama.cpp and Ollama call a reply completed even if they cut it off there.
	cutAt int64
}

func (a *responsesAssembler) Event(data []byte) (last bool, err error) {
	if string(data) == "[DONE]" {
		return true, nil
	}
	e, err := wire.Decode[responsesEvent](data)
	switch {
	case err != nil:
		return true, err
	case e.Type == "error" || wire.Given(e.Error):
		return true, wire.Failure(data)
	}
	switch kind := strings.TrimPrefix(e.Type, "response."); kind {
	case "output_item.added", "output_item.done":
		d := a.draft(e.Index)
		d.item, d.done = e.Item, kind == "output_item.done"
	case "output_text.delta", "refusal.delta":
		err = a.stream(e, a.emit.Text)
	case "reasoning_text.delta", "reasoning_summary_text.delta":
		err = a.stream(e, a.emit.Reasoning)
	case "function_call_arguments.delta":
		a.callTokens += fold.Tokens(strings.Trim(string(e.Delta), `"`))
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

func (a *responsesAssembler) CallTokens() int { return a.callTokens }

func (a *responsesAssembler) Whole(body []byte) error {
	whole, err := wire.Decode[response](body)
	if err != nil {
		return err
	}
	return a.end(whole)
}

func (a *responsesAssembler) draft(index int) *itemDraft {
	if a.drafts[index] == nil {
		a.drafts[index] = new(itemDraft)
	}
	return a.drafts[index]
}

func (a *responsesAssembler) stream(e responsesEvent, emit func(string)) error {
	text, err := wire.Decode[string](e.Delta)
	a.draft(e.Index).streamed.WriteString(text)
	a.spoke = true
	emit(text)
	return err
}

func (a *responsesAssembler) end(r response) error {
	a.count(r.Usage)
	switch {
	case wire.Given(r.Error):
		return wire.Failure(r.Error)
	case r.Status == "failed":
		return errUndescribed
	}
	a.reason, a.output = cmp.Or(r.Incomplete.Reason, r.Status), r.Output
	if a.reason == "completed" && a.cutAt > 0 && a.usage != nil && a.usage.Output == a.cutAt {
		a.reason = "max_output_tokens"
	}
	return nil
}

// items are those that were streamed to their end, unless the terminal event lists more.
func (a *responsesAssembler) items() []item {
	var items []item
	done := 0
	for _, index := range slices.Sorted(maps.Keys(a.drafts)) {
		d := a.drafts[index]
		if d.done {
			done++
		} else { // what it opened with is not to be trusted, but its text was seen
			d.item = item{itemFields: itemFields{Type: d.Type, Phase: d.Phase, Status: "incomplete", Summary: []part{{Text: d.streamed.String()}}}}
		}
		items = append(items, d.item)
	}
	if len(a.output) > done {
		return a.output
	}
	return items
}

func (a *responsesAssembler) Reply() (content eventlog.Content, finish eventlog.Finish, err error) {
	if a.reason == "" {
		return nil, "", wire.ErrCut
	}
	items := a.items()
	finish = finishOf(a.reason, slices.ContainsFunc(items, func(it item) bool { return it.refuses() }))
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
		if !a.spoke && b.Reasoning != nil {
			a.emit.Reasoning(b.Reasoning.Text)
		} else if !a.spoke {
			a.emit.Text(b.Text)
		}
	}
	return content, finish, nil
}
