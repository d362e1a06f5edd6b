package storage

import (
	"context"
	"iter"
)

// Engine is eventlog.Upkeep in terms of this package's [Record]. That interface documents the methods.
type Engine interface {
	Append(ctx context.Context, session string, after Head, records []Record) error
	Read(ctx context.Context, session string, after uint64) iter.Seq2[Record, error]
	Head(ctx context.Context, session string) (Head, error)
	Sessions(ctx context.Context) iter.Seq2[Stream, error]
	Watch(ctx context.Context, session string) (<-chan Head, error)
	Changes(ctx context.Context) (<-chan Change, error)
	Lease(ctx context.Context, session string) (held context.Context, release func(), err error)
	Cache() Cache
	Heads(ctx context.Context) ([]Stream, error)
	Identity(ctx context.Context) (string, error)
}

// Cache is documented as eventlog.Cache.
type Cache interface {
	Get(ctx context.Context, name, session string) []byte
	Put(ctx context.Context, name, session string, value []byte)
}

// recordType is any type that is laid out like [Record].
type recordType interface {
	~struct {
		Head
		Data []byte
	}
}

// engine lets [Adapter] embed an Engine without exporting the field.
type engine = Engine

// Adapter turns an [Engine] into an eventlog.Upkeep, with eventlog.Record as R. That type has a Decode method, which
// needs the vocabulary, so it cannot be an alias of [Record], and records are converted on the way in and out.
type Adapter[R recordType] struct{ engine }

// Adapt wraps an engine.
func Adapt[R recordType](e Engine) Adapter[R] { return Adapter[R]{e} }

// Append implements eventlog.Log.
func (a Adapter[R]) Append(ctx context.Context, session string, after Head, records []R) error {
	return a.engine.Append(ctx, session, after, Records(records))
}

// Read implements eventlog.Log.
func (a Adapter[R]) Read(ctx context.Context, session string, after uint64) iter.Seq2[R, error] {
	return RecordsAs[R](a.engine.Read(ctx, session, after))
}

func (a Adapter[R]) unwrap() Engine { return a.engine }

// EngineOf returns the engine behind a log that is or embeds an [Adapter], and nil for any other log.
func EngineOf(log any) Engine {
	if adapter, ok := log.(interface{ unwrap() Engine }); ok {
		return adapter.unwrap()
	}
	return nil
}

// Records converts a slice of R. The result shares the records' data.
func Records[R recordType](records []R) []Record {
	converted := make([]Record, len(records))
	for i, r := range records {
		converted[i] = Record(r)
	}
	return converted
}

// RecordsAs converts a sequence of records to R.
func RecordsAs[R recordType](records iter.Seq2[Record, error]) iter.Seq2[R, error] {
	return func(yield func(R, error) bool) {
		for r, err := range records {
			if !yield(R(r), err) {
				return
			}
		}
	}
}
