package main_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
)

type session struct {
	ID         string            `json:"id"`
	Status     string            `json:"status"`
	StopReason *string           `json:"stop_reason"`
	Turns      int               `json:"turns"`
	Pending    []json.RawMessage `json:"pending"`
}

func (u *user) list(args ...string) string {
	var ids []string
	for _, s := range decode[struct{ Sessions []session }](u.run(0, append([]string{"list", "--json"}, args...)...)).Sessions {
		ids = append(ids, s.ID)
	}
	return strings.Join(ids, " ")
}

func TestOnlyAnImportCreatesALog(t *testing.T) {
	u := newUser(t)
	for _, args := range [][]string{{"replay"}, {"list"}, {"stats"}, {"show", "x"}, {"export"}, {"verify"}, {"label", "x", "a=b"}} {
		u.run(2, args...).complains("there is no log at agentlog.db")
	}
	u.run(0, "replay", sessions)
	u.run(2, "import", "nowhere")
	u.run(2, "import", ".").complains("no session to import")
	if o := u.run(2, "list", "--log", "postgres://me:secret@/db?host="+u.dir); strings.Contains(o.stderr, "secret") {
		t.Error("the password was printed")
	}
	if entries := must(os.ReadDir(u.dir)); len(entries) > 0 {
		t.Errorf("%s was created", entries[0].Name())
	}
	u.write("a.jsonl", chat("hi", "ls"))
	u.run(2, "import", sessions, "--log", "a.jsonl").complains("a.jsonl: not an agentlog log")
	u.env = []string{"AGENTLOG_LOG=other.db"}
	u.run(0, "import", ".").says("Added 1 session to other.db")
	u.run(0, "import", ".").says("Added 0 sessions", "already had 1 session")
}

func TestReadingChangesNothing(t *testing.T) {
	u := newUser(t)
	u.run(0, "import", sessions)
	before := u.read("agentlog.db")
	for _, args := range [][]string{{"replay"}, {"replay", "--policy", careful}, {"list"}, {"stats"}, {"show", "outage"}, {"export"}, {"verify"}} {
		u.run(0, args...)
	}
	if u.read("agentlog.db") != before {
		t.Error("the log was changed")
	}
}

func TestChoosingSessions(t *testing.T) {
	u := newUser(t)
	u.run(0, "import", sessions)
	for want, args := range map[string][]string{
		"where-is-it-4 where-is-it-3": {"--limit", "2"},
		"refund-1":                    {"--session", "refund-1"}, // the whole of one id, and part of others
		"outage-1 interrupted-1":      {"--session", "OUT", "--session", "rupt"},
		"late-refund-1":               {"--label", "task=late-refund", "--label", "outcome=failed"},
		"where-is-it-2 where-is-it-1": {"--until", "2026-03-02"},
		"outage-1":                    {"--since", "2026-03-09T21:00:00Z"},
		"":                            {"--since", "1h"},
	} {
		if got := u.list(args...); got != want {
			t.Errorf("%v: got %q, want %q", args, got, want)
		}
	}
	u.run(2, "show", "refund").complains(`"refund" is part of more than one id`)
	u.run(2, "replay", "--session", "zzz").complains("no such session")
	u.run(2, "list", "--since", "03/02/2026").complains("--since: want a date")
	u.write("undated.jsonl", chat("hi", "ls"))
	u.run(0, "list", "undated.jsonl", "--since", "7d").complains("left out 1 session with no recorded time")
}

func TestShowAndStats(t *testing.T) {
	u := newUser(t)
	s := decode[session](u.run(0, "show", "lost-parcel-4", sessions, "--json"))
	if got := fmt.Sprintf("%s %s %d %v", s.Status, *s.StopReason, s.Turns, s.Pending != nil); got != "stopped budget_turns 20 true" {
		t.Errorf("got %s", got)
	}
	u.run(0, "show", "lost-parcel-4", sessions, "--turn", "21").says("user Order A-1034", "turn 21 stop budget.turns: Used 20 turns")
	u.run(0, "show", "large-refund-3", sessions).says("ask rules.large-refund", "person denied by supervisor: Ask for a photo first.")
	u.run(2, "show", "outage-1", sessions, "--turn", "9").complains("has no turn 9")
	u.write("a.jsonl", chat("hi", "ls"))
	u.run(0, "stats", "a.jsonl", "--json").says(`"turns": 2, "tool_calls": 1, "input_tokens": null, "output_tokens": null`, `"cost_usd": null`)
	u.run(0, "stats", "a.jsonl", sessions).says("sessions 37", "tokens at least", "not recorded for 2 turns")
}

func TestALabelChangesWhatABacktestCounts(t *testing.T) {
	u := newUser(t)
	u.run(0, "import", sessions)
	u.run(0, "label", "lost-parcel-3", "outcome=passed", "trial=").says("outcome=passed task=lost-parcel")
	u.run(2, "label", "lost-parcel-3", "--outcome", "good").complains("passed, failed or unknown")
	u.run(2, "label", "lost-parcel-3", "passed").complains("want KEY=VALUE")
	if r := decode[report](u.run(0, "replay", "--set", "budget.turns=10", "--json")); r.Summary.ChangedPassed != 1 || r.Summary.ChangedFailed != 1 {
		t.Errorf("got %+v", r.Summary)
	}
	u.run(0, "replay")
	u.run(0, "import", sessions).says("already had 36")
}

func TestDamageIsFoundAndNamed(t *testing.T) {
	u := newUser(t)
	u.run(0, "import", sessions)
	u.run(0, "verify").says("Whole: 36 sessions")
	whole := u.read("agentlog.db")

	u.write("edited.jsonl", strings.Replace(u.run(0, "export").stdout, "Refunded $410.00", "Refunded $4.10", 1))
	u.write("flipped.db", strings.ReplaceAll(whole, "photo", "phoTo"))
	u.write("cut.db", whole[:20_000])
	for file, want := range map[string]string{"edited.jsonl": "large-refund-1 is damaged", "flipped.db": "large-refund-3 is damaged"} {
		u.run(1, "verify", file).says(want)
		u.run(1, "replay", file).says(want)
		u.run(2, "replay", file, "--policy", careful).says(want)
		u.run(2, "export", file).complains(want)
		u.run(2, "import", file, "--log", file+".copy").says("Added 35 sessions").complains(want)
	}
	u.run(1, "verify", "cut.db").complains("cut.db: damaged: the file is cut short")
	u.run(1, "replay", "--log", "cut.db").complains("cut short")
	u.run(2, "list", "--log", "cut.db").complains("cut short")
}

func TestALogFromALaterReleaseCanStillBeRead(t *testing.T) {
	u := newUser(t)
	u.run(0, "import", fixture("sessions/refund-1.jsonl"))
	log := must(eventlog.Open(u.path("agentlog.db")))
	later := []string{
		`"kind":"noted","mood":"good","body":{"about":"x","weight":-3}}`,
		`"kind":"teleported","needs":99,"body":{"to":["mars",{"$base64":"AQI="}]}}`,
		`"kind":"tool_returned","body":{"call":"opened-by-the-teleport","outcome":"ok"}}`,
	}
	for _, fields := range later {
		var line eventlog.Line
		check(json.Unmarshal([]byte(`{"session":"refund-1",`+fields), &line))
		head := must(log.Head(t.Context(), "refund-1"))
		line.Record.Head = head.Next("refund-1", line.Record.Data)
		check(log.Append(t.Context(), "refund-1", head, []eventlog.Record{line.Record}))
	}
	check(log.Close())

	u.run(0, "list").says("refund-1 completed")
	u.run(0, "show", "refund-1").says("teleported: an event from a later release")
	u.run(0, "show", "refund-1", "--json").says(`"mars"`)
	u.run(0, "verify").says("Whole")
	export := u.run(0, "export").says(later...).stdout
	u.run(3, "replay").says("needs a newer release")
	u.run(3, "replay", "--policy", careful).says("needs a newer release")

	u.write("export.jsonl", export)
	u.run(0, "import", "export.jsonl", "--log", "copy.db")
	if u.run(0, "export", "--log", "copy.db").stdout != export {
		t.Error("the copy differs")
	}
}
