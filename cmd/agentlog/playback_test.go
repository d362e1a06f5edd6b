//go:build unix

package main_test

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

// playback is like [user.record], for a program under agentlog playback.
func (u *user) playback(script string, args ...string) *recorded {
	args = slices.Concat([]string{"playback"}, args, []string{"--", "sh", "-c", `echo "$ANTHROPIC_BASE_URL"; read -r line; ` + script})
	p := &recorded{process: &process{T: u.T, Cmd: u.command(args...)}}
	p.Stdout, p.Stderr, p.input = &p.stdout, &p.stderr, must(p.StdinPipe())
	check(p.Start())
	p.stdout.await(u.T, "\n")
	p.base = strings.TrimSpace(p.stdout.String())
	return p
}

func (p *recorded) gets(goal string, turn int, want string) {
	p.Helper()
	if got := askThrough(p.T, p.base, goal, turn); !strings.Contains(got, want) {
		p.Errorf("%q got no %q in %s", goal, want, got)
	}
}

// newPlayingUser has recorded two runs of two turns. The scripted model numbers its replies.
func newPlayingUser(t *testing.T) (*user, *modelserver.Server) {
	u := newUser(t)
	server := modelserver.Start(t, func(r modelserver.Request) modelserver.Answer {
		return modelserver.Answer{Reply: say(fmt.Sprint("reply-", r.N))}
	})
	u.env = []string{"ANTHROPIC_BASE_URL=" + server.URL}
	for _, take := range []string{"take=first", "take=second"} {
		p := u.record("true", "--label", take)
		askThrough(t, p.base, "Ship build 41 from /tmp/tmpa8x1k2qz", 1)
		askThrough(t, p.base, "Ship build 41 from /tmp/tmpa8x1k2qz", 2)
		p.finishes(0)
	}
	return u, server
}

func TestPlaybackAnswersFromALogOrAnExportAndForwardsNothing(t *testing.T) {
	u, server := newPlayingUser(t)
	const goal = "Ship build 41 from /tmp/tmp93mzhrle"
	p := u.playback(`echo "$ANTHROPIC_API_KEY $OPENAI_API_KEY"`)
	p.gets(goal, 1, "reply-3")
	p.gets(goal, 2, "reply-4")
	o := p.finishes(0).complains("The program's own tools do run", "played back 2 requests.", "allowed to differ: temporary paths", "of other runs")
	if want := p.base + "\nagentlog-playback-needs-no-key agentlog-playback-needs-no-key\n"; o.stdout != want {
		t.Errorf("the output is %q", o.stdout)
	}

	u.write("kept/ship.jsonl", u.run(0, "export").stdout)
	u.env = append(u.env, "ANTHROPIC_API_KEY=mine")
	p = u.playback(`echo "key $ANTHROPIC_API_KEY"; exit 7`, "kept", "agentlog.db", "--label", "take=first")
	p.gets(goal, 1, "reply-1")
	p.finishes(7).says("key mine").complains("played back 1 request, but", "not played: 1 of")
	if n := len(server.Requests()); n != 4 {
		t.Errorf("the server got %d requests, and only 4 were recorded", n)
	}
}

func TestPlaybackNeverExitsWithZeroAfterAMiss(t *testing.T) {
	u, _ := newPlayingUser(t)
	const goal = "Ship build 42 from /tmp/tmp93mzhrle"
	p := u.playback("true")
	p.gets(goal, 1, "agentlog_no_recording")
	p.gets(`Ship \u001b[2J`, 1, "agentlog_no_recording")
	o := p.finishes(1).complains("request 1 has no recording: message 1 (user) differs", "nearest: request 1 of session rec-",
		`recorded: "Ship build 41 from`, `sent: "Ship build 42 from`, "record again", "and 2 had no recording")
	if strings.Contains(o.stderr, "\x1b") {
		t.Errorf("it printed %q", o.stderr)
	}

	p = u.playback("exit 9", "--ignore", `Ship build (\d+)`)
	p.gets(goal, 1, "reply-3")
	p.gets(goal, 1, "agentlog_no_recording")
	p.finishes(9).complains("more often than in the recorded run")
}

