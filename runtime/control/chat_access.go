package control

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"sync"

	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/internal/commit"
	"github.com/agentlog/agentlog/runtime/internal/driver"
	"github.com/agentlog/agentlog/runtime/internal/operator"
)

// LabelChatOwner is the label that holds the [Grant.Owner] who may talk in a session. Set it on a session that the
// service starts itself, to let that user in.
const LabelChatOwner = "chat_owner"

// The requests that may be open under /chat. They are counted apart from the staff's streams, so that end users cannot
// use those up.
const (
	maxChats         = 4096
	maxChatsOfCaller = 16
)

// checkScope refuses a grant that would open more than its author meant it to.
func (g Grant) checkScope() error {
	switch narrowed := g.Session != "" || g.Owner != ""; {
	case g.Access == Chat && !narrowed:
		return errors.New("a grant of Chat needs a Session or an Owner")
	case g.Access > Chat && (narrowed || g.Labels != nil):
		return errors.New("a Session, an Owner and Labels are only for a grant of Chat, and would not narrow this one")
	case g.Session != "" && operator.CheckSessionID(g.Session) != nil:
		return operator.CheckSessionID(g.Session)
	}
	return operator.CheckLabels(g.chatLabels())
}

// chatLabels are the labels of a session that the caller starts under /chat.
func (g Grant) chatLabels() map[string]string {
	labels := map[string]string{}
	if g.Labels != nil {
		maps.Copy(labels, *g.Labels)
	}
	if g.Tenant != "" {
		labels[projector.LabelTenant] = g.Tenant
	}
	if g.Owner != "" {
		labels[LabelChatOwner] = g.Owner
	}
	return labels
}

// changedLabels are those of the grant that a session does not have yet, as after its user has changed tier.
func (g Grant) changedLabels(s *fold.State) map[string]string {
	labels := g.chatLabels()
	maps.DeleteFunc(labels, func(key, value string) bool { return s.Labels()[key] == value })
	return labels
}

// mayChatIn reports whether a session that has started is a conversation of the caller's. A child is none, since its
// messages are its parent's words, and nor is a transcript.
func (g Grant) mayChatIn(s *fold.State) bool {
	has := func(label, value string) bool { return value == "" || s.Labels()[label] == value }
	return s.Started().Parent == "" && !s.Mode().Observed() && has(LabelChatOwner, g.Owner) && has(projector.LabelTenant, g.chatTenant())
}

// chatTenant also goes by the grant's Labels, since two tenants may each have an end user with the same name.
func (g Grant) chatTenant() string { return g.chatLabels()[projector.LabelTenant] }

// chatCaller tells end users apart, for their idempotency keys and their share of the requests.
func (g Grant) chatCaller() string {
	return fmt.Sprintf("%q %q %q", g.chatTenant(), g.Session, g.Owner)
}

// errNoConversation is the one answer for a session that does not exist, and for one that is somebody else's.
var errNoConversation = refusal(codeNotFound, "there is no such conversation")

// loadChat returns the state of a session that the caller may see, which has no events if it is yet to start.
func (h *Handler) loadChat(x *exchange, session string) (*fold.State, error) {
	if x.grant.Session != "" && x.grant.Session != session || operator.CheckSessionID(session) != nil {
		return nil, errNoConversation
	}
	s, err := commit.LoadOrNew(x.Context(), h.config.Log, session)
	if err == nil && s.Head().Seq > 0 && !x.grant.mayChatIn(s) {
		return nil, errNoConversation
	}
	return s, err
}

// loadStartedChat is loadChat for a session that must have started.
func (h *Handler) loadStartedChat(x *exchange) (*fold.State, error) {
	s, err := h.loadChat(x, x.session())
	if err == nil && s.Head().Seq == 0 {
		return nil, errNoConversation
	}
	return s, err
}

// forEndUsers wraps every route under /chat. It bounds the requests, and keeps the cause of an error from the caller.
func (h *Handler) forEndUsers(serve func(*exchange) error) func(*exchange) error {
	return func(x *exchange) error {
		if x.Method == http.MethodPost && x.grant.Access != Chat && x.grant.Access < Steer {
			return refusal(codeForbidden, "this caller may only read")
		}
		release, err := h.chats.take(x.grant)
		if err != nil {
			return err
		}
		defer release()
		if err := serve(x); err != nil {
			return h.endUserError(x, err)
		}
		return nil
	}
}

// endUserError passes on this package's own refusals, which are about the request alone. Any other error becomes one
// of a few fixed answers.
func (h *Handler) endUserError(x *exchange, err error) *Error {
	_, refused := errors.AsType[*Error](err)
	switch e := ErrorOf(err); {
	case refused, errors.As(err, new(*http.MaxBytesError)):
		return e
	case e.Code == codeNotFound.name:
		return errNoConversation
	case errors.Is(err, runtime.ErrEnded):
		return &Error{Status: e.Status, Code: e.Code, Message: "this conversation has ended"}
	case e.Code == codeInvalid.name && errors.As(err, new(driver.UnresolvedError)):
		h.logUnresolved(x, err)
		return refusal(codeInvalid, "this service has no agent for you")
	case e.Code == codeUnavailable.name, x.Context().Err() != nil:
		h.logUnresolved(x, err)
		return refusal(codeUnavailable, "the service is not available just now")
	}
	h.config.Logger.ErrorContext(x.Context(), "agentlog: a chat has failed", "route", x.Pattern, "session", cmp.Or(x.session(), x.grant.Session), "error", err)
	return refusal(codeInternal, "the request has failed")
}

// chatSlots counts the requests that are open under /chat. Its zero value is ready for use.
type chatSlots struct {
	mu       sync.Mutex
	all      int
	byCaller map[string]int
}

func (c *chatSlots) take(g Grant) (release func(), err error) {
	caller := g.chatCaller()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.all == maxChats || g.Access == Chat && c.byCaller[caller] == maxChatsOfCaller {
		return nil, refusal(codeUnavailable, "too many requests are open")
	}
	if c.byCaller == nil {
		c.byCaller = map[string]int{}
	}
	c.all++
	c.byCaller[caller]++
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.all--
		if c.byCaller[caller]--; c.byCaller[caller] == 0 {
			delete(c.byCaller, caller)
		}
	}, nil
}
