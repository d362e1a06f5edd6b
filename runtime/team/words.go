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

// excerpt keeps both ends of a long text, since that is where a failure is usually said.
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

// after is empty for an empty text.
func after(lead, text string) string {
	if text == "" {
		return ""
	}
	return lead + text
}

// grouped keeps a command with several parts from succeeding after what comes before it has failed.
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

// titles is such as "features 1, 3 and the smoke check".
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

// section is left out if it has no text.
func (p *page) section(heading, text string) {
	if text = strings.TrimSpace(text); text != "" {
		p.line("\n%s\n%s", heading, text)
	}
}

func (p *page) text() string { return strings.TrimSpace(p.String()) }

func bullets(lines []string) string { return after("- ", strings.Join(lines, "\n- ")) }