func TestPlaybackFailsIfAPartOfTheRecordedRunIsNotPlayed(t *testing.T) {
	u, _ := newRecordingUser(t)
	p := u.record("true")
	p.gets("Plan", 1, "message_stop")
	p.gets("Plan", 2, "message_stop")
	p.gets("Review", 1, "message_stop")
	p.finishes(0)

	p = u.playback("true") // The client that reviews goes elsewhere.
	p.gets("Plan", 1, "message_stop")
	p.gets("Plan", 2, "message_stop")
	p.finishes(1).complains("played back 2 requests, but the recorded run has more", "may have called a real model", "--partial",
		"not played: 1 of 1 in session rec-")

	for code, flags := range [][]string{{"--partial"}, nil} {
		p = u.playback("true", flags...) // The program stops half way.
		p.gets("Review", 1, "message_stop")
		p.gets("Plan", 1, "message_stop")
		p.finishes(code).complains("not played: 1 of 2 in session rec-", `first request 2, to the model "scripted"`)
	}
	u.run(1, "playback", "--partial", "--", "true").complains("no model request reached playback")
}

func TestPlaybackGivesTheFlagThatChoosesAnOlderRun(t *testing.T) {
	u, _ := newRecordingUser(t)
	for _, goals := range [][]string{{"Plan"}, {"Plan", "Review"}} {
		p := u.record("true")
		for _, goal := range goals {
			p.gets(goal, 1, "message_stop")
		}
		p.finishes(0)
	}
	p := u.playback("true")
	p.gets("Plan", 1, "message_stop")
	o := p.finishes(1).complains("Several recorded runs match", "the newest", "requests: 1, not sent: 0", "If the right run was chosen")
	_, flag, _ := strings.Cut(o.stderr, "add:\n")
	p = u.playback("true", strings.Fields(flag)[:2]...)
	p.gets("Plan", 1, "message_stop")
	p.finishes(0).complains("from 1 session")
}

func TestOfAStandingListenersConversationsOnlyThoseBegunMustBePlayed(t *testing.T) {
	u, _ := newRecordingUser(t)
	listener, base := u.listen()
	askThrough(t, base, "Plan", 1)
	askThrough(t, base, "Plan", 2)
	askThrough(t, base, "Review", 1)
	check(listener.Process.Signal(syscall.SIGTERM))
	listener.ends(0)
	for code, goal := range []string{"Review", "Plan"} {
		p := u.playback("true")
		p.gets(goal, 1, "message_stop")
		p.finishes(code)
	}
}

func TestPlaybackStartsNoProgramOnBadInput(t *testing.T) {
	u, _ := newPlayingUser(t)
	u.write("cut.jsonl", strings.Replace(u.run(0, "export").stdout, "reply-3", "reply-9", 1))
	for want, args := range map[string][]string{
		"no recorded model traffic": {fixture("sessions")},
		"matches the filter":        {"--label", "a=b"},
		"nowhere: no such file":     {"nowhere"},
		"a pattern to ignore":       {"--ignore", "("},
		"cut.jsonl":                 {"cut.jsonl"},
	} {
		if o := u.run(2, slices.Concat([]string{"playback"}, args, []string{"--", "echo", "ran"})...).complains(want); o.stdout != "" {
			t.Errorf("%q ran the program", args)
		}
	}
	u.run(2, "playback", "true").complains("needs a command after --")
	u.run(127, "playback", "--", "no-such-program")
	u.run(1, "playback", "--", "echo", "postgres://kim:word@db/shop").says("postgres://kim:word@db/shop").
		complains("no model request reached playback", "a base URL of its own")
	u.run(0, "playback", "--help").says("The program's own tools do run")
}
