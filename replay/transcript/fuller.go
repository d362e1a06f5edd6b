package transcript

import (
	"cmp"
	"reflect"

	"github.com/agentlog/agentlog/eventlog"
)

// fillsIn reports whether the given events begin with the stored ones, and have times or usage that those lack. That
// is so once a reader has learned of more fields, or a database has filled in more columns.
func fillsIn(stored, given []eventlog.Record) (fuller bool) {
	if n := len(stored); n > 0 && isTotals(stored[n-1]) { // what they held may now be in the replies
		stored = stored[:n-1]
	}
	if len(stored) > len(given) {
		return false
	}
	for i := range stored {
		had, errHad := asFirstImported(stored[i])
		has, errHas := asFirstImported(given[i])
		if cmp.Or(errHad, errHas) != nil || had.At != 0 && had.At != has.At {
			return false
		}
		fuller = fuller || had.At != has.At
		old, wasReply := had.Body.(*eventlog.ModelReplied)
		if reply, isReply := has.Body.(*eventlog.ModelReplied); wasReply && isReply && knowsMore(reply, old) {
			fuller, old.Model, old.Usage, old.Passes = true, reply.Model, reply.Usage, reply.Passes
			old.Cost, old.Finish = reply.Cost, reply.Finish
		}
		if !reflect.DeepEqual(had.Body, has.Body) {
			return false
		}
	}
	return fuller
}

// knowsMore reports whether a reply has usage that an earlier reading of it lacked.
func knowsMore(reply, old *eventlog.ModelReplied) bool {
	switch {
	case reply.Usage == nil || reply.Model != old.Model && reply.Model != old.Model+fastSuffix:
		return false
	case old.Usage == nil:
		return true
	}
	more := reply.Model != old.Model || len(reply.Passes) > len(old.Passes) || reply.Usage.CacheWrite > old.Usage.CacheWrite
	return more && old.Usage.Beyond(*reply.Usage) == eventlog.Usage{}
}

func isTotals(record eventlog.Record) bool {
	e, _ := record.Decode() // one that cannot be decoded has no body
	_, totals := e.Body.(*eventlog.UsageReported)
	return totals
}
