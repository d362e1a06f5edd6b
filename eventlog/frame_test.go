package eventlog

import (
	"crypto/sha256"
	"io/fs"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog/internal/runs"
)

// FuzzFrame is inside the package because a frame's checksum would keep nearly every input from the parser.
func FuzzFrame(f *testing.F) {
	const session = "s"
	blobs, long := map[[sha256.Size]byte][]byte{}, strings.Repeat("a prompt ", 100)
	for _, events := range [][]Event{
		{{Body: &Started{}}},
		{{Body: &Started{Setup: Setup{Prompt: long}, Policy: long}}, {Body: &UserSpoke{Content: Text(long)}}},
		{{Body: &UserSpoke{Content: Content{{Media: &Media{Data: []byte(long)}}}}}, {Body: &TurnBegan{Turn: 1}}},
	} {
		records, err := Seal(session, Head{}, events...)
		if err != nil {
			f.Fatal(err)
		}
		for _, r := range makeRuns(records) {
			f.Add(append(r.header.bytes(session), r.Body...))
			if plain, err := runs.Decompress(r.Body); err == nil {
				f.Add(append(append(r.header.bytes(session), 0), plain...))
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
		records, err := readRun(frame, session, Head{}, load)
		if err != nil {
			return
		}
		if err := CheckChain(session, Head{}, records...); err != nil || len(records) == 0 {
			t.Fatalf("%d records came back with no error, and their chain says: %v", len(records), err)
		}
		for _, r := range records {
			if _, err := r.Decode(); err != nil {
				t.Errorf("an event that was never written came back: %v", err)
			}
		}
	})
}
