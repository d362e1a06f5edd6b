package spelling_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"strings"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"

	"github.com/agentlog/agentlog/internal/spelling"
)

const mark = "•"

func TestSpellings(t *testing.T) {
	for _, c := range []struct{ text, in, want string }{
		{"a+b/c", `a+b/c a%2Bb%2Fc a%2bb%2fc a\u002Bb\/c \u0061%2bb\u002fc a%252bb%252Fc a\\u002bb\\\/c`, "• • • • • • •"},
		{"a+b/c", `a b/c A+b/c a+b/ a%2Cb/c a\u002b`, `a b/c A+b/c a+b/ a%2Cb/c a\u002b`},
		{`say "hi"`, `say+%22hi%22, say%20%5C%22hi%5C%22, say \\\"hi\\\"`, "•, •, •"},
		{"ä😀", `\u00E4\ud83d\uDE00 %c3%a4%F0%9F%98%80 ä\\ud83d\\ude00`, "• • •"},
		{"😀ä", `\ud83d\ude00ä \ud83d\ude01ä`, `• \ud83d\ude01ä`},
		{`50%25\n`, `50%25\n 50%2525%5Cn 50%25\\n 50%\n`, `• • • 50%\n`},
		{"a\xffb", "a\xffb a%FFb", "• •"},
		{`a\u`, `a%5c\u0075`, "•"},
		{"x", `x%78\u0078y`, "•••y"},
		{"abab", "ababab abababab", "• •"},
		{"open sesame", "Basic QWxhZGRpbjpvcGVuIHNlc2FtZQ==", "Basic QWxhZGRpbjp•=="},
		{"short", base64.StdEncoding.EncodeToString([]byte("short")), "c2hvcnQ="},
	} {
		if got := spelling.New(c.text).Replace(c.in, mark); got != c.want {
			t.Errorf("%q in %q: got %q, want %q", c.text, c.in, got, c.want)
		}
	}
	if got := spelling.New("abc", "", "abcde", "efg").Replace("abc abcde abcdefg abcabc", mark); got != "• • • ••" {
		t.Errorf("texts that overlap: got %q", got)
	}
	if none := spelling.New(""); none.In("a") || none.Replace("a", mark) != "a" {
		t.Error("the empty set finds something")
	}
}

// escapers are real encoders, and two that escape every character.
var escapers = []func(string) string{
	url.QueryEscape,
	url.PathEscape,
	func(s string) string {
		quoted, _ := json.Marshal(s)
		return strings.ReplaceAll(string(quoted[1:len(quoted)-1]), "/", `\/`)
	},
}

func everyByte(s string) (spelled string) {
	for _, b := range []byte(s) {
		spelled += fmt.Sprintf("%%%02x", b)
	}
	return spelled
}

func everyUnit(s string) (spelled string) {
	for _, unit := range utf16.Encode([]rune(s)) {
		spelled += fmt.Sprintf(`\u%04X`, unit)
	}
	return spelled
}

// escaped spells each character in a way of its own, and then puts the whole through up to three encoders.
func escaped(t *rapid.T, text string) (spelled string) {
	ways := append([]func(string) string{strings.Clone, everyByte, everyUnit}, escapers...)
	for _, r := range text {
		spelled += ways[rapid.IntRange(0, len(ways)-1).Draw(t, "way")](string(r))
	}
	for _, layer := range rapid.SliceOfN(rapid.IntRange(0, len(escapers)-1), 0, 3).Draw(t, "layers") {
		spelled = escapers[layer](spelled)
	}
	return spelled
}

var anyText = rapid.StringOfN(rapid.SampledFrom([]rune("abunZ0125%%\\\\/+ \n\"<~?ä世😀")), 6, 30, -1)

func streamed(t *rapid.T, set *spelling.Set, text string) (out string) {
	var stream spelling.Stream
	for text != "" {
		n := rapid.IntRange(1, min(len(text), 9)).Draw(t, "piece")
		out, text = out+stream.Add(set, mark, text[:n]), text[n:]
	}
	return out + stream.End(set, mark)
}

func TestAnyMixOfEscapesIsFoundWholeOrInPieces(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := anyText.Draw(t, "text")
		set, in := spelling.New(text), "=["+escaped(t, text)+"]="
		if whole, pieces := set.Replace(in, mark), streamed(t, set, in); whole != "=[•]=" || pieces != whole {
			t.Fatalf("%q in %q: got %q, and in pieces %q", text, in, whole, pieces)
		}
	})
}

