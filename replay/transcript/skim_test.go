package transcript_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/tally"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/transcript"
)

// checkSkim holds a skim of a text to the whole reading, and reports whether anything was skimmed.
func checkSkim(t *testing.T, name string, text []byte) (skimmed bool) {
	whole, wantErr := transcript.Parse(text)
	skim, err := transcript.Read(bytes.NewReader(text), transcript.Options{Skim: true})
	if errors.Is(err, transcript.ErrCannotSkim) {
		return false
	}
	if fmt.Sprint(err) != fmt.Sprint(wantErr) {
		t.Fatalf("%s: got the error %v, want %v", name, err, wantErr)
	} else if err != nil {
		return false
	}
	if fmt.Sprint(skim.Warnings) != fmt.Sprint(whole.Warnings) || len(skim.Sessions) != len(whole.Sessions) {
		t.Fatalf("%s: got %d sessions and %v, want %d and %v", name, len(skim.Sessions), skim.Warnings, len(whole.Sessions), whole.Warnings)
	}
	for i, s := range skim.Sessions {
		if s.Events == nil {
			continue
		}
		if got, want := must(projector.SummaryOf(s.ID, all(s.Events))), fold(whole.Sessions[i]).Summary(); !reflect.DeepEqual(got, want) {
			t.Fatalf("%s:\n got %+v\nwant %+v", name, got, want)
		}
		if got, want := must(tally.Rows(all(s.Events))), must(tally.Rows(all(whole.Sessions[i].Events))); !reflect.DeepEqual(got, want) {
			t.Fatalf("%s:\n got %+v\nwant %+v", name, got, want)
		}
		skimmed = skimmed || s.Skimmed
	}
	return skimmed
}

// checkShortcut holds the quick decoding of lines to the library's, which is what reads the same lines in a list.
func checkShortcut(t *testing.T, name string, lines []byte) {
	quick, err := transcript.Parse(lines)
	slow, wantErr := transcript.Parse(slices.Concat([]byte("["), bytes.ReplaceAll(bytes.TrimSpace(lines), []byte("\n"), []byte(",\n")), []byte("]")))
	if (err == nil) != (wantErr == nil) || err == nil && !reflect.DeepEqual(quick.Sessions, slow.Sessions) {
		t.Fatalf("%s is read differently in a list (%v, %v)", name, err, wantErr)
	}
}

func TestASkimGivesTheSameTotalsAndWarnings(t *testing.T) {
	samples, skimmed := allSamples(), 0
	for _, name := range slices.Sorted(maps.Keys(samples)) {
		checkSkim(t, name, []byte(samples[name].text))
	}
	const (
		thought = `{"type":"thinking","thinking":"hm\n","signature":"s"}`
		image   = `[{"type":"image","source":{"type":"base64","media_type":"image/png","data":"AAAA"}}]`
	)
	session := []byte(claude(typed(`"go"`), replied("1", thought, 1), replied("1", use("a", "Task"), 2), answered("a", "agentId: b7 (done)", false),
		typed(image), replied("2", use("b", "Bash"), 3), answered("b", "The user doesn't want to go on", true), answered("c", "stray", false),
		replied("3", `{"type":"text","text":"Done."}`, 4)))
	r := rand.New(rand.NewPCG(1, 8))
	for range 1500 {
		choices := make([]byte, 4*r.IntN(4))
		for i := range choices {
			choices[i] = byte(r.IntN(256))
		}
		text := graft(session, choices)
		if at := r.IntN(len(text)); r.IntN(4) == 0 {
			text = slices.Concat(text[:at], []byte([]string{"\n", "\xff", "\x00"}[r.IntN(3)]), text[at:])
		} else if bytes.HasPrefix(text, []byte("{")) && bytes.Count(text, []byte("}\n{")) == 8 && valuesIn(text) != nil {
			checkShortcut(t, string(text), text)
		}
		if checkSkim(t, string(text), text) {
			skimmed++
		}
	}
	if skimmed < 750 {
		t.Errorf("only %d were skimmed", skimmed)
	}
}

func TestAnImageWhoseDataWasCutShortIsKeptAndHidesNoCall(t *testing.T) {
	const image = `[{"type":"image","source":{"type":"base64","media_type":"image/png","data":"iVBOR[cut]"}}]`
	text := []byte(claude(typed(image), replied("1", `{"type":"text","text":"Done."}`, 1)))
	checkSkim(t, "a cut image", text)
	events := must(transcript.Parse(text)).Sessions[0].Events
	media := events[1].Body.(*eventlog.UserSpoke).Content[0].Media
	if string(media.Data) != "iVBOR[cut]" || media.Type != "text/plain" || events[0].Body.(*eventlog.Started).Origin.HiddenCalls {
		t.Errorf("got %+v after %+v", media, events[0].Body)
	}
}

func TestASkimOfThePublicTranscriptsGivesTheSameTotals(t *testing.T) {
	shared := os.Getenv("AGENTLOG_SHARED")
	if shared == "" {
		t.Skip("AGENTLOG_SHARED does not name the folder of public transcripts")
	}
	skimmed := 0
	err := filepath.WalkDir(filepath.Join(shared, "corpus"), func(path string, _ fs.DirEntry, err error) error {
		if err == nil && filepath.Ext(path) == ".jsonl" {
			if text := must(os.ReadFile(path)); checkSkim(t, path, text) {
				checkShortcut(t, path, text)
				skimmed++
			}
		}
		return err
	})
	if err != nil || skimmed < 50 {
		t.Errorf("%d files were skimmed: %v", skimmed, err)
	}
}
