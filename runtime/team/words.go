package team

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"
)

// maxDetail bounds, in bytes, an output or an account where it is passed on. The log has all of it.
const maxDetail = 4000

// excerpt shortens a long text. It keeps both ends, since a failure is usually reported there.
func excerpt(text string) string {
	if text = strings.TrimSpace(text); len(text) <= maxDetail {
		return text
	}
	return strings.ToValidUTF8(text[:maxDetail/2], "") + "\n[...]\n" + strings.ToValidUTF8(text[len(text)-maxDetail/2:], "")
}

// oneLine keeps a model's text from posing as another line of a record, or steering the terminal that shows one.
func oneLine(text string, runes int) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	line := []rune(strings.Join(words, " "))
	if len(line) > runes {
		return string(line[:runes-3]) + "..."
	}
	return string(line)
}

// prefixed returns lead and text together, or nothing if text is empty.
func prefixed(lead, text string) string {
	if text == "" {
		return ""
	}
	return lead + text
}

// grouped puts braces around a command with several parts, so that no part runs after a failed && before it.
func grouped(command string) string {
	if strings.ContainsAny(strings.ReplaceAll(command, "&&", ""), ";&#\n") || strings.Contains(command, "||") {
		return "{ " + command + "\n}"
	}
	return command
}

// quoted is a word as it must be typed in a shell.
func quoted(word string) string {
	if text, err := syntax.Quote(word, syntax.LangBash); err == nil {
		return text
	}
	return word
}

func title(it *item) string { return titles([]*item{it}) }

// titles names some items, as in "features 1, 3 and the smoke check".
func titles(items []*item) string {
	var numbers, parts []string
	for _, it := range items {
		if it.Number > 0 {
			numbers = append(numbers, strconv.Itoa(it.Number))
		}
	}
	if len(numbers) == 1 {
		parts = append(parts, "feature "+numbers[0])
	} else if len(numbers) > 1 {
		parts = append(parts, "features "+strings.Join(numbers, ", "))
	}
	for _, it := range items {
		if it.Number == 0 {
			parts = append(parts, "the "+it.Description)
		}
	}
	return strings.Join(parts, " and ")
}

func capital(text string) string {
	if text == "" {
		return ""
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

// page is text that is put together line by line.
type page struct{ strings.Builder }

func (p *page) line(format string, args ...any) { fmt.Fprintf(&p.Builder, format+"\n", args...) }

// section adds a heading and its text, or nothing if the text is empty.
func (p *page) section(heading, text string) {
	if text = strings.TrimSpace(text); text != "" {
		p.line("\n%s\n%s", heading, text)
	}
}

func (p *page) text() string { return strings.TrimSpace(p.String()) }

func bullets(lines []string) string { return prefixed("- ", strings.Join(lines, "\n- ")) }
