package tally

import (
	"cmp"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
)

// Settle decides which of the sessions counts each reply, and marks the other rows of that reply as copies. The row
// the row that counts
func Settle(sessions []*Session) {
	sessions = slices.DeleteFunc(slices.Clone(sessions), func(s *Session) bool { return s.SummaryOnly })
	noteGuardedStarts(sessions)
	family := familiesOf(sessions)
	sortOriginalsFirst(sessions, family)
	k := newKeys(sessions, family)
	rows := 0
	for _, s := range sessions {
		rows += len(s.Rows)
	}
	seen, replies := make(map[key]bool, len(sessions)), make(map[key]*reply, keysPerRow*rows)
	for _, s := range sessions {
		id := k.begin(s)
		s.Repeat, seen[id] = seen[id], true
		for i := range s.Rows {
			row := &s.Rows[i]
			row.Copy = false
			exact, likely := k.of(row)
			r := find(replies, s, row, exact, likely)
			switch {
			case r == nil:
				r = &reply{row: row}
			case r.identified && len(exact) == 0 && r.holder.name() == s.name():
				row.Copy = true // It is the first release's reading of the same transcript, which may have merged replies.
			default:
				r.merge(row)
			}
			r.holder, r.identified = s, r.identified || len(exact) > 0
			for _, keys := range [][]key{exact, likely} {
				for _, key := range keys {
					replies[key] = cmp.Or(replies[key], r)
				}
			}
		}
	}
}

// reply is the rows that have been found to be one reply.
type reply struct {
	row        *Row     // the row that counts
	holder     *Session // the last session that was found to have it
	identified bool     // one of its rows has an identity
}

// find returns the reply that a row is a copy of, or nil. Where both have identities, only those can tell.
func find(replies map[key]*reply, s *Session, row *Row, exact, likely []key) *reply {
	for _, key := range exact {
		if r := replies[key]; r != nil && r.holder != s {
			return r
		}
	}
	for _, key := range likely {
		if r := replies[key]; r != nil && r.holder != s && (len(row.Identity) == 0 || !r.identified) {
			return r
		}
	}
	return nil
}

// merge takes a later copy of the reply. That copy counts instead of the earlier one only if it has more of the turn.
func (r *reply) merge(later *Row) {
	counted, copied := r.row, later
	if len(later.Tools) > len(counted.Tools) || later.Turn > 0 && counted.Turn == 0 {
		later.At = cmp.Or(counted.At, later.At)
		counted, copied = later, counted
	}
	if compareUsage(copied.Usage, counted.Usage) > 0 {
		counted.Usage, counted.Cost, counted.Passes = copied.Usage, copied.Cost, copied.Passes
	} else if compareUsage(copied.Usage, counted.Usage) == 0 {
		counted.Cost = cmp.Or(counted.Cost, copied.Cost)
	}
	r.row, copied.Copy = counted, true
}

// compareUsage orders usage from the least full to the fullest.
func compareUsage(a, b *eventlog.Usage) int {
	none := &eventlog.Usage{Input: -1}
	a, b = cmp.Or(a, none), cmp.Or(b, none)
	return cmp.Or(cmp.Compare(a.Total(), b.Total()), cmp.Compare(a.CacheWrite, b.CacheWrite),
		cmp.Compare(a.CacheWrite1h, b.CacheWrite1h), cmp.Compare(a.CacheRead, b.CacheRead))
}
