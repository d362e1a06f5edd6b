package control

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/oklog/ulid/v2"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/internal/chat"
	"github.com/agentlog/agentlog/runtime/internal/operator"
)

// chatKey is the key of the request's message. Every message gets one, by which it is then found among the events.
func (x *exchange) chatKey() string {
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(x.grant.chatCaller()+cmp.Or(x.idempotencyKey(), rand.Text()))))
}

// startChat sends the first message of a conversation. End users never choose an id, or they could learn which ids
// are taken, and take those that the service will want.
func (h *Handler) startChat(x *exchange, body message) error {
	key := x.chatKey()
	if x.grant.Session != "" || x.idempotencyKey() == "" {
		return h.chat(x, cmp.Or(x.grant.Session, strings.ToLower(ulid.Make().String())), key, body)
	}
	// A retry must find the session that the first try began, so the id comes from the key. If that session has been
	// erased, the key begins another.
	var err error
	for erased := range maxErasedChats {
		digest := sha256.Sum256(fmt.Appendf(nil, "chat %d %s", erased, key))
		session := strings.ToLower(ulid.ULID(digest[:]).String())
		if _, err = h.loadChat(x, session); !errors.Is(err, eventlog.ErrPruned) {
			return h.chat(x, session, key, body)
		}
	}
	return err
}

// maxErasedChats is how often one idempotency key may begin a conversation anew.
const maxErasedChats = 16

func (h *Handler) continueChat(x *exchange, body message) error {
	return h.chat(x, x.session(), x.chatKey(), body)
}

// chat records a message, and streams its answer. It only appends and watches, so any process may drive the session.
func (h *Handler) chat(x *exchange, session, key string, body message) error {
	media, err := body.check(x.grant)
	if err != nil {
		return err
	}
	before, err := h.postChat(x, session, body.Text, allOf(media, runtime.Once(key), runtime.By(x.grant.Who)))
	if err != nil {
		return err
	}
	sent := &operator.Message{Key: operator.MessageKey(key)}
	teller, err := chat.NewAnswerTeller(x.Context(), h.config.Log, before, sent.Seq, chat.Live(h.config.ChatLive))
	if err != nil {
		return err
	}
	return h.streamChat(x, &chatStream{view: h.newChatView(teller), answers: sent})
}

// postChat records a message if the caller may send it, and returns a state of the session from before that.
func (h *Handler) postChat(x *exchange, session, text string, option runtime.SendOption) (*fold.State, error) {
	before, err := h.loadChat(x, session)
	switch {
	case err != nil:
		return nil, err
	case before.Head().Seq > 0:
		return before, h.operator.Post(x.Context(), session, text, option, runtime.Labels(x.grant.changedLabels(before)))
	case x.session() != "" && x.grant.Session != session:
		return nil, errNoConversation
	case h.config.Runtime == nil:
		return nil, refusal(codeNoAgent, "this server cannot start a conversation")
	}
	err = h.config.Runtime.Post(x.Context(), session, text, option, runtime.First(), runtime.Labels(x.grant.chatLabels()))
	if !errors.Is(err, runtime.ErrExists) {
		return before, err
	}
	if before, err = h.loadChat(x, session); err != nil { // someone has just started it, who may be another owner
		return nil, err
	}
	return before, h.operator.Post(x.Context(), session, text, option, runtime.Labels(x.grant.changedLabels(before)))
}

// followChat streams a conversation from a point on.
func (h *Handler) followChat(x *exchange) error {
	if err := checkQuery(x.URL, "after"); err != nil {
		return err
	}
	s, err := h.loadStartedChat(x)
	if err != nil {
		return err
	}
	after, err := numberIn("the event to go on after", cmp.Or(x.Header.Get("Last-Event-ID"), x.URL.Query().Get("after"), "0"), 0, s.Head().Seq)
	if err != nil {
		return err
	}
	if s, err = chat.Rewind(x.Context(), h.config.Log, s, after); err != nil {
		return err
	}
	return h.streamChat(x, &chatStream{view: h.newChatView(chat.NewTeller(s, chat.Live(h.config.ChatLive)))})
}
