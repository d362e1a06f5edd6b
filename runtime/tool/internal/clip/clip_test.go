package clip_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/agentlog/agentlog/runtime/tool/internal/clip"
)

func TestCutsFallBetweenLinesOrElseWords(t *testing.T) {
	for _, c := range []struct{ text, head, tail string }{
		{"short", "short", "short"},
		{"one two\na b c d e f\nlast word", "one two\n", "last word"},
		{"one two three four five", "one two ", "four five"},
		{"ééééééééé", "éééééé", "éééééé"},
	} {
		if head, tail := clip.Head(c.text, 13, nil), clip.Tail(c.text, 13, nil); head != c.head || tail != c.tail {
			t.Errorf("%q is cut to %q and %q, want %q and %q", c.text, head, tail, c.head, c.tail)
		}
	}
}

func TestNoCutSplitsASecretOrACharacter(t *testing.T) {
	const secret = "S1 S2\nS3"
	rapid.Check(t, func(t *rapid.T) {
		pieces := rapid.SliceOfN(rapid.SampledFrom([]string{secret, "xxxxxxx", "é", "世", " ", "\n"}), 0, 200).Draw(t, "pieces")
		buffer := clip.Buffer{Limit: rapid.IntRange(2*len(secret), 100).Draw(t, "limit"), Secrets: []string{"", secret}}
		for _, piece := range pieces {
			_, _ = buffer.Write([]byte(piece))
		}
		whole, got := strings.Join(pieces, ""), buffer.Text("")
		if strings.ContainsAny(strings.ReplaceAll(got, secret, ""), "S") || !utf8.ValidString(got) {
			t.Fatalf("split: %q", got)
		}
		if len(whole) <= buffer.Limit {
			if got != whole {
				t.Fatalf("got %q, want all of %q", got, whole)
			}
			return
		}
		head, _, _ := strings.Cut(got, "[")
		_, tail, said := strings.Cut(got, "left out here. ]\n")
		if !said || !strings.HasPrefix(whole, strings.TrimSuffix(head, "\n")) || !strings.HasSuffix(whole, tail) || len(head+tail) > buffer.Limit+1 {
			t.Fatalf("%q is not the two ends of %q", got, whole)
		}
	})
}

func TestNoCutSplitsAnEncodedSecret(t *testing.T) {
	secrets := []string{"open sesame"}
	for _, spelled := range []string{`open\u0020sesame`, "open%20sesame", "b3Blbi\nBzZXNhbWU"} {
		text := "....." + spelled + "....."
		for limit := 6; limit < 5+len(spelled); limit++ {
			if head, tail := clip.Head(text, limit, secrets), clip.Tail(text, limit, secrets); head != "....." || tail != "....." {
				t.Errorf("%q in %d bytes is cut to %q and %q", text, limit, head, tail)
			}
		}
	}
}
