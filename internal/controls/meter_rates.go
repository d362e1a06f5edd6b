package controls

import (
	"cmp"
	"fmt"

	"golang.org/x/time/rate"

	"github.com/agentlog/agentlog/eventlog"
)

// bucket fills at a steady rate, and holds one period's worth.
type bucket struct {
	*rate.Limiter
	models pattern
	tokens bool
	limit  string
}

func (m *Meter) addBucket(models pattern, amount *int64, per span, tokens bool) {
	if amount == nil {
		return
	}
	units := "requests"
	if tokens {
		units = "tokens"
	}
	limiter := rate.NewLimiter(rate.Limit(float64(*amount)/per.duration().Seconds()), int(*amount))
	m.buckets = append(m.buckets, bucket{limiter, models, tokens, fmt.Sprintf("%s in %s for %s", counting(units)(*amount), per, models)})
}

// draw takes no more than the bucket holds, so that a request larger than the limit waits for a full one, and not for ever.
func (b *bucket) draw(now eventlog.Time, n int64) *rate.Reservation {
	return b.ReserveN(now.Time(), int(min(n, int64(b.Burst()))))
}

func (m *Meter) newTicket(now eventlog.Time, need *Need) *ticket {
	t := &ticket{request: need.Request, model: need.Model, tokens: need.Usage.Total()}
	var drawn []*rate.Reservation
	for i := range m.buckets {
		b, n := &m.buckets[i], int64(1)
		if !b.models.matches(need.Model) {
			continue
		}
		if b.tokens {
			n = t.tokens
		}
		drawn = append(drawn, b.draw(now, n))
		if ready := now.Add(eventlog.For(drawn[len(drawn)-1].DelayFrom(now.Time()))); ready > t.ready {
			t.ready, t.limit = ready, b.limit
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
		if b := &m.buckets[i]; b.tokens && usage != nil && usage.Total() > t.tokens && b.models.matches(t.model) {
			b.draw(at, usage.Total()-t.tokens)
		}
	}
}
