package eventlog

import (
	"cmp"
	"math"
	"time"
)

// Usage counts tokens. Where usage is not known, events hold a nil *Usage and never a zero one.
type Usage struct {
	Input      int64 `json:"input"`  // the whole prompt, cache reads and writes included
	Output     int64 `json:"output"` // reasoning included
	CacheRead  int64 `json:"cache_read,omitempty"`
	CacheWrite int64 `json:"cache_write,omitempty"`
	// CacheWrite1h is the part of CacheWrite that is kept for an hour, and costs more than the rest.
	CacheWrite1h int64 `json:"cache_write_1h,omitempty"`
}

// Plus returns the sum of two usages.
func (u Usage) Plus(v Usage) Usage {
	return Usage{u.Input + v.Input, u.Output + v.Output, u.CacheRead + v.CacheRead, u.CacheWrite + v.CacheWrite, u.CacheWrite1h + v.CacheWrite1h}
}

// Times returns the usage multiplied by n.
func (u Usage) Times(n int64) Usage {
	return Usage{n * u.Input, n * u.Output, n * u.CacheRead, n * u.CacheWrite, n * u.CacheWrite1h}
}

// Beyond returns by how much each count of u exceeds that of v. No count is negative.
func (u Usage) Beyond(v Usage) Usage {
	d := u.Plus(v.Times(-1))
	return Usage{max(d.Input, 0), max(d.Output, 0), max(d.CacheRead, 0), max(d.CacheWrite, 0), max(d.CacheWrite1h, 0)}
}

// Total is input plus output.
func (u Usage) Total() int64 { return u.Input + u.Output }

// Uses yields what each model used in each of its passes over a prompt, for pricing. They add up to the reply's Usage.
// Range over the method itself.
func (r *ModelReplied) Uses(yield func(ModelUsage) bool) {
	if len(r.Passes) == 0 && r.Usage != nil {
		yield(ModelUsage{Model: r.Model, Usage: *r.Usage})
	}
	for _, pass := range r.Passes {
		if pass.Model = cmp.Or(pass.Model, r.Model); !yield(pass) {
			return
		}
	}
}

// LastPass is the usage of the pass that finished the reply, whose input is the size of the context. It may be nil.
func (r *ModelReplied) LastPass() *Usage {
	if len(r.Passes) == 0 {
		return r.Usage
	}
	return &r.Passes[len(r.Passes)-1].Usage
}

// Money is an amount in billionths of a US dollar.
type Money int64

// USD converts dollars to Money.
func USD(dollars float64) Money { return Money(math.Round(dollars * 1e9)) }

// USD converts m to dollars.
func (m Money) USD() float64 { return float64(m) / 1e9 }

// Time is microseconds since the Unix epoch, which JSON readers hold exactly. Zero means unknown.
type Time int64

// At converts t. The zero time, and any other before 1970, becomes unknown.
func At(t time.Time) Time { return Time(max(t.UnixMicro(), 0)) }

// Time converts t to UTC. Unknown becomes the zero time.
func (t Time) Time() time.Time {
	if t == 0 {
		return time.Time{}
	}
	return time.UnixMicro(int64(t)).UTC()
}

// Add returns the time d later.
func (t Time) Add(d Duration) Time { return t + Time(d) }

// Sub returns how long after u it is.
func (t Time) Sub(u Time) Duration { return Duration(t - u) }

// Duration is a number of microseconds.
type Duration int64

// DurationOf converts d, dropping any fraction of a microsecond.
func DurationOf(d time.Duration) Duration { return Duration(d.Microseconds()) }

// Duration converts d to a [time.Duration].
func (d Duration) Duration() time.Duration { return time.Duration(d) * time.Microsecond }
