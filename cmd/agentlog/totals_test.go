package main_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/replay/transcript"
	"github.com/agentlog/agentlog/runtime"
)

func TestTheReportedTotalsAreRight(t *testing.T) {
	cases := 0
	for _, file := range must(filepath.Glob(shared(t, "reports", "*", "expected.json"))) {
		var want struct {
			Args   []string           `json:"args"`
			Totals map[string]float64 `json:"totals"`
		}
		if check(json.Unmarshal(must(os.ReadFile(file)), &want)); want.Totals == nil {
			continue
		}
		cases++
		t.Run(filepath.Base(filepath.Dir(file)), func(t *testing.T) {
			u := newUser(t)
			check(os.CopyFS(u.dir, os.DirFS(filepath.Dir(file))))
			folder, flags := want.Args[1], want.Args[2:]
			u.run(0, "import", folder)
			for _, sources := range [][]string{{folder}, {"agentlog.db"}, {"agentlog.db", folder}} {
				got := decode[map[string]any](u.run(0, slices.Concat([]string{"stats", "--json"}, sources, flags)...))
				for field, value := range want.Totals {
					if n, known := got[field].(float64); !known || math.Abs(n-value) > 1e-6 {
						t.Errorf("%v: %s is %v, want %v", sources, field, got[field], value)
					}
				}
			}
		})
	}
	if cases == 0 {
		t.Error("there are no totals")
	}
}

// usedBy spells out the JSON names of totals, of a group and of a listed session.
type usedBy struct {
	ID            string   `json:"id"`
	Key           string   `json:"key"`
	Sessions      int      `json:"sessions"`
	Turns         int      `json:"turns"`
	ToolCalls     int      `json:"tool_calls"`
	Input         int      `json:"input_tokens"`
	Output        int      `json:"output_tokens"`
	Cost          *float64 `json:"cost_usd"`
	CopiedTurns   int      `json:"copied_turns"`
	UnknownModels []string `json:"unknown_models"`
	Undated       *usedBy  `json:"undated"`
	Groups        []usedBy `json:"groups"`
}

func (c usedBy) String() string {
	return fmt.Sprintf("%d turns, %d calls, %d in, %d out", c.Turns, c.ToolCalls, c.Input, c.Output)
}

// adds expects some totals of stats.
func (u *user) adds(want string, args ...string) usedBy {
	u.Helper()
	args = append([]string{"stats", "--json"}, args...)
	got := decode[usedBy](u.run(0, args...))
	if got.String() != want {
		u.Errorf("%v: %s, want %s", args, got, want)
	}
	return got
}

// groups expects the keys of the groups with their turns and calls, and that they add up to the totals.
func (u *user) groups(want string, args ...string) {
	u.Helper()
	got := decode[usedBy](u.run(0, append([]string{"stats", "--json"}, args...)...))
	var (
		sum   usedBy
		texts []string
	)
	for _, g := range got.Groups {
		sum.Turns, sum.ToolCalls, sum.Input, sum.Output = sum.Turns+g.Turns, sum.ToolCalls+g.ToolCalls, sum.Input+g.Input, sum.Output+g.Output
		texts = append(texts, fmt.Sprintf("%s:%d/%d", g.Key, g.Turns, g.ToolCalls))
	}
	if slices.Contains(args, "tool") { // it has only calls
		got.Turns, got.Input, got.Output = 0, 0, 0
	}
	if strings.Join(texts, " ") != want || sum.String() != got.String() {
		u.Errorf("%v: %v, want %s. They add up to %s, and the totals are %s", args, texts, want, sum, got)
	}
}

// claudeReplies is a Claude Code transcript. Reply n comes on day n of March, uses n thousand tokens and writes n
// hundred, and removes a file if n is odd. The same n in another transcript is a copy.
func claudeReplies(session string, replies ...int) (text string) {
	line := func(n int, role, rest string) {
		text += fmt.Sprintf(`{"type":%q,"sessionId":%q,"cwd":"/home/dev/ferry","uuid":"u%d-%d","timestamp":"2026-03-%02dT23:30:00Z","message":{"role":%[1]q,%[6]s}}`+"\n",
			role, session, n, len(rest), n, rest)
	}
	for _, n := range replies {
		call, content := fmt.Sprintf("toolu_%024d", n), `"Done."`
		if n%2 == 1 {
			content = fmt.Sprintf(`[{"type":"tool_use","id":%q,"name":"Bash","input":{"command":"rm f%d"}}]`, call, n)
		}
		line(n, "user", `"content":"Go on."`)
		line(n, "assistant", fmt.Sprintf(`"id":"msg_%020d","model":"claude-sonnet-4-6","content":%s,"usage":{"input_tokens":%[1]d000,"output_tokens":%[1]d00}`, n, content))
		if n%2 == 1 {
			line(n, "user", fmt.Sprintf(`"content":[{"type":"tool_result","tool_use_id":%q,"content":"ok"}]`, call))
		}
	}
	return text
}

