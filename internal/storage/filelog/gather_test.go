package filelog

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestGatheringStopsWhenItHasCostACommit(t *testing.T) {
	for _, test := range []struct {
		name    string
		commits []time.Duration
		want    int // of ten requests, which arrive 10 ms apart
	}{
		{"fast disk", []time.Duration{25 * time.Millisecond, 60 * time.Millisecond}, 3},
		{"slow disk", []time.Duration{time.Second}, 10},
		{"disk that has become slow", []time.Duration{time.Millisecond, time.Second}, 10},
	} {
		synctest.Test(t, func(t *testing.T) {
			var g gatherer
			for _, took := range test.commits {
				g.observe(took)
			}
			queue, stop := make(chan *appendRequest, 10), make(chan struct{})
			go func() {
				defer close(stop)
				for range 10 {
					time.Sleep(10 * time.Millisecond)
					queue <- &appendRequest{}
				}
				time.Sleep(time.Millisecond)
			}()
			if got := len(receiveFor(g.maxWait(), nil, queue, stop)); got != test.want {
				t.Errorf("%s: gathered %d requests, want %d", test.name, got, test.want)
			}
			<-stop
		})
	}
}

// The clock of synctest moves only if every goroutine is blocked, so any wait for a request would show.
func TestGatheringNeverWaitsForAnAppendThatIsNotComing(t *testing.T) {
	for _, closed := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			g, queue, start := gatherer{contended: true}, make(chan *appendRequest, 1), time.Now()
			g.observe(time.Hour)
			if queue <- (&appendRequest{}); closed {
				close(queue)
			}
			batch := g.batch(&appendRequest{}, queue)
			if len(batch) != 2 || batch[1] == nil || time.Since(start) > 0 {
				t.Errorf("closed %v: gathered %v in %v", closed, batch, time.Since(start))
			}
		})
	}
}
