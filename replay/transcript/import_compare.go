package transcript

import (
	"bytes"
	"cmp"
	"reflect"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/chatmsg"
	"github.com/agentlog/agentlog/internal/observed"
)

// relation is how an incoming session relates to a stored one.
type relation int

const (
	unrelated  relation = iota
	continues           // The incoming session is the stored one plus a tail, which may be empty.
	supersedes          // The incoming session is a newer reading, or a turn that was under way has ended differently.
)

// compare returns how the incoming session relates to a stored one, and the events to append if it continues that one.
func compare(stored, incoming *foldedSession) (tail []eventlog.Record, _ relation) {
	if n := commonPrefix(stored.records, incoming.records); n == min(len(stored.records), len(incoming.records)) {
		return incoming.records[n:], continues
	}
	if stored.state.Mode().Driven() || incoming.state.Mode().Driven() || stored.state.Guarded() || incoming.state.Guarded() {
		return nil, unrelated
	}
	if stored.readerVersion() < incoming.readerVersion() && !beginsWithSameEvents(stored, incoming) && isOlderReading(stored, incoming) {
		return nil, supersedes
	} else if isOlderReading(incoming, stored) {
		return nil, continues
	}
	had, n := align(stored.observed, incoming.observed)
	isLater := cmp.Or(cmp.Compare(incoming.state.LatestTime(), stored.state.LatestTime()), len(incoming.observed)-n-(len(stored.observed)-had)) > 0
	switch {
	case n == len(incoming.observed):
		return nil, continues
	case had == len(stored.observed):
		return slices.Concat(incoming.observed[n:], incoming.end), continues
	case addsDetail(stored.observed, incoming.observed), isLater && had >= max(stored.stable, 1):
		return nil, supersedes
	case !isLater && n >= max(incoming.stable, 1):
		return nil, continues
	}
	return nil, unrelated
}

// align returns the length in each list of the prefix that they share, skipping attachments that only one of them has.
func align(a, b []eventlog.Record) (inA, inB int) {
	attachment := func(records []eventlog.Record) bool {
		if len(records) == 0 {
			return false
		}
		e, err := records[0].Decode()
		return err == nil && observed.IsAttachment(e.Body)
	}
	for {
		n := commonPrefix(a[inA:], b[inB:])
		switch inA, inB = inA+n, inB+n; {
		case attachment(a[inA:]):
			inA++
		case inA < len(a) && attachment(b[inB:]):
			inB++
		default:
			return inA, inB
		}
	}
}

// commonPrefix returns how many events two lists share at their start.
func commonPrefix(a, b []eventlog.Record) (n int) {
	for n < len(a) && n < len(b) && (bytes.Equal(a[n].Data, b[n].Data) || sameObservation(a[n], b[n])) {
		n++
	}
	return n
}

// sameObservation reports whether two events of a transcript differ only in what the first release did not import.
func sameObservation(a, b eventlog.Record) bool {
	x, errX := asFirstImported(a)
	y, errY := asFirstImported(b)
	return errX == nil && errY == nil && x.Observed && y.Observed && x.At == y.At && reflect.DeepEqual(x.Body, y.Body)
}

// asFirstImported decodes an event without the fields that the first release did not import.
func asFirstImported(record eventlog.Record) (eventlog.Event, error) {
	e, err := record.Decode()
	switch body := e.Body.(type) {
	case *eventlog.TurnBegan:
		body.Folder = nil
	case *eventlog.ModelReplied:
		if body.Identity = nil; body.Usage != nil {
			body.Usage.CacheWrite1h = 0
		}
	}
	return e, err
}

// addsDetail reports whether the incoming events begin with the stored ones, and have times or usage that those lack.
// That happens when a reader has learned of more fields, or when a database has filled in more columns.
func addsDetail(stored, incoming []eventlog.Record) (fuller bool) {
	if n := len(stored); n > 0 && isTotals(stored[n-1]) { // The usage that the totals held may now be in the replies.
		stored = stored[:n-1]
	}
	if len(stored) > len(incoming) {
		return false
	}
	for i := range stored {
		had, errHad := asFirstImported(stored[i])
		has, errHas := asFirstImported(incoming[i])
		if cmp.Or(errHad, errHas) != nil || had.At != 0 && had.At != has.At {
			return false
		}
		fuller = fuller || had.At != has.At
		old, wasReply := had.Body.(*eventlog.ModelReplied)
		if reply, isReply := has.Body.(*eventlog.ModelReplied); wasReply && isReply && hasMoreUsage(reply, old) {
			fuller, old.Model, old.Usage, old.Passes = true, reply.Model, reply.Usage, reply.Passes
			old.Cost, old.Finish = reply.Cost, reply.Finish
		}
		if !reflect.DeepEqual(had.Body, has.Body) {
			return false
		}
	}
	return fuller
}

// hasMoreUsage reports whether a reply has usage that an earlier reading of it lacked.
func hasMoreUsage(reply, old *eventlog.ModelReplied) bool {
	switch {
	case reply.Usage == nil || reply.Model != old.Model && reply.Model != old.Model+chatmsg.FastSuffix:
		return false
	case old.Usage == nil:
		return true
	}
	more := reply.Model != old.Model || len(reply.Passes) > len(old.Passes) || reply.Usage.CacheWrite > old.Usage.CacheWrite
	return more && old.Usage.Beyond(*reply.Usage) == eventlog.Usage{}
}

func isTotals(record eventlog.Record) bool {
	e, _ := record.Decode() // A record that cannot be decoded has no body.
	_, totals := e.Body.(*eventlog.UsageReported)
	return totals
}
