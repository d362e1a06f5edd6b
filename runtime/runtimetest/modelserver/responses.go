package modelserver

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
)

var (
	responsesID    = regexp.MustCompile(`^.{1,64}$`)
	responsesStops = stopReasons{length: "max_output_tokens", refusal: "content_filter"}
)

// responseID includes the turn, so that a request that continues from a response can be given the next reply.
const responseID = "resp_scripted_%d"

type responsesRequest struct {
	openAISettings
	Store     *bool    `json:"store"`
	Include   []string `json:"include"`
	MaxTokens int      `json:"max_output_tokens"`
	Tools     []struct {
		Type string `json:"type"`
		function
	} `json:"tools"`
	Input items `json:"input"`
	// With any of these, the provider holds a part of the request.
	Previous     string `json:"previous_response_id"`
	Conversation any    `json:"conversation"`
	Prompt       any    `json:"prompt"`
}

type item struct {
	Type      string         `json:"type"`
	ID        string         `json:"id"`
	Role      string         `json:"role"`
	Content   jsontext.Value `json:"content"`
	CallID    string         `json:"call_id"`
	Name      string         `json:"name"`
	Args      jsontext.Value `json:"arguments"`
	Output    jsontext.Value `json:"output"`
	Encrypted string         `json:"encrypted_content"`
	Summary   []struct {
		Text string `json:"text"`
	} `json:"summary"`
}

// items may be written as a string, which stands for one message of the user.
type items []item

func (all *items) UnmarshalJSON(data []byte) error {
	if jsontext.Value(data).Kind() == '"' {
		*all = items{{Role: "user", Content: slices.Clone(data)}}
		return nil
	}
	return json.Unmarshal(data, (*[]item)(all))
}

func (it item) isReference() bool {
	return it.Type == "item_reference" || it.Type == "" && it.Role == "" && it.ID != ""
}

func (it item) isFromModel() bool {
	return it.Role == "assistant" || it.Type == "reasoning" || strings.HasSuffix(it.Type, "_call") ||
		it.Type == "mcp_approval_request" || it.Type == "program" || it.isReference()
}

type responses struct {
	encrypts, stores bool
	continues        bool // the provider holds earlier items, whose calls this request may answer
	turn             int
	calls            callTracker
	output           []jsontext.Value
}

func encrypt(summary string) string { return "enc." + digest("responses", summary) }

func (s *responses) check(body []byte) (replies int, err error) {
	var r responsesRequest
	if err := decode(body, responsesShape, &r); err != nil {
		return 0, err
	}
	s.encrypts = slices.Contains(r.Include, "reasoning.encrypted_content")
	s.stores = r.Store == nil || *r.Store
	s.continues = r.Previous != "" || r.Conversation != nil || slices.ContainsFunc(r.Input, item.isReference)
	var functions []string
	for _, t := range r.Tools {
		if t.Type != "function" {
			continue
		}
		if err := t.check(); err != nil {
			return 0, err
		}
		functions = append(functions, t.Name)
	}
	if err := r.checkSettings(r.MaxTokens, functions); err != nil {
		return 0, err
	}
	_, _ = fmt.Sscanf(r.Previous, responseID, &replies) // any other id counts for no reply
	replies = max(replies, 0)
	for i, it := range r.Input {
		if it.isFromModel() && (i == 0 || !r.Input[i-1].isFromModel()) {
			replies++
		}
		if it.Type == "reasoning" && (i == len(r.Input)-1 || !r.Input[i+1].isFromModel()) {
			return replies, fmt.Errorf("input[%d]: reasoning was provided without its required following item", i)
		}
		if err := s.checkItem(it); err != nil {
			return replies, fmt.Errorf("input[%d]: %w", i, err)
		}
	}
	if s.continues || r.Prompt != nil {
		return replies, s.calls.checkAllAnswered()
	}
	return replies, cmp.Or(r.check(len(r.Input)), s.calls.checkAllAnswered())
}

