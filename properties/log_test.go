package properties

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/agentlog/agentlog/eventlog"
)

// anyEvent has sizes on both sides of every threshold of the file, and content that sessions share.
var anyEvent = rapid.Custom(func(t *rapid.T) eventlog.Event {
	data := make([]byte, rapid.SampledFrom([]int{0, 9, 511, 512, 1990, 2016, 4100, 300_000}).Draw(t, "size")+rapid.IntRange(0, 2).Draw(t, "more"))
	if seed := rapid.ByteRange(0, 2).Draw(t, "seed"); seed > 0 {
		must(rand.NewChaCha8([32]byte{seed}).Read(data))
	}
	return eventlog.Event{Body: rapid.SampledFrom([]eventlog.Body{
		&eventlog.Started{Prompt: string(data), Goal: "g"},
		&eventlog.UserSpoke{Content: eventlog.Content{{Media: &eventlog.Media{Data: data}}, {Text: "t"}}},
		&eventlog.Noted{About: string(data)},
	}).Draw(t, "body")}
})

func sameRecord(a, b eventlog.Record) bool { return a.Head == b.Head && bytes.Equal(a.Data, b.Data) }

func TestTheLogAgreesWithASimpleModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		path := scratchPath(t)
		log := must(eventlog.Open(path))
		defer func() { check(errors.Join(log.Check(ctx), log.Close())) }()
		var (
			model   = map[string][]eventlog.Record{}
			created []string
			session = rapid.SampledFrom([]string{"a", "b", "c"})
		)
		headAt := func(id string, n int) eventlog.Head { return append([]eventlog.Record{{}}, model[id]...)[n].Head }
		t.Repeat(map[string]func(*rapid.T){
			"append": func(t *rapid.T) {
				id := session.Draw(t, "session")
				behind := min(rapid.SampledFrom([]int{0, 0, 0, 1, 3}).Draw(t, "behind"), len(model[id]))
				after := headAt(id, len(model[id])-behind)
				records := must(eventlog.Seal(id, after, rapid.SliceOfN(anyEvent, 1, 3).Draw(t, "events")...))
				if err := log.Append(ctx, id, after, records); behind > 0 != errors.Is(err, eventlog.ErrConflict) || behind == 0 && err != nil {
					t.Fatalf("%d behind: got %v", behind, err)
				}
				if behind == 0 {
					model[id] = append(model[id], records...)
				}
				if !slices.Contains(created, id) {
					created = slices.Insert(created, 0, id)
				}
			},
			"read": func(t *rapid.T) {
				id := session.Draw(t, "session")
				after := rapid.IntRange(0, len(model[id])).Draw(t, "after")
				var got []eventlog.Record
				for record, err := range log.Read(ctx, id, uint64(after)) {
					if model[id] != nil || !errors.Is(err, eventlog.ErrNotFound) {
						got = append(got, must(record, err))
					}
				}
				if !slices.EqualFunc(got, model[id][after:], sameRecord) {
					t.Fatalf("read %d records that differ from the model's %d", len(got), len(model[id][after:]))
				}
			},
			"reopen": func(*rapid.T) {
				check(log.Close())
				log = must(eventlog.Open(path))
			},
			"": func(t *rapid.T) {
				var listed []string
				for stream, err := range log.Sessions(ctx) {
					if listed = append(listed, must(stream, err).Session); stream.Head != headAt(stream.Session, len(model[stream.Session])) {
						t.Fatalf("session %s has head %d", stream.Session, stream.Head.Seq)
					}
				}
				if !slices.Equal(listed, created) {
					t.Fatalf("listed %v, want %v", listed, created)
				}
			},
		})
	})
}
