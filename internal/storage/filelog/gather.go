package filelog

import "time"

const (
	// usualGather is how long after a commit the next one may wait for more appends, unless the disk is slow.
	usualGather = time.Millisecond
	// longestGather is how long it may wait on the slowest disk.
	longestGather = 20 * time.Millisecond
	// slowCommit is a commit that takes longer than the work of all its sessions.
	slowCommit = 4 * time.Millisecond
)

// gatherer decides how many appends share the next commit. Only the committer uses it.
//
// A commit wakes all of its sessions at once, and busy ones soon append again. Committing the first of those appends
// alone would waste a sync. Waiting for all of them would leave the cores idle during the next sync. So the gatherer
// waits for 70% of the sessions, which measures best, and the others do their work while that commit syncs. On a slow
// disk the syncs are all that counts, so there it waits for every session.
//
// A lone session never waits, and neither does an append that comes after a pause.
type gatherer struct {
	enough   int       // how many appends to wait for
	deadline time.Time // when to stop waiting
}

// committed notes that a commit has just ended, how long it took, and how many appends it held or has kept waiting.
func (g *gatherer) committed(appends int, took time.Duration) {
	if took < slowCommit {
		appends = appends * 7 / 10
	}
	g.enough, g.deadline = min(appends, maxBatch), time.Now().Add(max(usualGather, min(took/4, longestGather)))
}

// batch returns first and the requests that are to share its commit.
func (g *gatherer) batch(first *appendRequest, queue <-chan *appendRequest) []*appendRequest {
	batch := append(make([]*appendRequest, 0, max(g.enough, 1)), first)
	if len(batch)+len(queue) < g.enough {
		batch = g.await(batch, queue)
	}
	for range min(len(queue), maxBatch-len(batch)) {
		batch = append(batch, <-queue)
	}
	return batch
}

// await adds requests to a batch until it has enough, the deadline passes or the queue is closed.
func (g *gatherer) await(batch []*appendRequest, queue <-chan *appendRequest) []*appendRequest {
	timer := time.NewTimer(time.Until(g.deadline))
	defer timer.Stop()
	for len(batch) < g.enough {
		select {
		case req, open := <-queue:
			if !open {
				return batch
			}
			batch = append(batch, req)
		case <-timer.C:
			return batch
		}
	}
	return batch
}
