package transcript_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/transcript"
)

// claudeIn is a Claude Code file with one turn in each of some folders.
func claudeIn(dirs ...string) string {
	var lines []string
	for i := range dirs {
		id := fmt.Sprint(i)
		lines = append(lines, replied(id, use(id, "Bash"), 1), answered(id, "ok", false))
	}
	lines = strings.SplitAfter(claude(lines...), "\n")
	for i := range 2 * len(dirs) {
		lines[i] = strings.Replace(lines[i], `"C:\\src\\shop"`, fmt.Sprintf("%q", dirs[i/2]), 1)
	}
	return strings.Join(lines, "")
}

func TestEachTurnHasItsWorkingFolder(t *testing.T) {
	type folders = []eventlog.Folder
	const worktree = "/app/.claude/worktrees/fix"
	for text, want := range map[string]folders{
		claudeIn("/app", "/app/src", "/etc", "/app"): {{Path: "/app"}, {Path: "/app", Current: "/app/src"}, {Path: "/app", Current: "/etc"}, {Path: "/app"}},
		claudeIn("/app", worktree+"/src"):            {{Path: "/app"}, {Path: "/app", Current: worktree + "/src", Aliases: []string{worktree}}},
		claudeIn(`C:\app`, ""):                       {{Path: `C:\app`}, {Path: `C:\app`}},
		claudeIn("app"):                              {{}},

		codex(codexHeader, codexContext, codexCall("a"), codexOutput("a", "ok"), `"type":"turn_context","payload":{"cwd":"/src/till"}`, codexCall("b")): {
			{Path: "/src/shop"}, {Path: "/src/till"},
		},
		codex(`"id":"t1","instructions":"P"`, codexSays("user", "<environment_context>\n  <cwd>/app</cwd>\n</environment_context>"), codexCall("a")): {
			{Path: "/app"},
		},
		`{"schema_version":"ATIF-v1.6","project_path":"/app","steps":[{"source":"agent","message":"a","extra":{"cwd":"/app/src"}}]}`: {
			{Path: "/app", Current: "/app/src"},
		},
		`{"history":[{"role":"assistant","content":"a"}],"trajectory":[{"state":{"working_dir":"/repo"}}],"info":{}}`: {{Path: "/repo"}},
		`{"trajectory_format":"mini-swe-agent-1","messages":[{"role":"assistant","content":"a"}],"info":{"config":{"environment":{"cwd":"/repo"}}}}`: {
			{Path: "/repo"},
		},
	} {
		var got folders
		session := must(transcript.Parse([]byte(text))).Sessions[0]
		state := projector.New(session.ID)
		for _, e := range session.Events {
			if err := state.Apply(e); err != nil {
				t.Fatal(err)
			}
			if _, ok := e.Body.(*eventlog.ReplyCommitted); ok {
				got = append(got, folded(state).WorkingFolder())
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s\n%s", text, diff)
		}
	}
}

func TestATranscriptThatWasImportedWithoutItsFoldersIsNotStoredAgain(t *testing.T) {
	log, dirs := logtest.Open(t), []string{"/app", "/app/src", "/app"}
	session := must(transcript.Parse([]byte(claudeIn(dirs...)))).Sessions[0]
	for _, e := range session.Events { // as the first release wrote them
		switch b := e.Body.(type) {
		case *eventlog.Started:
			b.Folder = nil
		case *eventlog.TurnBegan:
			b.Folder = nil
		}
	}
	must(transcript.Import(t.Context(), log, session.ID, all(must(eventlog.Seal(session.ID, eventlog.Head{}, session.Events...)))))
	for i, want := range []transcript.Change{transcript.Present, transcript.Extended} {
		got := must(importText(t, log, claudeIn(slices.Concat(dirs, dirs[:i])...)))
		if got.ID != session.ID || got.Change != want {
			t.Errorf("got %+v, want %s %s", got, session.ID, want)
		}
	}
}
