package transcript

import (
	"regexp"
	"slices"
	"strconv"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
)

// conversation is a session as a reader finds it: in file order, with each result joined to its call.
type conversation struct {
	id     string // the transcript's own, if that is unique
	start  eventlog.Started
	client profile
	prompt eventlog.Content // from system messages
	steps  []step
	latest *turn
	folder *eventlog.Folder   // where the next turn works
	open   map[string][]*call // by the provider's id, oldest first

	skim     *skimmer // if the reader has left texts out
	exported bool     // by us, so it says itself whether any calls were written as text

	pair *pair // set if it is one request with its response

	formers []*Former // set by the readers of pairs and rows, and otherwise at the end

	// A subagent is within its parent, or its parent names it.
	parent   *conversation
	children []subagent
}

// step is a turn, or an event between turns.
type step struct {
	at   eventlog.Time
	body eventlog.Body
	turn *turn
	// stray is set if the event notes a result with no call. An earlier pair may have the call.
	stray *eventlog.ToolResult
	// unsplit is the whole message, if the step is what a client added to one. isRest marks what is left of it.
	unsplit *eventlog.Content
	isRest  bool
}

// isSpeech reports whether the step is a turn or a user's message.
func (s step) isSpeech() bool {
	_, spoke := s.body.(*eventlog.UserSpoke)
	return spoke || s.turn != nil
}

type turn struct {
	reply  eventlog.ModelReplied
	at     eventlog.Time
	aside  bool
	folder *eventlog.Folder
	calls  []*call

	identity []string // of its reply
	task     string   // Codex's id for the task that it is a part of
}

type call struct {
	turn   *turn
	tool   string
	result *eventlog.ToolResult // nil if the transcript has none
	at     eventlog.Time
}

func (c *call) isOpen() bool { return c.result == nil }

func newConversation(format string) *conversation {
	return &conversation{
		start:  eventlog.Started{Origin: &eventlog.Origin{Format: format, Reader: readerVersion}, Labels: map[string]string{}},
		client: profiles[format],
		open:   map[string][]*call{},
	}
}

func (c *conversation) label(key string, value scalar) {
	if value != "" {
		c.start.Labels[key] = string(value)
	}
}

// passingReward allows for rewards that fall short of 1 by rounding.
const passingReward = 0.999

func (c *conversation) reward(reward scalar) {
	if n, ok := reward.quantity(); ok {
		c.label("reward", scalar(strconv.FormatFloat(n, 'g', -1, 64)))
		c.label(projector.LabelOutcome, scalar(outcome(n >= passingReward)))
	}
}

func outcome(passed bool) projector.Outcome {
	if passed {
		return projector.Passed
	}
	return projector.Failed
}

func (c *conversation) add(at eventlog.Time, body eventlog.Body) {
	c.steps = append(c.steps, step{at: at, body: body})
}

func (c *conversation) addContext(at eventlog.Time, role eventlog.Role, content eventlog.Content) {
	if len(content) > 0 {
		c.add(at, &eventlog.ContextAdded{Role: role, Content: content})
	}
}

// addTyped keeps apart what a person typed and what the client put beside it.
func (c *conversation) addTyped(at eventlog.Time, blocks eventlog.Content, split splitter) {
	c.addTypedBy(at, blocks, func(int) splitter { return split })
}

// addTypedBy is addTyped with a splitter for each block.
func (c *conversation) addTypedBy(at eventlog.Time, blocks eventlog.Content, splitterOf func(block int) splitter) {
	var context, typed eventlog.Content
	for i, b := range blocks {
		if b.Text == "" {
			typed = append(typed, b)
			continue
		}
		added, said := splitterOf(i)(b.Text)
		context, typed = append(context, eventlog.Text(added)...), append(typed, eventlog.Text(said)...)
	}
	c.addContext(at, eventlog.RoleUser, context)
	if len(context) > 0 {
		c.steps[len(c.steps)-1].unsplit = new(blocks)
	}
	if len(typed) > 0 {
		c.steps = append(c.steps, step{at: at, body: &eventlog.UserSpoke{Content: typed}, isRest: len(context) > 0})
	}
}

func (c *conversation) addMessages(messages []message) {
	for i := range messages {
		c.addMessage(&messages[i])
	}
}

func (c *conversation) addMessage(m *message) { c.addMessageAt(m.time(), m) }

