package main_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

type driftReport struct {
	Sessions []struct {
		ID       string `json:"id"`
		Outcome  string `json:"outcome"`
		Findings []struct {
			Turn    int    `json:"turn"`
			Control string `json:"control"`
			Now     string `json:"now"`
		} `json:"findings"`
	} `json:"sessions"`
}

// loopsIn reads a tau2 file with none of the importer's code. For each session with 50 equal calls in a row, it gives
// the turn of each.
func loopsIn(path string) map[string][]int {
	var file struct {
		Simulations []struct {
			ID       string `json:"id"`
			Messages []struct {
				Role  string `json:"role"`
				Calls []struct {
					Name      string          `json:"name"`
					Arguments json.RawMessage `json:"arguments"`
				} `json:"tool_calls"`
			} `json:"messages"`
		} `json:"simulations"`
	}
	check(json.Unmarshal(must(os.ReadFile(path)), &file))
	loops := map[string][]int{}
	for _, s := range file.Simulations {
		turn, latest, turns := 0, "", []int(nil)
		for _, m := range s.Messages[1:] { // after the canned greeting
			if m.Role != "assistant" {
				continue
			}
			turn++
			for _, call := range m.Calls {
				if made := call.Name + string(call.Arguments); made != latest {
					latest, turns = made, nil
				}
				if turns = append(turns, turn); len(turns) >= 50 {
					loops[s.ID] = turns
				}
			}
		}
	}
	return loops
}

// With -v, this prints what docs/figures.md says of the corpus.
func TestTheShippedDriftControlsCatchTheLoopsAndSparePassingSessions(t *testing.T) {
	chat := shared(t, "corpus", "openai-chat")
	sources := slices.DeleteFunc(must(filepath.Glob(filepath.Join(chat, "tau*", "*.json"))), func(file string) bool { return strings.Contains(file, "gpt-oss") })
	sources = append(sources, filepath.Join(chat, "mini-swe-agent"), shared(t, "corpus", "openai-responses"))
	u := newUser(t)
	u.run(0, "init")
	report := decode[driftReport](u.run(0, append([]string{"replay", "--policy", "policy.yaml", "--set", "default=allow", "--json"}, sources...)...))
	loops := loopsIn(filepath.Join(chat, "tau2-bench", "telecom_gpt-4.1-finetuned.json"))
	passed, halted, caught := 0, 0, 0
	for _, s := range report.Sessions {
		haltsAt := 0
		for _, f := range slices.Backward(s.Findings) {
			if strings.HasPrefix(f.Control, "drift.") && (f.Now == "stop" || f.Now == "pause") {
				haltsAt = f.Turn
			}
		}
		if s.Outcome == "passed" {
			passed, halted = passed+1, halted+min(haltsAt, 1)
		}
		if loop := loops[s.ID]; loop != nil && haltsAt > 0 && haltsAt <= loop[9] {
			caught++
			t.Logf("a loop of %d calls from turn %d is stopped at its call %d", len(loop), loop[0], slices.Index(loop, haltsAt)+1)
		}
	}
	t.Logf("%d of %d passing sessions are stopped or paused", halted, passed)
	if len(loops) != 5 || caught != 5 || passed != 200 || 100*halted > passed {
		t.Errorf("%d of %d loops are stopped within ten calls", caught, len(loops))
	}
}
