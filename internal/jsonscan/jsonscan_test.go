package jsonscan_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/internal/jsonscan"
)

type inner struct {
	B string `json:"b"`
}

type target struct {
	inner
	A    string   `json:"a"`
	Next *target  `json:"n"`
	List []target `json:"l"`
	Odd  struct {
		A string `json:"A,case:ignore"`
	} `json:"o"`
	Hidden string `json:"-"`
	Plain  *string
}

var (
	names  = []string{`"a"`, `"b"`, `"n"`, `"l"`, `"o"`, `"\u0061"`, `"A"`, `"-"`, `"Hidden"`, `"Plain"`, `"x"`}
	pieces = []string{"a", "long plain text", "é", "😀", `\n`, `\t`, "]", "o", `\"`, `\\`, `\/`, `\u00e9`, `\ud83d`, `\uDE00`, "\xff", "\xc3", " ", "!", "#", "\x7f", "\xa2", "\xdc"}
	others = []string{"null", "true", "false", "0", "-1.5e+3", "12", "1E2"}
)

func randomValue(r *rand.Rand, depth int) string {
	pick := func(from []string) string { return from[r.IntN(len(from))] }
	some := func(most int, between string, one func() string) string {
		items := make([]string, r.IntN(most))
		for i := range items {
			items[i] = one()
		}
		return strings.Join(items, between)
	}
	switch n := r.IntN(8); {
	case depth == 0 || n < 2 && depth < 4:
		return "{" + some(4, ",\r\n", func() string { return pick(names) + " :\t" + randomValue(r, depth+1) }) + "}"
	case n == 2 && depth < 4:
		return "[ " + some(3, ",", func() string { return randomValue(r, depth+1) }) + "]"
	case n == 3:
		return pick(others)
	}
	return `"` + some(14, "", func() string { return pick(pieces) }) + `"`
}

func TestItAgreesWithTheLibrary(t *testing.T) {
	const marks = "\"\\{}[],:0-.eu \n\x00\x1f"
	r := rand.New(rand.NewPCG(1, 2))
	for range 50_000 {
		text := []byte(randomValue(r, 0))
		switch at := r.IntN(len(text)); r.IntN(5) {
		case 0:
			text[at] = marks[r.IntN(len(marks))]
		case 1:
			text = slices.Delete(text, at, at+1)
		case 2:
			if _, err := jsonscan.Parse(text[:at]); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Fatalf("%q could go on, but got %v", text[:at], err)
			}
		}
		agree(t, text)
	}
	for _, depth := range []int{10_000, 10_001} {
		agree(t, []byte(strings.Repeat("[", depth)+strings.Repeat("]", depth)))
	}
}

func FuzzScan(f *testing.F) {
	f.Add([]byte(`{"a":"x\n\u00e9","n":{"b":null},"l":[{}],"x":[-1.5e3,true]}`))
	f.Fuzz(agree)
}

// index serves every case, as a reader's does every line.
var index jsonscan.Index

func agree(t *testing.T, text []byte) {
	v, err := index.Scan(text)
	raw, wantErr := jsontext.NewDecoder(bytes.NewReader(text), jsonscan.Lenient).ReadValue()
	if (err == nil) != (wantErr == nil) || !bytes.Equal(v.Raw(), raw) {
		t.Fatalf("%q: got %q and %v, want %q and %v", text, v.Raw(), err, raw, wantErr)
	}
	if err != nil {
		return
	}
	if v.Kind() != raw.Kind() || index.IsUTF8() != utf8.Valid(raw) {
		t.Fatalf("%q: got the kind %v, and UTF-8 %t", text, v.Kind(), index.IsUTF8())
	}
	var got, want target
	err, wantErr = v.Decode(&got), json.Unmarshal(raw, &want, jsonscan.Lenient)
	if (err == nil) != (wantErr == nil) || err == nil && !reflect.DeepEqual(got, want) {
		t.Fatalf("%q: got %+v and %v, want %+v and %v", text, got, err, want, wantErr)
	}
}
