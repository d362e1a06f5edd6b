package sessionview

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/projector"
)

// Question shows a pending call to the person who must answer it. The arguments are shown in full.
func Question(p projector.Pending, session string) *screen.Page {
	t := pageWriter{Page: new(screen.Page)}
	t.Line()
	t.pending(p, session)
	return t.Page
}

// CallLabel names a call in a prompt. For a long call it adds the size, since the beginning may have scrolled away.
func CallLabel(p projector.Pending) string {
	const fewLines, fewCharacters = 10, 500
	if lines := strings.Count(p.Args, `\n`) + 1; lines > fewLines || len(p.Args) > fewCharacters {
		return fmt.Sprintf("%s (%s, %s)", screen.Clean(p.Tool), screen.Count(lines, "line"), screen.Count(len(p.Args), "character"))
	}
	return screen.Clean(p.Tool)
}

var pendingTitles = map[projector.WaitReason]string{
	projector.WaitApproval: "waits for approval", projector.WaitInDoubt: "is in doubt",
	projector.WaitQuestion: "waits for the user's answer", projector.WaitCompletion: "waits for a result from outside",
}

func (t *pageWriter) question(p projector.Pending) {
	t.entry(screen.Strong, "question", p.Message)
	for _, choice := range p.Choices {
		t.entry(screen.Quiet, "choice", choice)
	}
}

func (t *pageWriter) pendingCall(p projector.Pending) {
	for _, arg := range Arguments(p.Args) {
		t.entry(screen.Quiet, screen.Literal(arg[0]+":"), screen.Literal(arg[1]))
	}
	if why := whyHeld(p.Control, p.Message); why != "" {
		t.entry(screen.Caution, "because", why)
	}
}

func (t *pageWriter) pending(p projector.Pending, shown string) {
	t.Line(screen.Name(p.Tool), screen.Caution(" "+pendingTitles[p.Reason]), screen.Quiet("  "+callName(p, shown)))
	if p.Reason == projector.WaitQuestion {
		t.question(p)
	} else {
		t.pendingCall(p)
	}
	if p.Reason == projector.WaitApproval && p.Tool == "shell" {
		t.entry(screen.Quiet, "note", "A command that you approve runs outside the sandbox, with all of your rights.")
	}
	if p.Repeats != "" && !strings.Contains(p.Message, p.Repeats) {
		t.entry(screen.Bad, "warning", "It may repeat "+p.Repeats+", whose outcome is unknown.")
	}
	if !p.Until.IsZero() {
		t.entry(screen.Quiet, "until", p.Until.Local().Format("2006-01-02 15:04:05"))
	}
	t.Add(Unheard(p.Unheard))
}

// Unheard shows what the user has said since the model made a call. It is empty if they have said nothing.
func Unheard(messages []projector.UnheardMessage) *screen.Page {
	t := pageWriter{Page: new(screen.Page)}
	if len(messages) > 0 {
		t.Line(screen.Plain(screen.Indent), screen.Caution("The user has said this since, and the model has not heard it:"))
	}
	shortened := false
	for _, m := range messages {
		if m.Skipped > 0 {
			t.entry(screen.Quiet, "…", screen.Count(m.Skipped, "more message"))
		}
		t.entry(screen.Caution, fmt.Sprint("user #", m.Seq),
			cmp.Or(strings.TrimSpace(blankLines.ReplaceAllString(m.Text, "\n")), "(no text)"))
		shortened = shortened || m.Cut || m.Skipped > 0
	}
	if shortened {
		t.entry(screen.Quiet, "note", "agentlog show --full has all that they said.")
	}
	return t.Page
}

// blankLines matches the empty lines of a message. They are removed, or they could scroll the call off the screen.
var blankLines = regexp.MustCompile(`\n\s*\n`)

// Arguments returns the names and values of a call's arguments, in order. Strings are unquoted, since a command is
// easiest to read that way.
func Arguments(args string) (members [][2]string) {
	dec := jsontext.NewDecoder(strings.NewReader(args))
	_, err := dec.ReadToken()
	for err == nil && dec.PeekKind() == '"' {
		var name, value jsontext.Value
		name, _ = dec.ReadValue()
		label := unquoted(name)
		if value, err = dec.ReadValue(); err == nil {
			members = append(members, [2]string{label, unquoted(value)})
		}
	}
	if err != nil || dec.PeekKind() != '}' {
		return [][2]string{{"arguments", args}}
	}
	return members
}

func unquoted(value jsontext.Value) string {
	if text, err := jsontext.AppendUnquote(nil, value); err == nil && strings.TrimSpace(string(text)) != "" {
		return string(text)
	}
	return string(value)
}
