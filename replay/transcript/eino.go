package transcript

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
)

// einoFields is what Eino's Message and AgenticMessage have beside the fields of OpenAI's messages.
type einoFields struct {
	Meta cell[*struct {
		Finish       scalar     `json:"finish_reason"`
		Usage        *einoUsage `json:"usage"`
		AgenticUsage *einoUsage `json:"token_usage"`
	}] `json:"response_meta"`
	Parts       []einoPart `json:"multi_content"`
	InputParts  []einoPart `json:"user_input_multi_content"`
	OutputParts []einoPart `json:"assistant_output_multi_content"`
	Blocks      []einoPart `json:"content_blocks"`
}

type einoUsage struct {
	Input   tokens `json:"prompt_tokens"`
	Output  tokens `json:"completion_tokens"`
	Details struct {
		Read    tokens `json:"cached_tokens"`
		Written tokens `json:"cache_write_tokens"`
	} `json:"prompt_token_details"`
}

// einoPart is a part or a block. Each has a type, and its data under a key that is named for the type.
type einoPart struct{ content }

// einoData has the fields of all of them.
type einoData struct {
	Text      scalar            `json:"text"`
	Name      scalar            `json:"name"`
	CallID    scalar            `json:"call_id"`
	Arguments jsontext.Value    `json:"arguments"`
	Content   maybe[[]einoPart] `json:"content"`
	URL       scalar            `json:"url"`
	Base64    scalar            `json:"base64data,case:ignore"`
	MediaType scalar            `json:"mime_type"`
}

func (p *einoPart) UnmarshalJSON(raw []byte) error {
	v := value{raw: raw}
	kind := textOf(v.member("type").raw)
	data := v.member(kind)
	if medium, isURL := strings.CutSuffix(kind, "_url"); isURL && len(data.raw) == 0 {
		data = v.member(medium)
	}
	var f einoData
	if data.raw.Kind() != '{' || json.Unmarshal(data.raw, &f, lenient) != nil {
		f = einoData{Text: data.scalar()}
	}
	switch bytes, err := base64.StdEncoding.DecodeString(string(f.Base64)); {
	case kind == "text" || strings.HasSuffix(kind, "_text"):
		p.blocks = eventlog.Text(string(f.Text))
	case kind == "reasoning":
		p.blocks = eventlog.Content{{Reasoning: &eventlog.Reasoning{Text: string(f.Text), Redacted: f.Text == ""}}}
	case kind == "function_tool_call" && f.Name == "":
		return errNamelessCall
	case kind == "function_tool_call":
		p.blocks = eventlog.Content{{Call: &eventlog.ToolCall{ProviderID: string(f.CallID), Tool: string(f.Name), Args: argumentsOf(f.Arguments)}}}
	case kind == "function_tool_result":
		result := retoldContent(joinParts(f.Content.value).blocks)
		p.blocks = eventlog.Content{{Result: &eventlog.ToolResult{Call: string(f.CallID), Outcome: outcomeIf(readsAsError(result.Text())), Content: result}}}
	case err == nil && (len(bytes) > 0 || f.URL != ""):
		p.blocks = eventlog.Content{{Media: &eventlog.Media{Type: string(f.MediaType), Name: string(f.Name), URL: string(f.URL), Data: bytes}}}
	default:
		p.strange, p.blocks = true, eventlog.Text(compact(raw))
	}
	return nil
}

func joinParts(parts []einoPart) (joined content) {
	for _, p := range parts {
		joined.blocks, joined.strange = append(joined.blocks, p.blocks...), joined.strange || p.strange
	}
	return joined
}

// addEinoParts adds the parts to the content, but for those that repeat the message's own text or reasoning.
func (m *message) addEinoParts() {
	parts := joinParts(slices.Concat(m.Parts, m.InputParts, m.OutputParts, m.Blocks))
	hasText := len(m.content.blocks) > 0 && m.content.blocks.Text() == parts.blocks.Text()
	for _, b := range parts.blocks {
		switch {
		case hasText && b.Text != "", m.Thoughts != "" && b.Reasoning != nil:
		case m.Role == "assistant", m.Role == "user" && b.Result != nil:
			m.content.blocks = append(m.content.blocks, b)
		default:
			m.content.blocks = append(m.content.blocks, retoldContent(eventlog.Content{b})...)
		}
	}
	m.content.strange = m.content.strange || parts.strange
}

// einoMeta returns the reason why a reply ended, and its usage. Eino's prompt tokens include the cache for every provider.
func (f *einoFields) einoMeta() (finish scalar, _ *eventlog.Usage) {
	meta := f.Meta.value
	if meta == nil {
		return "", nil
	}
	u := cmp.Or(meta.Usage, meta.AgenticUsage)
	if u == nil || u.Input.n+u.Output.n == 0 { // Go writes zeros for a provider that reported nothing.
		return meta.Finish, nil
	}
	return meta.Finish, &eventlog.Usage{Input: u.Input.n, Output: u.Output.n, CacheRead: u.Details.Read.n, CacheWrite: u.Details.Written.n}
}
