package meter

import (
	"cmp"

	"golang.org/x/time/rate"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/controls/glob"
)

// bucket is the token bucket of one rate. It holds one period's worth.
type bucket struct {
	*rate.Limiter
	controls.Rate
}

func newBucket(r controls.Rate) bucket {
	return bucket{rate.NewLimiter(rate.Limit(float64(r.Amount)/r.Period.Seconds()), int(r.Amount)), r}
}

func (b *bucket) appliesTo(model string) bool { return glob.Match(b.Models, model) }

// draw takes no more than the bucket holds, so that a request larger than the limit waits for a full bucket, and not
// for ever.
func (b *bucket) draw(now eventlog.Time, n int64) *rate.Reservation {
	return b.ReserveN(now.Time(), int(min(n, int64(b.Burst()))))
}

func (m *Meter) reserve(now eventlog.Time, need *Need) *reservation {
	r := &reservation{request: need.Request, model: need.Model, tokens: need.Usage.Total()}
	var drawn []*rate.Reservation
	for i := range m.buckets {
		b, n := &m.buckets[i], int64(1)
		if !b.appliesTo(need.Model) {
			continue
		}
		if b.OfTokens {
			n = r.tokens
		}
		drawn = append(drawn, b.draw(now, n))
		if ready := now.Add(eventlog.DurationOf(drawn[len(drawn)-1].DelayFrom(now.Time()))); ready > r.ready {
			r.ready, r.limit = ready, b.Text
		}
	}
	if last := m.policy.WaitDeadline(cmp.Or(need.Since, now)); last != 0 && r.ready > max(now, last) {
		for _, d := range drawn { // the call will be refused, so it must not delay others
			d.CancelAt(now.Time())
		}
		return r
	}
	m.reservations[need.Session] = r
	return r
}

// settle releases the money that was set aside for a call that has ended, and charges the rates with any tokens beyond
// its estimate.
func (m *Meter) settle(at eventlog.Time, session string, request int, usage *eventlog.Usage) {
	call := modelCall{session, request}
	r := m.reservationOf(call)
	if r == nil || r.settled {
		return
	}
	if m.peers != nil && !r.seen && r.cost > 0 {
		m.peers.unseen[call] = datedCost{r.cost, at}
	}
	r.settled = true
	m.release(r)
	for i := range m.buckets {
		if b := &m.buckets[i]; b.OfTokens && usage != nil && usage.Total() > r.tokens && b.appliesTo(r.model) {
			b.draw(at, usage.Total()-r.tokens)
		}
	}
}
