package control

import (
	"cmp"
	"math"
	"net/http"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/runtime/internal/chat"
)

// pageMessages is how many messages a page of a conversation has.
const pageMessages = 200

// conversationDocument is a page of a conversation, with where the whole of it stands.
type conversationDocument struct {
	chatID
	chatStatus
	Seq      uint64        `json:"seq"`
	Messages []chatMessage `json:"messages"`
	Calls    []chatCall    `json:"calls"`
	// Earlier is how many messages, removed ones included, come before the page.
	Earlier *uint64 `json:"earlier"`

	count uint64 // of the messages so far
}

// conversation answers with what a client would hold if it had followed the events from the start.
func (h *Handler) conversation(x *exchange) error {
	before, err := numberIn("before", cmp.Or(x.URL.Query().Get("before"), "2147483647"), 1, math.MaxInt32)
	if err = cmp.Or(checkQuery(x.URL, "before"), err); err != nil {
		return err
	}
	if _, err := h.loadStartedChat(x); err != nil {
		return err
	}
	doc, err := h.readConversation(x, before)
	if err != nil {
		return err
	}
	return reply(x, http.StatusOK, doc)
}

func (h *Handler) readConversation(x *exchange, before uint64) (*conversationDocument, error) {
	if err := h.feeds.readers.Acquire(x.Context(), 1); err != nil {
		return nil, err
	}
	defer h.feeds.readers.Release(1)
	view := h.newChatView(chat.NewTeller(fold.New(x.session()), chat.LiveNever))
	doc := &conversationDocument{chatID: chatID{x.session()}}
	for e, err := range eventlog.Events(h.config.Log.Read(x.Context(), x.session(), 0)) {
		var events []chatEvent
		if err == nil {
			events, err = view.event(e)
		}
		if err != nil {
			return nil, err
		}
		for _, event := range events {
			doc.add(event, before)
		}
	}
	err := view.State.ReadCopyMark(x.Context(), h.config.Log)
	doc.Messages = slices.DeleteFunc(doc.Messages, func(m chatMessage) bool { return m.ID == "" })
	doc.Seq, doc.chatStatus = view.State.Head().Seq, statusOf(view.State)
	return doc, err
}

// add applies an event to the page that ends after so many messages.
func (doc *conversationDocument) add(event chatEvent, before uint64) {
	switch data := event.data.(type) {
	case chatMessage:
		if doc.count++; doc.count > before {
			return
		}
		if doc.Messages = append(doc.Messages, data); len(doc.Messages) > pageMessages {
			doc.Messages[0] = chatMessage{}
			doc.Messages, doc.Earlier = doc.Messages[1:], new(doc.count-pageMessages)
		}
	case chatID: // a removed message keeps its place until the end, so that the pages stay the same
		if i := slices.IndexFunc(doc.Messages, func(m chatMessage) bool { return m.ID == data.ID }); i >= 0 {
			doc.Messages[i] = chatMessage{}
		}
	case chatCall:
		doc.Calls = slices.DeleteFunc(doc.Calls, func(c chatCall) bool { return c.ID == data.ID })
		if data.State == "running" || data.State == "waiting" {
			doc.Calls = append(doc.Calls, data)
		}
	}
}
