package transcript_test

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/replay/transcript"
)

func TestATornLineCostsOnlyThatLine(t *testing.T) {
	for name, text := range map[string]string{
		"claude": claude(typed(`"go"`), replied("1", use("a", "Read"), 1), answered("a", "x", false), replied("2", use("b", "Read"), 1)),
		"codex":  codex(codexHeader, codexSays("user", "a"), codexSays("assistant", "b"), codexSays("user", "c")),
		"chat":   strings.Repeat(`{"role":"user","content":[{"type":"text","text":"a"}]}`+"\n", 3),
	} {
		want := must(transcript.Parse([]byte(text))).Sessions
		lines := strings.Split(strings.TrimSpace(text), "\n")
		whole := lines[1]
		for cut := 2; cut < len(whole); cut++ {
			for _, torn := range []string{whole[:cut], whole[:cut] + "\r", whole[:cut] + "\x00\x00" + whole, whole[:cut] + whole} {
				for place := range lines {
					file, err := transcript.Parse([]byte(strings.Join(slices.Insert(slices.Clone(lines), place, torn), "\n")))
					if err != nil || len(file.Warnings) != 1 || !strings.HasPrefix(file.Warnings[0].Error(), fmt.Sprintf("line %d: ", place+1)) {
						t.Fatalf("%s with %q as line %d: got %v and %+v", name, torn, place+1, err, file)
					}
					if cut%16 == 0 && !reflect.DeepEqual(want, file.Sessions) {
						t.Fatalf("%s with %q as line %d is read differently", name, torn, place+1)
					}
				}
			}
		}
	}
}

func TestWhatIsWrongWithALineIsNamed(t *testing.T) {
	const user = `{"role":"user","content":"a"}` + "\n"
	for line, want := range map[string]string{
		`{"role":"user",}`:        "line 2: not valid JSON at column 16",
		`{"role":"user","content`: "line 2: the line is cut short; it is left out",
		`"content":"a"}`:          "line 2: the line is only a part of one; it is left out",
		strings.Repeat("[", 1e6):  "line 2: values nest deeper than the limit",
	} {
		if got := fmt.Sprint(must(transcript.Parse([]byte(user + line + "\n" + user))).Warnings); !strings.Contains(got, want) {
			t.Errorf("%.40s: got %s, want %s", line, got, want)
		}
	}
}

func TestATornLineOfAnExportIsAnError(t *testing.T) {
	log := logtest.Open(t)
	id := must(importText(t, log, chat)).ID
	var out bytes.Buffer
	if err := transcript.Export(&out, id, log.Read(t.Context(), id, 0)); err != nil {
		t.Fatal(err)
	}
	export := out.String()
	if _, err := transcript.Parse([]byte(export[:len(export)-9] + "\n" + export)); err == nil || errors.Is(err, transcript.ErrNotTranscript) {
		t.Errorf("got %v", err)
	}
}

func TestALongFileKeepsItsLineNumbersAndItsText(t *testing.T) {
	lines := []string{typed(`"go"`)}
	for i := range 300 {
		id := fmt.Sprint(i)
		lines = append(lines, `"cost":NaN,`+replied(id, use(id, "Read"), 1), answered(id, strings.Repeat(id+"é", i*i%9000), false))
	}
	text := claude(lines...)
	text = strings.TrimSpace(text) + "\n{\"torn\n{\"type\":\"mode\"}\n"
	for _, size := range []int{0, 100, len(text), 2 * len(text)} { // The file may have changed since it was measured.
		file := must(transcript.Read(iotest.HalfReader(strings.NewReader(text)), transcript.Options{Size: int64(size)}))
		ran, _ := folded(fold(file.Sessions[0])).Ran()
		for i, call := range ran {
			if call.Result.Text() != strings.Repeat(fmt.Sprint(i, "é"), i*i%9000) {
				t.Fatalf("result %d is not as it was written", i)
			}
		}
		if got := fmt.Sprint(len(ran), file.Warnings); got != "300 [line 602: the line is cut short; it is left out]" {
			t.Errorf("with the size %d: got %s", size, got)
		}
	}
}
