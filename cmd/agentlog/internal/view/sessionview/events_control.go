package sessionview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agentlog/agentlog/cmd/agentlog/internal/screen"
	"github.com/agentlog/agentlog/cmd/agentlog/internal/view"
	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/timeline"
)

// controlEvent words what people, hooks and faults did to the session's course.
func (t *pageWriter) controlEvent(step *timeline.Step) {
	switch b := step.Body.(type) {
	case *eventlog.Started:
		t.setup = &b.Setup
	case *eventlog.AgentChanged:
		if changes := setupChanges(t.setup, &b.Setup); changes != "" {
			t.entry(screen.Caution, "agent", changes)
		}
		t.setup = &b.Setup
	case *eventlog.Forked:
		t.entry(screen.Caution, "fork", fmt.Sprintf("Up to here it is a copy of %s, to the end of turn %d.", b.Parent, b.Turn))
		if b.Author != (eventlog.Author{}) {
			t.person(nil, "forked", b.Author)
		}
	case *eventlog.Labelled:
		if b.Author != (eventlog.Author{}) { // The heading has the labels, so a change is shown only to say whose it is.
			t.person(nil, "labelled "+view.LabelsText(b.Labels), b.Author)
		}
	case *eventlog.Retried:
		t.entry(screen.Caution, "retry", retryText(step.At, b))
	case *eventlog.ReplyRejected:
		t.entry(screen.Bad, "rejected", view.WithDetail(b.Control, b.Message))
	case *eventlog.SentBack:
		t.entry(screen.Caution, "sent back", view.WithDetail(b.Control, b.Message))
	case *eventlog.CheckAsked:
		if b.Point == eventlog.PointGoal {
			t.entry(screen.Quiet, "check", "Checking that the goal is met.")
		}
	case *eventlog.Checked:
		if b.Point == eventlog.PointRecall {
			t.content(screen.Quiet, "recalled", append(eventlog.Text(b.Message), b.Content...))
		}
		if b.Replaces {
			t.content(screen.Caution, "shown"+t.callNumber(step.NamedCall()), append(eventlog.Text("A hook replaced the result with:"), b.Content...))
		}
	case *eventlog.Paused:
		t.entry(screen.Caution, "paused", view.WithDetail(b.Control, b.Message))
	case *eventlog.PauseRequested:
		t.person(nil, "pause asked for", b.Author)
	case *eventlog.Resumed:
		t.person(nil, "resumed", b.Author)
	case *eventlog.StopRequested:
		t.person(nil, string(b.Reason), b.Author)
	case *eventlog.Amended:
		t.amended(b)
	}
}

func (t *pageWriter) amended(b *eventlog.Amended) {
	switch {
	case b.Copy != "":
		t.entry(screen.Caution, "copy", "Up to here the session is a copy, and the original may have gone on. Its approvals are withdrawn.")
	case b.FollowsAgent():
		t.entry(screen.Caution, "agent", strings.TrimSpace("The session follows the agent's policy. "+b.Why))
	case b.Resets:
		t.person(nil, "policy replaced", b.Author)
	case b.Revokes:
		t.person(nil, "policy amended and approvals withdrawn", b.Author)
	default:
		t.person(nil, "policy amended", b.Author)
	}
}

// person adds what a person did, with their name and reason.
func (t *pageWriter) person(call *timeline.Call, did string, author eventlog.Author) {
	if author.By != "" {
		did += " by " + author.By
	}
	t.entry(screen.Caution, "person"+t.callNumber(call), view.WithDetail(did, author.Why))
}

func approvalText(b *eventlog.ApprovalGiven) string {
	switch {
	case !b.Granted:
		return "denied"
	case b.Args != "":
		return "approved as " + b.Args
	case b.SameArgs:
		return "this exact command approved for the session"
	case b.Standing:
		return "approved for the session"
	}
	return "approved"
}

// setupChanges names what differs between two setups. It is empty if they differ only in what the program has recorded
// for itself.
func setupChanges(was, now *eventlog.Setup) string {
	if was == nil {
		return fmt.Sprintf("Its setup has changed: it now has the model %s and %s.", now.Model, screen.Count(len(now.Tools), "tool"))
	}
	var changes []string
	for _, part := range []struct {
		changed bool
		text    string
	}{
		{was.Model != now.Model, "the model, to " + now.Model},
		{was.Fallback != now.Fallback, "the fallback, to " + cmp.Or(now.Fallback, "none")},
		{was.Reviewer != now.Reviewer, "the reviewer, to " + cmp.Or(now.Reviewer, "none")},
		{was.Provider.Host != "" && was.Provider != now.Provider, "the model's server, to " + cmp.Or(now.Provider.Host, "another")},
		{was.OwnPrompt() != now.OwnPrompt(), "the prompt"},
		{was.Instructions != now.Instructions, "the instructions that come with the tools"},
		{was.Settings != now.Settings, "the settings, to " + now.Settings.String()},
		{was.FallbackSettings != now.FallbackSettings, "the fallback's settings, to " + now.FallbackSettings.String()},
		{was.ReviewerSettings != now.ReviewerSettings, "the reviewer's settings, to " + now.ReviewerSettings.String()},
		{!slices.Equal(was.Tools, now.Tools), "the tools"},
		{was.Sandbox() != now.Sandbox(), "the sandbox, to " + cmp.Or(string(now.Sandbox()), "none")},
		{!slices.Equal(was.Checks, now.Checks) || was.Revisions != now.Revisions, "the hooks and checks"},
		{was.TalksWhileWaiting != now.TalksWhileWaiting, "whether it talks while calls wait"},
		{was.HasSecrets != now.HasSecrets, "whether it has secrets"},
	} {
		if part.changed {
			changes = append(changes, part.text)
		}
	}
	if len(changes) == 0 {
		return ""
	}
	return "Changed: " + strings.Join(changes, "; ") + "."
}

// retryText says when the next attempt is made, with which model, and for how long the session may go on trying.
func retryText(at eventlog.Time, b *eventlog.Retried) string {
	var words []string
	if wait := b.Until.Sub(at).Duration(); wait >= time.Second {
		words = append(words, "in "+wait.Round(time.Second).String())
	} else if wait >= time.Millisecond {
		words = append(words, "in "+wait.Round(time.Millisecond).String())
	}
	if b.Fallback {
		words = append(words, "with the fallback model")
	} else if b.Back {
		words = append(words, "with the first model")
	}
	if b.Shorter {
		words = append(words, "with a shorter request, in case its length is the cause")
	}
	text := cmp.Or(strings.Join(words, " "), "at once")
	if left := b.GivesUp.Sub(at).Duration(); left >= time.Second {
		text += fmt.Sprintf(" (trying for up to %s more)", left.Round(time.Second))
	}
	return text
}
