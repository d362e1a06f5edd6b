package main_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/projector"
)

var (
	binary string
	root   = must(filepath.Abs("../.."))
)

func TestMain(m *testing.M) {
	dir := must(os.MkdirTemp("", "agentlog-binary"))
	binary = filepath.Join(dir, "agentlog.exe")
	code := 1
	// Debug information would add seconds to the link, and a panic has its line numbers without it.
	if out, err := exec.CommandContext(context.Background(), "go", "build", "-ldflags=-w", "-o", binary, ".").CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "%s%v\n", out, err)
	} else {
		code = m.Run()
	}
	check(os.RemoveAll(dir))
	os.Exit(code)
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// user runs the real binary in a folder.
type user struct {
	*testing.T
	dir, home string
	env       []string
	// defaultLog has commands use the project's log in the state folder. Otherwise the environment names agentlog.db in
	// the folder, where a test can damage it, or share it with a user who has another home.
	defaultLog bool
}

// newUser has an empty folder.
func newUser(t *testing.T) *user {
	t.Parallel()
	return &user{T: t, dir: t.TempDir(), home: t.TempDir()}
}

func fixture(path string) string { return filepath.Join(root, "fixtures", path) }

func (u *user) path(name string) string { return filepath.Join(u.dir, name) }

func (u *user) write(name, content string) {
	check(os.MkdirAll(filepath.Dir(u.path(name)), 0o700))
	check(os.WriteFile(u.path(name), []byte(content), 0o600))
}

func (u *user) read(name string) string { return string(must(os.ReadFile(u.path(name)))) }

type outcome struct {
	*testing.T
	command        string
	stdout, stderr string
}

// command has an environment of its own, with no model keys.
func (u *user) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(u.Context(), binary, args...)
	env := []string{"TZ=UTC", "PATH=" + os.Getenv("PATH"), "HOME=" + u.home, "GOGC=" + os.Getenv("GOGC")}
	if !u.defaultLog {
		env = append(env, "AGENTLOG_LOG=agentlog.db")
	}
	cmd.Dir, cmd.Env = u.dir, slices.Concat(env, u.env)
	return cmd
}

// run expects an exit code.
func (u *user) run(code int, args ...string) outcome {
	u.Helper()
	return u.start(args...).ends(code)
}

type process struct {
	*testing.T
	*exec.Cmd
	stdout, stderr output
}

// output can be read while it is written.
type output struct {
	mu   sync.Mutex
	text []byte
}

func (o *output) Write(text []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.text = append(o.text, text...)
	return len(text), nil
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return string(o.text)
}

func (u *user) start(args ...string) *process {
	p := &process{T: u.T, Cmd: u.command(args...)}
	p.Stdout, p.Stderr = &p.stdout, &p.stderr
	check(p.Start())
	return p
}

func (p *process) ends(code int) outcome {
	p.Helper()
	err := p.Wait()
	o := outcome{p.T, strings.Join(p.Args[1:], " "), p.stdout.String(), p.stderr.String()}
	if got := p.ProcessState.ExitCode(); got != code {
		p.Fatalf("agentlog %s: exit code %d, want %d (%v)\n%.2000s%.2000s", o.command, got, code, err, o.stdout, o.stderr)
	}
	return o
}

// until waits for something that another process brings about. The limit only ends a test that has hung.
func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for limit := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatal("gave up waiting for " + what)
		}
	}
}

func (o *output) await(t *testing.T, text string) {
	t.Helper()
	until(t, text, func() bool { return strings.Contains(o.String(), text) })
}

// says expects texts on standard output, taking any run of spaces for one.
func (o outcome) says(texts ...string) outcome {
	o.Helper()
	return o.has(o.stdout, texts)
}

func (o outcome) omits(texts ...string) {
	o.Helper()
	for _, text := range texts {
		if strings.Contains(o.stdout, text) {
			o.Errorf("agentlog %s: %q in\n%.3000s", o.command, text, o.stdout)
		}
	}
}

func (o outcome) complains(texts ...string) outcome {
	o.Helper()
	return o.has(o.stderr, texts)
}

func (o outcome) has(output string, texts []string) outcome {
	o.Helper()
	for _, text := range texts {
		if !strings.Contains(strings.Join(strings.Fields(output), " "), text) {
			o.Errorf("agentlog %s: no %q in\n%.3000s", o.command, text, output)
		}
	}
	return o
}

// decode expects one JSON document and nothing else.
func decode[T any](o outcome) (document T) {
	o.Helper()
	if err := json.Unmarshal([]byte(o.stdout), &document); err != nil {
		o.Fatalf("agentlog %s: %v in\n%.2000s", o.command, err, o.stdout)
	}
	return document
}

// report and stats spell out the JSON names that scripts rely on.
type report struct {
	Summary struct {
		Sessions      int `json:"sessions"`
		Unchanged     int `json:"unchanged"`
		Changed       int `json:"changed"`
		Inconclusive  int `json:"inconclusive"`
		ChangedPassed int `json:"changed_passed"`
		ChangedFailed int `json:"changed_failed"`
		Controls      []struct {
			Control  string `json:"control"`
			Fired    int    `json:"fired"`
			Sessions int    `json:"sessions"`
		} `json:"controls"`
	} `json:"summary"`
	Sessions []struct {
		ID       string            `json:"id"`
		Labels   map[string]string `json:"labels"`
		Outcome  string            `json:"outcome"`
		Verdict  string            `json:"verdict"`
		Findings []struct {
			Turn     int    `json:"turn"`
			Control  string `json:"control"`
			Tool     string `json:"tool"`
			Was      string `json:"was"`
			Now      string `json:"now"`
			Evidence string `json:"evidence"`
		} `json:"findings"`
	} `json:"sessions"`
}

type stats struct {
	Sessions         int            `json:"sessions"`
	Turns            int            `json:"turns"`
	ToolCalls        int            `json:"tool_calls"`
	InputTokens      *int           `json:"input_tokens"`
	OutputTokens     *int           `json:"output_tokens"`
	CacheReadTokens  *int           `json:"cache_read_tokens"`
	CacheWriteTokens *int           `json:"cache_write_tokens"`
	CallsByTool      map[string]int `json:"calls_by_tool"`
}

// chat is a transcript in which the model runs one shell command.
func chat(request, command string) string {
	arguments := must(json.Marshal(map[string]string{"command": command}))
	return fmt.Sprintf(`{"role":"user","content":%s}
{"role":"assistant","tool_calls":[{"id":"1","function":{"name":"bash","arguments":%s}}]}
{"role":"tool","tool_call_id":"1","content":"ok"}
{"role":"assistant","content":"Done."}
`, must(json.Marshal(request)), arguments)
}

// folded gives a test the parts of a state that are not public.
func folded(s *projector.State) *fold.State { return (*fold.State)(s) }
