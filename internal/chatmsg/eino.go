package chatmsg

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/jsonfile"
	"github.com/agentlog/agentlog/internal/loose"
)

// einoFields is what Eino's Message and AgenticMessage have beside the fields of OpenAI's messages.
type einoFields struct {
	Meta loose.Cell[*struct {
		Finish       loose.Scalar `json:"finish_reason"`
		Usage        *einoUsage   `json:"usage"`
		AgenticUsage *einoUsage   `json:"token_usage"`
	}] `json:"response_meta"`
	Parts       []einoPart `json:"multi_content"`
	InputParts  []einoPart `json:"user_input_multi_content"`
	OutputParts []einoPart `json:"assistant_output_multi_content"`
	Blocks      []einoPart `json:"content_blocks"`
}

type einoUsage struct {
	Input   loose.Tokens `json:"prompt_tokens"`
	Output  loose.Tokens `json:"completion_tokens"`
	Details struct {
		Read    loose.Tokens `json:"cached_tokens"`
		Written loose.Tokens `json:"cache_write_tokens"`
	} `json:"prompt_token_details"`
}

// einoPart is a part or a block. Each has a type, and its data under a key that is named for the type.
type einoPart struct{ Content }

// einoData has the fields of every type of part.
type einoData struct {
	Text      loose.Scalar            `json:"text"`
	Name      loose.Scalar            `json:"name"`
	CallID    loose.Scalar            `json:"call_id"`
	Arguments jsontext.Value          `json:"arguments"`
	Content   loose.Maybe[[]einoPart] `json:"content"`
	URL       loose.Scalar            `json:"url"`
	Base64    loose.Scalar            `json:"base64data,case:ignore"`
	MediaType loose.Scalar            `json:"mime_type"`
}

func (p *einoPart) UnmarshalJSON(raw []byte) error {
	v := jsonfile.Value{Raw: raw}
	kind := loose.TextOf(v.Member("type").Raw)
	data := v.Member(kind)
	if medium, isURL := strings.CutSuffix(kind, "_url"); isURL && len(data.Raw) == 0 {
		data = v.Member(medium)
	}
	var f einoData
	if data.Raw.Kind() != '{' || json.Unmarshal(data.Raw, &f, loose.Lenient) != nil {
		f = einoData{Text: data.Scalar()}
	}
	switch bytes, err := base64.StdEncoding.DecodeString(string(f.Base64)); {
	case kind == "text" || strings.HasSuffix(kind, "_text"):
		p.Blocks = eventlog.Text(string(f.Text))
	case kind == "reasoning":
		p.Blocks = eventlog.Content{{Reasoning: &eventlog.Reasoning{Text: string(f.Text), Redacted: f.Text == ""}}}
	case kind == "function_tool_call" && f.Name == "":
		return ErrUnnamedCall
	case kind == "function_tool_call":
		p.Blocks = eventlog.Content{{Call: &eventlog.ToolCall{ProviderID: string(f.CallID), Tool: string(f.Name), Args: ArgumentsOf(f.Arguments)}}}
	case kind == "function_tool_result":
		result := AsContext(joinParts(f.Content.Value).Blocks)
		outcome := clients.OutcomeIf(clients.ReadsAsError(result.Text()))
		p.Blocks = eventlog.Content{{Result: &eventlog.ToolResult{Call: string(f.CallID), Outcome: outcome, Content: result}}}
	case err == nil && (len(bytes) > 0 || f.URL != ""):
		p.Blocks = eventlog.Content{{Media: &eventlog.Media{Type: string(f.MediaType), Name: string(f.Name), URL: string(f.URL), Data: bytes}}}
	default:
		p.HasUnknown, p.Blocks = true, eventlog.Text(loose.Compact(raw))
	}
	return nil
}

func joinParts(parts []einoPart) (joined Content) {
	for _, p := range parts {
		joined.Blocks, joined.HasUnknown = append(joined.Blocks, p.Blocks...), joined.HasUnknown || p.HasUnknown
	}
	return joined
}

// addEinoParts adds Eino's parts to the content, except those that repeat the message's own text or reasoning.
func (m *Message) addEinoParts() {
	parts := joinParts(slices.Concat(m.Parts, m.InputParts, m.OutputParts, m.Blocks))
	hasText := len(m.Content.Blocks) > 0 && m.Content.Blocks.Text() == parts.Blocks.Text()
	for _, b := range parts.Blocks {
		switch {
		case hasText && b.Text != "", m.Thoughts != "" && b.Reasoning != nil:
		case m.Role == "assistant", m.Role == "user" && b.Result != nil:
			m.Content.Blocks = append(m.Content.Blocks, b)
		default:
			m.Content.Blocks = append(m.Content.Blocks, AsContext(eventlog.Content{b})...)
		}
	}
	m.Content.HasUnknown = m.Content.HasUnknown || parts.HasUnknown
}

// einoMeta returns the reason why a reply ended, and its usage. Eino's prompt tokens include the cache for every provider.
func (f *einoFields) einoMeta() (finish loose.Scalar, _ *eventlog.Usage) {
	meta := f.Meta.Value
	if meta == nil {
		return "", nil
	}
	u := cmp.Or(meta.Usage, meta.AgenticUsage)
	if u == nil || u.Input.N+u.Output.N == 0 { // Go writes zeros for a provider that reported nothing.
		return meta.Finish, nil
	}
	return meta.Finish, &eventlog.Usage{Input: u.Input.N, Output: u.Output.N, CacheRead: u.Details.Read.N, CacheWrite: u.Details.Written.N}
}
