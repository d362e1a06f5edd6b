package filelog_test

import (
	"crypto/sha256"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/filelog"
	"github.com/agentlog/agentlog/internal/storage/runs"
)

// FuzzFrame calls the parser directly, because a frame's checksum would keep nearly every input from the parser.
func FuzzFrame(f *testing.F) {
	const session = "s"
	blobs, long := map[[sha256.Size]byte][]byte{}, strings.Repeat("a prompt ", 100)
	for _, events := range [][]eventlog.Event{
		{{Body: &eventlog.Started{}}},
		{{Body: &eventlog.Started{Setup: eventlog.Setup{Prompt: long}, Policy: long}}, {Body: &eventlog.UserSpoke{Content: eventlog.Text(long)}}},
		{{Body: &eventlog.UserSpoke{Content: eventlog.Content{{Media: &eventlog.Media{Data: []byte(long)}}}}}, {Body: &eventlog.TurnBegan{Turn: 1}}},
	} {
		records, err := eventlog.Seal(session, eventlog.Head{}, events...)
		if err != nil {
			f.Fatal(err)
		}
		for header, r := range filelog.PackRuns(session, storage.Records(records)) {
			f.Add(slices.Concat(header, r.Body))
			if plain, err := runs.Decompress(r.Body); err == nil {
				f.Add(slices.Concat(header, []byte{0}, plain))
			}
			for _, blob := range r.Blobs {
				blobs[blob.Hash] = blob.Body
			}
		}
	}
	load := func(hash [sha256.Size]byte) ([]byte, error) {
		if body, ok := blobs[hash]; ok {
			return runs.Decompress(body)
		}
		return nil, fs.ErrNotExist
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		records, err := filelog.ReadRun(nil, frame, session, eventlog.Head{}, load)
		if err != nil {
			return
		}
		if err := storage.CheckChain(session, eventlog.Head{}, records...); err != nil || len(records) == 0 {
			t.Fatalf("%d records came back with no error, and their chain says: %v", len(records), err)
		}
		for _, r := range records {
			if _, err := eventlog.Record(r).Decode(); err != nil {
				t.Errorf("an event that was never written came back: %v", err)
			}
		}
	})
}
