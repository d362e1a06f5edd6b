package convo

import (
	"slices"
	"strconv"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/chatmsg"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/internal/observed"
	"github.com/agentlog/agentlog/projector"
)

// Conversation is a session as a reader finds it: in the order of the file, with each result joined to its call.
type Conversation struct {
	ID     string // the transcript's own, if that is unique
	Start  eventlog.Started
	Client clients.Profile
	Prompt eventlog.Content // from system messages
	Steps  []Step
	Latest *observed.Turn
	Folder *eventlog.Folder            // where the next turn works
	Open   map[string][]*observed.Call // by the provider's id, oldest first

	Skim     *chatmsg.Skimmer // if the reader has left texts out
	exported bool             // it is one of our exports, which says itself whether any calls were written as text

	Pair *Pair // set if it is one request with its response

	LegacyIDs []*LegacyID // set by the readers of pairs and rows, and otherwise at the end

	// Parent is set if the file nests this conversation in another. Children are the subagents that this one names.
	Parent   *Conversation
	Children []Subagent
}

// Step is a turn, or an event between turns.
type Step struct {
	At   eventlog.Time
	Body eventlog.Body
	Turn *observed.Turn
	// Orphan is set if the event notes a result that has no call. An earlier pair may have the call.
	Orphan *eventlog.ToolResult
	// Unsplit is the whole user message, if this step is the part that a client added to it. isRest marks the step with
	// the part that the user typed. Only [Conversation.LegacyID] needs these.
	Unsplit *eventlog.Content
	isRest  bool
}

// IsDialogue reports whether the step is a turn or a user's message.
func (s Step) IsDialogue() bool {
	_, spoke := s.Body.(*eventlog.UserSpoke)
	return spoke || s.Turn != nil
}

// New returns an empty conversation in a format, which is one of the names in package clients.
func New(format string) *Conversation {
	return &Conversation{
		Start:  eventlog.Started{Origin: &eventlog.Origin{Format: format, Reader: ReaderVersion}, Labels: map[string]string{}},
		Client: clients.Of(format),
		Open:   map[string][]*observed.Call{},
	}
}

// SetLabel sets a label of the session, unless the value is empty.
func (c *Conversation) SetLabel(key string, value loose.Scalar) {
	if value != "" {
		c.Start.Labels[key] = string(value)
	}
}

// passingReward allows for rewards that fall short of 1 by rounding.
const passingReward = 0.999

// SetReward labels the session with a benchmark's reward, and with the outcome that follows from it.
func (c *Conversation) SetReward(reward loose.Scalar) {
	if n, ok := reward.Quantity(); ok {
		c.SetLabel("reward", loose.Scalar(strconv.FormatFloat(n, 'g', -1, 64)))
		c.SetLabel(projector.LabelOutcome, loose.Scalar(taskOutcome(n >= passingReward)))
	}
}

func taskOutcome(passed bool) projector.Outcome {
	if passed {
		return projector.Passed
	}
	return projector.Failed
}

// Add appends an event between turns.
func (c *Conversation) Add(at eventlog.Time, body eventlog.Body) {
	c.Steps = append(c.Steps, Step{At: at, Body: body})
}

// AddContext appends text that the model saw but that no person typed, unless it is empty.
func (c *Conversation) AddContext(at eventlog.Time, role eventlog.Role, content eventlog.Content) {
	if len(content) > 0 {
		c.Add(at, &eventlog.ContextAdded{Role: role, Content: content})
	}
}

// AddUserMessage appends a message in the user's role. What the client added becomes context, and only the rest is the
// user's.
func (c *Conversation) AddUserMessage(at eventlog.Time, blocks eventlog.Content, split clients.Splitter) {
	c.AddUserBlocks(at, blocks, func(int) clients.Splitter { return split })
}

// AddUserBlocks is like AddUserMessage, with a splitter for each block.
func (c *Conversation) AddUserBlocks(at eventlog.Time, blocks eventlog.Content, splitterOf func(block int) clients.Splitter) {
	var context, typed eventlog.Content
	for i, b := range blocks {
		if b.Text == "" {
			typed = append(typed, b)
			continue
		}
		added, said := splitterOf(i)(b.Text)
		context, typed = append(context, eventlog.Text(added)...), append(typed, eventlog.Text(said)...)
	}
	c.AddContext(at, eventlog.RoleUser, context)
	if len(context) > 0 {
		c.Steps[len(c.Steps)-1].Unsplit = new(blocks)
	}
	if len(typed) > 0 {
		c.Steps = append(c.Steps, Step{At: at, Body: &eventlog.UserSpoke{Content: typed}, isRest: len(context) > 0})
	}
}

// AddMessages calls AddMessage with each message.
func (c *Conversation) AddMessages(messages []chatmsg.Message) {
	for i := range messages {
		c.AddMessage(&messages[i])
	}
}

// AddMessage is AddMessageAt with the message's own time.
func (c *Conversation) AddMessage(m *chatmsg.Message) { c.AddMessageAt(m.Time(), m) }

