package copymark

import (
	"context"
	"fmt"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/storage"
)

// Current returns a value that identifies the marks which a log has for a session. It is empty if there are none, and
// changes with each new mark. A session is a copy if it has not recorded this value: see [eventlog.Started] and
// [eventlog.Amended].
func Current(ctx context.Context, log eventlog.Log, session string) (string, error) {
	if strings.HasPrefix(session, eventlog.SystemPrefix) {
		return "", nil
	}
	var mark []string
	for _, marked := range []string{eventlog.AllSessions, session} {
		head, err := log.Head(ctx, storage.CopyMarkID(marked))
		if err != nil {
			return "", fmt.Errorf("see whether session %s is a copy: %w", session, err)
		}
		if head.Seq > 0 {
			mark = append(mark, fmt.Sprintf("%x", head.Hash[:12]))
		}
	}
	return strings.Join(mark, "-"), nil
}

// markAllOnce marks every session, unless the latest such mark has the same reason.
func markAllOnce(ctx context.Context, log eventlog.Log, why string) error {
	head, err := log.Head(ctx, storage.CopyMarkID(eventlog.AllSessions))
	if err != nil {
		return err
	}
	if head.Seq > 0 {
		for e, err := range eventlog.Events(log.Read(ctx, storage.CopyMarkID(eventlog.AllSessions), head.Seq-1)) {
			if noted, ok := e.Body.(*eventlog.Noted); err != nil || ok && noted.About == why {
				return err
			}
		}
	}
	return eventlog.MarkCopy(ctx, log, eventlog.AllSessions, why)
}
