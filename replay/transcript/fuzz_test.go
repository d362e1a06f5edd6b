package transcript_test

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/transcript"
)

// FuzzParse requires that whatever is read as a transcript is a session that can be stored, folded and exported.
func FuzzParse(f *testing.F) {
	for _, sample := range allSamples() {
		f.Add([]byte(sample.text), []byte{})
		f.Add([]byte(sample.text), []byte{0, 9, 0, 4})
	}
	for _, trace := range traceSeeds() {
		f.Add(trace, []byte{})
	}
	f.Fuzz(func(t *testing.T, text, grafts []byte) {
		text = graft(text, grafts)
		file, err := transcript.Parse(text)
		if err != nil {
			return
		}
		if !transcript.Sniff(text) {
			t.Errorf("a search of folders would pass over %s", text)
		}
		ids := map[string]bool{}
		for _, session := range file.Sessions {
			if session.Events == nil { // an export, which has a target of its own
				continue
			}
			if err := eventlog.CheckSessionID(session.ID); err != nil || ids[session.ID] {
				t.Errorf("the id %q is taken or invalid: %v", session.ID, err)
			}
			ids[session.ID] = true
			checkSession(t, session)
		}
		if t.Failed() {
			t.Logf("in %s", text)
		}
	})
}

func checkSession(t *testing.T, session transcript.Session) {
	records, err := eventlog.Seal(session.ID, eventlog.Head{}, session.Events...)
	if err != nil {
		t.Errorf("it cannot be stored: %v", err)
		return
	}
	stored, err := projector.Fold(session.ID, eventlog.Events(all(records)))
	if err != nil || stored.Status() != projector.StatusCompleted {
		t.Errorf("it does not fold to its end: %v", err)
		return
	}
	want := stored.Summary()
	for format := range exporters {
		text := exported(t, format, session.ID, records)
		if want.Turns == 0 { // an export with no messages is no transcript
			continue
		}
		back, err := transcript.Parse([]byte(text))
		if err != nil {
			t.Errorf("its %s export cannot be read: %v\n%s", format, err, text)
		} else if got := fold(back.Sessions[0]).Summary(); got.ToolCalls() != want.ToolCalls() {
			t.Errorf("its %s export has %d calls of %d:\n%s", format, got.ToolCalls(), want.ToolCalls(), text)
		}
	}
}

// FuzzExportLine requires that a line which is read means the same when it is written again, and that no change to
// an export yields events other than those it was made from.
func FuzzExportLine(f *testing.F) {
	session := must(transcript.Parse([]byte(samples["chat lines, with ids that repeat or are missing"].text))).Sessions[0]
	records := must(eventlog.Seal(session.ID, eventlog.Head{}, session.Events...))
	lines := make([][]byte, len(records))
	for i, record := range records {
		lines[i] = must(eventlog.Line{Session: session.ID, Record: record}.MarshalJSON())
		f.Add(uint8(i), lines[i], []byte{})
	}
	f.Fuzz(func(t *testing.T, place uint8, text, grafts []byte) {
		text = graft(text, grafts)
		var line, again eventlog.Line
		if line.UnmarshalJSON(text) == nil {
			if written, err := line.MarshalJSON(); err == nil && (again.UnmarshalJSON(written) != nil || !cmp.Equal(line, again)) {
				t.Errorf("%s is written as %s, which is another event", text, written)
			}
		}
		changed := slices.Clone(lines)
		changed[int(place)%len(lines)] = text
		file, err := transcript.Parse(bytes.Join(changed, []byte("\n")))
		for i := 0; err == nil && i < len(file.Sessions); i++ {
			if got := file.Sessions[i].Records; len(got) > 0 && !cmp.Equal(got, records[:min(len(got), len(records))]) {
				t.Errorf("%s passes for part of the session", text)
			}
		}
	})
}

// oddValues are grafted beside a text's own.
var oddValues = []string{`null`, `""`, `[]`, `{}`, `[null]`, `[{}]`, `true`, `0`, `-1`, `0.5`, `1e30`, `9223372036854775807`, `"\u0000"`, `"\ud800"`}

// graft puts JSON values in place of others, by four bytes of choices for each. A change to the text's own bytes
// seldom leaves it JSON, and so stops short of the code that gives it a meaning.
func graft(text, choices []byte) []byte {
	const maxGrafts, maxGrown = 8, 64 << 10
	for n := 0; n < maxGrafts && len(choices) >= 4 && len(text) < maxGrown; n, choices = n+1, choices[4:] {
		spans := valuesIn(text)
		if len(spans) == 0 {
			break
		}
		old := spans[(int(choices[0])<<8|int(choices[1]))%len(spans)]
		var scion []byte
		if i := (int(choices[2])<<8 | int(choices[3])) % (len(oddValues) + len(spans)); i < len(oddValues) {
			scion = []byte(oddValues[i])
		} else {
			from := spans[i-len(oddValues)]
			scion = text[from.start:from.end]
		}
		text = slices.Concat(text[:old.start], scion, text[old.end:])
	}
	return text
}

type span struct{ start, end int }

// valuesIn finds every value and name, at any depth, or none if text is not JSON.
func valuesIn(text []byte) (spans []span) {
	var open []int
	for dec := jsontext.NewDecoder(bytes.NewReader(text), jsontext.AllowDuplicateNames(true)); ; {
		start := len(text) - len(bytes.TrimLeft(text[dec.InputOffset():], " \t\r\n,:"))
		token, err := dec.ReadToken()
		switch kind := token.Kind(); {
		case errors.Is(err, io.EOF):
			return spans
		case err != nil:
			return nil
		case kind == '{' || kind == '[':
			open = append(open, start)
			continue
		case kind == '}' || kind == ']':
			start, open = open[len(open)-1], open[:len(open)-1]
		}
		spans = append(spans, span{start, int(dec.InputOffset())})
	}
}
