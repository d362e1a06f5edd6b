package copymark

import (
	"context"
	"errors"
	"fmt"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/storage"
)

// identityOf is empty for a log whose storage cannot be told from a copy of it.
func identityOf(ctx context.Context, log eventlog.Log) (string, error) {
	if log, ok := log.(eventlog.Upkeep); ok {
		return log.Identity(ctx)
	}
	return "", nil
}

// These are the names of two cache entries, each of which begins with the log's identity. If they are lost, the only
// harm is that a copy goes unnoticed.
const (
	cacheHome   = "home"
	cacheVetted = "vetted"
)

func cachedIdentity(ctx context.Context, log eventlog.Log, name string) string {
	return string(log.Cache().Get(ctx, name, storage.CopyMarkID(eventlog.AllSessions)))
}

func cacheIdentity(ctx context.Context, log eventlog.Log, name, identity string) {
	log.Cache().Put(ctx, name, storage.CopyMarkID(eventlog.AllSessions), []byte(identity))
}

// Detect marks all sessions as copies if the log has been copied or restored since it was last used. A runtime or an
// operator calls it before its first write. docs/reference/upkeep.md says which copies it cannot detect.
func Detect(ctx context.Context, log eventlog.Log) error {
	identity, why, err := findEvidence(ctx, log)
	if why != "" { // an erasure may have replaced the file between the reading of its mark and of its events
		identity, why, err = findEvidence(ctx, log)
	}
	if err == nil && why != "" {
		err = markAllOnce(ctx, log, why)
	}
	if err != nil {
		return fmt.Errorf("see whether the log is a copy: %w", err)
	}
	if identity != "" && identity != cachedIdentity(ctx, log, cacheHome) {
		cacheIdentity(ctx, log, cacheHome, identity)
	}
	return nil
}

// findEvidence returns a log's identity, and a sentence that says why the log is a copy, if it is one.
func findEvidence(ctx context.Context, log eventlog.Log) (identity, why string, err error) {
	if identity, err = identityOf(ctx, log); err != nil {
		return "", "", err
	}
	if home := cachedIdentity(ctx, log, cacheHome); identity != "" && home != "" && home != identity {
		return identity, fmt.Sprintf("The log was copied from %s to %s.", home, identity), nil
	}
	latest := highWaterMark(log)
	if latest.Seq == 0 {
		return identity, "", nil
	}
	for record, err := range log.Read(ctx, latest.Session, latest.Seq-1) {
		if latest.Is(record.Head) || errors.Is(err, eventlog.ErrPruned) || errors.Is(err, eventlog.ErrDamaged) {
			return identity, "", nil
		}
		if err != nil && !errors.Is(err, eventlog.ErrNotFound) {
			return "", "", err
		}
		break
	}
	return identity, fmt.Sprintf("The log was overwritten with one that lacks the event %x.", latest.HashStart), nil
}

// Inherit lets a new file replace an old one without counting as a copy, unless the old one was a copy itself.
func Inherit(ctx context.Context, old, successor eventlog.Log) error {
	was, why, err := findEvidence(ctx, old)
	if err == nil && why != "" {
		err = markAllOnce(ctx, successor, why)
	}
	if err != nil {
		return err
	}
	now, err := identityOf(ctx, successor)
	if cachedIdentity(ctx, old, cacheHome) != "" {
		cacheIdentity(ctx, successor, cacheHome, now)
	}
	if agents := vettedAgents(ctx, old, was); agents != "" {
		cacheIdentity(ctx, successor, cacheVetted, now+"\n"+agents)
	}
	return err
}
