package source

import (
	"context"
	"errors"
	"maps"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/agentlog/agentlog/projector"
)

// maxBytesInFlight bounds the files that are in memory together. No file counts for more than half of it, so that two
// cores are busy however large the files are.
const maxBytesInFlight = 32 << 20

// unitsAhead lets the other cores continue through small files while one core reads a large file that must be delivered
// first.
const unitsAhead = 128

// ErrStop is what a function returns to end [Map] or [Each] early, and without an error.
var ErrStop = errors.New("stop")

// Each calls use with each session of the set, in order. An error from use ends the work, unless [Recording.Broken]
// made it.
func Each(ctx context.Context, s *Set, use func(*Recording) error) (Notes, error) {
	return Map(ctx, s, func(r *Recording) *Recording { return r }, use)
}

// Map calls work with each session of the set, on as many goroutines as there are cores. It calls use with each result,
// in order, on the caller's goroutine. A file that cannot be read is noted, and the work goes on.
func Map[T any](ctx context.Context, s *Set, work func(*Recording) T, use func(T) error) (Notes, error) {
	wanted, missing, err := s.selectSessions(ctx)
	if err != nil {
		return Notes{}, err
	}
	notes, err := mapWanted(ctx, s, wanted, work, use)
	notes.Warnings = append(notes.Warnings, missing...)
	return notes, err
}

// selectSessions decides which sessions to read, and warns of any children of theirs that the set lacks.
func (s *Set) selectSessions(ctx context.Context) (wanted selection, missing []Note, err error) {
	scanner := *s
	if s.Copies != AllCopies && s.Several() {
		scanner.sourcesByID = sourcesByID{}
	}
	if wanted = everything; len(s.Filter.Sessions) > 0 {
		var ids map[string]bool
		ids, missing, err = scanner.namedSessions(ctx)
		wanted = selection{has: func(id string) bool { return ids[id] }, names: slices.Collect(maps.Keys(ids))}
	} else if scanner.sourcesByID != nil {
		_, err = scanner.scan(ctx, everything, func(scanned) {})
	}
	if named, has := wanted.has, s.Filter.HasID; has != nil {
		wanted.has = func(id string) bool { return named(id) && has(id) }
	}
	if err == nil && scanner.sourcesByID != nil {
		wanted.skip, err = scanner.redundantCopies(ctx, wanted)
	}
	return wanted, missing, err
}

// Summaries is [Each] with each session's summary, which is made in parallel. A session that has none is noted as broken.
func Summaries(ctx context.Context, s *Set, use func(*Recording, projector.Summary) error) (Notes, error) {
	type summarized struct {
		*Recording
		err error
	}
	skimmed := *s
	skimmed.Skim = true
	return Map(ctx, &skimmed, func(r *Recording) summarized {
		_, err := r.Summary(ctx)
		return summarized{r, err}
	}, func(r summarized) error {
		if r.err != nil {
			return r.Broken(r.err)
		}
		return use(r.Recording, *r.summary)
	})
}

// mapWanted is [Map] for the sessions that have been selected.
func mapWanted[T any](ctx context.Context, s *Set, wanted selection, work func(*Recording) T, use func(T) error) (Notes, error) {
	p := pipeline[T]{
		set: s, wanted: wanted, work: work, memory: semaphore.NewWeighted(maxBytesInFlight),
		workers: runtime.GOMAXPROCS(0), todo: make(chan *job[T]), jobs: make(chan *job[T], unitsAhead),
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var running sync.WaitGroup
	running.Go(func() { p.produce(ctx) })
	for range p.workers {
		running.Go(func() {
			for j := range p.todo {
				p.run(ctx, j)
			}
		})
	}
	notes := p.consume(ctx, cancel, use)
	running.Wait()
	if err := context.Cause(ctx); !errors.Is(err, ErrStop) {
		return notes, err
	}
	return notes, nil
}

// pipeline runs one pass over a set. One goroutine produces jobs, workers run them, and the caller consumes them in
// order.
type pipeline[T any] struct {
	set     *Set
	wanted  selection
	work    func(*Recording) T
	memory  *semaphore.Weighted
	workers int
	todo    chan *job[T] // for the next worker that is free
	jobs    chan *job[T] // in order, finished or not
}

// job is one unit of a set being worked on.
type job[T any] struct {
	unit
	done     chan struct{}
	results  []T
	warnings []error
	undated  int
	err      error
}

func (p *pipeline[T]) produce(ctx context.Context) {
	defer close(p.jobs)
	defer close(p.todo)
	for i := 0; i < len(p.set.files) && ctx.Err() == nil; i++ {
		p.set.fileUnits(ctx, p.set.files[i], p.wanted, func(u unit) { p.start(ctx, u) })
	}
}

func (p *pipeline[T]) start(ctx context.Context, u unit) {
	j := &job[T]{unit: u, done: make(chan struct{})}
	if j.bytes = min(u.bytes, maxBytesInFlight/2); u.file.log != nil { // A few pages for each core are enough.
		j.bytes = int64(maxBytesInFlight / (4 * p.workers))
	}
	if p.memory.Acquire(ctx, j.bytes) != nil {
		j.bytes = 0
	}
	p.todo <- j
	p.jobs <- j
}

func (p *pipeline[T]) run(ctx context.Context, j *job[T]) {
	defer close(j.done)
	var recordings []*Recording
	if ctx.Err() == nil {
		recordings, j.warnings, j.err = j.load()
	}
	for _, r := range recordings {
		if ctx.Err() != nil || !p.wanted.has(r.ID) || p.wanted.skip[location{r.Source, r.ID}] {
			continue
		}
		switch p.set.judge(ctx, r) {
		case admitted:
			j.results = append(j.results, p.work(r))
		case undated:
			j.undated++
		}
	}
}

// consume takes every job even after a stop, since each may have something to release.
func (p *pipeline[T]) consume(ctx context.Context, stop context.CancelCauseFunc, use func(T) error) (notes Notes) {
	for _, note := range p.set.unreadable {
		notes.add(note, false)
	}
	var total, done float64
	for _, f := range p.set.files {
		total += float64(f.size)
	}
	for j := range p.jobs {
		<-j.done
		if ctx.Err() == nil {
			notes.Undated += j.undated
			notes.add(Note{j.file.path, j.err}, j.file.named)
			for _, warning := range j.warnings {
				notes.Warnings = append(notes.Warnings, Note{j.file.path, warning})
			}
		}
		for i := 0; i < len(j.results) && ctx.Err() == nil; i++ {
			err := use(j.results[i])
			if b, is := errors.AsType[brokenError](err); is {
				notes.Broken = append(notes.Broken, b.Note)
			} else if err != nil {
				stop(err)
			}
		}
		p.memory.Release(j.bytes)
		if j.release != nil {
			j.release()
		}
		done += j.share * float64(j.file.size)
		if p.set.Progress != nil && total > 0 {
			p.set.Progress(done / total)
		}
	}
	return notes
}
