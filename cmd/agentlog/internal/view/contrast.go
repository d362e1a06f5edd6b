package view

import (
	"fmt"
	"unicode/utf8"
)

// Contrast is one of two texts, cut down to where it differs from the other. An ellipsis stands for what was cut.
type Contrast struct{ Before, Differs, After string }

func (c Contrast) String() string { return c.Before + c.Differs + c.After }

// Contrasts keeps up to width characters of each text from the first difference on, and up to around characters of
// what they share on each side of it.
func Contrasts(a, b string, around, width int) [2]Contrast {
	start := 0
	for start < min(len(a), len(b)) && a[start] == b[start] {
		start++
	}
	for start > 0 && start < len(a) && !utf8.RuneStart(a[start]) {
		start--
	}
	end := 0
	for end < min(len(a), len(b))-start && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}
	for end > 0 && !utf8.RuneStart(a[len(a)-end]) {
		end--
	}
	contrast := func(text string) Contrast {
		whole := text[start : len(text)-end]
		c := Contrast{Before: lastRunes(text[:start], around), Differs: FirstRunes(whole, width)}
		if c.Differs == whole {
			c.After = FirstRunes(text[len(text)-end:], around)
		}
		return c
	}
	return [2]Contrast{contrast(a), contrast(b)}
}

// FirstRunes returns the first n characters of a text, with an ellipsis if there are more.
func FirstRunes(text string, n int) string {
	if short := fmt.Sprintf("%.*s", n, text); len(short) < len(text) {
		return short + "…"
	}
	return text
}

func lastRunes(text string, n int) string {
	from := len(text)
	for ; n > 0 && from > 0; n-- {
		_, size := utf8.DecodeLastRuneInString(text[:from])
		from -= size
	}
	if from > 0 {
		return "…" + text[from:]
	}
	return text
}
