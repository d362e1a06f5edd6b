package eventlog

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json"

	"github.com/agentlog/agentlog/eventlog/internal/filemeta"
)

// A copy that other tools make carries no mark, so a log keeps two pieces of evidence. Inside the log is the identity of
// the file or table that it was last used in, which a copy elsewhere does not have. Outside it, on the file, is the latest
// event that started a write, which an older copy that is written over the file does not hold.

// These entries of a log's cache begin with an identity. If they are lost, a copy only goes unnoticed.
const (
	cacheHome   = "home"
	cacheVetted = "vetted"
)

// inFile is a log in a file, whether it is open or attached.
type inFile interface{ resolvedPath() string }

func (p place) resolvedPath() string { return p.resolved }

// identityOf is empty for a log whose storage cannot be told from a copy of it.
func identityOf(ctx context.Context, log Log) (string, error) {
	switch log := log.(type) {
	case inFile:
		return filemeta.Identity(log.resolvedPath()), nil
	case interface {
		Identity(context.Context) (string, error)
	}:
		return log.Identity(ctx)
	}
	return "", nil
}

func cachedIdentity(ctx context.Context, log Log, name string) string {
	return string(log.Cache().Get(ctx, name, markStream(AllSessions)))
}

func cacheIdentity(ctx context.Context, log Log, name, identity string) {
	log.Cache().Put(ctx, name, markStream(AllSessions), []byte(identity))
}

// NoticeCopy marks all sessions, as [MarkCopy] does, if the log has been copied or put back since it was last used.
// A runtime or an operator calls it before it first writes. docs/operating.md says which copies it cannot notice.
func NoticeCopy(ctx context.Context, log Log) error {
	identity, why, err := whyCopy(ctx, log)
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

// whyCopy returns a log's identity, and the evidence that the log is a copy, if there is any.
func whyCopy(ctx context.Context, log Log) (identity, why string, err error) {
	if identity, err = identityOf(ctx, log); err != nil {
		return "", "", err
	}
	if home := cachedIdentity(ctx, log, cacheHome); identity != "" && home != "" && home != identity {
		return identity, fmt.Sprintf("The log was copied from %s to %s.", home, identity), nil
	}
	var latest Stream
	if file, ok := log.(inFile); !ok || json.Unmarshal(filemeta.Note(file.resolvedPath()), &latest) != nil || latest.Head.Seq == 0 {
		return identity, "", nil
	}
	for record, err := range log.Read(ctx, latest.Session, latest.Head.Seq-1) {
		if record.Head == latest.Head || errors.Is(err, ErrPruned) || errors.Is(err, ErrDamaged) {
			return identity, "", nil
		}
		if err != nil && !errors.Is(err, ErrNotFound) {
			return "", "", err
		}
		break
	}
	return identity, fmt.Sprintf("The log was overwritten with one that lacks the event %s.", latest.Head.Hash), nil
}

// Witness notes on a log's file, outside its content, how far the log has come, so that [NoticeCopy] can tell when an
// older copy is written over the file. A runtime calls it before each write. With any other log it does nothing.
func Witness(log Log) {
	if file, ok := log.(interface{ witness() }); ok {
		file.witness()
	}
}

// reached is the latest append to a file, and the latest that has been noted on it.
type reached struct {
	latest atomic.Pointer[Stream]
	noting sync.Mutex
	noted  *Stream
}

// witness writes one note for all the sessions that have shared a commit.
func (f *File) witness() {
	f.reached.noting.Lock()
	defer f.reached.noting.Unlock()
	if latest := f.reached.latest.Load(); latest != f.reached.noted {
		note, _ := json.Marshal(latest) // a stream is plain data
		filemeta.SetNote(f.resolved, note)
		f.reached.noted = latest
	}
}

// VetOnce calls vet, unless that has succeeded for the agent with this very file or database, and not just with a copy of it.
// It is for a program that looks a log over for others' sessions when it first meets it.
func VetOnce(ctx context.Context, log Log, agent string, vet func() error) error {
	identity, err := identityOf(ctx, log)
	if err != nil {
		return err
	}
	agents, entry := vettedAgents(ctx, log, identity), strconv.Quote(agent)+"\n"
	if strings.Contains("\n"+agents, "\n"+entry) {
		return nil
	}
	if err := vet(); err != nil {
		return err
	}
	cacheIdentity(ctx, log, cacheVetted, identity+"\n"+agents+entry)
	return nil
}

// vettedAgents has a line for each.
func vettedAgents(ctx context.Context, log Log, identity string) string {
	if agents, same := strings.CutPrefix(cachedIdentity(ctx, log, cacheVetted), identity+"\n"); same && identity != "" {
		return agents
	}
	return ""
}

// succeed has a new file take the place of an old one without counting as a copy, unless the old one was a copy itself.
func succeed(ctx context.Context, old, heir Log) error {
	was, why, err := whyCopy(ctx, old)
	if err == nil && why != "" {
		err = markAllOnce(ctx, heir, why)
	}
	if err != nil {
		return err
	}
	now, err := identityOf(ctx, heir)
	if cachedIdentity(ctx, old, cacheHome) != "" {
		cacheIdentity(ctx, heir, cacheHome, now)
	}
	if agents := vettedAgents(ctx, old, was); agents != "" {
		cacheIdentity(ctx, heir, cacheVetted, now+"\n"+agents)
	}
	return err
}
