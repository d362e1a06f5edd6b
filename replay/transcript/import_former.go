package transcript

import (
	"errors"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/idgen"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/transcript/internal/convo"
)

// Former identifies a session that the first release made of the same part of a file, under another id. That release
// made a session of each request and response, made one of all the rows of a database dump, and took a client's text
// for the user's when it derived an id. [Import] supersedes such sessions.
type Former struct{ legacy convo.LegacyID }

// retire supersedes a former session once the log has all its successors, and copies its labels to them. It reports
// whether it did so.
func (im *importer) retire(f convo.LegacyID) (retired bool, err error) {
	for n := 1; n <= maxVariants; n++ {
		sum, err := im.summary(idgen.Variant(f.ID, n))
		if err != nil || sum == nil {
			return retired, err
		}
		if !sum.Observed() || sum.Labels[projector.LabelSuperseded] != "" {
			continue
		}
		successors, err := im.successorsOf(f)
		if err != nil || successors == nil {
			return retired, err
		}
		old, err := foldSession(sum.Session, im.log.Read(im.ctx, sum.Session, 0))
		if err != nil {
			return retired, err
		}
		isOlder := old.readerVersion() < im.incoming.readerVersion()
		if isOlder && !slices.Contains(successors, sum.Session) && (f.FromContent || isOlderReading(old, im.incoming)) {
			if err := im.supersede(old, successors); err != nil {
				return retired, err
			}
			retired = true
		}
	}
	return retired, nil
}

// successorsOf returns the ids under which the log has a former session's successors, or nil if it lacks any of them.
func (im *importer) successorsOf(f convo.LegacyID) (ids []string, err error) {
	for _, successor := range slices.Backward(f.Successors) { // The last is the likeliest to be missing.
		id := ""
		if successor == im.incoming.state.Session() {
			id = im.placedID
		}
		for n := 1; n <= maxVariants && id == ""; n++ {
			sum, err := im.summary(idgen.Variant(successor, n))
			if err != nil || sum == nil {
				return nil, err
			} else if sum.Labels[projector.LabelSuperseded] == "" {
				id = sum.Session
			}
		}
		ids = append(ids, id)
	}
	slices.Reverse(ids)
	return ids, nil
}

// summary returns the summary of a stored session, or nil if the log has no such session.
func (im *importer) summary(id string) (*projector.Summary, error) {
	head, err := im.log.Head(im.ctx, id)
	if errors.Is(err, eventlog.ErrPruned) || err == nil && head.Seq == 0 {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	sum, err := projector.Summarize(im.ctx, im.log, eventlog.Stream{Session: id, Head: head})
	return &sum, err
}
