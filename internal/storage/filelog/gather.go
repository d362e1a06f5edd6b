package filelog

import (
	"runtime"
	"time"
)

// gatherer decides how many appends share the next commit. Only the committer uses it.
//
// A commit wakes all of its sessions at once, and they soon append again. Committing the first of those appends alone
// would waste a sync, so the gatherer lets the others run. But if it waited for all of them, every session would again
// be blocked on one commit, and the cores would idle during its sync. So it stops once it has waited about as long as
// an extra commit costs. The sessions that have not appended by then work while that commit syncs.
//
// On a slow disk a commit costs more than all the sessions' work, and they still share one. A lone session never waits.
type gatherer struct {
	contended bool // the last batch had more than one request
	// fastest and last are durations of commits that stored events. fastest approximates a commit's fixed cost.
	fastest, last time.Duration
}

// batch returns first and the requests that are to share its commit.
func (g *gatherer) batch(first *appendRequest, queue <-chan *appendRequest) []*appendRequest {
	batch := []*appendRequest{first}
	if g.contended {
		batch = receiveFor(g.maxWait(), batch, queue, othersHaveRun())
	}
	for range len(queue) {
		batch = append(batch, <-queue)
	}
	g.contended = len(batch) > 1
	return batch
}

// observe records how long a commit that stored events took.
func (g *gatherer) observe(took time.Duration) {
	if g.last = took; g.fastest == 0 || took < g.fastest {
		g.fastest = took
	}
}

// maxWait estimates the cost of an extra commit. It also follows the last commit, in case the disk has become slower.
func (g *gatherer) maxWait() time.Duration { return max(g.fastest, g.last/4) }

// receiveFor adds requests to a batch until stop is closed, the batch is full, or one arrives after maxWait. It needs no
// timer, since stop is closed as soon as no session is about to append.
func receiveFor(maxWait time.Duration, batch []*appendRequest, queue <-chan *appendRequest, stop <-chan struct{}) []*appendRequest {
	for start := time.Now(); len(batch) < maxBatch && time.Since(start) < maxWait; {
		select {
		case req, open := <-queue:
			if !open {
				return batch
			}
			batch = append(batch, req)
		case <-stop:
			return batch
		}
	}
	return batch
}

// othersHaveRun returns a channel that is closed once the goroutines that are ready to run have had their turn.
func othersHaveRun() <-chan struct{} {
	done := make(chan struct{})
	go func() {
		runtime.Gosched()
		close(done)
	}()
	return done
}
