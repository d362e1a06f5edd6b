package transcript

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
)

// geminiLine is one line of a Gemini CLI file: its header, a message, a change to the header or a rewind.
// The older chat file is one header that holds all the messages.
type geminiLine struct {
	geminiHeader
	geminiRecord
	Set    *geminiHeader `json:"$set"`
	Rewind scalar        `json:"$rewindTo"`
}

type geminiHeader struct {
	SessionID   scalar          `json:"sessionId"`
	Directories maybe[[]scalar] `json:"directories"`
	Messages    []geminiRecord  `json:"messages"`
}

// geminiRecord is a message. It is written again, with the same id, when its usage or its calls are known.
type geminiRecord struct {
	ID        scalar      `json:"id"`
	Type      scalar      `json:"type"`
	Timestamp scalar      `json:"timestamp"`
	Content   geminiParts `json:"content"`
	// Typed is what the user typed, if the client added to it.
	Typed geminiParts `json:"displayContent"`

	Model    scalar       `json:"model"`
	Tokens   geminiTokens `json:"tokens"`
	Calls    []geminiCall `json:"toolCalls"`
	Thoughts []struct {
		Subject     scalar `json:"subject"`
		Description scalar `json:"description"`
	} `json:"thoughts"`
}

type geminiCall struct {
	ID        scalar         `json:"id"`
	Name      scalar         `json:"name"`
	Args      jsontext.Value `json:"args"`
	Result    geminiParts    `json:"result"`
	Status    scalar         `json:"status"`
	Timestamp scalar         `json:"timestamp"`
	AgentID   scalar         `json:"agentId"` // the session id of the subagent that the call ran
}

// isReply tells a model's reply from a message that the client wrote, or copied, in the model's role.
func (m *geminiRecord) isReply() bool {
	return m.Type == "gemini" && (m.Model != "" || m.Tokens.Input.known || len(m.Calls)+len(m.Thoughts) > 0)
}

func (m *geminiRecord) check() error {
	switch {
	case !slices.Contains([]scalar{"user", "gemini", "info", "warning", "error"}, m.Type):
		return fmt.Errorf("a message has the unknown type %.40q", m.Type)
	case slices.ContainsFunc(m.Calls, func(c geminiCall) bool { return c.Name == "" }):
		return errNamelessCall
	}
	return nil
}

func isGeminiCLI(v value, k keys) bool {
	return k.has("sessionId", "projectHash") || k.has("id", "timestamp", "content") && !k["role"] && textOf(v.member("type").raw) == "gemini"
}

// isGeminiPromptLog is for the logs.json beside the chats, which has only what the user typed.
func isGeminiPromptLog(v value, k keys) bool {
	return k.has("sessionId", "messageId", "type") && v.member("message").raw.Kind() == '"'
}

// geminiEntry is a message in its latest state, or else an event.
type geminiEntry struct {
	geminiRecord
	event eventlog.Body
}

// geminiReader gathers a session's entries in file order, and converts them at the end, since any may be written again.
type geminiReader struct {
	header    geminiHeader
	entries   []geminiEntry
	places    map[scalar]int // of the messages in entries, by id
	lastReply int            // its place, or -1
}

func newGeminiReader() *geminiReader { return &geminiReader{places: map[scalar]int{}, lastReply: -1} }

func (d *document) geminiCLI(lines []value) (all []*conversation, err error) {
	r := newGeminiReader()
	for _, v := range lines {
		var line geminiLine
		if err := d.decode(v, &line); err != nil {
			return nil, err
		}
		if id := r.header.SessionID; id != "" && line.SessionID != "" && line.SessionID != id { // files were joined end to end
			all, r = append(all, r.finish()...), newGeminiReader()
		}
		if err := r.read(&line); err != nil {
			return nil, d.errorf(v.offset, "%w", err)
		}
	}
	return append(all, r.finish()...), nil
}

func (r *geminiReader) read(line *geminiLine) error {
	messages := line.Messages
	if line.Set != nil {
		messages = line.Set.Messages
	} else if line.Type != "" {
		messages = []geminiRecord{line.geminiRecord}
	}
	for i := range messages {
		if err := messages[i].check(); err != nil {
			return err
		}
	}
	switch {
	case line.Rewind != "":
		r.entries = append(r.entries, geminiEntry{event: &eventlog.Noted{About: "a rewind", Content: eventlog.Text("The latest turns were undone."), Cut: true}})
	case line.Set != nil:
		r.replaceHistory(messages)
	default:
		if r.header.SessionID == "" {
			r.header = geminiHeader{SessionID: line.SessionID, Directories: line.Directories}
		}
		for _, m := range messages {
			r.put(m)
		}
	}
	return nil
}

