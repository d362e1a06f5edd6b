package eventlog

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"
)

// CopyPrefix begins the ids of the streams that say which of a log's sessions are copies. The marks stand outside the
// sessions, so that a copy keeps the hashes of its original.
const CopyPrefix = SystemPrefix + "copy:"

// AllSessions stands for every session that a log has, in [MarkCopy].
const AllSessions = ""

func markStream(session string) string {
	if session == AllSessions {
		return CopyPrefix + "all"
	}
	return fmt.Sprintf("%s%x", CopyPrefix, sha256.Sum256([]byte(session)))
}

// MarkCopy records that a session, as it stands or is about to be stored, is a copy of one that may have gone on
// elsewhere. No runtime acts on it until a person resumes it or gives it new work, and its approvals no longer count.
// Mark a session before you append its events, so that no runtime sees them unmarked. why is kept with the mark.
func MarkCopy(ctx context.Context, log Log, session, why string) error {
	const maxTries = 64
	stream, now := markStream(session), At(time.Now())
	var err error
	for range maxTries {
		var head Head
		if head, err = log.Head(ctx, stream); err != nil {
			break
		}
		// The random key keeps whoever made the copy from knowing the mark, and so from recording that it was heeded.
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

// CopyMark names the marks that a log has for a session. It is empty if there are none, and changes with each new one.
// A session is a copy if it has not recorded the current value: see [Started] and [Amended].
func CopyMark(ctx context.Context, log Log, session string) (string, error) {
	if strings.HasPrefix(session, SystemPrefix) {
		return "", nil
	}
	var mark []string
	for _, marked := range []string{AllSessions, session} {
		head, err := log.Head(ctx, markStream(marked))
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
func markAllOnce(ctx context.Context, log Log, why string) error {
	head, err := log.Head(ctx, markStream(AllSessions))
	if err != nil {
		return err
	}
	if head.Seq > 0 {
		for e, err := range Events(log.Read(ctx, markStream(AllSessions), head.Seq-1)) {
			if noted, ok := e.Body.(*Noted); err != nil || ok && noted.About == why {
				return err
			}
		}
	}
	return MarkCopy(ctx, log, AllSessions, why)
}
