package transcript

import (
	"cmp"
	"reflect"

	"github.com/agentlog/agentlog/eventlog"
)

// fillsIn reports whether the given events begin with the stored ones, and have times or usage that those lack. That
// is so once a reader has learned of more fields, or a database has filled in more columns.
func fillsIn(stored, given []eventlog.Record) (fuller bool) {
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
		if reply, isReply := has.Body.(*eventlog.ModelReplied); wasReply && isReply && old.Usage == nil && reply.Usage != nil {
			fuller, old.Usage, old.Cost, old.Finish = true, reply.Usage, reply.Cost, reply.Finish
		}
		if !reflect.DeepEqual(had.Body, has.Body) {
			return false
		}
	}
	return fuller
}
