package sessionview

import (
	"fmt"
	"slices"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/document"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
)

// StatusDocument is the JSON of run, resume, fork and the steering commands.
type StatusDocument struct {
	view.Session
	document.Conclusion
	Next []string `json:"next"`
	// Unheard has the user's messages that approve has shown. They are here because the call is no longer pending.
	Unheard []projector.UnheardMessage `json:"unheard,omitempty"`
	// Grants are the approvals that stand for the session. Sandbox is null if it has no shell.
	Grants  []eventlog.Grant  `json:"grants"`
	Sandbox *eventlog.Sandbox `json:"sandbox"`
	Tree
}

// StatusOf returns the JSON form of where a session stands.
func StatusOf(s *fold.State, below []projector.Summary, log string, commands NextCommands) StatusDocument {
	sum := (*projector.State)(s).Summary()
	doc := StatusDocument{
		Session:    view.SessionOf(sum, log),
		Conclusion: document.ConclusionOf((*projector.State)(s)),
		Next:       commands.next(s),
		Grants:     slices.Clone(s.Grants()),
		Sandbox:    view.OrNull(s.Setup().Sandbox()),
		Tree:       treeOf(sum, below, log),
	}
	doc.Goal = s.Goal() // A summary has only the beginning of the goal.
	return doc
}

// Standing says where a session stands, what waits for a person, and what to type next.
func Status(s *fold.State, below []projector.Summary, doc StatusDocument) *screen.Page {
	t, sum := pageWriter{Page: new(screen.Page)}, (*projector.State)(s).Summary()
	for _, p := range sum.Pending {
		t.pending(p, sum.Session)
		t.Gap()
	}
	t.Line(screen.Name(sum.Session), screen.Plain("  "), view.StatusSpan(sum),
		screen.Quiet("  ("+UsedText(projector.TotalsOf(sum, below))+")"))
	if doc.Detail != nil {
		t.maxLines = linesLive * 2
		t.entry(screen.Quiet, "because", *doc.Detail)
	}
	for _, grant := range doc.Grants {
		t.entry(screen.Caution, "approved", GrantText(grant))
	}
	if warning := SandboxWarning(s.Setup()); warning != "" {
		t.entry(screen.Caution, "sandbox", warning)
	}
	label := "next"
	for _, command := range doc.Next {
		t.Line(screen.Plain(screen.Indent), screen.Quiet(fmt.Sprintf("%-*s", screen.LabelWidth, label)), screen.Plain(command))
		label = ""
	}
	return t.Page
}

// Untrusted shows what someone else's session would access if its recorded settings were used, and the policy and open
// calls that it came with.
func Untrusted(s *fold.State, reaches [][2]string) *screen.Page {
	t := pageWriter{Page: new(screen.Page)}
	t.Line(screen.Plain("The session has recorded:"))
	table := screen.Table{Indent: screen.Indent, Align: "ll"}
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
