package gemini

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/chatmsg"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/jsonfile"
	"github.com/agentlog/agentlog/internal/loose"
	"github.com/agentlog/agentlog/internal/observed"
	"github.com/agentlog/agentlog/replay/transcript/internal/convo"
)

// fileLine is one line of a Gemini CLI file: its header, a message, a change to the header or a rewind.
// The older chat file is one header that holds all the messages.
type fileLine struct {
	header
	record
	Set    *header      `json:"$set"`
	Rewind loose.Scalar `json:"$rewindTo"`
}

type header struct {
	SessionID   loose.Scalar                `json:"sessionId"`
	Directories loose.Maybe[[]loose.Scalar] `json:"directories"`
	Messages    []record                    `json:"messages"`
}

// record is a message. It is written again, with the same id, when its usage or its calls are known.
type record struct {
	ID        loose.Scalar `json:"id"`
	Type      loose.Scalar `json:"type"`
	Timestamp loose.Scalar `json:"timestamp"`
	Content   partList     `json:"content"`
	// Typed is what the user typed, if the client added to it.
	Typed partList `json:"displayContent"`

	Model    loose.Scalar   `json:"model"`
	Tokens   tokenCounts    `json:"tokens"`
	Calls    []recordedCall `json:"toolCalls"`
	Thoughts []struct {
		Subject     loose.Scalar `json:"subject"`
		Description loose.Scalar `json:"description"`
	} `json:"thoughts"`
}

type recordedCall struct {
	ID        loose.Scalar   `json:"id"`
	Name      loose.Scalar   `json:"name"`
	Args      jsontext.Value `json:"args"`
	Result    partList       `json:"result"`
	Status    loose.Scalar   `json:"status"`
	Timestamp loose.Scalar   `json:"timestamp"`
	AgentID   loose.Scalar   `json:"agentId"` // the session id of the subagent that the call ran
}

// isReply distinguishes a model's reply from a message that the client wrote, or copied, in the model's role.
func (m *record) isReply() bool {
	return m.Type == "gemini" && (m.Model != "" || m.Tokens.Input.Known || len(m.Calls)+len(m.Thoughts) > 0)
}

func (m *record) check() error {
	switch {
	case !slices.Contains([]loose.Scalar{"user", "gemini", "info", "warning", "error"}, m.Type):
		return fmt.Errorf("a message has the unknown type %.40q", m.Type)
	case slices.ContainsFunc(m.Calls, func(c recordedCall) bool { return c.Name == "" }):
		return chatmsg.ErrUnnamedCall
	}
	return nil
}

// entry is a message in its latest state, or else an event.
type entry struct {
	record
	event eventlog.Body
}

// reader collects a session's entries in the order of the file. It converts them only at the end, since any may be
// written again.
type reader struct {
	header    header
	entries   []entry
	places    map[loose.Scalar]int // of the messages in entries, by id
	lastReply int                  // its place, or -1
}

func newReader() *reader { return &reader{places: map[loose.Scalar]int{}, lastReply: -1} }

func readCLI(d *jsonfile.Document, lines []jsonfile.Value) (all []*convo.Conversation, err error) {
	r := newReader()
	for _, v := range lines {
		var line fileLine
		if err := d.Decode(v, &line); err != nil {
			return nil, err
		}
		if id := r.header.SessionID; id != "" && line.SessionID != "" && line.SessionID != id { // files were joined end to end
			all, r = append(all, r.finish()...), newReader()
		}
		if err := r.read(&line); err != nil {
			return nil, d.Errorf(v.Offset, "%w", err)
		}
	}
	return append(all, r.finish()...), nil
}

func (r *reader) read(line *fileLine) error {
	messages := line.Messages
	if line.Set != nil {
		messages = line.Set.Messages
	} else if line.Type != "" {
		messages = []record{line.record}
	}
	for i := range messages {
		if err := messages[i].check(); err != nil {
			return err
		}
	}
	switch {
	case line.Rewind != "":
		r.entries = append(r.entries, entry{event: observed.UndoNote("a rewind")})
	case line.Set != nil:
		r.replaceHistory(messages)
	default:
		if r.header.SessionID == "" {
			r.header = header{SessionID: line.SessionID, Directories: line.Directories}
		}
		for _, m := range messages {
			r.put(m)
		}
	}
	return nil
}

func (r *reader) put(m record) {
	place, known := r.places[m.ID]
	if !known || m.ID == "" {
		place, r.entries = len(r.entries), append(r.entries, entry{})
	}
	r.places[m.ID], r.entries[place].record = place, m
	if m.isReply() {
		r.lastReply = max(r.lastReply, place)
	}
}

// replaceHistory takes a complete history, which the client writes at the start and after a resume, a rewind or a
// compaction. Messages that the file already has keep their first form, since old results may be masked by now.
func (r *reader) replaceHistory(history []record) {
	own := slices.DeleteFunc(slices.Clone(history), func(m record) bool { return clients.IsGeminiGreeting(textOf(m.Content)) })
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
func (r *reader) isRewritten(history []record) bool {
	place, known := r.places[history[0].ID]
	return !known || place > r.lastReply && r.entries[place].Type != "" &&
		slices.ContainsFunc(history, func(m record) bool { return m.Type == "gemini" })
}

// compact records a history that replaced the old one. The client gives new ids to the messages that it keeps, and some
// versions first write each on a line of its own. Those are copies, so they become neither user messages nor turns.
func (r *reader) compact(history []record) {
	compaction := entry{record: record{Timestamp: history[len(history)-1].Timestamp}}
	var summary eventlog.Content
	for _, m := range history {
		summary = append(summary, asContext(m.Content)...)
		place, known := r.places[m.ID]
		if known && place > r.lastReply {
			r.entries[place].record = record{}
		} else if !known && !m.isReply() {
			r.places[m.ID], r.entries = len(r.entries), append(r.entries, entry{})
		}
	}
	compaction.event = &eventlog.Compacted{Summary: summary}
	r.entries = append(r.entries, compaction)
}

// asContext converts parts to text, so that their calls are not judged or counted again.
func asContext(parts partList) (text eventlog.Content) {
	for _, p := range parts {
		if p.Response != nil {
			text = append(text, p.Response.result().Content...)
		}
		text = append(text, chatmsg.AsContext(p.blocks())...)
	}
	return text
}

func (r *reader) finish() []*convo.Conversation {
	c := session{Conversation: convo.New(clients.GeminiCLI), answered: map[loose.Scalar]bool{}}
	c.ID = string(r.header.SessionID)
	if folders := r.header.Directories.Value; len(folders) > 0 {
		c.SetProject(folders[0])
		c.SetFolder(folders[0])
	}
	for i := range r.entries {
		c.addEntry(&r.entries[i])
	}
	if !slices.ContainsFunc(c.Steps, convo.Step.IsDialogue) { // The client makes a file whenever it starts.
		return nil
	}
	identifyByCalls(c.Conversation)
	return []*convo.Conversation{c.Conversation}
}
