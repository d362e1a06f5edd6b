package upkeep

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/copymark"
	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/attach"
)

// ErrNotErased means that [Erase] has left something of what was selected. Its [Pruning] says what has gone and what
// stays.
var ErrNotErased = errors.New("not everything was erased")

// EraseOption changes what [Erase] does.
type EraseOption int

// CancelUnfinished has [Erase] cancel the selected sessions that are running, waiting or paused, so that they can go too.
// A call that is running has its context ended, and no record stays of whether it took effect. The selection must have
// Sessions or Labels, and no IdleSince.
const CancelUnfinished EraseOption = 1

// maxRounds bounds how often Erase starts again because the selected sessions have changed.
const maxRounds = 16

// Erase is [Prune] for a log that is open: an [eventlog.File], an [eventlog.Attached] or a [Database]. Other sessions go
// on meanwhile. A file is written anew, and appends wait only while the new file is put in place. Until then, an append to
// a session that is being erased fails with [eventlog.ErrBusy].
//
// If the selection has Sessions or Labels, a nil error means that the log has no such session any more, not even one that
// began during the call. If one has to stay because it is unfinished or damaged, or if a fork or a recalled memo keeps a
// copy of the text, the others are erased and the error is an [ErrNotErased]. A selection by time alone removes what it
// can, and only lists the rest.
//
// With any error, the result has what has gone. It is safe to call Erase again, and from several goroutines or processes.
func Erase(ctx context.Context, log eventlog.Log, selection Selection, options ...EraseOption) (Pruning, error) {
	e, err := newErasure(log, selection, options)
	if err != nil {
		return Pruning{}, err
	}
	for range maxRounds {
		switch finished, err := e.round(ctx); {
		case finished:
			return e.done, e.leftovers()
		case err != nil && !errors.Is(err, eventlog.ErrConflict):
			return e.done, err
		}
	}
	return e.done, fmt.Errorf("%w: the selected sessions are %w, and keep changing; stop what writes to them, and erase again",
		ErrNotErased, eventlog.ErrBusy)
}

// erasure is one call of [Erase].
type erasure struct {
	log       eventlog.Upkeep
	selection Selection
	canceller *canceller // nil unless unfinished sessions are to be cancelled
	done      Pruning
}

func newErasure(log eventlog.Log, selection Selection, options []EraseOption) (*erasure, error) {
	if err := selection.Validate(); err != nil {
		return nil, err
	}
	e := &erasure{selection: selection}
	_, isFile := storage.EngineOf(log).(storage.Eraser)
	_, isDatabase := log.(Database)
	if e.log, _ = log.(eventlog.Upkeep); e.log == nil || !isFile && !isDatabase {
		return nil, eventlog.Invalid(fmt.Errorf("a log of type %T cannot be erased from: pass the one that Open or Attach returned", log))
	}
	for _, option := range options {
		switch {
		case option != CancelUnfinished:
			return nil, eventlog.Invalid(fmt.Errorf("there is no erase option %d", option))
		case !selection.names() || !selection.IdleSince.IsZero(): // a session is not idle once it has been cancelled
			return nil, eventlog.Invalid(errors.New("unfinished sessions are cancelled only by id or label, and not by how long they have been idle"))
		}
		e.canceller = &canceller{log: e.log, stuck: map[string]bool{}}
	}
	return e, nil
}

// round prunes once, and then looks at the log again. It reports whether there is nothing more that it could do.
func (e *erasure) round(ctx context.Context) (finished bool, err error) {
	if e.canceller != nil {
		if err := e.canceller.cancelSelected(ctx, e.selection); err != nil {
			return false, err
		}
	}
	pruned, err := e.prune(ctx)
	if e.done.add(pruned); err != nil || !e.selection.names() {
		return err == nil, err
	}
	p, left, err := planPrune(ctx, e.log, e.selection)
	if err != nil {
		return false, err
	}
	e.done.add(Pruning{Kept: append(left.Kept, p.unjudged()...), Forks: left.Forks, Undated: left.Undated})
	// Memos that have been forgotten since are no part of the request, and a busy service may never be without one.
	more := len(left.Families) > 0 || slices.ContainsFunc(left.Memos, func(m ErasedMemo) bool { return !m.Forgotten })
	return !more && (e.canceller == nil || len(e.canceller.toCancel(p)) == 0), nil
}

