package main

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"os"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/source"
)

// pick is how an operand names one session: by its id, in the sources, or as a file that holds no other.
type pick struct {
	operand string
	sources []string
	// everyCopy lets a shorter copy of the session be picked.
	everyCopy bool
	// last takes the last session with the id, if several sources have one, and not the first.
	last bool
}

func (p pick) isFile() bool {
	info, err := os.Stat(p.operand)
	return err == nil && !info.IsDir() && len(p.sources) == 0
}

// pickedAt is where a picked session is.
type pickedAt struct {
	file string
	// doubtful is set if a file that could not be read may have a later session with the id.
	doubtful bool
}

// readPicked returns what read makes of the session, and where it is.
func readPicked[T any](ctx context.Context, a *app, p pick, read func(string, iter.Seq2[eventlog.Event, error]) (*T, error)) (made *T, at pickedAt, err error) {
	paths, ids := p.sources, []string{p.operand}
	if p.isFile() {
		paths, ids = []string{p.operand}, nil
	}
	set, err := a.sources(ctx, paths, "searching")
	if err != nil {
		return nil, at, err
	}
	if set.Filter.Sessions = ids; !p.everyCopy {
		set.Copies = source.FullestCopy
	}
	notes, err := source.Each(ctx, set, func(r *source.Recording) (err error) {
		if ids == nil && made != nil {
			return fmt.Errorf("%s holds more than one session; give an id, and the file after it: agentlog list %[1]s has the ids", p.operand)
		}
		if made, err = read(r.ID, r.Events(ctx)); err != nil {
			return source.Note{File: r.Source, Err: err}
		}
		if at.file = r.Source; ids != nil && !p.last {
			return source.ErrStop
		}
		return nil
	})
	sessions := 0
	if ids != nil && !p.last { // the search has stopped short, and so knows only some of the broken files
		notes = source.Notes{Warnings: notes.Warnings}
	} else if ids != nil && made != nil {
		notes, sessions = source.Notes{Warnings: notes.Warnings, Broken: notes.Broken}, 1
	}
	at.doubtful = len(notes.Broken) > 0
	if err := a.tell(notes, sessions, err); err != nil || made == nil {
		return nil, at, cmp.Or(err, fmt.Errorf("%q: %w", p.operand, eventlog.ErrNotFound))
	}
	return made, at, nil
}
