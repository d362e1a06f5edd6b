package meter

import (
	"cmp"

	"golang.org/x/time/rate"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/controls/glob"
)

// bucket fills at a steady rate, and holds one period's worth.
type bucket struct {
	*rate.Limiter
	controls.Rate
}

func newBucket(r controls.Rate) bucket {
	return bucket{rate.NewLimiter(rate.Limit(float64(r.Amount)/r.Period.Seconds()), int(r.Amount)), r}
}

func (b *bucket) appliesTo(model string) bool { return glob.Match(b.Models, model) }

// draw takes no more than the bucket holds, so that a request larger than the limit waits for a full one, and not for ever.
func (b *bucket) draw(now eventlog.Time, n int64) *rate.Reservation {
	return b.ReserveN(now.Time(), int(min(n, int64(b.Burst()))))
}

func (m *Meter) newTicket(now eventlog.Time, need *Need) *ticket {
	t := &ticket{request: need.Request, model: need.Model, tokens: need.Usage.Total()}
	var drawn []*rate.Reservation
	for i := range m.buckets {
		b, n := &m.buckets[i], int64(1)
		if !b.appliesTo(need.Model) {
			continue
		}
		if b.OfTokens {
			n = t.tokens
		}
		drawn = append(drawn, b.draw(now, n))
		if ready := now.Add(eventlog.For(drawn[len(drawn)-1].DelayFrom(now.Time()))); ready > t.ready {
			t.ready, t.limit = ready, b.Text
		}
	}
	if last := m.policy.WaitEnds(cmp.Or(need.Since, now)); last != 0 && t.ready > max(now, last) {
		for _, r := range drawn { // it will be refused, and must not lengthen the wait of others
			r.CancelAt(now.Time())
		}
		return t
	}
	m.tickets[need.Session] = t
	return t
}

// settle charges the rates with what a call took beyond its estimate.
func (m *Meter) settle(at eventlog.Time, session string, request int, usage *eventlog.Usage) {
	call := modelCall{session, request}
	t := m.ticketOf(call)
	if t == nil || t.settled {
		return
	}
	if m.others != nil && !t.seen && t.cost > 0 {
		m.others.unseen[call] = datedCost{t.cost, at}
	}
	t.settled = true
	m.release(t)
	for i := range m.buckets {
		if b := &m.buckets[i]; b.OfTokens && usage != nil && usage.Total() > t.tokens && b.appliesTo(t.model) {
			b.draw(at, usage.Total()-t.tokens)
		}
	}
}
