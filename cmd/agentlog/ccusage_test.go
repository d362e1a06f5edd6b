package main_test

import (
	"encoding/json"
	"io/fs"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
)

// spending is what one model, or one day, came to. Its input includes the cache.
type spending struct {
	Input      int64   `json:"input_tokens"`
	Output     int64   `json:"output_tokens"`
	CacheRead  int64   `json:"cache_read_tokens"`
	CacheWrite int64   `json:"cache_write_tokens"`
	Cost       float64 `json:"cost_usd"`
}

// ccusage runs that program offline on the user's home folder, and returns its spending by "day" and by "model".
func (u *user) ccusage() map[string]map[string]spending {
	program := os.Getenv("AGENTLOG_TEST_CCUSAGE")
	if program == "" {
		u.Skip("AGENTLOG_TEST_CCUSAGE does not name ccusage's native program, which .ci/run installs")
	}
	if err := exec.CommandContext(u.Context(), "unshare", "-rn", "true").Run(); err != nil {
		u.Skipf("ccusage is run only without a network, and unshare cannot take that away here: %v", err)
	}
	cmd := exec.CommandContext(u.Context(), "unshare", "-rn", program, "claude", "daily", "--offline", "--json", "--breakdown")
	cmd.Env, cmd.Stderr = []string{"HOME=" + u.home, "TZ=UTC"}, os.Stderr
	var report struct {
		Daily []struct {
			Date            string
			ModelBreakdowns []struct {
				ModelName                                                       string
				InputTokens, OutputTokens, CacheReadTokens, CacheCreationTokens int64
				Cost                                                            float64
			}
		}
	}
	check(json.Unmarshal(must(cmd.Output()), &report))
	sums := map[string]map[string]spending{"day": {}, "model": {}}
	for _, day := range report.Daily {
		for _, m := range day.ModelBreakdowns {
			for by, key := range map[string]string{"day": day.Date, "model": m.ModelName} {
				s := sums[by][key]
				sums[by][key] = spending{
					s.Input + m.InputTokens + m.CacheReadTokens + m.CacheCreationTokens, s.Output + m.OutputTokens,
					s.CacheRead + m.CacheReadTokens, s.CacheWrite + m.CacheCreationTokens, s.Cost + m.Cost,
				}
			}
		}
	}
	return sums
}

// copyForCcusage puts transcripts where Claude Code keeps them. It cuts their times to milliseconds, as Claude Code
// writes them: ccusage passes over a line with a finer time, and so over all of the corpus's sidechain.jsonl.
func (u *user) copyForCcusage(folder string) {
	finer := regexp.MustCompile(`("timestamp":"[^"]*\.\d{3})\d+Z"`)
	check(fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		to := filepath.Join(u.home, ".claude", "projects", name)
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.MkdirAll(to, 0o700)
		}
		return os.WriteFile(to, finer.ReplaceAll(must(os.ReadFile(filepath.Join(folder, name))), []byte(`${1}Z"`)), 0o600)
	}))
}

func TestTokensAndCostAreThoseOfCcusage(t *testing.T) {
	for _, source := range []string{
		"corpus/claude-code", "reports/cache-1h/projects", "reports/claude-advisor/projects", "reports/claude-resume-copy/projects",
	} {
		t.Run(source, func(t *testing.T) {
			u, folder := newUser(t), shared(t, source)
			u.copyForCcusage(folder)
			for by, theirs := range u.ccusage() {
				ours := decode[struct {
					Groups []struct {
						Key string `json:"key"`
						spending
					} `json:"groups"`
				}](u.run(0, "stats", folder, "--by", by, "--json")).Groups
				if len(ours) == 0 || len(ours) != len(theirs) {
					t.Errorf("by %s there are %d groups, and ccusage has %d", by, len(ours), len(theirs))
				}
				for _, group := range ours {
					want := theirs[group.Key]
					t.Logf("%s: $%.6f, and ccusage $%.6f", group.Key, group.Cost, want.Cost)
					if math.Abs(group.Cost-want.Cost) <= 0.01*want.Cost {
						want.Cost = group.Cost
					}
					if group.spending != want {
						t.Errorf("%s has %+v, and ccusage has %+v", group.Key, group.spending, want)
					}
				}
			}
		})
	}
}

func TestABudgetOfMoneyIsTriedOnTranscriptsAsTheyAre(t *testing.T) {
	u, folder := newUser(t), shared(t, "reports", "cache-1h", "projects")
	// Each turn costs $0.60, and after eight, what is left does not pay for another.
	r := decode[report](u.run(0, "replay", folder, "--set", "budget.cost_usd=5", "--json"))
	if r.Summary.Changed != 1 || r.Sessions[0].Findings[0].Turn != 9 {
		t.Errorf("got %+v, want a stop at turn 9", r)
	}
	u.run(0, "replay", folder, "--set", "budget.cost_usd=5").says("list prices of 20")
}

func TestABacktestNamesAModelWithNoPriceOrWindow(t *testing.T) {
	u := newUser(t)
	const reply = `{"role":"assistant","model":"qwen3","content":"Hi.","usage":{"prompt_tokens":9,"completion_tokens":2}}`
	u.write("chat.jsonl", `{"role":"user","content":"Hello"}`+"\n"+reply+"\n")
	u.run(3, "replay", "chat.jsonl", "--set", "budget.cost_usd=5").says(`no prices for model "qwen3"`)
	u.run(3, "replay", "chat.jsonl", "--set", "context={compact_at: 0.8, strategy: drop}").says(`the window of model "qwen3" is not known`)
}
