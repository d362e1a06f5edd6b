package history

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/providerlimits"
	"github.com/agentlog/agentlog/projector"
)

// These texts replace empty content, which the APIs reject.
const (
	noMessage = "(no message)"
	noOutput  = "(no output)"
)

// Dialect describes what one API accepts, where the APIs differ.
type Dialect struct {
	// Provider is the name in the [eventlog.Opaque] state that this API produced. No other state is sent to it.
	Provider string
	// CallID matches the call ids that the API takes.
	CallID *regexp.Regexp
	// NoPDFLinks is set if the API takes a PDF only as bytes.
	NoPDFLinks bool
}

// Request is a request after [Shape]. Its first message is the user's, and each call is answered by the next message.
type Request struct {
	Prompt   string
	Tools    []Tool
	Messages []Message

	toolDefs []eventlog.ToolDef // the tools under their original names
	media    *mediaFitter
	// interim is set in the request for an interim reply, and afterInterim in those that follow one.
	interim, afterInterim bool
}

// Message is a message of the user, the assistant or the tools. Only the assistant's may be empty.
//
// No text is blank. Media are images or PDFs, and an assistant's message has none. Call ids and tool names are valid on
// the wire, and arguments are a JSON object. Opaque state is always the dialect's own. Reasoning without such state has
// its text removed.
type Message struct {
	eventlog.Message
	// Stale is set if the message was made under another prompt or other tools, or if the media before it
	// were then sent in another form. The signature of its thinking may no longer be valid.
	Stale bool
}

// shaper rewrites the messages of one request, and pairs their calls with their results.
type shaper struct {
	Dialect
	files   *attachments
	results map[string]*eventlog.ToolResult // by our id
	called  map[string]bool                 // by our id
	used    map[string]bool                 // by the id on the wire
}

// Shape rewrites a request for a dialect, and fits its media within limits. It does not modify its argument.
func Shape(request projector.Request, dialect Dialect, limits Limits) (Request, error) {
	tools, err := shapeTools(request.Tools)
	if err != nil {
		return Request{}, err
	}
	files, copied := newAttachments(request.Messages)
	request.Messages = copied
	s := shaper{dialect, files, resultsOf(request.Messages), map[string]bool{}, map[string]bool{}}
	var messages []Message
	for i, m := range request.Messages {
		add := func(role eventlog.Role, content eventlog.Content) {
			messages = append(messages, Message{eventlog.Message{Role: role, Content: content}, i < request.Stale})
		}
		if m.Role == eventlog.RoleAssistant {
			reply, results := s.assistantTurn(m.Content)
			add(eventlog.RoleAssistant, reply)
			if len(results) > 0 {
				add(eventlog.RoleTool, results)
			}
		} else if content := s.userContent(m); len(content) > 0 {
			add(eventlog.RoleUser, content)
		}
	}
	if len(messages) == 0 || messages[0].Role != eventlog.RoleUser {
		messages = slices.Insert(messages, 0, Message{Message: eventlog.Message{Role: eventlog.RoleUser, Content: eventlog.Text(noMessage)}})
	}
	if blank(request.Prompt) {
		request.Prompt = ""
	}
	media := fitMedia(messages, limits, files)
	return Request{
		Prompt: request.Prompt, Tools: tools, Messages: messages, toolDefs: request.Tools, media: media,
		interim: request.Purpose == eventlog.PurposeInterim, afterInterim: request.AfterInterim,
	}, nil
}

// Restore puts the reply to the request back into the session's terms, in place. Its calls get their tools' original
// names, and its reasoning records how the media before it were sent.
func (r Request) Restore(reply eventlog.Content) {
	restoreNames(reply, r.toolDefs)
	for _, b := range reply {
		if b.Reasoning != nil && b.Opaque != nil {
			b.Opaque.MediaDigest = r.media.digest
		}
	}
}

// FilesLeftOut lists the files that the request replaces with notes.
func (r Request) FilesLeftOut() []eventlog.FilesLeftOut { return r.media.leftOutRanges() }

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

// userContent returns what is sent of a message in the role of the user. A system message is sent this way too, because
// few servers take one in the middle of a conversation.
func (s *shaper) userContent(m eventlog.Message) (content eventlog.Content) {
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

// assistantTurn shapes a reply, and the results of its calls.
func (s *shaper) assistantTurn(content eventlog.Content) (reply, results eventlog.Content) {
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

func (s *shaper) result(call string) eventlog.ToolResult {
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

// wireID chooses the id under which a call is sent. It prefers the provider's own id, which has a meaning to some
// models.
func (s *shaper) wireID(call *eventlog.ToolCall) string {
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
