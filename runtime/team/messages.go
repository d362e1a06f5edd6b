package team

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/agentlog/agentlog/eventlog"
)

// This file words the team's commit messages and its final report. They rest on verdicts, never on the generator's
// claims.

const (
	maxSubject = 72
	maxLine    = 500
)

func (b *board) goalText() string { return cmp.Or(b.state.Started().Goal, b.userMessages[0]) }

func (b *board) goalLine() string { return oneLine(b.goalText(), 4*maxLine) }

// goalDigest identifies a goal, which may be too long for a line of the progress file.
func (b *board) goalDigest() string {
	start := b.state.Started()
	return fmt.Sprintf("%.6x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", b.goalText(), b.userMessages[0], start.Criteria, start.Constraints)))
}

func (b *board) passCount() string {
	return fmt.Sprintf("%d of %d features pass.", len(where(b.features, verified)), len(b.features))
}

// message builds a commit message. It replaces the mark of a masked secret, since a call that writes may not contain
// one.
func (b *board) message(subject, body string) string {
	text := fmt.Sprintf("%s\n\n%s\n\nGoal: %s\nSession: %s", oneLine(capital(subject), maxSubject), body, b.goalLine(), b.state.Session())
	return strings.ReplaceAll(text, eventlog.Masked, "[secret]")
}

func (b *board) planMessage() string {
	return b.message("Plan: "+cmp.Or(b.userMessages[b.planned-1], b.goalText()), fmt.Sprintf("%s has what is to be built, so that any session can take the work up.\n"+
		"%s says where it stands, and %s makes the workspace ready.", listFile, progressFile, initFile))
}

func (b *board) standingMessage() string {
	return b.message("Record where the work stands", b.passCount())
}

func (b *board) sprintMessage() string {
	var body page
	done := where(b.items(), accepted)
	for _, it := range done {
		body.line("%s", acceptance(it))
	}
	if unfinished := where(b.items(), func(it *item) bool { return it.uncommitted && !it.Verified }); len(unfinished) > 0 {
		body.line("It also holds work on %s, which is not accepted.", titles(unfinished))
	}
	subject := "Mend " + titles(done)
	if built := where(done, newlyBuilt); len(built) == 1 {
		subject = title(built[0]) + ": " + built[0].Description
	} else if len(built) > 1 {
		subject = "Build " + titles(built)
	}
	return b.message(subject, body.text())
}

func acceptance(it *item) string {
	var p page
	if it.Number == 0 {
		p.line("%s had failed, and now passes: %s", capital(title(it)), oneLine(it.Check, maxLine))
		return p.String()
	}
	if it.passedInCommit {
		p.line("%s had broken, and passes again: %s", capital(title(it)), oneLine(it.Description, maxLine))
	} else {
		p.line("%s passes: %s", capital(title(it)), oneLine(it.Description, maxLine))
	}
	for _, criterion := range it.Criteria {
		p.line("- %s", oneLine(criterion, maxLine))
	}
	p.line("Check: %s", oneLine(it.Check, maxLine))
	p.line("Verdict of %s: %s", it.Evaluator, oneLine(it.Feedback, maxLine))
	return p.String()
}

func (b *board) asideReason() string {
	broken := where(b.items(), func(it *item) bool { return it.regressed || it == &b.smoke && it.passedInCommit && !it.Passes })
	if len(broken) > 0 {
		return fmt.Sprintf("It left %s broken.", titles(broken))
	}
	return "No attempt at it was accepted."
}

func (b *board) asideMessage() string {
	return b.message("Set aside the work on "+titles(where(b.items(), uncommitted)), b.asideReason())
}

// report is the team's answer.
func (b *board) report() string {
	var p page
	if len(b.features) > 0 {
		p.line("%s", b.passCount())
	}
	for _, it := range b.items() {
		if why := cmp.Or(it.failure, it.Feedback); !it.Verified && why != "" {
			p.line("%s fails: %s", capital(title(it)), oneLine(why, maxLine))
		}
	}
	p.section("Work that was set aside:", bullets(b.setAsideRefs))
	found := &b.found
	if b.hasUncommitted() && found.Branch != "" {
		p.section("Work that is not accepted yet is in:", found.Directory)
	}
	p.section("git ignores these files, or they are in a submodule, so the team's edits to them are only in "+
		found.Directory+":", bullets(found.Unseen))
	if found.Undelivered {
		why := strings.TrimSuffix(oneLine(cmp.Or(found.Obstacle, b.obstacle, "the team has stopped first"), maxLine), ".")
		p.line("\nSome of the work is only on the branch %s, since %s.", found.Branch, why)
		p.line("To take it, commit or stash your changes, and run:\ngit merge %s", found.Branch)
	}
	if found.Patch != "" {
		p.section("The team's changes to these files are not in your project, since they hold uncommitted work of yours:",
			bullets(found.LeftOut))
		p.section("To take those changes, run:", "git apply "+quoted(found.Patch))
	}
	return p.text()
}
