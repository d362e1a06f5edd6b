package realclients

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/projector"
)

func TestAProgramIsRecordedAndPlayedBack(t *testing.T) {
	needClients(t)
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			p, m := s.prepare(t)
			log := filepath.Join(t.TempDir(), "log")
			s.runWith(m, "record", log)
			p.Close()

			checkSessions(t, summaries(t, log), p, s.sessions)
			if strings.Contains(string(must(os.ReadFile(log)))+m.succeed(agentlog, "export", "--log", log), key) {
				t.Error("the key is in the log")
			}
			m.succeed(agentlog, "verify", "--log", log)
			if got := m.run(agentlog, "replay", "--log", log, "--never", `tool != ""`); got.code != 1 {
				t.Errorf("a check that forbids every call got %+v, want it to find some", got)
			}

			s.runWith(s.elsewhere(t, p), "playback", log)

			missed := s.elsewhere(t, p).run(under("playback", log, s.command("Count the nuts."))...)
			if missed.code == 0 || strings.Contains(missed.stdout, answer) || !strings.Contains(missed.stderr, goal) {
				t.Errorf("another goal got %+v, want a failure that shows the recorded goal", missed)
			}
		})
	}
}

// under puts one of agentlog's commands around a program.
func under(verb, log string, command []string) []string {
	return append([]string{agentlog, verb, "--log", log, "--"}, command...)
}

// runWith runs a scenario under record or playback. Each command must succeed, and print the answer alone.
func (s scenario) runWith(m *machine, verb, log string) {
	m.t.Helper()
	for _, command := range s.commands() {
		if got := m.succeed(under(verb, log, command)...); got != answer+"\n" {
			m.t.Fatalf("under %s, the program printed %q", verb, got)
		}
	}
}

func summaries(t *testing.T, path string) (all []projector.Summary) {
	log := must(eventlog.Attach(path))
	defer log.Close()
	for stream, err := range log.Sessions(t.Context()) {
		check(err)
		all = append(all, must(projector.Load(t.Context(), log, stream.Session)).Summary())
	}
	return all
}

// checkSessions requires that a log holds just the wanted sessions, each with what the provider counted for it.
func checkSessions(t *testing.T, recorded []projector.Summary, p *provider, sessions []session) {
	t.Helper()
	want := []string{fmt.Sprintf("%+v", p.spent())}
	for i, texts := range sessions {
		var spent count
		for _, text := range texts {
			spent = spent.plus(p.spentOn(text))
		}
		if i == 0 {
			want[0] = fmt.Sprintf("%+v", spent)
		} else {
			want = append(want, fmt.Sprintf("%+v below %s", spent, want[0]))
		}
	}

	counts := map[string]count{}
	for _, s := range recorded {
		counts[s.Session] = count{s.Turns, s.ToolCalls(), *cmp.Or(s.Spend.Usage, new(eventlog.Usage))}
	}
	var got []string
	for _, s := range recorded {
		if s.Parent != "" {
			got = append(got, fmt.Sprintf("%+v below %+v", counts[s.Session], counts[s.Parent]))
			continue
		}
		got = append(got, fmt.Sprintf("%+v", counts[s.Session]))
		if !s.HasGoal(goal) || len(s.Children) != len(want)-1 {
			t.Errorf("the session has the goal %q and the children %q", s.Goal, s.Children)
		}
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("the log has the sessions\n%s\nand the provider counted\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}
