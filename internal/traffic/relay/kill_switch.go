package relay

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agentlog/agentlog/internal/sleep"
	"github.com/agentlog/agentlog/internal/traffic/journal"
)

// watchRetry is how long a watch of the kill switch waits after the log has failed it.
const watchRetry = time.Second

// killSwitch follows the log's kill switch in the background, so that a request need not wait for the log.
type killSwitch struct {
	on   atomic.Bool
	read chan struct{} // is closed after the first attempt to read the switch
}

// watch returns when ctx ends. While the log cannot be read, the switch stays as it was last seen.
func (k *killSwitch) watch(ctx context.Context, j *journal.Journal) {
	markRead := sync.OnceFunc(func() { close(k.read) })
	for {
		j.WatchKillSwitch(ctx, func(on bool) {
			k.on.Store(on)
			markRead()
		})
		markRead()
		if sleep.For(ctx, watchRetry) != nil {
			return
		}
	}
}

// isOn waits for the first reading of the switch, unless the log hangs.
func (k *killSwitch) isOn(ctx context.Context) bool {
	select {
	case <-k.read:
	case <-ctx.Done():
	case <-time.After(storeTimeout):
	}
	return k.on.Load()
}
