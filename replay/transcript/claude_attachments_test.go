package transcript_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	machinery "github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/idgen"
	"github.com/agentlog/agentlog/projector"
	"github.com/agentlog/agentlog/replay/transcript"
)

func attached(fields string) string { return `"type":"attachment","attachment":{` + fields + `}` }

func TestAttachmentsThatTheModelSawAreContext(t *testing.T) {
	for line, want := range map[string]string{
		attached(`"type":"file","filename":"/a","content":{"type":"text","file":{"content":"yes"}}`):                     "[file: /a] yes",
		attached(`"type":"file","filename":"/a","content":{"type":"image","file":{"base64":"aGk=","type":"image/png"}}`): "[file: /a] image/png(hi)",
		attached(`"type":"directory","path":"/d","content":"a\nb"`):                                                      "[directory: /d] a\nb",
		attached(`"type":"nested_memory","path":"/m","content":{"content":"rules"}`):                                     "[nested_memory: /m] rules",
		attached(`"type":"edited_text_file","filename":"/a","snippet":"1 new"`):                                          "[edited_text_file: /a] 1 new",
		attached(`"type":"compact_file_reference","filename":"/a"`):                                                      "[compact_file_reference: /a]",
		attached(`"type":"hook_additional_context","content":["one"]`):                                                   "[hook_additional_context] one",
		attached(`"type":"hook_success","hookEvent":"SessionStart","content":"hello"`):                                   "[hook_success] hello",
		attached(`"type":"yet_to_come"`) + `,"rendered":[{"content":"as"},{"content":[{"type":"text","text":"sent"}]}]`:  "as sent",
		attached(`"type":"hook_success","hookEvent":"PostToolUse","content":"for the user"`):                             "",
		attached(`"type":"task_reminder","content":[]`):                                                                  "",
		attached(`"type":"command_permissions","allowedTools":[]`):                                                       "",
		attached(`"type":"prompt_snapshot","content":"kept for the client"`):                                             "",
		attached(`"type":"file","content":7`) + `,"rendered":"odd"`:                                                      "",
	} {
		s := fold(must(transcript.Parse([]byte(claude(typed(`"go"`), line, replied("1", use("a", "Read"), 1))))).Sessions[0])
		got := ""
		messages, entries := folded(s).Context()
		if entries[1].Kind == machinery.KindRuntime {
			got = spell(messages[1].Content)
		}
		if got != want || folded(s).LastUserMessage() != "go" {
			t.Errorf("%s\ngot %q, want %q; the user's last word is %q", line, got, want, folded(s).LastUserMessage())
		}
	}
}

func TestASessionThatWasImportedWithoutAttachmentsOrChildrenIsKnownAgain(t *testing.T) {
	file := attached(`"type":"file","filename":"/a","content":{"file":{"content":"text"}}`)
	lines := []string{
		file, typed(`"go"`), file, replied("1", use("a", "Task"), 1), answered("a", "x", false) + `,"toolUseResult":{"agentId":"b"}`, file,
		replied("2", `{"type":"text","text":"Done."}`, 1), typed(`"more"`), file, file, replied("3", `{"type":"text","text":"Done."}`, 1),
	}
	upTo := func(n int) string { return claude(slices.Clone(lines[:n])...) }
	for _, imported := range []int{2, 3, 5, 6, 7, 9, 11} {
		log := logtest.Open(t)
		// The first release passed over what it did not know, as this one does.
		must(importText(t, log, strings.NewReplacer(`"type":"file"`, `"type":"unknown"`, "toolUseResult", "unknown").Replace(upTo(imported))))
		for n := imported; n <= len(lines); n++ {
			if n == 4 { // in the middle of a turn
				continue
			}
			first, again := must(importText(t, log, upTo(n))), must(importText(t, log, upTo(n)))
			if first.ID != "abc" || again.Change != transcript.Present {
				t.Errorf("imported to line %d, then twice to line %d: %+v, %+v", imported, n, first, again)
			}
		}
		s := must(projector.Load(t.Context(), log, "abc"))
		want := fmt.Sprint(3, []eventlog.Subagent{{Session: "agent-b", Call: idgen.Call("abc", 1, 1)}})
		if got := fmt.Sprint(s.Counts().Turns, folded(s).Subagents()); got != want {
			t.Errorf("imported to line %d: got %s, want %s", imported, got, want)
		}
	}
}

// folded gives a test the parts of a state that are not public.
func folded(s *projector.State) *machinery.State { return (*machinery.State)(s) }
