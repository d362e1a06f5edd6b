package lookcmd

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"os"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/cli"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/source"
)

// sessionRef is an operand that names one session: an id to look for in the sources, or a file that holds no other.
type sessionRef struct {
	operand string
	sources []string
	// everyCopy considers all copies of the session, and not only the fullest.
	everyCopy bool
	// last takes the last match instead of the first, if several sources hold the id.
	last bool
}

func (ref sessionRef) isFile() bool {
	info, err := os.Stat(ref.operand)
	return err == nil && !info.IsDir() && len(ref.sources) == 0
}

// location says where a session was found.
type location struct {
	file string
	// doubtful is set if a file that could not be read may hold a later session with the id.
	doubtful bool
}

// readSession finds the session, and returns what read makes of its events.
func readSession[T any](
	ctx context.Context, env *cli.Env, ref sessionRef, read func(string, iter.Seq2[eventlog.Event, error]) (*T, error),
) (result *T, at location, err error) {
	paths, ids := ref.sources, []string{ref.operand}
	if ref.isFile() {
		paths, ids = []string{ref.operand}, nil
	}
	set, err := env.Sources.Open(ctx, paths, cli.Filter{}, "searching")
	if err != nil {
		return nil, at, err
	}
	if set.Filter.Sessions = ids; !ref.everyCopy {
		set.Copies = source.FullestCopy
	}
	notes, err := source.Each(ctx, set, func(r *source.Recording) (err error) {
		if ids == nil && result != nil {
			return fmt.Errorf("%s holds more than one session; give an id, and the file after it: agentlog list %[1]s has the ids", ref.operand)
		}
		if result, err = read(r.ID, r.Events(ctx)); err != nil {
			return source.Note{File: r.Source, Err: err}
		}
		if at.file = r.Source; ids != nil && !ref.last {
			return source.ErrStop
		}
		return nil
	})
	sessions := 0
	if ids != nil && !ref.last { // The search stopped at the first match, so it knows only some of the broken files.
		notes = source.Notes{Warnings: notes.Warnings}
	} else if ids != nil && result != nil {
		notes, sessions = source.Notes{Warnings: notes.Warnings, Broken: notes.Broken}, 1
	}
	at.doubtful = len(notes.Broken) > 0
	if err := env.Sources.Finish(notes, sessions, err); err != nil || result == nil {
		return nil, at, cmp.Or(err, fmt.Errorf("%q: %w", ref.operand, eventlog.ErrNotFound))
	}
	return result, at, nil
}