func (r *geminiReader) put(m geminiRecord) {
	place, known := r.places[m.ID]
	if !known || m.ID == "" {
		place, r.entries = len(r.entries), append(r.entries, geminiEntry{})
	}
	r.places[m.ID], r.entries[place].geminiRecord = place, m
	if m.isReply() {
		r.lastReply = max(r.lastReply, place)
	}
}

// replaceHistory takes the whole history, which the client writes at the start and after a resume, a rewind or a
// compaction. What the file has had stays as it first was, since old results may be masked by now.
func (r *geminiReader) replaceHistory(history []geminiRecord) {
	own := slices.DeleteFunc(slices.Clone(history), func(m geminiRecord) bool { return geminiGreeting.MatchString(geminiText(m.Content)) })
	if len(own) > 0 && r.lastReply >= 0 && r.isRewritten(own) {
		r.compact(history)
		return
	}
	for _, m := range history {
		if place, known := r.places[m.ID]; !known {
			r.put(m)
		} else if had := &r.entries[place]; had.isReply() && len(had.Calls) == 0 {
			had.Content = m.Content // It now has the calls that never ended.
		}
	}
}

// isRewritten reports whether a history begins with a message that is new since the last reply, such as a summary.
func (r *geminiReader) isRewritten(history []geminiRecord) bool {
	place, known := r.places[history[0].ID]
	return !known || place > r.lastReply && r.entries[place].Type != "" &&
		slices.ContainsFunc(history, func(m geminiRecord) bool { return m.Type == "gemini" })
}

// compact notes a history that took the place of the old. The client gives new ids to the messages that it keeps, and
// some versions first write each on a line of its own. They are copies, and neither the user's words nor turns.
func (r *geminiReader) compact(history []geminiRecord) {
	compaction := geminiEntry{geminiRecord: geminiRecord{Timestamp: history[len(history)-1].Timestamp}}
	var summary eventlog.Content
	for _, m := range history {
		summary = append(summary, retoldGemini(m.Content)...)
		place, known := r.places[m.ID]
		if known && place > r.lastReply {
			r.entries[place].geminiRecord = geminiRecord{}
		} else if !known && !m.isReply() {
			r.places[m.ID], r.entries = len(r.entries), append(r.entries, geminiEntry{})
		}
	}
	compaction.event = &eventlog.Compacted{Summary: summary}
	r.entries = append(r.entries, compaction)
}

// retoldGemini spells parts as text, so that their calls are not judged or counted again.
func retoldGemini(parts geminiParts) (text eventlog.Content) {
	for _, p := range parts {
		if p.Response != nil {
			text = append(text, p.Response.result().Content...)
		}
		text = append(text, retoldContent(p.blocks())...)
	}
	return text
}

func (r *geminiReader) finish() []*conversation {
	c := geminiSession{conversation: newConversation(formatGeminiCLI), answered: map[scalar]bool{}}
	c.id = string(r.header.SessionID)
	if folders := r.header.Directories.value; len(folders) > 0 {
		c.project(folders[0])
		c.workIn(folders[0])
	}
	for i := range r.entries {
		c.addEntry(&r.entries[i])
	}
	if !slices.ContainsFunc(c.steps, step.isSpeech) { // The client makes a file whenever it starts.
		return nil
	}
	c.identifyByGeminiCalls()
	return []*conversation{c.conversation}
}

// identifyByGeminiCalls lets a reply be known again in a checkpoint, which keeps no ids but those of calls. Older
// versions have such an id only in the call's result.
func (c *conversation) identifyByGeminiCalls() {
	for _, s := range c.steps {
		if s.turn == nil || len(s.turn.calls) == 0 {
			continue
		}
		first := s.turn.reply.Content.Calls()[0]
		if id := cmp.Or(first.ProviderID, cmp.Or(s.turn.calls[0].result, &noResult).Call); len(id) >= minUniqueID {
			s.turn.identity = append(s.turn.identity, identityOf(formatGeminiCLI, id, first.Args))
		}
	}
}

// geminiSession converts the entries of a Gemini CLI session.
type geminiSession struct {
	*conversation
	answered map[scalar]bool // the calls whose results a later message only repeats
	waiting  *turn           // the latest turn, if it has no calls and the user has not spoken since
}

