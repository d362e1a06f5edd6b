// Package history puts a request in the shape that every model API demands, so that an adapter has only to spell it.
//
// What a message becomes depends on nothing after it but its calls' results. A session's requests therefore only
// grow at the end, which prompt caches and thinking signatures both rely on. The one exception is that old images and
// PDFs are left out, many at a time, when a request would hold more than the provider takes.
package history

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/providerlimits"
	"github.com/agentlog/agentlog/runtime"
)

// These stand in where an API takes no empty content.
const (
	noMessage = "(no message)"
	noOutput  = "(no output)"
)

// Dialect is how one API differs.
type Dialect struct {
	// Provider names the opaque state that may go back.
	Provider string
	// CallID matches the call ids that the API takes.
	CallID *regexp.Regexp
	// NoPDFLinks is set if the API takes a PDF only as bytes.
	NoPDFLinks bool
}

// Request is a request in shape. Its first message is the user's, and each call is answered by the next message.
type Request struct {
	Prompt   string
	Tools    []Tool
	Messages []Message
}

// Message is the user's, the assistant's or the tools'. Only an assistant's may be empty.
//
// No text is blank. Media are images and PDFs, and never the assistant's. Ids and names are those of the wire, and
// arguments are an object. Opaque state is the dialect's own, and reasoning that has none is left without its text.
type Message struct {
	eventlog.Message
	// Stale is set if the message was made under another prompt or other tools, or with the media before it in another form.
	Stale bool
}

// transcriber follows the calls and results of one request.
type transcriber struct {
	Dialect
	files   *ledger
	results map[string]*eventlog.ToolResult // by our id
	called  map[string]bool                 // by our id
	used    map[string]bool                 // by the id on the wire
}

// shape returns a request's counterpart for a dialect. The request's messages must be those of the ledger.
func shape(request runtime.Request, dialect Dialect, files *ledger) (Request, error) {
	tools, err := shapeTools(request.Tools)
	if err != nil {
		return Request{}, err
	}
	s := transcriber{dialect, files, resultsOf(request.Messages), map[string]bool{}, map[string]bool{}}
	var messages []Message
	for i, m := range request.Messages {
		add := func(role eventlog.Role, content eventlog.Content) {
			messages = append(messages, Message{eventlog.Message{Role: role, Content: content}, i < request.Stale})
		}
		if m.Role == eventlog.RoleAssistant {
			reply, results := s.turn(m.Content)
			add(eventlog.RoleAssistant, reply)
			if len(results) > 0 {
				add(eventlog.RoleTool, results)
			}
		} else if said := s.said(m); len(said) > 0 {
			add(eventlog.RoleUser, said)
		}
	}
	if len(messages) == 0 || messages[0].Role != eventlog.RoleUser {
		messages = slices.Insert(messages, 0, Message{Message: eventlog.Message{Role: eventlog.RoleUser, Content: eventlog.Text(noMessage)}})
	}
	if blank(request.Prompt) {
		request.Prompt = ""
	}
	return Request{Prompt: request.Prompt, Tools: tools, Messages: messages}, nil
}

func resultsOf(messages []eventlog.Message) map[string]*eventlog.ToolResult {
	results := map[string]*eventlog.ToolResult{}
	for _, m := range messages {
		for _, b := range m.Content {
			if b.Result != nil {
				results[b.Result.Call] = b.Result
			}
		}
	}
	return results
}

// said is what a message says as the user. That is also how a system message goes, since few servers take one midway.
func (s *transcriber) said(m eventlog.Message) (content eventlog.Content) {
	for _, b := range m.Content {
		if b.Result != nil && !s.called[b.Result.Call] {
			content = append(content, s.plain(b.Result.Content...)...)
		}
		content = append(content, s.plain(b)...)
	}
	switch {
	case m.Role == eventlog.RoleSystem:
		for i, b := range content {
			if b.Text != "" {
				content[i].Text = "<system>\n" + b.Text + "\n</system>"
			}
		}
	case m.Role == eventlog.RoleUser && len(content) == 0:
		return eventlog.Text(noMessage)
	}
	return content
}

// turn shapes a reply, and the results of its calls.
func (s *transcriber) turn(content eventlog.Content) (reply, results eventlog.Content) {
	for _, b := range content {
		if b.Opaque != nil && (b.Opaque.Provider != s.Provider || b.Opaque.Data == "") {
			b.Opaque = nil
		}
		switch {
		case b.Call != nil:
			result := s.result(b.Call.ID)
			result.Call = s.wireID(b.Call)
			results = append(results, eventlog.Block{Result: &result})
			b.Call = &eventlog.ToolCall{ID: result.Call, Tool: providerlimits.Name(b.Call.Tool), Args: wireArgs(b.Call.Args)}
		case b.Media != nil:
			b = s.files.omitUnusable(b.Media)
		case b.Reasoning != nil:
			if b.Opaque == nil {
				b.Reasoning = &eventlog.Reasoning{}
			}
		case blank(b.Text) && (b.Text != "" || b.Opaque == nil):
			continue
		}
		reply = append(reply, b)
	}
	return reply, results
}

func (s *transcriber) result(call string) eventlog.ToolResult {
	s.called[call] = true
	result := eventlog.ToolResult{Outcome: eventlog.OutcomeUnknown}
	if found := s.results[call]; found != nil {
		result = eventlog.ToolResult{Outcome: found.Outcome, Content: s.plain(found.Content...)}
	}
	if len(result.Content) == 0 {
		result.Content = eventlog.Text(noOutput)
	}
	return result
}

// wireID prefers the provider's own id, which some models read a meaning from.
func (s *transcriber) wireID(call *eventlog.ToolCall) string {
	free := func(id string) bool { return s.CallID.MatchString(id) && !s.used[id] }
	id := call.ProviderID
	if !free(id) {
		id = call.ID
	}
	for n := len(s.used); !free(id); n++ { // a model may have used one of ours as its own
		id = fmt.Sprintf("call_%d", n)
	}
	s.used[id] = true
	return id
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }
