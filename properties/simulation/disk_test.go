package simulation

import (
	"context"
	"errors"
	"iter"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
)

// disk is what outlasts a crash. Its calls do not overlap.
type disk interface {
	append(session string, after eventlog.Head, records []eventlog.Record) error
	read(session string, after uint64) ([]eventlog.Record, error)
	head(session string) (eventlog.Head, error)
	streams() ([]eventlog.Stream, error)
	get(name, session string) []byte
	put(name, session string, value []byte)
	reopen() error
}

// memoryDisk is the log in memory, with a cache that can be lost.
type memoryDisk struct {
	log   eventlog.Log
	cache map[[2]string][]byte
}

func newMemoryDisk() *memoryDisk {
	return &memoryDisk{log: logtest.Memory(), cache: map[[2]string][]byte{}}
}

func (m *memoryDisk) append(session string, after eventlog.Head, records []eventlog.Record) error {
	return m.log.Append(context.Background(), session, after, records)
}

func (m *memoryDisk) read(session string, after uint64) ([]eventlog.Record, error) {
	return collect(m.log.Read(context.Background(), session, after))
}

func (m *memoryDisk) head(session string) (eventlog.Head, error) {
	return m.log.Head(context.Background(), session)
}

func (m *memoryDisk) streams() ([]eventlog.Stream, error) {
	return collect(m.log.Sessions(context.Background()))
}

func (m *memoryDisk) get(name, session string) []byte { return m.cache[[2]string{name, session}] }

func (m *memoryDisk) put(name, session string, value []byte) {
	m.cache[[2]string{name, session}] = value
}

// reopen loses the cache, as a log may.
func (m *memoryDisk) reopen() error {
	clear(m.cache)
	return nil
}

// fileDisk is the product's file log. That listens on a socket, which would keep a synctest bubble from ever
// being idle, so it is used only from a goroutine outside the bubble.
type fileDisk struct {
	path string
	log  *eventlog.File
	jobs chan func()
	done chan struct{}
}

// openFileDisk must be called outside the bubble, and so must close.
func openFileDisk(path string) (*fileDisk, error) {
	log, err := eventlog.Open(path)
	if err != nil {
		return nil, err
	}
	f := &fileDisk{path: path, log: log, jobs: make(chan func()), done: make(chan struct{})}
	go func() {
		for job := range f.jobs {
			job()
			f.done <- struct{}{}
		}
	}()
	return f, nil
}

func (f *fileDisk) close() error {
	close(f.jobs)
	return errors.Join(f.log.Check(context.Background()), f.log.Close())
}

func (f *fileDisk) outside(job func(context.Context)) {
	f.jobs <- func() { job(context.Background()) }
	<-f.done
}

func (f *fileDisk) append(session string, after eventlog.Head, records []eventlog.Record) (err error) {
	f.outside(func(ctx context.Context) { err = f.log.Append(ctx, session, after, records) })
	return err
}

func (f *fileDisk) read(session string, after uint64) (records []eventlog.Record, err error) {
	f.outside(func(ctx context.Context) { records, err = collect(f.log.Read(ctx, session, after)) })
	return records, err
}

func (f *fileDisk) head(session string) (head eventlog.Head, err error) {
	f.outside(func(ctx context.Context) { head, err = f.log.Head(ctx, session) })
	return head, err
}

func (f *fileDisk) streams() (streams []eventlog.Stream, err error) {
	f.outside(func(ctx context.Context) { streams, err = collect(f.log.Sessions(ctx)) })
	return streams, err
}

func (f *fileDisk) get(name, session string) (value []byte) {
	f.outside(func(ctx context.Context) { value = f.log.Cache().Get(ctx, name, session) })
	return value
}

func (f *fileDisk) put(name, session string, value []byte) {
	f.outside(func(ctx context.Context) { f.log.Cache().Put(ctx, name, session, value) })
}

func (f *fileDisk) reopen() (err error) {
	f.outside(func(context.Context) {
		if err = f.log.Close(); err == nil {
			f.log, err = eventlog.Open(f.path)
		}
	})
	return err
}

func collect[T any](items iter.Seq2[T, error]) (all []T, _ error) {
	for item, err := range items {
		if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, nil
}

// yielding is the reverse of collect.
func yielding[T any](all []T, err error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, item := range all {
			if !yield(item, nil) {
				return
			}
		}
		if err != nil {
			yield(*new(T), err)
		}
	}
}