func (s *responses) checkItem(it item) error {
	if it.isReference() {
		return nil
	}
	switch cmp.Or(it.Type, "message") {
	case "message":
		if it.Role == "assistant" {
			return cmp.Or(s.calls.checkAllAnswered(), checkParts(it.Content, "output_text", "refusal"))
		}
		if !slices.Contains([]string{"user", "system", "developer"}, it.Role) {
			return fmt.Errorf("the role %q is not allowed here", it.Role)
		}
		return cmp.Or(s.calls.checkAllAnswered(), checkParts(it.Content, "input_text", "input_image", "input_file"))
	case "function_call":
		var args string
		_ = json.Unmarshal(it.Args, &args) // what is not a string is refused as empty
		return s.calls.call(it.CallID, responsesID, it.Name, args)
	case "function_call_output":
		if err := s.calls.result(it.CallID); err != nil && !s.continues {
			return err
		}
		return checkParts(it.Output, "input_text", "input_image", "input_file")
	case "reasoning":
		var summary strings.Builder
		for _, part := range it.Summary {
			summary.WriteString(part.Text)
		}
		stored := s.stores && it.ID != "" && it.Encrypted == ""
		if it.Summary == nil || it.Encrypted != encrypt(summary.String()) && !stored && !realSignature.MatchString(it.Encrypted) {
			return errors.New("reasoning needs its summary, and encrypted content that was issued here")
		}
	}
	return nil
}

func (s *responses) content(out stream, turn int, reply runtime.Reply) {
	out.event("response.created", `,"response":{"object":"response","model":"scripted","status":"in_progress","output":[]}`)
	s.turn = turn
	phase := "final_answer"
	if len(reply.Content.Calls()) > 0 {
		phase = "commentary"
	}
	for i, b := range reply.Content {
		kind, text, render := s.itemOf(b, turn, i, phase)
		out.event("response.output_item.added", `,"output_index":%s,"item":%s`, i, jsontext.Value(render("")))
		for _, piece := range pieces(text) {
			out.event("response."+kind+".delta", `,"output_index":%s,"delta":%s`, i, piece)
		}
		s.output = append(s.output, jsontext.Value(render(text)))
		out.event("response.output_item.done", `,"output_index":%s,"item":%s`, i, s.output[i])
	}
}

// itemOf returns the type of the deltas that stream a block, the text that they carry, and a function that renders the
// item with any part of that text.
func (s *responses) itemOf(b eventlog.Block, turn, i int, phase string) (kind, text string, render func(text string) string) {
	id := fmt.Sprintf("_scripted_%d_%d", turn, i)
	switch {
	case b.Reasoning != nil:
		return "reasoning_summary_text", b.Reasoning.Text, func(text string) string {
			summary, encrypted := "[]", ""
			if text != "" {
				summary = fill(`[{"type":"summary_text","text":%s}]`, text)
			}
			if s.encrypts {
				encrypted = encrypt(text)
			}
			return fill(`{"type":"reasoning","id":%s,"summary":%s,"encrypted_content":%s}`, "rs"+id, jsontext.Value(summary), encrypted)
		}
	case b.Call != nil:
		return "function_call_arguments", b.Call.Args, func(args string) string {
			return fill(`{"type":"function_call","id":%s,"call_id":%s,"name":%s,"arguments":%s}`, "fc"+id, callID(b.Call, "call", turn, i), b.Call.Tool, args)
		}
	case b.Text == "" && b.Opaque != nil:
		return "", "", func(string) string { return b.Opaque.Data }
	}
	return "output_text", b.Text, func(text string) string {
		return fill(`{"type":"message","id":%s,"role":"assistant","phase":%s,"content":[{"type":"output_text","text":%s}]}`, "msg"+id, phase, text)
	}
}

func (s *responses) finish(out stream, reply runtime.Reply) {
	status, _ := statusOf(reply)
	out.event("response."+status, `,"response":%s`, jsontext.Value(s.unstreamedBody(reply)))
}

func (s *responses) unstreamedBody(reply runtime.Reply) string {
	status, details := statusOf(reply)
	return fill(`{"id":%s,"object":"response","model":"scripted","status":%s,"incomplete_details":%s,"output":%s,"usage":%s}`,
		fmt.Sprintf(responseID, s.turn), status, jsontext.Value(details), s.output, openAIUsage(reply.Usage, "input", "output"))
}

func statusOf(reply runtime.Reply) (status, details string) {
	if reason := responsesStops.of(reply); reason != "" {
		return "incomplete", fill(`{"reason":%s}`, reason)
	}
	return "completed", "null"
}