// codexReplies is the same for Codex, with all its times on one day, as a fork restamps them.
func codexReplies(thread, forkedFrom string, day int, replies ...int) (text string) {
	line := func(kind, payload string, args ...any) {
		text += fmt.Sprintf(`{"timestamp":"2026-03-%02dT10:00:00Z","type":%q,"payload":{%s}}`+"\n", day, kind, fmt.Sprintf(payload, args...))
	}
	line("session_meta", `"id":%q,"forked_from_id":%q,"cwd":"/home/dev/port"`, thread, forkedFrom)
	for _, n := range replies {
		line("event_msg", `"type":"task_started","turn_id":"task-%020d"`, n)
		line("turn_context", `"model":"house-model"`)
		line("response_item", `"type":"message","role":"user","content":[{"type":"input_text","text":"Go on."}]`)
		line("response_item", `"type":"message","role":"assistant","content":[{"type":"output_text","text":"Done."}]`)
		line("event_msg", `"type":"token_count","info":{"total_token_usage":%[1]s,"last_token_usage":%[1]s}`, fmt.Sprintf(`{"input_tokens":%[1]d000,"output_tokens":%[1]d00}`, n))
	}
	return text
}

// importWithoutIdentities stores transcripts as the first release did.
func (u *user) importWithoutIdentities(log string, files ...string) {
	l := must(eventlog.Open(u.path(log)))
	for _, file := range files {
		for _, s := range must(transcript.Parse([]byte(u.read(file)))).Sessions {
			for _, e := range s.Events {
				if reply, ok := e.Body.(*eventlog.ModelReplied); ok {
					reply.Identity = nil
				}
			}
			must(eventlog.Append(u.Context(), l, s.ID, eventlog.Head{}, s.Events...))
		}
	}
	check(l.Close())
}

func TestACopiedReplyCountsOnceInAnySources(t *testing.T) {
	for name, c := range map[string]struct{ original, copier, all, alone string }{
		"a resume":   {claudeReplies("z", 1, 2), claudeReplies("a", 1, 2, 3), "3 turns, 2 calls, 6000 in, 600 out", "3 turns, 2 calls, 6000 in, 600 out"},
		"a fork":     {claudeReplies("z", 1, 2, 3), claudeReplies("a", 1, 2, 4), "4 turns, 2 calls, 10000 in, 1000 out", "3 turns, 1 calls, 7000 in, 700 out"},
		"Codex fork": {codexReplies("z", "", 1, 1, 2, 3), codexReplies("a", "z", 9, 1, 2, 4), "4 turns, 0 calls, 10000 in, 1000 out", "3 turns, 0 calls, 7000 in, 700 out"},
		"a stub of the usage": {
			strings.Replace(claudeReplies("z", 1, 2), `"output_tokens":100`, `"output_tokens":  1`, 1),
			strings.Replace(claudeReplies("a", 1, 2, 3), `"output_tokens":200`, `"output_tokens":  2`, 1),
			"3 turns, 2 calls, 6000 in, 600 out", "3 turns, 2 calls, 6000 in, 402 out",
		},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			u.write("z.jsonl", c.original)
			u.write("a.jsonl", c.copier)
			u.run(0, "import", "a.jsonl", "--log", "az.db")
			u.run(0, "import", "z.jsonl", "--log", "az.db")
			u.run(0, "import", "z.jsonl", "a.jsonl", "--log", "za.db")
			u.importWithoutIdentities("old.db", "a.jsonl", "z.jsonl")
			u.importWithoutIdentities("half.db", "z.jsonl")
			u.run(0, "import", "a.jsonl", "z.jsonl", "--log", "half.db")
			for _, list := range []string{"a.jsonl z.jsonl", "z.jsonl a.jsonl", "az.db", "za.db", "old.db", "half.db", "old.db a.jsonl az.db z.jsonl"} {
				sources := strings.Fields(list)
				if got := u.adds(c.all, sources...); got.Sessions != 2 {
					t.Errorf("%s: %d sessions", list, got.Sessions)
				}
				u.adds(c.alone, append(sources, "--session", "a")...)
				listed := decode[struct{ Sessions []usedBy }](u.run(0, append([]string{"list", "--json"}, sources...)...)).Sessions
				slices.SortFunc(listed, func(a, b usedBy) int { return strings.Compare(a.ID, b.ID) })
				if len(listed) != 2 || listed[0].Turns != 1 || listed[0].CopiedTurns != 2 || listed[1].CopiedTurns != 0 {
					t.Errorf("%s lists %v", list, listed)
				}
			}
		})
	}
}

