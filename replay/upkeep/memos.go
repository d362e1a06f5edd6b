package upkeep

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime/memory"
)

// ErasedMemo names a memo that a prune erases. It leaves out the text, so that a report makes no new copy of that.
type ErasedMemo struct {
	Memory string `json:"memory"`
	ID     string `json:"id"`
	// Session wrote the memo.
	Session string `json:"session"`
	// Forgotten is true if the memo was no longer recalled, and false if it goes because its session is selected.
	Forgotten bool `json:"forgotten"`
	// CopiedIn are the sessions that stay and have the text in their own events, because they wrote or recalled the memo.
	CopiedIn []string `json:"copied_in"`
}

func isMemory(stream string) bool { return strings.HasPrefix(stream, memory.StreamPrefix) }

// planMemos adds the memos that go to a plan whose sessions have been decided.
func (p *planner) planMemos(ctx context.Context, log eventlog.Upkeep, streams []eventlog.Stream, plan *Pruning) error {
	for _, stream := range streams {
		if !isMemory(stream.Session) {
			continue
		}
		memos, err := p.memosToErase(ctx, log, stream)
		for tries := 0; tries < maxRounds && errors.Is(err, eventlog.ErrDamaged) && wasRewritten(ctx, log, stream); tries++ {
			if stream.Head, err = log.Head(ctx, stream.Session); err == nil {
				memos, err = p.memosToErase(ctx, log, stream)
			}
		}
		switch {
		case errors.Is(err, eventlog.ErrDamaged), errors.Is(err, eventlog.ErrTooNew):
			plan.Kept = append(plan.Kept, Remark{stream.Session, "its memos cannot be read: " + err.Error()})
		case err != nil:
			return err
		default:
			plan.Memos = append(plan.Memos, memos...)
		}
	}
	return p.findCopies(ctx, log, plan.Memos)
}

func (p *planner) memosToErase(ctx context.Context, log eventlog.Upkeep, stream eventlog.Stream) ([]ErasedMemo, error) {
	var (
		name                = strings.TrimPrefix(stream.Session, memory.StreamPrefix)
		memos               []ErasedMemo
		selected, forgotten = map[string]bool{}, map[string]bool{}
	)
	for e, err := range eventlog.Events(upTo(ctx, log, stream)) {
		if err != nil {
			return nil, err
		}
		if e.Needs > eventlog.ReaderVersion {
			return nil, fmt.Errorf("event %d %w", e.Seq, eventlog.ErrTooNew)
		}
		switch b := e.Body.(type) {
		case *eventlog.Remembered:
			memos = append(memos, ErasedMemo{Memory: name, ID: b.ID, Session: b.Session})
			selected[b.ID] = p.selectsMemo(b.Memo, e.At)
		case *eventlog.Forgot:
			forgotten[b.ID] = true
		}
	}
	for i := range memos {
		memos[i].Forgotten = forgotten[memos[i].ID]
	}
	return slices.DeleteFunc(memos, func(m ErasedMemo) bool { return !m.Forgotten && !selected[m.ID] }), nil
}

// selectsMemo reports whether the selection erases a memo. A prune by time alone erases none, since memory is meant to
// outlast old sessions. If the memo's session is no longer in the log, the labels that the memo recorded and its own
// time decide.
func (p *planner) selectsMemo(memo eventlog.Memo, at eventlog.Time) bool {
	if !p.names() {
		return false
	}
	if writer := p.byID[memo.Session]; writer != nil {
		return writer.pruned
	}
	for key, value := range p.Labels {
		if memo.Labels[key] != value {
			return false
		}
	}
	written := at.Time()
	inTime := at != 0 && !written.Before(p.Since) && (p.Until.IsZero() || written.Before(p.Until)) &&
		(p.IdleSince.IsZero() || written.Before(p.IdleSince))
	return (len(p.named) == 0 || p.named[memo.Session]) && (inTime || !p.timed())
}

// citation is how the runtime names each memo that it shows to a model, by the first 80 characters of its id.
var citation = regexp.MustCompile(`\(memo ([^\n]{1,80}?)\)`)

// findCopies fills in the memos' CopiedIn. That takes reading every session that stays, so it does nothing if no memo
// is erased.
func (p *planner) findCopies(ctx context.Context, log eventlog.Upkeep, memos []ErasedMemo) error {
	cited, written := map[string][]*ErasedMemo{}, map[string][]*ErasedMemo{}
	for i := range memos {
		m, id := &memos[i], fmt.Sprintf("%.80s", memos[i].ID)
		cited[id], written[m.Session] = append(cited[id], m), append(written[m.Session], m)
	}
	for _, session := range p.candidates {
		if session.pruned || len(memos) == 0 {
			continue
		}
		note := func(held []*ErasedMemo) {
			for _, m := range held {
				if n := len(m.CopiedIn); n == 0 || m.CopiedIn[n-1] != session.Session {
					m.CopiedIn = append(m.CopiedIn, session.Session)
				}
			}
		}
		note(written[session.Session])
		for record, err := range log.Read(ctx, session.Session, 0) {
			if err != nil && !errors.Is(err, eventlog.ErrDamaged) && !errors.Is(err, eventlog.ErrPruned) {
				return err
			}
			for _, match := range citation.FindAllSubmatch(record.Data, -1) {
				note(cited[string(match[1])])
			}
		}
	}
	return nil
}

// erasures returns the ids of the memos to erase, grouped by their stream.
func (p *Pruning) erasures() map[string]map[string]bool {
	byStream := map[string]map[string]bool{}
	for _, m := range p.Memos {
		stream := memory.StreamPrefix + m.Memory
		if byStream[stream] == nil {
			byStream[stream] = map[string]bool{}
		}
		byStream[stream][m.ID] = true
	}
	return byStream
}
