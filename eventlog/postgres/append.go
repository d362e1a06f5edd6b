package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/procmark"
	"github.com/agentlog/agentlog/internal/storage/runs"
)

const (
	// maxAppend keeps a statement below the gigabyte that PostgreSQL takes.
	maxAppend = 512 << 20
	// maxAgent keeps a name below the third of a page that an index takes.
	maxAgent = 1024
)

type appendRequest struct {
	session, agent string
	after          eventlog.Head
	records        []eventlog.Record
	runs           []runs.Run
	stored         bool
}

// Append implements [eventlog.Log]. The appends of one process that wait at the same time share a commit.
func (l *Log) Append(ctx context.Context, session string, after eventlog.Head, records []eventlog.Record) error {
	if err := eventlog.CheckAppend(ctx, session, after, records); err != nil || len(records) == 0 {
		return err
	}
	if err := procmark.CheckOutside(l.id); err != nil {
		return err
	}
	req, size := &appendRequest{session: session, after: after, records: records}, 0
	req.runs = runs.Make(len(records), func(i int) []byte { return records[i].Data })
	for _, r := range req.runs {
		size += len(r.Body)
		for _, b := range r.Blobs {
			size += len(b.Body)
		}
	}
	if size > maxAppend {
		return fmt.Errorf("an append to session %s is %w: the limit is %d MiB", session, eventlog.ErrTooLarge, maxAppend>>20)
	}
	if after.Seq == 0 {
		req.agent = agentOf(records[0])
	}
	done, err := l.appends.submit(ctx, req, size)
	if err == nil {
		err = <-done // ctx is ignored: the commit is under way, and the caller must learn its outcome
	}
	if err == nil && !req.stored {
		err = eventlog.ErrConflict
	}
	// For a pruned id, a caller that got a conflict would find no event and retry.
	if errors.Is(err, eventlog.ErrConflict) && after.Seq == 0 {
		if why := l.pruned(ctx, session); why != nil {
			return why
		}
	}
	if err != nil {
		return fmt.Errorf("append to session %s after event %d: %w", session, after.Seq, err)
	}
	l.hasWritten.Store(true)
	return nil
}

// agentOf returns the agent whose workers drive a session, or "" if none do. A name that the database would refuse
// counts as none, since it would fail every append in its batch.
func agentOf(first eventlog.Record) string {
	e, _ := first.Decode() // an unreadable event names no agent
	start, ok := e.Body.(*eventlog.Started)
	if !ok || start.Parent != "" || start.Origin != nil || len(start.Agent) > maxAgent || strings.Contains(start.Agent, "\x00") {
		return ""
	}
	return start.Agent
}

// columns are the arguments of the function append: a row for each run, and one for each blob.
type columns struct {
	ids, agents                 []string
	first                       []bool
	afters, seqs                []int64
	afterHashes, hashes, bodies [][]byte
	blobRuns                    []int32
	blobHashes, blobBodies      [][]byte
}

func (c *columns) add(req *appendRequest) {
	for i, r := range req.runs {
		after, last := &req.after, &req.records[r.To-1]
		if i > 0 {
			after = &req.records[r.From-1].Head
		}
		c.ids, c.agents, c.first = append(c.ids, req.session), append(c.agents, req.agent), append(c.first, i == 0)
		c.afters, c.afterHashes = append(c.afters, int64(after.Seq)), append(c.afterHashes, after.Hash[:])
		c.seqs, c.hashes, c.bodies = append(c.seqs, int64(last.Seq)), append(c.hashes, last.Hash[:]), append(c.bodies, r.Body)
		for _, b := range r.Blobs {
			c.blobRuns = append(c.blobRuns, int32(len(c.ids)))
			c.blobHashes, c.blobBodies = append(c.blobHashes, b.Hash[:]), append(c.blobBodies, b.Body)
		}
	}
}

// commit stores a batch. It sends the batch again only if it was rolled back, because after a lost answer only the
// caller can tell its own records from another writer's.
func (l *Log) commit(batch []*appendRequest) error {
	for giveUp := time.Now().Add(outageTimeout); ; {
		if err := l.commitOnce(batch); !lostRace(err) || time.Now().After(giveUp) {
			return err
		}
	}
}

func (l *Log) commitOnce(batch []*appendRequest) error {
	var c columns
	for _, req := range batch {
		c.add(req)
	}
	conn, err := l.connection()
	if err != nil {
		return err
	}
	defer conn.Release()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(l.lifetime), statementTimeout)
	defer cancel()
	var stored []bool
	const statement = `select {schema}.append($2::text[], $3::text[], $4::boolean[], $5::bigint[], $6::bytea[], $7::bigint[], $8::bytea[], $9::bytea[],
		$10::integer[], $11::bytea[], $12::bytea[]) from ` + setDurability
	err = conn.QueryRow(ctx, l.sql(statement), l.urlDurability(),
		c.ids, c.agents, c.first, c.afters, c.afterHashes, c.seqs, c.hashes, c.bodies, c.blobRuns, c.blobHashes, c.blobBodies).Scan(&stored)
	answer, answered := errors.AsType[*pgconn.PgError](err)
	if refused := answered && answer.SeverityUnlocalized == "ERROR" && !isOutage(err); refused { // it was rolled back
		return err
	}
	if l.lastCommitFailed = err != nil; l.lastCommitFailed {
		return fmt.Errorf("it may or may not have been stored: %w", err)
	}
	l.tail.appended()
	for _, req := range batch {
		req.stored, stored = stored[0], stored[len(req.runs):]
	}
	return nil
}

// connection acquires a connection, and waits out an outage. After a failed commit it pings the connection first, since
// the pool's other connections may be dead too.
func (l *Log) connection() (conn *pgxpool.Conn, err error) {
	err = l.retry(l.lifetime, func(ctx context.Context) (err error) {
		if conn, err = l.pool.Acquire(ctx); err == nil && l.lastCommitFailed {
			if err = conn.Ping(ctx); err != nil {
				conn.Release()
			}
		}
		return err
	})
	return conn, err
}