func (e *erasure) prune(ctx context.Context) (Pruning, error) {
	if db, ok := e.log.(Database); ok {
		return PruneDatabase(ctx, db, e.selection)
	}
	file := storage.EngineOf(e.log).(storage.Eraser)
	if err := file.Erase(ctx, nil); err != nil {
		if attached, ok := file.(*attach.Log); ok && errors.Is(err, eventlog.ErrBusy) { // no service has the log open
			return Prune(ctx, attached.Name, e.selection)
		}
		return Pruning{}, err
	}
	plan, err := PlanPrune(ctx, e.log, e.selection)
	if err != nil || len(plan.Families)+len(plan.Memos) == 0 {
		return plan, err
	}
	replacements, err := plan.replacements(ctx, e.log)
	if err == nil {
		// The erasure moves the file's high-water mark, so what the old mark shows must be acted on first.
		err = copymark.Detect(ctx, e.log)
	}
	if err == nil {
		err = file.Erase(ctx, replacements)
	}
	if errors.Is(err, eventlog.ErrBusy) { // the process that had the log open has gone, so the next round does the work
		err = fmt.Errorf("%w: %w", eventlog.ErrConflict, err)
	}
	if err != nil {
		return Pruning{}, err
	}
	return plan, nil
}

// replacements puts a plan in the terms of the file's engine.
func (p *Pruning) replacements(ctx context.Context, log eventlog.Log) (all []storage.Replacement, err error) {
	for _, family := range p.Families {
		for _, t := range tombstones(family) {
			_, sealed, err := t.Seal()
			if err != nil {
				return nil, err
			}
			all = append(all, storage.Replacement{Was: t.Stream, Records: storage.Records(sealed)})
		}
	}
	for memory, ids := range p.erasures() {
		was, kept, err := readWithoutMemos(ctx, log, memory, ids)
		if err != nil {
			return nil, err
		}
		// The engine writes the closing event itself, after whatever is remembered meanwhile.
		all = append(all, storage.Replacement{Was: was, Records: storage.Records(kept[:len(kept)-1])})
	}
	return all, nil
}

// add takes in a later round. What stays is as that round found it, and no longer includes what that round has erased.
func (p *Pruning) add(later Pruning) {
	p.Families, p.Memos = append(p.Families, later.Families...), append(p.Memos, later.Memos...)
	p.Kept, p.Undated = later.Kept, later.Undated
	for _, fork := range later.Forks {
		if !slices.Contains(p.Forks, fork) {
			p.Forks = append(p.Forks, fork)
		}
	}
	gone := map[string]bool{}
	for _, stream := range slices.Concat(later.Families...) {
		gone[stream.Session] = true
	}
	p.Forks = slices.DeleteFunc(p.Forks, func(f Fork) bool { return gone[f.Session] })
	for i := range p.Memos {
		p.Memos[i].CopiedIn = slices.DeleteFunc(p.Memos[i].CopiedIn, func(session string) bool { return gone[session] })
	}
}

// leftovers returns an [ErrNotErased] if text of the sessions that were asked for is still in the log.
func (e *erasure) leftovers() error {
	const maxNamed = 5
	var left []string
	for _, r := range e.done.Kept {
		left = append(left, fmt.Sprintf("%s stays: %s", r.Session, r.Reason))
	}
	for _, f := range e.done.Forks {
		left = append(left, fmt.Sprintf("%s is a fork of %s, and has a copy of its turns", f.Session, f.Of))
	}
	for _, m := range e.done.Memos {
		if len(m.CopiedIn) > 0 && !m.Forgotten {
			left = append(left, fmt.Sprintf("%s has a copy of memo %s", m.CopiedIn[0], m.ID))
		}
	}
	if len(left) == 0 || !e.selection.names() {
		return nil
	}
	if len(left) > maxNamed {
		left = append(left[:maxNamed], fmt.Sprintf("and %d more", len(left)-maxNamed))
	}
	return fmt.Errorf("%w: %s", ErrNotErased, strings.Join(left, "; "))
}
