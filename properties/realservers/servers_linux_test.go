package realservers

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

const (
	modelName = "smol"
	// patience bounds each wait. It is long, so that a busy machine fails no test.
	patience = 3 * time.Minute
)

// config says how a server runs the model.
type config struct {
	window int
	// ownTemplate leaves the model with its own chat template, which has no tools.
	ownTemplate bool
	// sampled lets the requests' temperature count. Otherwise the likeliest token is always taken, so replies repeat.
	sampled bool
	// unseeded has llama.cpp sample each reply anew. Otherwise one request always gets the same reply.
	unseeded bool
	// oneWord ends each reply at its first space, so that the model is sure to finish within any limit.
	oneWord bool
	// slots is how many requests are answered at once. Zero means one.
	slots int
}

// server is a running llama.cpp or Ollama. It has one thread, and is stopped when its test ends.
type server struct {
	program, url, home string
}

// hosts counts the servers. Each has a loopback address of its own, so that all can have their usual ports.
var hosts atomic.Int32

func newServer(t *testing.T, program, port string) (s *server, host string) {
	n := hosts.Add(1)
	host = fmt.Sprintf("127.1.%d.%d", n/256, n%256)
	return &server{program: program, url: "http://" + host + ":" + port, home: t.TempDir()}, host
}

func startLlamaCpp(t *testing.T, c config) *server {
	s, host := newServer(t, llamaProgram, "8080")
	args := []string{
		"--model", weights, "--alias", modelName, "--host", host, "--port", "8080", "--ctx-size", strconv.Itoa(c.window * max(c.slots, 1)),
		"--parallel", strconv.Itoa(max(c.slots, 1)), "--threads", "1", "--seed", "1", "--metrics",
	}
	if !c.ownTemplate {
		args = append(args, "--chat-template-file", must(filepath.Abs("testdata/tools.jinja")))
	}
	if !c.sampled {
		args = append(args, "--top-k", "1")
	}
	if c.unseeded {
		args = append(args, "--seed", "-1")
	}
	if c.oneWord {
		args = append(args, "--reverse-prompt", " ")
	}
	s.serve(t, "/health", []string{"OMP_NUM_THREADS=1"}, args...)
	return s
}

func startOllama(t *testing.T, c config) *server {
	s, _ := newServer(t, ollamaProgram, "11434")
	s.serve(t, "/api/version", []string{
		"OLLAMA_HOST=" + s.url, "OLLAMA_CONTEXT_LENGTH=" + strconv.Itoa(c.window), "OLLAMA_NUM_PARALLEL=" + strconv.Itoa(max(c.slots, 1)),
	}, "serve")
	modelfile := "FROM " + weights + "\nPARAMETER num_thread 1\nPARAMETER repeat_penalty 1\n"
	if !c.ownTemplate {
		modelfile += `TEMPLATE """` + string(must(os.ReadFile("testdata/tools.gotmpl"))) + `"""` + "\n"
	}
	if !c.sampled {
		modelfile += "PARAMETER top_k 1\n"
	}
	if c.oneWord {
		modelfile += `PARAMETER stop " "` + "\n"
	}
	check(os.WriteFile(filepath.Join(s.home, "Modelfile"), []byte(modelfile), 0o600))
	if out, err := s.command(t.Context(), []string{"OLLAMA_HOST=" + s.url}, "create", modelName).CombinedOutput(); err != nil {
		t.Fatalf("ollama create: %v\n%s", err, out)
	}
	return s
}

// eachServer runs a test on a new server of each kind.
func eachServer(t *testing.T, c config, test func(*testing.T, *server)) {
	needServers(t)
	t.Parallel()
	for name, start := range map[string]func(*testing.T, config) *server{"llama.cpp": startLlamaCpp, "Ollama": startOllama} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, start(t, c))
		})
	}
}

// command runs the server's program in its own home, with no other variables than the given ones.
func (s *server) command(ctx context.Context, env []string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, s.program, args...)
	cmd.Dir, cmd.Env = s.home, append([]string{"HOME=" + s.home}, env...)
	// On SIGTERM, Ollama also stops the process that runs its model.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 10*time.Second
	return cmd
}

// serve starts the server, and waits until it answers at a path.
func (s *server) serve(t *testing.T, path string, env []string, args ...string) {
	var journal bytes.Buffer
	cmd := s.command(t.Context(), env, args...)
	cmd.Stdout, cmd.Stderr = &journal, &journal
	check(cmd.Start())
	t.Cleanup(func() {
		if err := cmd.Wait(); t.Failed() {
			t.Logf("the server ended with %v, after:\n%s", err, journal.Bytes()[max(0, journal.Len()-2000):])
		}
	})
	waitUntil(t, "the server answers", func() bool {
		_, err := s.fetch(t.Context(), http.MethodGet, path, nil)
		return err == nil
	})
}

func (s *server) fetch(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	response, err := http.DefaultClient.Do(must(http.NewRequestWithContext(ctx, method, s.url+path, bytes.NewReader(body))))
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s: %s", path, response.Status, answer)
	}
	return answer, err
}

// query asks one of the server's own routes, which no adapter is involved in. It posts the body, if there is one.
func query[T any](t *testing.T, s *server, path, body string) (answer T) {
	t.Helper()
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	data, err := s.fetch(t.Context(), method, path, []byte(body))
	if err == nil {
		err = json.Unmarshal(data, &answer)
	}
	if err != nil {
		t.Fatal(err)
	}
	return answer
}

func waitUntil(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
