package eventlog

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/agentlog/agentlog/internal/storage"
)

// CopyPrefix, "agentlog:copy:", begins the ids of the streams that mark sessions as copies. The marks are stored
// outside the sessions, so that a copy keeps the hashes of its original.
const CopyPrefix = storage.CopyPrefix

// AllSessions stands for every session that a log has, in [MarkCopy].
const AllSessions = ""

// MarkCopy records that a session, as it stands or is about to be stored, is a copy of one that may have gone on
// elsewhere. No runtime acts on it until a person resumes it or gives it new work, and its approvals no longer count.
// Mark a session before you append its events, so that no runtime sees them unmarked. why is kept with the mark.
func MarkCopy(ctx context.Context, log Log, session, why string) error {
	const maxTries = 64
	stream, now := storage.CopyMarkID(session), At(time.Now())
	var err error
	for range maxTries {
		var head Head
		if head, err = log.Head(ctx, stream); err != nil {
			break
		}
		// The random key keeps whoever made the copy from predicting the mark, and so from forging its acknowledgement.
		events := []Event{{At: now, Key: rand.Text(), Body: &Noted{About: why}}}
		if head.Seq == 0 {
			events = []Event{{At: now, Body: &Started{}}, events[0]}
		}
		if _, err = Append(ctx, log, stream, head, events...); !errors.Is(err, ErrConflict) {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("mark a copy: %w", err)
	}
	return nil
}
