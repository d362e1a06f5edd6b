package cluster

import (
	"context"
	"time"

	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"

	"github.com/agentlog/agentlog/eventlog/postgres"
)

// fetchEvery is how often River looks for jobs that no notification has told it of. Behind a pooler, that is all of them.
func fetchEvery(log *postgres.Log) time.Duration {
	if log.Pooled() {
		return 50 * time.Millisecond
	}
	return 500 * time.Millisecond
}

// driver keeps River from sending LISTEN through a pooler, where it would stay on a connection that others use.
// River's own PollOnly is fixed at the start, and so would miss a pooler that takes the server's place later.
type driver struct {
	*riverpgxv5.Driver
	log *postgres.Log
}

func (d driver) GetListener(params *riverdriver.GetListenenerParams) riverdriver.Listener {
	return listener{d.Driver.GetListener(params), d.log}
}

type listener struct {
	riverdriver.Listener
	log *postgres.Log
}

func (l listener) Listen(ctx context.Context, topic string) error {
	if l.log.Pooled() {
		return nil
	}
	return l.Listener.Listen(ctx, topic)
}

// Unlisten through a pooler could end another client's LISTEN.
func (l listener) Unlisten(ctx context.Context, topic string) error {
	if l.log.Pooled() {
		return nil
	}
	return l.Listener.Unlisten(ctx, topic)
}
