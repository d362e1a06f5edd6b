package source

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/transcript"
)

// sessionsPerUnit is how many of a log's sessions make one unit, which is enough to make handing them to a goroutine
// cheap.
const sessionsPerUnit = 16

// unit is what one goroutine works on: a transcript file, or some sessions of a log.
type unit struct {
	file    file
	share   float64 // of the file
	bytes   int64   // that loading reads into memory
	load    func() (recordings []*Recording, warnings []error, err error)
	release func() // if set, called once this unit and all before it have been used
}

// noteUnit returns a unit that has no sessions, and only reports a warning or an error.
func noteUnit(f file, warning, err error) unit {
	return unit{file: f, load: func() (_ []*Recording, warnings []error, _ error) {
		if warning != nil {
			warnings = append(warnings, warning)
		}
		return nil, warnings, err
	}}
}

// fileUnits emits the units of one file, whatever kind it is.
func (s *Set) fileUnits(ctx context.Context, f file, wanted selection, emit func(unit)) {
	if f.rollouts != nil {
		s.threadUnits(ctx, f, wanted, emit)
		return
	}
	if f.log != nil {
		s.logUnits(ctx, f, wanted, emit)
		return
	}
	switch p, err := f.preview(); {
	case err != nil:
		emit(noteUnit(f, nil, cause(err)))
	case p.isLog || f.isLog:
		s.logFileUnits(ctx, f, wanted, emit)
	case !p.mayBeTranscript:
		emit(noteUnit(f, nil, fmt.Errorf("%w: it is not a log, and does not begin with { or [", transcript.ErrNotTranscript)))
	default:
		u := unit{file: f, share: 1, bytes: p.size, load: func() ([]*Recording, []error, error) { return s.parse(f, p) }}
		if p.content != nil {
			u.release = p.content.close // Work that has been stopped does not load it.
		}
		emit(u)
	}
}

func (s *Set) parse(f file, p preview) (recordings []*Recording, warnings []error, err error) {
	parsed, err := s.read(f, p.content, transcript.Options{Size: p.size, Skim: s.Skim})
	if err != nil {
		return nil, nil, err
	}
	for _, session := range parsed.Sessions {
		r := &Recording{ID: session.ID, Source: f.path, parsed: session}
		if session.Skimmed {
			r.readWhole = func() (transcript.Session, error) { return s.readAgain(f, p.size, session.ID) }
		}
		recordings = append(recordings, r)
	}
	return recordings, parsed.Warnings, nil
}

// read parses a file's content, which it opens if it is nil, and closes.
func (s *Set) read(f file, c *content, options transcript.Options) (_ *transcript.File, err error) {
	if c == nil {
		if c, err = f.open(); err != nil {
			return nil, cause(err)
		}
	}
	defer c.close()
	parsed, err := transcript.Read(c, options)
	if errors.Is(err, transcript.ErrCannotSkim) {
		return s.read(f, nil, transcript.Options{Size: options.Size})
	} else if err != nil {
		return nil, cause(err)
	}
	for _, session := range parsed.Sessions {
		s.outcomes.label(f.path, session)
	}
	return parsed, nil
}

// readAgain returns the whole of a session that was skimmed.
func (s *Set) readAgain(f file, size int64, id string) (transcript.Session, error) {
	parsed, err := s.read(f, nil, transcript.Options{Size: size})
	if err != nil {
		return transcript.Session{}, err
	}
	for _, session := range parsed.Sessions {
		if session.ID == id {
			return session, nil
		}
	}
	return transcript.Session{}, fmt.Errorf("%q: %w", id, eventlog.ErrNotFound)
}

func (s *Set) logFileUnits(ctx context.Context, f file, wanted selection, emit func(unit)) {
	log, err := eventlog.Attach(f.path)
	if errors.Is(err, eventlog.ErrNotLog) && !f.named {
		err = fmt.Errorf("%w: it is some other bbolt file", transcript.ErrNotTranscript)
	}
	if err != nil {
		emit(noteUnit(f, nil, err))
		return
	}
	last := noteUnit(f, log.Warning(), nil)
	if s.CheckFiles {
		err = log.Check(ctx)
		last = noteUnit(f, nil, err)
	}
	f.log = log
	s.logUnits(ctx, f, wanted, emit)
	last.release = func() { _ = log.Close() } // it was only read
	emit(last)
}

func (s *Set) logUnits(ctx context.Context, f file, wanted selection, emit func(unit)) {
	var listed []eventlog.Stream
	flush := func() {
		for page := range slices.Chunk(listed, sessionsPerUnit) {
			share := float64(len(page)) / float64(len(listed))
			if s.NewestFirst {
				share = 0 // the total is not known
			}
			if ctx.Err() == nil {
				emit(unit{file: f, share: share, load: func() ([]*Recording, []error, error) { return f.recordings(page), nil, nil }})
			}
		}
		listed = nil
	}
	size := 1 // A unit is delivered whole, so the first ones are small for whoever waits to see the newest sessions.
	for stream, err := range s.streams(ctx, f, wanted) {
		if err != nil {
			emit(noteUnit(f, nil, err))
		} else if wanted.has(stream.Session) {
			listed = append(listed, stream)
		}
		if s.NewestFirst && len(listed) == size {
			flush()
			size = min(size+1, sessionsPerUnit)
		}
	}
	if !s.NewestFirst {
		slices.Reverse(listed)
	}
	flush()
}

// streams lists a log's sessions. It avoids the listing if only one session is wanted and its whole id is known.
func (s *Set) streams(ctx context.Context, f file, wanted selection) iter.Seq2[eventlog.Stream, error] {
	if len(wanted.names) == 1 {
		head, err := f.log.Head(ctx, wanted.names[0])
		only := []eventlog.Stream{{Session: wanted.names[0], Head: head}}
		if err == nil && head.Seq > 0 && s.judge(ctx, f.recordings(only)[0]) == admitted {
			return yieldAll(only, nil)
		}
	}
	return f.log.Sessions(ctx)
}

// recordings makes the recordings of one page of a log, so that their summaries are not kept for the whole log.
func (f file) recordings(streams []eventlog.Stream) (page []*Recording) {
	for _, stream := range streams {
		page = append(page, &Recording{ID: stream.Session, Source: f.path, log: f.log, head: stream.Head})
	}
	return page
}
