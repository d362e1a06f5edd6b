package filelog

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestGatheringWaitsForMostSessionsAndNotForLong(t *testing.T) {
	const fast, slow, gap = time.Millisecond, 40 * time.Millisecond, 70 * time.Microsecond
	for _, test := range []struct {
		name        string
		sessions    int           // in the last commit
		took, pause time.Duration // that commit, and the time until the first append after it
		more        int           // appends that follow the first, a gap apart
		want        int
		waits       time.Duration
	}{
		{name: "a lone session", sessions: 1, took: fast, more: 5, want: 1},
		{name: "a lone session on a slow disk", sessions: 1, took: slow, more: 5, want: 1},
		{name: "busy sessions", sessions: 10, took: fast, more: 9, want: 7, waits: 6 * gap},
		{name: "busy sessions on a slow disk", sessions: 10, took: slow, more: 9, want: 10, waits: 9 * gap},
		{name: "sessions that do not come back", sessions: 10, took: fast, more: 2, want: 3, waits: usualGather},
		{name: "the same after a stall", sessions: 10, took: time.Hour, more: 2, want: 3, waits: longestGather},
		{name: "an append after a pause", sessions: 10, took: fast, pause: time.Second, more: 5, want: 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			var g gatherer
			g.committed(test.sessions, test.took)
			time.Sleep(test.pause)
			queue, start := make(chan *appendRequest, test.more), time.Now()
			for i := range test.more {
				timer := time.AfterFunc(time.Duration(i+1)*gap, func() { queue <- &appendRequest{} })
				defer timer.Stop()
			}
			if got := len(g.batch(&appendRequest{}, queue)); got != test.want || time.Since(start) != test.waits {
				t.Errorf("%s: gathered %d in %v, want %d in %v", test.name, got, time.Since(start), test.want, test.waits)
			}
		})
	}
}

// The clock of synctest moves only if every goroutine is blocked, so any wait for a request would show.
func TestGatheringEndsWhenTheLogCloses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g gatherer
		g.committed(10, time.Millisecond)
		queue, start := make(chan *appendRequest, 1), time.Now()
		queue <- &appendRequest{}
		close(queue)
		if batch := g.batch(&appendRequest{}, queue); len(batch) != 2 || batch[1] == nil || time.Since(start) > 0 {
			t.Errorf("gathered %v in %v", batch, time.Since(start))
		}
	})
}
