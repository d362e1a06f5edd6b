//go:build linux

package main_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

// BenchmarkHistory runs agentlog and ccusage on 835 MB of Claude Code files. docs/figures.md has the command.
func BenchmarkHistory(b *testing.B) {
	public := os.Getenv("AGENTLOG_SHARED")
	if public == "" {
		b.Skip("AGENTLOG_SHARED does not name the folder of public transcripts, which is not part of this repository")
	}
	dir, home := b.TempDir(), b.TempDir()
	projects, long := filepath.Join(dir, "projects"), filepath.Join(dir, "long.jsonl")
	writeHistory(filepath.Join(public, "corpus", "claude-code"), projects, long)

	b.Run("ccusage", func(b *testing.B) {
		program := os.Getenv("AGENTLOG_TEST_CCUSAGE")
		if program == "" {
			b.Skip("AGENTLOG_TEST_CCUSAGE does not name the ccusage program")
		}
		if err := exec.CommandContext(b.Context(), "unshare", "-rn", "true").Run(); err != nil {
			b.Skipf("ccusage is run with no network, and unshare cannot do that here: %v", err)
		}
		env := []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "CLAUDE_CONFIG_DIR=" + dir}
		measure(b, env, func() []string { return []string{"unshare", "-rn", program, "claude", "daily", "--json", "--offline"} })
	})
	for _, c := range []struct {
		name string
		args []string
	}{
		{"stats", []string{"stats", projects}},
		{"backtest-repeat", []string{"replay", projects, "--policy", filepath.Join(public, "backtests", "repeat-3.yaml")}},
		{"backtest-claude-code", []string{"replay", projects, "--policy", "claude-code"}},
		{"search-first-matches", []string{"search", "git commit", projects, "--limit", "5"}},
		{"search-all", []string{"search", "git commit", projects, "--limit", "0"}},
		{"long-stats", []string{"stats", long}},
		{"long-import", []string{"import", long}},
	} {
		b.Run(c.name, func(b *testing.B) {
			measure(b, []string{"HOME=" + home}, func() []string {
				return append([]string{binary, "--log", filepath.Join(b.TempDir(), "new.db")}, c.args...)
			})
		})
	}
}

// measure reports the time on the processors and the resident memory of a command, beside the time on the clock.
func measure(b *testing.B, env []string, command func() []string) {
	var (
		busy time.Duration
		peak float64
	)
	for b.Loop() {
		args := command()
		cmd := exec.CommandContext(b.Context(), args[0], args[1:]...)
		var complaints strings.Builder
		cmd.Env, cmd.Stderr = env, &complaints
		if err := cmd.Run(); err != nil {
			b.Fatal(err, complaints.String())
		}
		busy += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		peak = max(peak, float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss))
	}
	b.ReportMetric(b.Elapsed().Seconds()/float64(b.N), "wall-s")
	b.ReportMetric(busy.Seconds()/float64(b.N), "cpu-s")
	b.ReportMetric(peak/1024, "peak-MiB")
}

// idEnding matches the last two characters of the id of a session, a line, a subagent, a message, a request or a call.
var idEnding = regexp.MustCompile(`(?:"(?:sessionId|uuid|parentUuid|leafUuid|agentId)":"|"(?:msg|req|toolu)_)[\w-]{5,}(\w\w)"`)

// writeHistory makes 100 copies of the corpus's larger files, each with ids of its own, and joins some into one long
// file.
func writeHistory(corpus, projects, long string) {
	const copies, minSize, longCopies = 100, 75_000, 29
	joined := must(os.Create(long))
	defer func() { check(joined.Close()) }()
	check(filepath.WalkDir(corpus, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".jsonl" || must(entry.Info()).Size() < minSize {
			return err
		}
		text := must(os.ReadFile(path))
		ids := idEnding.FindAllSubmatchIndex(text, -1)
		for n := range copies {
			ending := fmt.Sprintf("%02d", n)
			for _, id := range ids {
				copy(text[id[2]:], ending)
			}
			check(os.MkdirAll(filepath.Join(projects, ending), 0o700))
			check(os.WriteFile(filepath.Join(projects, ending, entry.Name()), text, 0o600))
			if n < longCopies && !strings.HasPrefix(entry.Name(), "agent-") {
				must(joined.Write(bytes.TrimSpace(text)))
				must(joined.WriteString("\n"))
			}
		}
		return nil
	}))
}