func TestRepliesThatAreOnlyAlikeAllCount(t *testing.T) {
	u := newUser(t)
	u.write("runs/1.jsonl", chat("Tidy up.", "ls"))
	u.write("runs/2.jsonl", chat("Tidy up.", "ls"))
	u.adds("4 turns, 2 calls, 0 in, 0 out", "runs")
	u.run(0, "import", "runs/1.jsonl")
	u.adds("4 turns, 2 calls, 0 in, 0 out", "runs", "agentlog.db")
	u.adds("2 turns, 1 calls, 0 in, 0 out", "runs/1.jsonl", "agentlog.db")

	oneID := strings.NewReplacer("msg_00000000000000000001", "relay", "msg_00000000000000000002", "relay", "msg_00000000000000000003", "relay")
	u.write("gateway/a.jsonl", oneID.Replace(claudeReplies("a", 1, 2)))
	u.write("gateway/b.jsonl", oneID.Replace(claudeReplies("b", 3)))
	u.write("gateway/c.jsonl", oneID.Replace(claudeReplies("c", 1)))
	u.adds("3 turns, 2 calls, 6000 in, 600 out", "gateway")

	u.write("codex/a.jsonl", codexReplies("a", "", 1, 1))
	u.write("codex/b.jsonl", strings.Replace(codexReplies("b", "a", 1, 1), "task-0", "task-9", 1))
	u.adds("2 turns, 0 calls, 2000 in, 200 out", "codex")
}

func TestACodexSubagentLeavesItsParentsCountsToIt(t *testing.T) {
	u := newUser(t)
	const parent, child = "01a00000-0001-7000-8000-000000000000", "01a00000-0003-7000-8000-000000000000"
	line := func(kind, payload string) string { return `{"type":"` + kind + `","payload":{` + payload + "}}\n" }
	task := func(n string) string {
		return line("event_msg", `"type":"task_started","turn_id":"01a00000-000`+n+`-7000-8000-000000000000"`)
	}
	count := func(n string) string {
		usage := `{"input_tokens":` + n + `000,"output_tokens":` + n + `00}`
		return line("event_msg", `"type":"token_count","info":{"total_token_usage":`+usage+`,"last_token_usage":`+usage+`}`)
	}
	call := line("response_item", `"type":"function_call","name":"shell","arguments":"{}","call_id":"c"`) +
		line("response_item", `"type":"function_call_output","call_id":"c","output":"ok"`)
	said := line("response_item", `"type":"message","role":"assistant","content":[{"type":"output_text","text":"Done."}]`)
	u.write("s/parent.jsonl", line("session_meta", `"id":"`+parent+`"`)+task("2")+call+count("1")+said+count("2"))
	u.write("s/child.jsonl", line("session_meta", `"id":"`+child+`","source":{"subagent":{"thread_spawn":{"parent_thread_id":"`+parent+`"}}}`)+
		task("2")+count("1")+said+count("2")+task("4")+said+count("4"))
	u.adds("3 turns, 1 calls, 7000 in, 700 out", "s")
}

func TestImportingAgainPartsRepliesThatWereMerged(t *testing.T) {
	u := newUser(t)
	lines := strings.SplitAfter(strings.ReplaceAll(claudeReplies("a", 2, 4), "msg_00000000000000000004", "msg_00000000000000000002"), "\n")
	u.write("a.jsonl", strings.Join(lines, ""))
	// The first release took the second reply for more of the first, and put the user's message after both.
	u.write("merged.jsonl", lines[0]+strings.Replace(lines[1], `"input_tokens":2000`, `"input_tokens":4000`, 1)+lines[3]+lines[2])
	u.importWithoutIdentities("agentlog.db", "merged.jsonl")
	u.adds("1 turns, 0 calls, 4000 in, 400 out")
	u.run(0, "import", "a.jsonl")
	if got := u.adds("2 turns, 0 calls, 6000 in, 600 out"); got.Sessions != 1 {
		t.Errorf("%d sessions", got.Sessions)
	}
}

