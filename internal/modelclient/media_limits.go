package modelclient

import (
	"context"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/wire/history"
	"github.com/agentlog/agentlog/runtime"
)

// maxResends is enough to halve any limit on items down to one.
const maxResends = 9

// askWithinMediaLimits shapes a request, passes it to ask, and returns the reply in the session's terms. If the server
// refuses the request's images, it is sent again with fewer or none, and limits that work are kept for later requests.
func (c *client) askWithinMediaLimits(ctx context.Context, request runtime.Request, emit func(runtime.Delta), ask askFunc) (runtime.Reply, error) {
	limits := *c.mediaLimits.Load()
	for resends := 0; ; resends++ {
		shaped, err := history.Shape(request, c.api.dialect, limits)
		if err != nil {
			return runtime.Reply{}, unsent(eventlog.FaultRequest, err)
		}
		reply, err := ask(ctx, request, shaped, emit)
		if refused := refusalIn(err); refused != nil && resends < maxResends {
			if lower, ok := shaped.LowerLimits(refused.Error()); ok {
				limits = lower
				continue
			}
		}
		if err == nil && resends > 0 {
			c.mediaLimits.Store(&limits)
		}
		shaped.Restore(reply.Content)
		reply.FilesLeftOut = shaped.FilesLeftOut()
		return reply, err
	}
}
