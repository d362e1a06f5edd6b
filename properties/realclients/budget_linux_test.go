package realclients

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

// A refused request never reaches the provider, so this test counts requests between the program and a recorder that
// runs by itself.
func TestAProgramGivesUpAtTheEndOfItsBudget(t *testing.T) {
	needClients(t)
	for _, s := range programs {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			p, m := s.prepare(t)
			log := filepath.Join(t.TempDir(), "log")
			m.write(filepath.Join(m.project, "policy.yaml"), "default: allow\nbudget: {turns: 2}")
			bases, stop := m.listen("--log", log, "--policy", "policy.yaml")
			var requests atomic.Int32
			for name, base := range bases {
				bases[name] = countPosts(t, base, &requests)
				m.env = append(m.env, name+"="+bases[name])
			}
			m.write(filepath.Join(m.home, ".codex/config.toml"), fmt.Sprintf("openai_base_url = %q", bases["OPENAI_BASE_URL"]))

			got := m.run(s.command(goal)...)
			if said := stop(); !strings.Contains(said, "budget") {
				t.Errorf("the recorder did not name the budget:\n%s", said)
			}
			if got.code == 0 {
				t.Errorf("got %+v, want a failure", got)
			}
			if sent, forwarded := requests.Load(), len(p.Requests()); sent != 3 || forwarded != 2 {
				t.Errorf("the program sent %d requests and the provider got %d, want two turns and one refusal", sent, forwarded)
			}
			checkSessions(t, summaries(t, log), p, nil)
		})
	}
}

// listen starts a recorder with no program. It returns the two base URLs by the names of their variables, and a function
// that stops the recorder and returns its messages.
func (m *machine) listen(flags ...string) (bases map[string]string, stop func() string) {
	m.t.Helper()
	ctx, cancel := context.WithTimeout(m.t.Context(), patience)
	m.t.Cleanup(cancel)
	cmd := m.command(ctx, append([]string{agentlog, "record", "--listen", "0"}, flags...)...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	lines := bufio.NewScanner(must(cmd.StdoutPipe()))
	check(cmd.Start())
	for bases = map[string]string{}; len(bases) < 2; {
		if !lines.Scan() {
			m.t.Fatalf("the recorder ended with %v:\n%s", cmd.Wait(), &stderr)
		}
		name, base, _ := strings.Cut(strings.TrimPrefix(lines.Text(), "export "), "=")
		bases[name] = base
	}
	return bases, func() string {
		check(cmd.Process.Signal(syscall.SIGTERM))
		if err := cmd.Wait(); err != nil {
			m.t.Errorf("the recorder ended with %v:\n%s", err, &stderr)
		}
		return stderr.String()
	}
}

// countPosts puts a proxy that counts POST requests in front of a base URL, and returns the base URL that leads through it.
func countPosts(t *testing.T, base string, posts *atomic.Int32) string {
	target := must(url.Parse(base))
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		if r.In.Method == http.MethodPost {
			posts.Add(1)
		}
		r.SetURL(&url.URL{Scheme: target.Scheme, Host: target.Host})
	}})
	t.Cleanup(proxy.Close)
	return proxy.URL + target.Path
}
