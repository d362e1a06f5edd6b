package control

import (
	"strconv"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/internal/chat"
)

// This file is the list of what an end user may see. Each document has only plain fields that are copied one by one, so
// nothing that an event or a state gains later can reach them.

type (
	// chatID is the data of the events session and removed.
	chatID struct {
		ID string `json:"id"`
	}
	chatText struct {
		Text string `json:"text"`
	}
	chatDiscard struct{}
	chatStatus  struct {
		Status string `json:"status"`
	}
	chatMessage struct {
		ID       string     `json:"id"`
		Role     string     `json:"role"`
		Text     string     `json:"text"`
		At       time.Time  `json:"at"`
		Files    []chatFile `json:"files,omitempty"`
		Question bool       `json:"question,omitzero"`
		Choices  []string   `json:"choices,omitempty"`
	}
	chatFile struct {
		Name string `json:"name"`
		Type string `json:"type"`
		Size int    `json:"size"`
	}
	chatCall struct {
		ID    string `json:"id"`
		Tool  string `json:"tool"`
		State string `json:"state"`
		Text  string `json:"text,omitempty"`
	}
)

// chatEvent is one server-sent event. Its data is one of the documents above.
type chatEvent struct {
	name string
	data any
}

const statusWorking = "working"

// statusOf says where a conversation stands, and not why: a stop reason would tell of the policy or the budget.
func statusOf(s *fold.State) chatStatus {
	switch reason := s.StopReason(); {
	case s.NeedsDriver():
		return chatStatus{statusWorking}
	case reason != "":
		return statusAfter(reason)
	case s.OpenQuestion() != "":
		return chatStatus{"asking"}
	}
	return chatStatus{"waiting"}
}

func statusAfter(reason eventlog.StopReason) chatStatus {
	switch {
	case reason.Final():
		return chatStatus{"closed"}
	case reason.ByModel():
		return chatStatus{"answered"}
	}
	return chatStatus{"stopped"}
}

func messageID(seq uint64) string { return "m" + strconv.FormatUint(seq, 10) }

// chatView turns what a teller tells into the end user's events.
type chatView struct {
	*chat.Teller
	describe func(runtime.ChatCall) string
	// open are the calls that the user has been shown and that have not finished, each with the questions asked for it.
	open map[string]map[string]bool
}

func (h *Handler) newChatView(t *chat.Teller) *chatView {
	return &chatView{Teller: t, describe: h.config.DescribeCall, open: map[string]map[string]bool{}}
}

// event takes the session's next event.
func (v *chatView) event(e eventlog.Event) ([]chatEvent, error) {
	updates, err := v.Event(e)
	if err != nil {
		return nil, err
	}
	var events []chatEvent
	switch body := e.Body.(type) {
	case *eventlog.UserSpoke:
		events = v.userMessage(e, body.Content)
	case *eventlog.CallCompleted: // it may be the answer to a question
		events = v.userMessage(e, body.Content)
	case *eventlog.Struck:
		events = []chatEvent{{"removed", chatID{messageID(body.Event)}}}
	}
	return append(events, v.show(updates)...), nil
}

// userMessage shows an event's content if the session has taken it as the user's words.
func (v *chatView) userMessage(e eventlog.Event, content eventlog.Content) []chatEvent {
	if v.State.LastUserMessageSeq() != e.Seq || !v.Asked() {
		return nil
	}
	m := chatMessage{ID: messageID(e.Seq), Role: "user", Text: content.Text(), At: e.At.Time()}
	for _, block := range content {
		if media := block.Media; media != nil {
			m.Files = append(m.Files, chatFile{Name: media.Name, Type: media.Type, Size: len(media.Data)})
		}
	}
	return []chatEvent{{"message", m}}
}

func (v *chatView) show(updates []chat.Update) (events []chatEvent) {
	for _, u := range updates {
		switch u.Kind {
		case chat.Text:
			events = append(events, chatEvent{"text", chatText{u.Text}})
		case chat.Discard:
			events = append(events, chatEvent{"discard", chatDiscard{}})
		case chat.Reply:
			events = append(events, chatEvent{"message", v.said(messageID(u.Seq), u.Text)})
		case chat.CallStarted:
			events = append(events, v.call(u.Call, "running")...)
		case chat.CallWaiting:
			events = append(append(events, v.call(u.Call, "waiting")...), v.questions(u.Call)...)
		case chat.CallFinished:
			events = append(events, v.finished(u.Call)...)
		}
	}
	return events
}

func (v *chatView) said(id, text string) chatMessage {
	return chatMessage{ID: id, Role: "assistant", Text: text, At: v.State.LatestTime().Time()}
}

// call shows a call to one of the agent's own tools. The name of a tool that does not exist is the model's own text,
// and the runtime's tools are of no concern to the user.
func (v *chatView) call(c chat.Call, state string) []chatEvent {
	if v.open[c.ID] == nil {
		v.open[c.ID] = map[string]bool{}
	}
	if def, defined := v.State.Tool(c.Tool); !defined || def.Builtin != "" || def.Ends != "" {
		return nil
	}
	shown := chatCall{ID: c.ID, Tool: c.Tool, State: state}
	if v.describe != nil {
		shown.Text = v.describe(runtime.ChatCall(c))
	}
	return []chatEvent{{"call", shown}}
}

// finished leaves out a call that never started or waited, which would show what the policy denies.
func (v *chatView) finished(c chat.Call) []chatEvent {
	defer delete(v.open, c.ID)
	switch {
	case v.open[c.ID] == nil && !c.Outcome.Ran():
		return nil
	case c.Outcome == eventlog.OutcomeOK:
		return v.call(c, "done")
	}
	return v.call(c, "failed")
}

// questions shows the new questions that a call waits on. Any other pending call's message is meant for the staff.
func (v *chatView) questions(c chat.Call) (events []chatEvent) {
	for _, p := range c.Pending {
		if p.Reason == projector.WaitQuestion && !v.open[c.ID][p.Call] {
			v.open[c.ID][p.Call] = true
			m := v.said(p.Call, p.Message)
			m.Question, m.Choices = true, p.Choices
			events = append(events, chatEvent{"message", m})
		}
	}
	return events
}
