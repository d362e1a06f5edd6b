package fold

import (
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// Listing returns the list prices and window that the session has recorded for a model, or nil. A session keeps the first
// that it records, so that a later release does not change what it has spent.
func (s *State) Listing(model string) *eventlog.Listing {
	if i := slices.IndexFunc(s.f.Listings, func(l eventlog.Listing) bool { return l.Model == model }); i >= 0 {
		return &s.f.Listings[i]
	}
	return nil
}

func (s *State) keepListings(listings ...eventlog.Listing) {
	for _, listing := range listings {
		if s.Listing(listing.Model) == nil {
			s.f.Listings = append(s.f.Listings, listing)
		}
	}
}

// longPrompts are the sizes of prompt above which some model has higher rates. Usage above each is added up apart, so that
// the fold needs no prices.
var longPrompts = []int64{200_000, 272_000}

// oneRequest is the usage of a single request, in the form in which it is added to a sum.
func oneRequest(model string, u eventlog.Usage) eventlog.ModelUsage {
	used := eventlog.ModelUsage{Model: model, Usage: u}
	for _, above := range longPrompts {
		if u.Input > above {
			used.Long = append(used.Long, eventlog.LongUsage{Above: above, Usage: u})
		}
	}
	return used
}

// addLong returns a new list, since the one that it is given may be an event's.
func addLong(sum, more []eventlog.LongUsage, times int64) []eventlog.LongUsage {
	if len(more) == 0 {
		return sum
	}
	sum = slices.Clone(sum)
	for _, long := range more {
		i := slices.IndexFunc(sum, func(l eventlog.LongUsage) bool { return l.Above == long.Above })
		if i < 0 {
			i, sum = len(sum), append(sum, eventlog.LongUsage{Above: long.Above})
		}
		sum[i].Usage = sum[i].Plus(long.Times(times))
	}
	return sum
}
