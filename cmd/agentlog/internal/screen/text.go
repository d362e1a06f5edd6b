package screen

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// Clean replaces with escapes the control characters, including line breaks, and the characters that reorder text.
func Clean(text string) string { return clean(text, unsafe) }

func clean(text string, unsafe func(rune) bool) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, unsafe) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if unsafe(r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// CleanLines is [Clean] for prose, which keeps its line breaks and tabs.
func CleanLines(text string) string {
	return clean(text, func(r rune) bool { return r != '\n' && r != '\t' && unsafe(r) })
}

var (
	edgeSpaces = regexp.MustCompile(`(?m)\A +| +$`)
	emptyLines = regexp.MustCompile(`\n{4,}|\A\n+`)
)

// Literal is for text that a person is asked to approve. It escapes everything that would be invisible, or would look
// like a plain space.
func Literal(text string) string {
	text = clean(text, IsDeceptive)
	text = edgeSpaces.ReplaceAllStringFunc(text, func(spaces string) string { return strings.Repeat(`\x20`, len(spaces)) })
	return emptyLines.ReplaceAllStringFunc(text, func(breaks string) string { return "\n[" + Count(len(breaks), "line break") + "]\n" })
}

// IsDeceptive reports whether a character would be invisible, or would look like a plain space.
func IsDeceptive(r rune) bool {
	return r != '\n' && r != ' ' && (unsafe(r) || unicode.In(r, unicode.Zs, unicode.Cf, unicode.Variation_Selector,
		unicode.Other_Default_Ignorable_Code_Point))
}

func unsafe(r rune) bool {
	return unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Clip puts text on one line of at most width cells.
func Clip(text string, width int) string {
	const bytesPerCell = 16 // This is more than any readable text needs.
	cut := fmt.Sprintf("%.*s", width*bytesPerCell, text)
	return ansi.Truncate(Clean(strings.Join(strings.Fields(cut), " ")), width, "…")
}

// Wrap breaks a line into lines of at most width cells.
func Wrap(line string, width int) []string {
	return strings.Split(ansi.Wrap(Clean(line), width, ""), "\n")
}

// Number groups digits by thousands.
func Number[N int | int64 | uint64](n N) string {
	digits := fmt.Sprint(n)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Count returns a number with a noun, such as "3 turns". The noun's plural must end in s.
func Count[N int | int64 | uint64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Number(n) + " " + noun
}

// Percent formats a share. It shows 0% and 100% only if they are exact.
func Percent(part, whole int) string {
	switch percent := 100 * float64(part) / float64(max(whole, 1)); {
	case part > 0 && percent < 1:
		return "<1%"
	case part < whole && percent > 99:
		return ">99%"
	default:
		return fmt.Sprintf("%.0f%%", percent)
	}
}

// escapeJSON escapes DEL and U+0080 to U+009F. JSON allows those unescaped, but terminals act on them.
func escapeJSON(text []byte) []byte {
	var out []byte
	from := 0
	for i := 0; i < len(text); i++ {
		start := i
		if text[i] == 0xC2 && i+1 < len(text) && text[i+1] < 0xA0 {
			i++
		} else if text[i] != 0x7F {
			continue
		}
		out, from = fmt.Appendf(append(out, text[from:start]...), `\u%04x`, text[i]), i+1
	}
	if out == nil {
		return text
	}
	return append(out, text[from:]...)
}
