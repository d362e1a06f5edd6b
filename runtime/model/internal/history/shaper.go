package history

import (
	"sync/atomic"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/model/internal/wire"
)

// maxResends is enough to halve any limit on items down to one.
const maxResends = 9

// Shaper shapes the requests to one model. It is safe for concurrent use.
type Shaper struct {
	dialect Dialect
	limits  limits
	// toldItems is the limit on items that the server has turned out to have, or zero.
	toldItems atomic.Int64
}

// NewShaper takes the provider as [wire.ProviderAt] names it.
func NewShaper(dialect Dialect, provider, model string) *Shaper {
	return &Shaper{dialect: dialect, limits: limitsOf(provider, model, dialect)}
}

// Ask gives send the request in shape, and returns the reply in the session's terms. It leaves the request as it is.
// If the server refuses it for holding too many images, it is sent again with fewer, and a limit that works is kept.
func (s *Shaper) Ask(request runtime.Request, send func(Request) (runtime.Reply, error)) (runtime.Reply, error) {
	limits := s.limits
	if told := s.toldItems.Load(); told > 0 {
		limits.items = int(told)
	}
	for resends := 0; ; resends++ {
		shaped, err := shape(request, s.dialect)
		if err != nil {
			return runtime.Reply{}, wire.Unsent(eventlog.FaultRequest, err)
		}
		fitted := fitMedia(shaped.Messages, limits)
		reply, err := send(shaped)
		if allowed := itemsAllowed(err, fitted.items); allowed > 0 && resends < maxResends {
			limits.items = allowed
			continue
		}
		if err == nil && resends > 0 {
			s.toldItems.Store(int64(limits.items))
		}
		restoreNames(reply.Content, request.Tools)
		reply.MediaLeftOut = fitted.madeRoom
		for _, b := range reply.Content {
			if b.Reasoning != nil && b.Opaque != nil {
				b.Opaque.MediaDigest = fitted.digest
			}
		}
		return reply, err
	}
}