func TestBase64IsFoundAtEveryAlignment(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := anyText.Draw(t, "text")
		before, after := strings.Repeat("\xff", rapid.IntRange(0, 5).Draw(t, "before")), rapid.SampledFrom([]string{"", "\n", "\xfe\xfe"}).Draw(t, "after")
		encoding := rapid.SampledFrom([]*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding}).Draw(t, "encoding")
		encoded, in := encoding.EncodeToString([]byte(before+text+after)), ""
		width, lineBreak := rapid.IntRange(1, 76).Draw(t, "width"), rapid.SampledFrom([]string{"\n", "\r\n", "\n\t\t"}).Draw(t, "break")
		for i, symbol := range encoded {
			if in += string(symbol); (i+1)%width == 0 {
				in += lineBreak
			}
		}
		layer := rapid.IntRange(-1, len(escapers)-1).Draw(t, "layer")
		escape := strings.Clone
		if layer >= 0 {
			escape = escapers[layer]
		}
		set := spelling.New(text)
		got := set.Replace(escape(in), mark)
		if pieces := streamed(t, set, escape(in)); pieces != got {
			t.Fatalf("got %q, and in pieces %q", got, pieces)
		}
		want := escape(encoded[:(8*len(before)+5)/6]) + mark + escape(encoded[(8*len(before+text)+5)/6:])
		if got = strings.ReplaceAll(got, escape(lineBreak), ""); got != want {
			t.Fatalf("%q in %q: got %q, want %q", text, escape(in), got, want)
		}
	})
}

func TestAStreamHoldsBackOnlyWhatMayBeginAMatch(t *testing.T) {
	set, stream := spelling.New("key-1"), new(spelling.Stream)
	for _, step := range [][2]string{{"a ke", "a "}, {"y%2", ""}, {"d1 and k", "• and "}, {"ite.", "kite."}} {
		if got := stream.Add(set, mark, step[0]); got != step[1] {
			t.Errorf("after %q: got %q, want %q", step[0], got, step[1])
		}
	}
}

func TestAcross(t *testing.T) {
	set, text := spelling.New("a/b"), strings.Repeat(".", 100)+`a\u002fb.`
	for cut := range len(text) + 1 {
		start, end, found := set.Across(text, cut)
		if found != (cut > 100 && cut < 108) || found && (start != 100 || end != 108) {
			t.Errorf("at %d: got %d, %d, %v", cut, start, end, found)
		}
	}
}

func TestOverwriteKeepsTheSpelling(t *testing.T) {
	const text, standIn = `Zoë/7\😀`, `Xxø/9\𝑥`
	spell := func(s string) string {
		return strings.Join([]string{s, url.QueryEscape(s), escapers[2](escapers[2](s)), strings.ToLower(everyUnit(s))}, " ")
	}
	masked := []byte(spell(text))
	if places := spelling.New(text).Overwrite(masked, spell(text), standIn); places != 4 || string(masked) != spell(standIn) {
		t.Errorf("got %s in %d places, want %s", masked, places, spell(standIn))
	}
	original := base64.StdEncoding.EncodeToString([]byte("to:Ann Lee"))
	masked = []byte(original)
	spelling.New("Ann Lee").Overwrite(masked, original, "Xxx Xxx")
	if got, _ := base64.StdEncoding.DecodeString(string(masked)); string(got) != "to:Xxx Xxx" {
		t.Errorf("the base64 decodes to %q", got)
	}
}

func someKeys(n int) (keys []string) {
	random := rand.NewChaCha8([32]byte{1})
	for i := range n {
		key := make([]byte, 6+i%30)
		_, _ = random.Read(key)
		keys = append(keys, base64.RawURLEncoding.EncodeToString(key)[:len(key)])
	}
	return keys
}

func TestNothingIsFoundInNoiseByChance(t *testing.T) {
	noise := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{2}).Read(noise)
	if set := spelling.New(someKeys(50)...); set.In(string(noise)) || set.In(base64.StdEncoding.EncodeToString(noise)) {
		t.Error("a key was found")
	}
}

// Without a memory of the choices that it has tried, this search would take some 10^20 steps.
func TestManyBackslashesDoNotStallASearch(t *testing.T) {
	if spelling.New("a" + strings.Repeat(`\`, 20) + "b").In("a" + strings.Repeat(`\`, 300) + "c") {
		t.Error("it was found")
	}
}

func BenchmarkSearch(b *testing.B) {
	source, err := os.ReadFile("match.go")
	if err != nil {
		b.Fatal(err)
	}
	text := string(source) + escapers[2](string(source))
	for _, n := range []int{1, 5, 50} {
		b.Run(fmt.Sprint("texts=", n), func(b *testing.B) {
			set := spelling.New(someKeys(n)...)
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				if set.In(text) {
					b.Fatal("a key was found")
				}
			}
		})
	}
}
