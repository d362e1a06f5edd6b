package modelserver

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var (
	responsesID    = regexp.MustCompile(`^.{1,64}$`)
	responseID     = regexp.MustCompile(`^resp_.+_(\d{1,9})$`)
	responsesStops = stopReasons{length: "max_output_tokens", refusal: "content_filter"}
)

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
	from             origin
	events           int // how many have been sent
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
	if id := responseID.FindStringSubmatch(r.Previous); id != nil { // any other id counts for no reply
		replies, _ = strconv.Atoi(id[1])
	}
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