func (c *conversation) addMessageAt(at eventlog.Time, m *message) {
	blocks := m.content.blocks
	if m.content.anthropic && c.start.Origin.Format == formatOpenAI {
		c.start.Origin.Format = formatAnthropic
	}
	switch injected := m.Injected == "true" || m.IsDemo == "true"; {
	case m.Role == "system" || m.Role == "developer":
		if len(c.steps) == 0 && m.Injected != "true" {
			c.prompt = append(c.prompt, blocks...)
		} else {
			c.addContext(at, eventlog.RoleSystem, blocks)
		}
	case m.Role == "exit":
		c.add(at, &eventlog.Noted{About: "exit", Content: blocks})
	case m.Role == "assistant" && injected:
		c.addContext(at, eventlog.RoleAssistant, eventlog.Text(blocks.Text()))
	case m.Role == "assistant":
		c.extend(c.beginTurn(), m, at)
		c.latest.aside = m.Aside == "true"
	case m.Requestor == "user": // the result of a simulated user's own call
	case len(m.ToolMessages) > 0:
		c.addMessages(m.ToolMessages)
	case m.isResult() && m.IsDemo != "true":
		c.addResult(at, m.result())
	case injected:
		c.addContext(at, eventlog.RoleUser, c.takeResults(at, blocks))
	default:
		c.addTyped(at, c.takeResults(at, blocks), splitChat)
	}
}

func (c *conversation) beginTurn() *turn {
	c.latest = &turn{folder: c.folder}
	c.steps = append(c.steps, step{turn: c.latest})
	return c.latest
}

// extend adds a message to a turn's reply. Of several, the last has the final usage.
func (c *conversation) extend(t *turn, m *message, at eventlog.Time) {
	before := t.reply
	t.reply, t.at = m.reply(), max(t.at, at)
	if t.reply.Content = before.Content; t.reply.Usage == nil {
		t.reply.Usage, t.reply.Passes = before.Usage, before.Passes
	}
	for _, b := range m.content.blocks {
		if b.Result != nil { // the provider ran the tool itself
			c.addResult(at, b.Result)
			continue
		}
		if b.Call != nil {
			t.calls = append(t.calls, &call{turn: t, tool: b.Call.Tool})
			c.open[b.Call.ProviderID] = append(c.open[b.Call.ProviderID], t.calls[len(t.calls)-1])
			c.start.Origin.HiddenCalls = c.start.Origin.HiddenCalls || hidesCalls(b.Call)
		}
		t.reply.Content = append(t.reply.Content, b)
	}
	if m.content.strange || len(t.calls) == 0 && !c.client.noCallsInText && !c.exported && callInText.MatchString(m.content.blocks.Text()) {
		c.start.Origin.HiddenCalls = true
	}
}

// callInText knows how harnesses without function calling have their models write calls.
var callInText = regexp.MustCompile(`</(function|tool_call|tool_use|invoke|execute_command|execute_bash|write_to_file)>|\[TOOL_CALLS\]`)

// takeResults files the results in a user message, and returns the rest of it.
func (c *conversation) takeResults(at eventlog.Time, blocks eventlog.Content) eventlog.Content {
	return slices.DeleteFunc(blocks, func(b eventlog.Block) bool {
		if b.Result != nil {
			c.addResult(at, b.Result)
		}
		return b.Result != nil
	})
}

func (c *conversation) addResult(at eventlog.Time, result *eventlog.ToolResult) {
	if answered := c.callFor(result.Call); answered != nil {
		answered.result, answered.at = result, at
	} else {
		c.steps = append(c.steps, step{at: at, body: &eventlog.Noted{About: "a result with no call", Content: result.Content}, stray: result})
		c.start.Origin.HiddenCalls = c.start.Origin.HiddenCalls || !c.client.continuesFiles
	}
}

// callFor takes the first open call with an id from the latest turn that has one: ids repeat, and
// an old call that was never answered must not take a new one's result.
func (c *conversation) callFor(id string) *call {
	open := c.open[id]
	for len(open) > 0 && open[len(open)-1].result != nil {
		open = open[:len(open)-1]
	}
	c.open[id] = open
	var found *call
	for i := len(open) - 1; i >= 0 && open[i].turn == open[len(open)-1].turn; i-- {
		if open[i].result == nil {
			found = open[i]
		}
	}
	if found == nil && id == "" && c.latest != nil {
		if i := slices.IndexFunc(c.latest.calls, (*call).isOpen); i >= 0 {
			return c.latest.calls[i]
		}
	}
	return found
}
