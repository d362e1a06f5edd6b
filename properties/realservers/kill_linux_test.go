package realservers

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
)

// project is a folder in which the real binary runs, with a home and a log of its own.
type project struct {
	t         *testing.T
	dir, home string
}

func newProject(t *testing.T) project { return project{t, t.TempDir(), t.TempDir()} }

func (p project) logPath() string { return filepath.Join(p.home, "log") }

func (p project) write(name, text string) {
	check(os.WriteFile(filepath.Join(p.dir, name), []byte(text), 0o600))
}

func (p project) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(p.t.Context(), binary, args...)
	cmd.Dir, cmd.Env = p.dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + p.home, "AGENTLOG_LOG=" + p.logPath()}
	return cmd
}

// run returns what a command printed, and requires one of the exit codes.
func (p project) run(codes []int, args ...string) (stdout, stderr string) {
	p.t.Helper()
	var out, errs bytes.Buffer
	cmd := p.command(args...)
	cmd.Stdout, cmd.Stderr = &out, &errs
	if err := cmd.Run(); !slices.Contains(codes, cmd.ProcessState.ExitCode()) {
		p.t.Fatalf("agentlog %s: %v, want an exit code in %v\n%s%s", strings.Join(args, " "), err, codes, &out, &errs)
	}
	return out.String(), errs.String()
}

// killWhen starts a command, and sends it SIGKILL once something has happened.
func (p project) killWhen(what string, happened func() bool, args ...string) {
	p.t.Helper()
	cmd := p.command(args...)
	check(cmd.Start())
	waitUntil(p.t, what, happened)
	check(cmd.Process.Kill())
	_ = cmd.Wait() // It reports the kill.
}

// stallFirstReply is a proxy that passes on only the start of the server's first reply, and then holds it open.
func stallFirstReply(t *testing.T, s *server) (address string, stalled func() bool) {
	var begun atomic.Bool
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(s.url)))
	proxy.ModifyResponse = func(r *http.Response) error {
		if r.Request.Method == http.MethodPost && !begun.Load() {
			r.Body = struct {
				io.Reader
				io.Closer
			}{io.MultiReader(io.LimitReader(r.Body, 600), stall{r.Request.Context(), &begun}), r.Body}
		}
		return nil
	}
	front := httptest.NewServer(proxy)
	t.Cleanup(front.Close)
	return front.URL, begun.Load
}

// stall is a reader that has nothing until its client has gone.
type stall struct {
	client  context.Context
	reached *atomic.Bool
}

func (s stall) Read([]byte) (int, error) {
	s.reached.Store(true)
	<-s.client.Done()
	return 0, s.client.Err()
}

func TestARunThatIsKilledResumes(t *testing.T) {
	working := example{"Do the work.", "shell", `{"command": "sh work.sh"}`, "ok"}
	eachServer(t, config{window: 4096}, func(t *testing.T, s *server) {
		eachAPI(t, func(t *testing.T, a api) {
			address, stalled := stallFirstReply(t, s)
			p := newProject(t)
			p.write("agent.yaml", fmt.Sprintf("model: %s:%s\nbase_url: %s\nmax_tokens: 48\ntools: [shell]\npolicy: policy.yaml\nprompt: %q",
				a, modelName, address, working.drill()))
			p.write("policy.yaml", "default: allow\nbudget: {turns: 2}")
			p.write("work.sh", "echo worked >>ledger; while [ -e hold ]; do sleep 0.05; done")
			p.write("hold", "")
			writes := func() int {
				ledger, _ := os.ReadFile(filepath.Join(p.dir, "ledger")) // There is none before the first write.
				return bytes.Count(ledger, []byte("\n"))
			}

			p.killWhen("the reply has begun", stalled, "run", "--id", "s", "--agent", "agent.yaml", working.task)
			p.killWhen("the command runs", func() bool { return writes() > 0 }, "resume", "s")
			check(os.Remove(filepath.Join(p.dir, "hold")))
			p.run([]int{4}, "resume", "s")
			if writes() != 1 {
				t.Fatalf("the command that is in doubt has run %d times", writes())
			}
			p.run([]int{0}, "resolve", "s", "--as", "done")
			p.run([]int{0, 1}, "resume", "s") // The model may answer, or go on until a limit stops it.
			p.run([]int{0}, "replay", "--check")

			log := must(eventlog.Open(p.logPath()))
			defer log.Close()
			asked, replied := len(recorded[*eventlog.ModelAsked](t, log)), len(recorded[*eventlog.ModelReplied](t, log))
			if asked != 3 || replied != 2 {
				t.Errorf("the model was asked %d times and replied %d times, want one lost reply and two turns", asked, replied)
			}
		})
	})
}
