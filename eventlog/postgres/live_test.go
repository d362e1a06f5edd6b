package postgres_test

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog/postgres/postgrestest"
	"github.com/agentlog/agentlog/internal/livetext"
)

func TestLiveTextIsSentOnlyForTheSessionsThatAreListenedTo(t *testing.T) {
	t.Parallel()
	ctx, url := t.Context(), postgrestest.URL(t)
	writer, listener := postgrestest.Open(t, url), postgrestest.Open(t, url)
	pool, schema := writer.Database()
	conn := must(pool.Acquire(ctx)).Hijack()
	defer conn.Close(ctx)
	must(conn.Exec(ctx, fmt.Sprintf("listen agentlog_%.16x", sha256.Sum256([]byte(schema+" "+writer.ID())))))
	must(writer.Changes(ctx))
	must(listener.Changes(ctx))

	var readers []*livetext.Reader
	id := func(i int) string { return fmt.Sprintf("%0200d", i) } // the longest, and more than one payload can name
	for i := range 100 {
		readers = append(readers, livetext.Of(listener).Listen(id(i), t))
		defer readers[i].Close()
	}
	livetext.Of(writer).Put(t, livetext.Piece{Session: "unheard", After: 1, Text: "Nobody listens."})
	for i, reader := range readers {
		livetext.Of(writer).Put(t, livetext.Piece{Session: id(i), After: 1, Text: "Hello."})
		defer func() {
			if pieces := reader.Take(); len(pieces) != 1 || pieces[0].Text != "Hello." {
				t.Errorf("subscriber %d got %v", i, pieces)
			}
		}()
	}
	for _, reader := range readers {
		<-reader.Ready()
	}
	for seen := map[string]bool{}; len(seen) < len(readers); {
		if _, text, isText := strings.Cut(must(conn.WaitForNotification(ctx)).Payload, " text "); isText {
			for _, piece := range livetext.Decode(must(base64.StdEncoding.DecodeString(text))) {
				if seen[piece.Session] = true; piece.Session == "unheard" {
					t.Fatal("a reply was sent although nobody listens to it")
				}
			}
		}
	}
}