func TestStatsCountsWhatWasSpentInATimeAndBreaksItDown(t *testing.T) {
	u := newUser(t)
	u.write("all/claude.jsonl", claudeReplies("c", 1, 2, 3))
	u.write("all/parent.jsonl", codexReplies("p", "", 1, 1))
	u.write("all/fork.jsonl", codexReplies("f", "p", 3, 1, 2))
	u.write("all/undated.jsonl", chat("Tidy up.", "ls"))
	all := u.adds("7 turns, 3 calls, 9000 in, 900 out", "all")
	if all.Cost == nil || math.Abs(*all.Cost-0.027) > 1e-9 || !slices.Equal(all.UnknownModels, []string{"house-model"}) {
		t.Errorf("the cost is %v, with no price for %v", all.Cost, all.UnknownModels)
	}
	if got := u.adds("3 turns, 1 calls, 7000 in, 700 out", "all", "--since", "2026-03-02"); got.Sessions != 2 || got.Undated.Turns != 2 {
		t.Errorf("%d sessions, and undated: %v", got.Sessions, got.Undated)
	}
	u.adds("2 turns, 1 calls, 2000 in, 200 out", "all", "--until", "2026-03-01")
	u.run(0, "stats", "all", "--since", "2026-03-02", "--by", "day").says("2 turns with no recorded time", "no price for house-model", "2026-03-03 2 2 1 5,000")
	u.groups("2026-03-01:2/1 2026-03-02:1/0 2026-03-03:2/1 :2/1", "all", "--by", "day")
	u.groups("claude-sonnet-4-6:3/2 house-model:2/0 :2/1", "all", "--by", "model")
	u.groups("ferry:3/2 port:2/0 :2/1", "all", "--by", "project")
	u.groups("Bash:0/2 bash:0/1", "all", "--by", "tool")
	u.run(0, "show", "c", "all").says("cost $0.0270")
	u.run(2, "stats", "all", "--by", "week").complains("day, model, project or tool")
	u.env = []string{"TZ=Asia/Tokyo"}
	u.groups("2026-03-02:1/1 2026-03-03:2/0", "all", "--by", "day", "--since", "2026-03-02", "--until", "2026-03-03")
}

func TestALiveSessionAndItsForkCountOnce(t *testing.T) {
	u := newUser(t)
	reply := func(input int64) runtime.Reply {
		r := say("Hello.")
		r.Usage = &eventlog.Usage{Input: input, Output: 1}
		return r
	}
	u.run(0, append(u.scripted(reply(100), reply(20)), "--id", "first")...)
	between := time.Now().Format(time.RFC3339Nano)
	u.run(0, "send", "first", "Again.")
	u.run(0, "resume", "first")
	u.adds("1 turns, 0 calls, 20 in, 1 out", "--since", between)
	u.adds("1 turns, 0 calls, 100 in, 1 out", "--until", between)
	u.run(0, "fork", "first", "--at", "1", "--id", "second", "Otherwise.")
	u.adds("3 turns, 0 calls, 140 in, 3 out")
	u.adds("2 turns, 0 calls, 120 in, 2 out", "--session", "second")
	if got := decode[struct{ Sessions []session }](u.run(0, "list", "--limit", "1", "--json")).Sessions; len(got) != 1 || got[0].Turns != 1 {
		t.Errorf("the newest session is %+v, want the fork with its own turn", got)
	}
	for _, id := range []string{"second", "first"} { // The fork is the older one in this log.
		u.run(0, "import", "agentlog.db", "--session", id, "--log", "reversed.db")
	}
	u.adds("3 turns, 0 calls, 140 in, 3 out", "reversed.db")
	u.run(0, "backup", "copy.db")
	if got := u.adds("3 turns, 0 calls, 140 in, 3 out", "copy.db", "agentlog.db"); got.Sessions != 2 {
		t.Errorf("%d sessions", got.Sessions)
	}
}

func TestACopiedTurnIsHistoryAndGivesNoSecondFinding(t *testing.T) {
	u := newUser(t)
	u.write("all/z.jsonl", claudeReplies("z", 1, 2))
	u.write("all/a.jsonl", claudeReplies("a", 1, 2, 3))
	u.write("p.yaml", `default: allow
rules:
  - {name: again, tool: Bash, when: 'calls.exists(c, c.tool == "Bash")', then: deny}
  - {name: removal, tool: Bash, then: ask}
`)
	u.run(0, "import", "all")
	for list, want := range map[string]string{
		"all": "a 3 again, z 1 removal", "agentlog.db": "a 3 again, z 1 removal", "all agentlog.db": "a 3 again, z 1 removal",
		"all --session a": "a 1 removal, a 3 again",
	} {
		got := decode[report](u.run(0, append([]string{"replay", "--policy", "p.yaml", "--json"}, strings.Fields(list)...)...))
		var found []string
		for _, session := range got.Sessions {
			for _, f := range session.Findings {
				found = append(found, fmt.Sprint(session.ID, " ", f.Turn, " ", strings.TrimPrefix(f.Control, "rules.")))
			}
		}
		if slices.Sort(found); strings.Join(found, ", ") != want || got.Summary.Sessions != got.Summary.Changed {
			t.Errorf("%s: %v, want %s; the summary is %+v", list, found, want, got.Summary)
		}
	}
}
