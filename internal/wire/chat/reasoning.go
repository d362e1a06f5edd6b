package chat

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/wire"
	"github.com/agentlog/agentlog/internal/wire/openai"
)

// blockState is what is kept in the Opaque of reasoning or of a call.
type blockState struct {
	// Field names the field that the reasoning's text came in. The text is sent back in the same field.
	Field   string            `json:"field,omitzero"`
	Details []reasoningDetail `json:"reasoning_details,omitzero"`
	// Extra holds Gemini's thought signature.
	Extra jsontext.Value `json:"extra_content,omitzero"`
}

// reasoningDetail is an entry of OpenRouter's reasoning_details, or a fragment of one.
type reasoningDetail struct {
	Type      string         `json:"type"`
	Index     *int           `json:"index,omitzero"`
	Format    string         `json:"format,omitzero"`
	Text      *string        `json:"text,omitzero"`
	Summary   *string        `json:"summary,omitzero"`
	Signature string         `json:"signature,omitzero"`
	Rest      jsontext.Value `json:",embed"`
}

// isFromClaude reports whether the detail has Claude's signature, which covers the prompt and the tools.
func (p reasoningDetail) isFromClaude() bool { return strings.HasPrefix(p.Format, "anthropic") }

func (p reasoningDetail) text() string { return *cmp.Or(p.Text, p.Summary, new("")) }

// continues reports whether this fragment continues the last detail. A signature ends a detail.
func (p reasoningDetail) continues(last reasoningDetail) bool {
	sameIndex := p.Index == nil || last.Index == nil || *p.Index == *last.Index
	return p.Type == last.Type && sameIndex && last.Signature == "" && (p.Type == "reasoning.text" || p.Type == "reasoning.summary")
}

// partialReasoning is the reasoning of a reply that is still being streamed.
type partialReasoning struct {
	state      blockState
	text       strings.Builder
	detailText strings.Builder // the text of the last of state.Details
}

// add takes the reasoning in a delta, and returns its new text. A server may send the same text in several fields.
func (r *partialReasoning) add(d delta, streamed bool) string {
	var detailed strings.Builder
	for _, piece := range d.Details {
		detailed.WriteString(piece.text())
		r.addPiece(piece, streamed)
	}
	switch {
	case d.ReasoningContent != "":
		r.state.Field = "reasoning_content"
	case d.Reasoning != "":
		r.state.Field = "reasoning"
	}
	if wire.IsSet(d.Extra) {
		r.state.Extra = d.Extra
	}
	text := cmp.Or(d.ReasoningContent, d.Reasoning, detailed.String())
	r.text.WriteString(text)
	return text
}

func (r *partialReasoning) addPiece(piece reasoningDetail, streamed bool) {
	if n := len(r.state.Details); n == 0 || !streamed || !piece.continues(r.state.Details[n-1]) {
		r.state.Details = append(r.state.Details, piece)
		r.detailText.Reset()
	}
	r.detailText.WriteString(piece.text())
	last := &r.state.Details[len(r.state.Details)-1]
	last.Signature, last.Format = piece.Signature, cmp.Or(last.Format, piece.Format)
	if piece.Text != nil {
		last.Text = new(r.detailText.String())
	} else if piece.Summary != nil {
		last.Summary = new(r.detailText.String())
	}
}

// content returns the reasoning as one block, or none if there was no reasoning.
func (r *partialReasoning) content() (eventlog.Content, error) {
	if r.text.Len() == 0 && r.state.Details == nil && r.state.Extra == nil {
		return nil, nil
	}
	state, err := openai.EncodeState(stateProvider, r.state)
	return eventlog.Content{{Reasoning: &eventlog.Reasoning{Text: r.text.String(), Redacted: r.text.Len() == 0}, Opaque: state}}, err
}
