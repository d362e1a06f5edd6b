package postgres

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"math"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/storage/runs"
)

// These bound one statement, which ends before any of its rows is yielded.
const (
	pageBytes    = 1 << 20
	pageRuns     = 1024
	pageSessions = 1024
)

// storedHead is a head as its columns have it.
type storedHead struct {
	Seq  uint64
	Hash []byte
}

// head converts the columns. A hash of the wrong length becomes one that matches no chain.
func (s storedHead) head() (h eventlog.Head) {
	h.Seq = s.Seq
	if len(s.Hash) == len(h.Hash) {
		copy(h.Hash[:], s.Hash)
	}
	return h
}

type sessionRow struct {
	Ordinal int64
	ID      string
	storedHead
}

type headRequest struct {
	session string
	head    eventlog.Head
}

// Head implements [eventlog.Log]. Concurrent calls share a statement, which begins only after each of them was made.
func (l *Log) Head(ctx context.Context, session string) (eventlog.Head, error) {
	if eventlog.CheckSessionID(session) != nil { // the database would refuse some of those
		return eventlog.Head{}, l.checkOpen(ctx)
	}
	req := &headRequest{session: session}
	done, err := l.heads.submit(ctx, req, 0)
	if err != nil {
		return eventlog.Head{}, err
	}
	select {
	case err := <-done:
		return req.head, err
	case <-ctx.Done():
		return eventlog.Head{}, ctx.Err()
	}
}

func (l *Log) readHeads(batch []*headRequest) error {
	ids, heads := []string(nil), map[string]eventlog.Head{}
	for _, req := range batch {
		if _, again := heads[req.session]; !again {
			ids, heads[req.session] = append(ids, req.session), eventlog.Head{}
		}
	}
	rows, err := query[sessionRow](l.lifetime, l, `select ordinal, id, seq, hash from {schema}.sessions where id = any($1::text[])`, ids)
	for _, row := range rows {
		heads[row.ID] = row.head()
	}
	for _, req := range batch {
		req.head = heads[req.session]
	}
	return err
}

// Sessions implements [eventlog.Log].
func (l *Log) Sessions(ctx context.Context) iter.Seq2[eventlog.Stream, error] {
	return func(yield func(eventlog.Stream, error) bool) {
		for before := int64(math.MaxInt64); ; {
			page, err := query[sessionRow](ctx, l, `select ordinal, id, seq, hash from {schema}.sessions where ordinal < $1 and seq > 0 order by ordinal desc limit $2`, before, pageSessions)
			if err != nil {
				yield(eventlog.Stream{}, err)
			}
			for _, row := range page {
				if before = row.Ordinal; !yield(eventlog.Stream{Session: row.ID, Head: row.head()}, nil) {
					return
				}
			}
			if len(page) < pageSessions {
				return
			}
		}
	}
}

// Read implements [eventlog.Log].
func (l *Log) Read(ctx context.Context, session string, after uint64) iter.Seq2[eventlog.Record, error] {
	return func(yield func(eventlog.Record, error) bool) {
		r := reader{log: l, session: session, after: min(after, math.MaxInt64)}
		err := r.read(ctx, yield)
		if errors.Is(err, eventlog.ErrDamaged) { // a session that was pruned during the read looks damaged
			err = cmp.Or(l.pruned(ctx, session), err)
		}
		if err != nil {
			yield(eventlog.Record{}, err)
		}
	}
}

// pruned returns an [eventlog.ErrPruned] if the session was pruned.
func (l *Log) pruned(ctx context.Context, session string) error {
	r := reader{log: l, session: session}
	if err := r.locate(ctx); errors.Is(err, eventlog.ErrPruned) {
		return err
	}
	return nil
}

type reader struct {
	log     *Log
	session string
	ordinal int64
	after   uint64
	at, end eventlog.Head
}

type runRow struct {
	storedHead
	Body []byte
}

// read begins with a small page, since many callers want only one event.
func (r *reader) read(ctx context.Context, yield func(eventlog.Record, error) bool) error {
	if err := r.locate(ctx); err != nil || r.end.Seq <= r.after {
		return err
	}
	const page = `select seq, hash, body from (
		select seq, hash, body, sum(octet_length(body)) over (order by seq) - octet_length(body) as before
		from (select seq, hash, body from {schema}.runs where session = $1 and seq > $2 and seq <= $3 order by seq limit $4) next
	) sized where before < $5 order by seq`
	for limit := 4; r.at.Seq < r.end.Seq; limit = min(16*limit, pageRuns) {
		rows, err := query[runRow](ctx, r.log, page, r.ordinal, r.at.Seq, r.end.Seq, limit, pageBytes)
		if err != nil {
			return err
		}
		if len(rows) == 0 {
			break
		}
		for _, row := range rows {
			records, err := r.unpack(ctx, row)
			if err != nil {
				return err
			}
			for _, record := range records {
				if record.Seq > r.after && !yield(record, nil) {
					return nil
				}
			}
		}
	}
	if r.at != r.end {
		return r.damage(fmt.Errorf("its head is event %d", r.end.Seq))
	}
	return nil
}

// locate finds the session's head, and the end of the last run that is not asked for.
func (r *reader) locate(ctx context.Context) error {
	type place struct {
		Ordinal           int64
		EndSeq, FromSeq   uint64
		EndHash, FromHash []byte
	}
	const statement = `select s.ordinal, s.seq, coalesce(r.seq, 0), s.hash, r.hash from {schema}.sessions s
		left join lateral (select seq, hash from {schema}.runs where session = s.ordinal and seq <= $2 order by seq desc limit 1) r on true where s.id = $1`
	if eventlog.CheckSessionID(r.session) != nil {
		return fmt.Errorf("session %.80q: %w", r.session, eventlog.ErrNotFound)
	}
	found, err := query[place](ctx, r.log, statement, r.session, r.after)
	if err == nil && len(found) == 0 {
		err = fmt.Errorf("session %s: %w", r.session, eventlog.ErrNotFound)
	} else if err == nil && found[0].EndSeq == 0 {
		err = fmt.Errorf("session %s %w", r.session, eventlog.ErrPruned)
	}
	if err != nil {
		return err
	}
	p := found[0]
	r.ordinal, r.end, r.at = p.Ordinal, storedHead{p.EndSeq, p.EndHash}.head(), storedHead{p.FromSeq, p.FromHash}.head()
	return nil
}

// unpack returns a run's records only if they all continue the chain.
func (r *reader) unpack(ctx context.Context, row runRow) (records []eventlog.Record, err error) {
	var unreachable error
	load := func(hash [sha256.Size]byte) ([]byte, error) {
		var blobs []struct{ Body []byte }
		if blobs, unreachable = query[struct{ Body []byte }](ctx, r.log, `select body from {schema}.blobs where hash = $1`, hash[:]); len(blobs) == 0 {
			return nil, fmt.Errorf("shared content %.12s is missing", eventlog.Hash(hash))
		}
		return runs.Decompress(blobs[0].Body)
	}
	at := r.at
	err = runs.Read(row.Body, load, func(event []byte) {
		at = at.Next(r.session, event)
		records = append(records, eventlog.Record{Head: at, Data: event})
	})
	switch {
	case unreachable != nil:
		return nil, unreachable
	case err == nil && at != row.head():
		err = fmt.Errorf("the events up to %d do not match their hash", row.Seq)
	}
	if err != nil {
		return nil, r.damage(err)
	}
	r.at = at
	return records, nil
}

func (r *reader) damage(err error) error {
	return fmt.Errorf("session %s is %w: after event %d: %w", r.session, eventlog.ErrDamaged, r.at.Seq, err)
}
