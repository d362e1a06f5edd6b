package upkeep

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/logfile"
	"github.com/agentlog/agentlog/projector"
)

// Salvaged is the result of [Salvage]. Its totals are those of the new file.
type Salvaged struct {
	Totals
	// Damage is what is wrong with the file as a whole, which need not have cost any event.
	Damage []string `json:"damage"`
	Losses []Loss   `json:"losses"`
	// Sure is set if nothing can have been lost beyond what Losses count.
	Sure bool `json:"sure"`
}

// Complete reports whether the new file is known to have every event of the old one.
func (s Salvaged) Complete() bool { return s.Sure && len(s.Losses) == 0 }

// Loss is a stream that has, or may have, lost its end.
type Loss struct {
	Session string `json:"id"`
	// Kept counts the events in the new file, and Had those of which there is a trace. Unless Sure is set, there may
	// have been more.
	Kept uint64 `json:"kept"`
	Had  uint64 `json:"had"`
	Sure bool   `json:"sure"`
	// Reason is why the next event is lost, if Had is more than Kept.
	Reason string `json:"reason,omitzero"`
	// Paused is set if a request to pause was added, since going on could repeat what the lost events had recorded.
	Paused bool `json:"paused"`
}

// Salvage copies each session of a damaged file into a new file, up to the session's first damaged event. It never
// changes the damaged file. As in a [Backup], the new file appears only when it is complete, and its sessions are
// marked as copies.
func Salvage(ctx context.Context, damaged, path string) (s Salvaged, err error) {
	err = logfile.Create(ctx, path, func(fresh eventlog.Log) error {
		c := copier{to: fresh}
		found, err := logfile.Recover(ctx, damaged, func(r logfile.RecoveredStream) error {
			loss, err := c.salvage(ctx, r)
			if loss.Kept < loss.Had || !loss.Sure {
				s.Losses = append(s.Losses, loss)
			}
			return err
		})
		s.Totals, s.Damage = c.Totals, found.Damage
		s.Sure = found.AllTraced && !slices.ContainsFunc(s.Losses, func(l Loss) bool { return !l.Sure })
		if err != nil {
			return err
		}
		return eventlog.MarkCopy(ctx, fresh, eventlog.AllSessions, "The log was salvaged.")
	})
	return s, err
}

func (c *copier) salvage(ctx context.Context, r logfile.RecoveredStream) (Loss, error) {
	loss := Loss{Session: r.Session, Had: r.Head.Seq, Sure: r.Sure}
	err := c.copy(ctx, r.Session, func(yield func(eventlog.Record, error) bool) {
		for record, err := range r.Records {
			if errors.Is(err, eventlog.ErrDamaged) {
				loss.Reason = strings.TrimPrefix(err.Error(), eventlog.ErrDamaged.Error()+": ")
				return
			}
			if loss.Kept = record.Seq; !yield(record, err) {
				return
			}
		}
	})
	if err == nil && loss.Kept > 0 && isSession(r.Session) && (loss.Kept < loss.Had || !loss.Sure) {
		loss.Paused, err = pause(ctx, c.to, r.Session)
	}
	return loss, err
}

// pause asks an unfinished session to pause, and says in the request that later events may be lost.
func pause(ctx context.Context, log eventlog.Log, session string) (paused bool, err error) {
	s, err := fold.Fold(session, eventlog.Events(log.Read(ctx, session, 0)))
	if errors.Is(err, eventlog.ErrDamaged) { // no runtime can load it
		return false, nil
	} else if err != nil || finished((*projector.State)(s).Summary()) {
		return false, err
	}
	request := &eventlog.PauseRequested{Author: eventlog.Author{By: "salvage", Why: "Later events may be lost, so what follows may have been done already."}}
	if _, err := eventlog.Append(ctx, log, session, s.Head(), eventlog.Event{At: max(eventlog.At(time.Now()), s.LatestTime()), Body: request}); err != nil {
		return false, err
	}
	if err := s.CatchUp(ctx, log); err != nil {
		return false, err
	}
	(*projector.State)(s).Index(ctx, log)
	return true, nil
}