// AddMessageAt appends a chat message as whatever its role makes it: the system prompt, context, a turn, a result or a
// user message.
func (c *Conversation) AddMessageAt(at eventlog.Time, m *chatmsg.Message) {
	blocks := m.Content.Blocks
	if m.Content.IsAnthropic && c.Start.Origin.Format == clients.OpenAIChat {
		c.Start.Origin.Format = clients.AnthropicMessages
	}
	switch injected := m.Injected == "true" || m.IsDemo == "true"; {
	case m.Role == "system" || m.Role == "developer":
		if len(c.Steps) == 0 && m.Injected != "true" {
			c.Prompt = append(c.Prompt, blocks...)
		} else {
			c.AddContext(at, eventlog.RoleSystem, blocks)
		}
	case m.Role == "exit":
		c.Add(at, &eventlog.Noted{About: "exit", Content: blocks})
	case m.Role == "assistant" && injected:
		c.AddContext(at, eventlog.RoleAssistant, eventlog.Text(blocks.Text()))
	case m.Role == "assistant":
		c.ExtendTurn(c.BeginTurn(), m, at)
		c.Latest.Aside = m.Aside == "true"
	case m.Requestor == "user": // the result of a simulated user's own call
	case len(m.ToolMessages) > 0:
		c.AddMessages(m.ToolMessages)
	case m.IsResult() && m.IsDemo != "true":
		c.AddResult(at, m.Result())
	case injected:
		c.AddContext(at, eventlog.RoleUser, c.TakeResults(at, blocks))
	default:
		c.AddUserMessage(at, c.TakeResults(at, blocks), clients.SplitChat)
	}
}

// BeginTurn appends an empty turn, which becomes Latest.
func (c *Conversation) BeginTurn() *observed.Turn {
	c.Latest = &observed.Turn{Folder: c.Folder}
	c.Steps = append(c.Steps, Step{Turn: c.Latest})
	return c.Latest
}

// ExtendTurn adds a message to a turn's reply. If a reply has several messages, the last one that has usage gives the
// reply's.
func (c *Conversation) ExtendTurn(t *observed.Turn, m *chatmsg.Message, at eventlog.Time) {
	before := t.Reply
	t.Reply, t.At = m.Reply(), max(t.At, at)
	if t.Reply.Content = before.Content; t.Reply.Usage == nil {
		t.Reply.Usage, t.Reply.Passes = before.Usage, before.Passes
	}
	for _, b := range m.Content.Blocks {
		if b.Result != nil { // the provider ran the tool itself
			c.AddResult(at, b.Result)
			continue
		}
		if b.Call != nil {
			t.Calls = append(t.Calls, &observed.Call{Turn: t, Tool: b.Call.Tool})
			c.Open[b.Call.ProviderID] = append(c.Open[b.Call.ProviderID], t.Calls[len(t.Calls)-1])
			c.Start.Origin.HiddenCalls = c.Start.Origin.HiddenCalls || observed.HidesCalls(b.Call)
		}
		t.Reply.Content = append(t.Reply.Content, b)
	}
	if m.Content.HasUnknown || len(t.Calls) == 0 && !c.Client.NoCallsInText && !c.exported && observed.HasCallInText(m.Content.Blocks.Text()) {
		c.Start.Origin.HiddenCalls = true
	}
}

// TakeResults gives the results in a user message to their calls, and returns the rest of the message.
func (c *Conversation) TakeResults(at eventlog.Time, blocks eventlog.Content) eventlog.Content {
	return slices.DeleteFunc(blocks, func(b eventlog.Block) bool {
		if b.Result != nil {
			c.AddResult(at, b.Result)
		}
		return b.Result != nil
	})
}

// AddResult gives a result to its call. A result with no call is kept as a note.
func (c *Conversation) AddResult(at eventlog.Time, result *eventlog.ToolResult) {
	if answered := c.CallFor(result.Call); answered != nil {
		answered.Result, answered.At = result, at
	} else {
		c.Steps = append(c.Steps, Step{At: at, Body: &eventlog.Noted{About: "a result with no call", Content: result.Content}, Orphan: result})
		c.Start.Origin.HiddenCalls = c.Start.Origin.HiddenCalls || !c.Client.ContinuesFiles
	}
}

// CallFor returns the open call that a result with this id answers, or nil. Ids repeat, so it takes the first such call
// of the latest turn that has one. That way an old call that was never answered does not take a new one's result.
func (c *Conversation) CallFor(id string) *observed.Call {
	open := c.Open[id]
	for len(open) > 0 && open[len(open)-1].Result != nil {
		open = open[:len(open)-1]
	}
	c.Open[id] = open
	var found *observed.Call
	for i := len(open) - 1; i >= 0 && open[i].Turn == open[len(open)-1].Turn; i-- {
		if open[i].Result == nil {
			found = open[i]
		}
	}
	if found == nil && id == "" && c.Latest != nil {
		if i := slices.IndexFunc(c.Latest.Calls, (*observed.Call).IsOpen); i >= 0 {
			return c.Latest.Calls[i]
		}
	}
	return found
}