func (c *geminiSession) addEntry(e *geminiEntry) {
	switch at := e.Timestamp.time(); {
	case e.event != nil:
		c.add(at, e.event)
	case e.isReply():
		c.addReply(at, &e.geminiRecord)
	case e.Type == "gemini":
		for _, p := range e.Content {
			if p.Call != nil {
				c.answered[p.Call.ID] = true
			}
		}
		c.addContext(at, eventlog.RoleAssistant, retoldGemini(e.Content))
	case e.Type == "user":
		c.addInput(at, &e.geminiRecord)
	default:
		if text := retoldGemini(e.Content); len(text) > 0 {
			c.add(at, &eventlog.Noted{About: "the client's " + string(e.Type), Content: text})
		}
	}
}

// geminiCommand is a slash command with no words of its own, or a result, both of which older versions record as the user's text.
var geminiCommand = regexp.MustCompile(`\A(?:/[a-z][\w:-]*\s*\z|/(?:chat|mcp|memory|stats|restore|directory|extensions|ide) |\[Function Response: )`)

func (c *geminiSession) addInput(at eventlog.Time, m *geminiRecord) {
	c.waiting = nil
	var parts geminiParts
	for _, p := range m.Content {
		if f := p.Response; f == nil {
			parts = append(parts, p)
		} else if !c.answered[f.ID] {
			c.answered[f.ID] = f.ID != ""
			c.addGeminiResult(at, f)
		}
	}
	text, typed := geminiText(parts), geminiText(m.Typed)
	c.readGeminiGreeting(text)
	isHint := func(p geminiPart) bool { return p.Text != nil && geminiHint.MatchString(*p.Text) }
	switch besideResults := len(parts) < len(m.Content); {
	case besideResults && !slices.ContainsFunc(parts, isHint), geminiCommand.MatchString(text):
		c.addContext(at, eventlog.RoleUser, retoldGemini(parts))
	case typed != "":
		c.addContext(at, eventlog.RoleUser, slices.DeleteFunc(retoldGemini(parts), func(b eventlog.Block) bool { return b.Text == typed }))
		c.add(at, &eventlog.UserSpoke{Content: eventlog.Text(typed)})
	default:
		c.addGeminiInput(at, parts, splitGemini)
	}
}

func (c *geminiSession) addReply(at eventlog.Time, record *geminiRecord) {
	m := record.message()
	t := c.waiting
	// The client records a reply's calls in a message of their own if a notice came between.
	if t == nil || len(record.Calls) == 0 || m.content.blocks.Text() != "" || record.Tokens.Input.known && t.reply.Usage != nil {
		if t = c.beginTurn(); len(record.ID) >= minUniqueID {
			t.identity = []string{identityOf(formatGeminiCLI, string(record.ID))}
		}
	}
	before := len(t.calls)
	m.Model = cmp.Or(m.Model, scalar(t.reply.Model))
	c.extend(t, m, at)
	t.reply.Usage = cmp.Or(record.Tokens.counts(), t.reply.Usage)
	for i, made := range record.Calls {
		if result := made.result(); result != nil {
			t.calls[before+i].result, t.calls[before+i].at, c.answered[made.ID] = result, made.Timestamp.time(), true
		}
		if made.AgentID != "" {
			c.children = append(c.children, subagent{string(made.AgentID), t.calls[before+i]})
		}
	}
	if c.waiting = nil; len(t.calls) == 0 {
		c.waiting = t
	}
}

// message takes thoughts and calls from their own fields where there are any, since the content may repeat them.
func (m *geminiRecord) message() *message {
	var parts geminiParts
	for _, thought := range m.Thoughts {
		text := strings.TrimSpace(string(thought.Subject + "\n" + thought.Description))
		parts = append(parts, geminiPart{Text: &text, Thought: "true"})
	}
	for _, p := range m.Content {
		isCall := p.Call != nil || p.Code != nil || p.CodeResult != nil
		if repeated := p.Thought.isSet() && len(m.Thoughts) > 0 || isCall && len(m.Calls) > 0; !repeated {
			parts = append(parts, p)
		}
	}
	for _, made := range m.Calls {
		parts = append(parts, geminiPart{Call: &geminiFunction{ID: made.ID, Name: made.Name, Args: made.Args}})
	}
	reply := geminiMessage(parts)
	reply.ID, reply.Model = m.ID, m.Model
	return reply
}

// result is nil if the call has not ended, or if only a later message has its result.
func (c *geminiCall) result() *eventlog.ToolResult {
	if len(c.Result) == 0 && c.Status != "error" {
		return nil
	}
	result := &eventlog.ToolResult{Call: string(c.ID), Outcome: eventlog.OutcomeOK}
	for _, p := range c.Result {
		if p.Response == nil {
			result.Content = append(result.Content, retoldContent(p.blocks())...)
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
