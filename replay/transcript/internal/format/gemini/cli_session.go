package gemini

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/chatmsg"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/internal/observed"
	"github.com/agentlog/agentlog/replay/transcript/internal/convo"
)

// session converts the entries of a Gemini CLI session.
type session struct {
	*convo.Conversation
	answered map[loose.Scalar]bool // the calls whose results a later message only repeats
	waiting  *observed.Turn        // the latest turn, if it has no calls and the user has not spoken since
}

func (c *session) addEntry(e *entry) {
	switch at := e.Timestamp.Time(); {
	case e.event != nil:
		c.Add(at, e.event)
	case e.isReply():
		c.addReply(at, &e.record)
	case e.Type == "gemini":
		for _, p := range e.Content {
			if p.Call != nil {
				c.answered[p.Call.ID] = true
			}
		}
		c.AddContext(at, eventlog.RoleAssistant, asContext(e.Content))
	case e.Type == "user":
		c.addInput(at, &e.record)
	default:
		if text := asContext(e.Content); len(text) > 0 {
			c.Add(at, &eventlog.Noted{About: "the client's " + string(e.Type), Content: text})
		}
	}
}

// slashCommand matches a slash command with no words of its own, or a result. Older versions record both as the
// user's text.
var slashCommand = regexp.MustCompile(`\A(?:/[a-z][\w:-]*\s*\z|/(?:chat|mcp|memory|stats|restore|directory|extensions|ide) |\[Function Response: )`)

func (c *session) addInput(at eventlog.Time, m *record) {
	c.waiting = nil
	var parts partList
	for _, p := range m.Content {
		if f := p.Response; f == nil {
			parts = append(parts, p)
		} else if !c.answered[f.ID] {
			c.answered[f.ID] = f.ID != ""
			addResult(c.Conversation, at, f)
		}
	}
	text, typed := textOf(parts), textOf(m.Typed)
	readGreeting(c.Conversation, text)
	isHint := func(p part) bool { return p.Text != nil && clients.IsGeminiHint(*p.Text) }
	switch besideResults := len(parts) < len(m.Content); {
	case besideResults && !slices.ContainsFunc(parts, isHint), slashCommand.MatchString(text):
		c.AddContext(at, eventlog.RoleUser, asContext(parts))
	case typed != "":
		c.AddContext(at, eventlog.RoleUser, slices.DeleteFunc(asContext(parts), func(b eventlog.Block) bool { return b.Text == typed }))
		c.Add(at, &eventlog.UserSpoke{Content: eventlog.Text(typed)})
	default:
		addInput(c.Conversation, at, parts, clients.SplitGemini)
	}
}

func (c *session) addReply(at eventlog.Time, record *record) {
	m := record.message()
	t := c.waiting
	// The client records a reply's calls in a message of their own if a notice came between.
	if t == nil || len(record.Calls) == 0 || m.Content.Blocks.Text() != "" || record.Tokens.Input.Known && t.Reply.Usage != nil {
		if t = c.BeginTurn(); len(record.ID) >= observed.MinUniqueID {
			t.Identity = []string{observed.Identity(clients.GeminiCLI, string(record.ID))}
		}
	}
	before := len(t.Calls)
	m.Model = cmp.Or(m.Model, loose.Scalar(t.Reply.Model))
	c.ExtendTurn(t, m, at)
	t.Reply.Usage = cmp.Or(record.Tokens.counts(), t.Reply.Usage)
	for i, made := range record.Calls {
		if result := made.result(); result != nil {
			t.Calls[before+i].Result, t.Calls[before+i].At, c.answered[made.ID] = result, made.Timestamp.Time(), true
		}
		if made.AgentID != "" {
			c.Children = append(c.Children, convo.Subagent{ID: string(made.AgentID), Call: t.Calls[before+i]})
		}
	}
	if c.waiting = nil; len(t.Calls) == 0 {
		c.waiting = t
	}
}

// message converts a reply. It takes thoughts and calls from their own fields if there are any, since the content may
// repeat them.
func (m *record) message() *chatmsg.Message {
	var parts partList
	for _, thought := range m.Thoughts {
		text := strings.TrimSpace(string(thought.Subject + "\n" + thought.Description))
		parts = append(parts, part{Text: &text, Thought: "true"})
	}
	for _, p := range m.Content {
		isCall := p.Call != nil || p.Code != nil || p.CodeResult != nil
		if repeated := p.Thought.IsSet() && len(m.Thoughts) > 0 || isCall && len(m.Calls) > 0; !repeated {
			parts = append(parts, p)
		}
	}
	for _, made := range m.Calls {
		parts = append(parts, part{Call: &function{ID: made.ID, Name: made.Name, Args: made.Args}})
	}
	reply := messageOf(parts)
	reply.ID, reply.Model = m.ID, m.Model
	return reply
}

// result returns the call's result. It returns nil if the call has not ended, or if only a later message has the
// result.
func (c *recordedCall) result() *eventlog.ToolResult {
	if len(c.Result) == 0 && c.Status != "error" {
		return nil
	}
	result := &eventlog.ToolResult{Call: string(c.ID), Outcome: eventlog.OutcomeOK}
	for _, p := range c.Result {
		if p.Response == nil {
			result.Content = append(result.Content, chatmsg.AsContext(p.blocks())...)
		} else if p.Response.ID == c.ID || p.Response.ID == "" { // Masking copies in the results of the reply's other calls.
			own := p.Response.result()
			result.Outcome, result.Content = own.Outcome, append(result.Content, own.Content...)
		}
	}
	switch {
	case c.Status == "error" && result.Outcome == eventlog.OutcomeOK:
		result.Outcome = eventlog.OutcomeError
	case c.Status == "cancelled" && result.Outcome != eventlog.OutcomeRefused:
		result.Outcome = eventlog.OutcomeUnknown
	}
	return result
}

// identifyByCalls gives each reply an identity from its first call, since a checkpoint keeps only the ids of calls.
// Older versions have that id only in the call's result.
func identifyByCalls(c *convo.Conversation) {
	for _, s := range c.Steps {
		if s.Turn == nil || len(s.Turn.Calls) == 0 {
			continue
		}
		first := s.Turn.Reply.Content.Calls()[0]
		id := first.ProviderID
		if result := s.Turn.Calls[0].Result; id == "" && result != nil {
			id = result.Call
		}
		if len(id) >= observed.MinUniqueID {
			s.Turn.Identity = append(s.Turn.Identity, observed.Identity(clients.GeminiCLI, id, first.Args))
		}
	}
}
