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
	limits  atomic.Pointer[limits]
}

// NewShaper takes the provider as [wire.ProviderAt] names it.
func NewShaper(dialect Dialect, provider, model string) *Shaper {
	s := &Shaper{dialect: dialect}
	s.limits.Store(new(limitsOf(provider, model, dialect)))
	return s
}

// Ask gives send the request in shape, and returns the reply in the session's terms. It leaves the request as it is.
// If the server refuses its images, it is sent again with fewer or none, and a limit that works is kept.
func (s *Shaper) Ask(request runtime.Request, send func(Request) (runtime.Reply, error)) (runtime.Reply, error) {
	limits := *s.limits.Load()
	for resends := 0; ; resends++ {
		files, messages := newLedger(request.Messages)
		own := request
		own.Messages = messages
		shaped, err := shape(own, s.dialect, files)
		if err != nil {
			return runtime.Reply{}, wire.Unsent(eventlog.FaultRequest, err)
		}
		fitted := fitMedia(shaped.Messages, limits, files)
		reply, err := send(shaped)
		if lower, refused := limits.lowered(err, fitted.items); refused && resends < maxResends {
			limits = lower
			continue
		}
		if err == nil && resends > 0 {
			s.limits.Store(&limits)
		}
		restoreNames(reply.Content, request.Tools)
		reply.FilesLeftOut = files.runs()
		for _, b := range reply.Content {
			if b.Reasoning != nil && b.Opaque != nil {
				b.Opaque.MediaDigest = fitted.digest
			}
		}
		return reply, err
	}
}
