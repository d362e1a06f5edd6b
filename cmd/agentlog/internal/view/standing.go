package view

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/runtime/control"
)

// Question shows a call to the person who is to answer for it. Nothing of its arguments is left out.
func Question(p projector.Pending, session string) *screen.Page {
	t := timeline{Page: new(screen.Page)}
	t.Line()
	t.pending(p, session)
	return t.Page
}

// Subject names a call in a prompt. It gives the size of one whose beginning may have scrolled away.
func Subject(p projector.Pending) string {
	const fewLines, fewCharacters = 10, 500
	if lines := strings.Count(p.Args, `\n`) + 1; lines > fewLines || len(p.Args) > fewCharacters {
		return fmt.Sprintf("%s (%s, %s)", screen.Clean(p.Tool), screen.Count(lines, "line"), screen.Count(len(p.Args), "character"))
	}
	return screen.Clean(p.Tool)
}

func (t *timeline) pending(p projector.Pending, shown string) {
	title := map[projector.WaitReason]string{projector.WaitApproval: " waits for approval", projector.WaitInDoubt: " is in doubt"}[p.Reason]
	t.Line(screen.Name(p.Tool), screen.Caution(title), screen.Quiet("  "+callOf(p, shown)))
	for _, arg := range Arguments(p.Args) {
		t.entry(screen.Quiet, screen.Exact(arg[0]+":"), screen.Exact(arg[1]))
	}
	if why := whyHeld(p.Control, p.Message); why != "" {
		t.entry(screen.Caution, "because", why)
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
	t := timeline{Page: new(screen.Page)}
	if len(messages) > 0 {
		t.Line(screen.Plain(indent), screen.Caution("The user has said this since, and the model has not heard it:"))
	}
	shortened := false
	for _, m := range messages {
		if m.Skipped > 0 {
			t.entry(screen.Quiet, "…", screen.Count(m.Skipped, "more message"))
		}
		t.entry(screen.Caution, fmt.Sprint("user #", m.Seq), cmp.Or(strings.TrimSpace(blankLines.ReplaceAllString(m.Text, "\n")), "(no text)"))
		shortened = shortened || m.Cut || m.Skipped > 0
	}
	if shortened {
		t.entry(screen.Quiet, "note", "agentlog show --full has all that they said.")
	}
	return t.Page
}

// blankLines are left out of a message, or they could scroll the call away.
var blankLines = regexp.MustCompile(`\n\s*\n`)

// Arguments lists an object's members in order, with each string as its text, which is how a command is best read.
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

// RunDocument is the JSON of run, resume, fork and the control commands.
type RunDocument struct {
	Session
	control.Conclusion
	Next []string `json:"next"`
	// Unheard is what approve has shown of the user's messages, since the call is no longer pending.
	Unheard []projector.UnheardMessage `json:"unheard,omitempty"`
	// Grants are the approvals that stand for the session. Sandbox is null if it has no shell.
	Grants  []eventlog.Grant  `json:"grants"`
	Sandbox *eventlog.Sandbox `json:"sandbox"`
	Tree
}

// RunOf is the JSON form of where a session stands.
func RunOf(s *fold.State, below []projector.Summary, log string, commands Commands) RunDocument {
	doc := RunDocument{SessionOf((*projector.State)(s).Summary(), log), control.ConclusionOf(s), commands.next(s), nil, slices.Clone(s.Grants()), orNull(s.Setup().Sandbox()), treeOf((*projector.State)(s).Summary(), below, log)}
	doc.Goal = s.Goal() // a summary has only its beginning
	return doc
}

// Standing says where a session stands, what waits for a person, and what to type next.
func Standing(s *fold.State, below []projector.Summary, doc RunDocument) *screen.Page {
	t, sum := timeline{Page: new(screen.Page)}, (*projector.State)(s).Summary()
	for _, p := range sum.Pending {
		t.pending(p, sum.Session)
		t.Gap()
	}
	t.Line(screen.Name(sum.Session), screen.Plain("  "), StatusSpan(sum), screen.Quiet("  ("+UsedText(projector.TotalsOf(sum, below))+")"))
	if doc.Detail != nil {
		t.maxLines = linesLive * 2
		t.entry(screen.Quiet, "because", *doc.Detail)
	}
	for _, grant := range doc.Grants {
		t.entry(screen.Caution, "approved", grantText(grant))
	}
	if warning := Unconfined(s.Setup()); warning != "" {
		t.entry(screen.Caution, "sandbox", warning)
	}
	label := "next"
	for _, command := range doc.Next {
		t.Line(screen.Plain(indent), screen.Quiet(fmt.Sprintf("%-*s", screen.LabelWidth, label)), screen.Plain(command))
		label = ""
	}
	return t.Page
}

// Untrusted shows what a session would reach if its recorded settings were used, and the policy and calls that it came with.
func Untrusted(s *fold.State, reaches [][2]string) *screen.Page {
	t := timeline{Page: new(screen.Page)}
	t.Line(screen.Plain("The session has recorded:"))
	table := screen.Table{Indent: indent, Align: "ll"}
	for _, pair := range reaches {
		table.Row(screen.Quiet(pair[0]), screen.Plain(pair[1]))
	}
	table.Row(screen.Quiet("policy"), screen.Plain(s.Policy()))
	for _, call := range s.Batch() {
		if call.Stage != fold.StageClosed {
			table.Row(screen.Caution("open call"), screen.Plain(call.Tool+" "+call.Args))
		}
	}
	t.Table(&table)
	t.Line(screen.Plain("That policy and its approvals do not count here. It goes on under the policy that you name, or else the shipped one."))
	return t.Page
}
