//go:build unix

package main_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/agentlog/agentlog/runtime/runtimetest/modelserver"
)

// docReader types a page's commands into a shell, in a folder that has the fixtures of a checkout.
type docReader struct {
	*user
	servers map[string]string // the test's own, by the flag that names one
	model   *modelserver.Server
	tests   string // the binary that go test stands for, if the page has tests of its own
	shell   *interp.Runner
	stdout  output
	stderr  output
}

// docsModel is a scripted model for the goals that the docs set.
func docsModel(r modelserver.Request) modelserver.Answer {
	switch {
	case strings.Contains(r.Body, "submit_plan"):
		return calculatorTeam(r)
	case strings.Contains(r.Body, "swap the chess set"):
		return incidentModel(r)
	case r.Turn == 1 && strings.Contains(r.Body, "Make the tests pass"):
		return modelserver.Answer{Reply: executes("go test ./...")}
	}
	return modelserver.Answer{Reply: say("Done.")}
}

func newDocReader(t *testing.T) *docReader {
	r := &docReader{user: newUser(t)}
	r.defaultLog = true
	for _, folder := range []string{"sessions", "policies"} {
		check(os.CopyFS(r.path("fixtures/"+folder), os.DirFS(fixture(folder))))
	}
	home := &user{T: t, dir: r.home}
	home.write(".claude/projects/-src-app/1.jsonl", `{"type":"assistant","sessionId":"1","message":{"role":"assistant","content":[`+
		`{"type":"tool_use","id":"a","name":"Bash","input":{"command":"git push origin -f"}}]}}`)
	home.write("bin/go", "#!/bin/sh\n") // the tests of the reader's own project, which pass
	check(os.Chmod(home.path("bin/go"), 0o700))

	_, model := r.serve(docsModel)
	r.model = model
	r.servers = map[string]string{"--base-url": model.URL, "--endpoint": r.otlp(nil).URL}
	r.env = []string{"ANTHROPIC_BASE_URL=" + model.URL, "OPENAI_BASE_URL=" + model.URL, "PATH=" + home.path("bin") + ":" + os.Getenv("PATH")}
	r.shell = must(interp.New(interp.Dir(r.dir), interp.Env(expand.ListEnviron(r.command().Env...)), interp.Params("-o", "pipefail"),
		interp.StdIO(nil, &r.stdout, &r.stderr), interp.ExecHandlers(r.confine)))
	return r
}

// confine runs the binary under test for agentlog, and lets it reach no server but the test's.
func (r *docReader) confine(next interp.ExecHandlerFunc) interp.ExecHandlerFunc {
	return func(ctx context.Context, args []string) error {
		switch {
		case args[0] == "agentlog":
			args = slices.Concat([]string{binary}, args[1:])
		case strings.HasPrefix(strings.Join(args, " "), "go run ./cmd/agentlog "):
			args = slices.Concat([]string{binary}, args[3:])
		case r.tests != "" && strings.HasPrefix(strings.Join(args, " "), "go test "):
			return r.goTest(ctx, next, args[2:])
		case !slices.Contains([]string{"date", "mkdir", "sed"}, args[0]):
			return fmt.Errorf("%s is not run in a test: make it a bash block", args[0])
		}
		for i := 1; i < len(args); i++ {
			if server, ours := r.servers[args[i-1]]; ours {
				args[i] = server
			} else if strings.Contains(args[i], "://") {
				return fmt.Errorf("%s is no server of the test's: make it a bash block", args[i])
			}
		}
		return next(ctx, args)
	}
}

var (
	docExit = regexp.MustCompile(`# exits with (\d+)`)
	docFile = regexp.MustCompile(`^# (\S+\.yaml)\n`)
)

// enter runs a block, and returns its standard output.
func (r *docReader) enter(script string) (string, error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return "", err
	}
	lines, printed := strings.Split(script, "\n"), len(r.stdout.String())
	for _, statement := range file.Stmts {
		line, want, complained := lines[statement.End().Line()-1], 0, len(r.stderr.String())
		if code := docExit.FindStringSubmatch(line); code != nil {
			want = must(strconv.Atoi(code[1]))
		}
		err := r.shell.Run(r.Context(), statement)
		got, exited := errors.AsType[interp.ExitStatus](err)
		if err != nil && !exited {
			return "", err
		}
		if int(got) != want {
			return "", fmt.Errorf("%s: exit code %d, want %d\n%.2000s%.2000s", line, int(got), want, r.stdout.String()[printed:], r.stderr.String()[complained:])
		}
	}
	return r.stdout.String()[printed:], nil
}

func (r *docReader) follow(p docPage) (err error) {
	if p.name == incidentPage {
		if err := r.setUpIncident(p); err != nil {
			return err
		}
	}
	var printed string
	for _, b := range p.blocks() {
		switch b.language {
		case "yaml":
			if name := docFile.FindStringSubmatch(b.text); name != nil {
				r.write(name[1], b.text)
			}
		case "sh":
			printed, err = r.enter(b.text)
		case "text", "jsonc":
			if !shows(b, printed) {
				err = fmt.Errorf("it does not show what was printed:\n%.5000s", printed)
			}
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", p.name, b.line, err)
		}
	}
	return nil
}

func shows(b docBlock, printed string) bool {
	if b.language == "text" {
		pattern := regexp.MustCompile(`(?m)^…\n`).ReplaceAllLiteralString(regexp.QuoteMeta(b.text), `(.*\n)*`)
		return regexp.MustCompile(`^` + pattern + `$`).MatchString(printed)
	}
	var shown, whole any
	plain := regexp.MustCompile(` // .*`).ReplaceAllString(b.text, "")
	return json.Unmarshal([]byte(plain), &shown) == nil && json.Unmarshal([]byte(printed), &whole) == nil && isPartOf(shown, whole)
}

func isPartOf(shown, whole any) bool {
	switch shown := shown.(type) {
	case map[string]any:
		object, ok := whole.(map[string]any)
		for key, value := range shown {
			field, has := object[key]
			ok = ok && has && isPartOf(value, field)
		}
		return ok
	case []any:
		list, ok := whole.([]any)
		for _, value := range shown {
			ok = ok && slices.ContainsFunc(list, func(element any) bool { return isPartOf(value, element) })
		}
		return ok
	}
	return shown == "..." || shown == whole
}

func TestDocsCommandsWork(t *testing.T) {
	t.Parallel()
	for _, page := range manual() {
		if !slices.ContainsFunc(page.blocks(), func(b docBlock) bool { return slices.Contains([]string{"sh", "text", "jsonc"}, b.language) }) {
			continue
		}
		t.Run(filepath.Base(page.name), func(t *testing.T) {
			r := newDocReader(t)
			if err := r.follow(page); err != nil {
				t.Error(err)
			}
			if page.name == "README.md" && !regexp.MustCompile(`rules.no-force-push +allow → deny`).MatchString(r.stdout.String()) {
				t.Errorf("the README's backtest of Claude Code misses a forced push:\n%s", r.stdout.String())
			}
		})
	}
}

func TestDocsCommandsThatAreWrongFail(t *testing.T) {
	r, stats := newDocReader(t), fenced("sh", "agentlog stats fixtures/sessions/refund-1.jsonl --json")
	for _, c := range []struct{ page, fault string }{
		{fenced("sh", "agentlog list --gone"), "exit code 2, want 0"},
		{fenced("sh", "agentlog list --gone | sed 1d"), "exit code 2, want 0"},
		{fenced("sh", "agentlog init  # exits with 4"), "exit code 0, want 4"},
		{fenced("sh", "agentlog list --log "+r.servers["--endpoint"]), "no server of the test's"},
		{fenced("sh", "ls"), "is not run in a test"},
		{stats + fenced("text", "…\n  \"sessions\": 2,\n…"), "does not show"},
		{stats + fenced("text", "{"), "does not show"},
		{stats + fenced("jsonc", `{"sessions": 2}`), "does not show"},
		{stats + fenced("jsonc", `{"gone": "..."}`), "does not show"},
	} {
		if err := r.follow(docPage{"docs/wrong.md", c.page}); err == nil || !strings.Contains(err.Error(), c.fault) {
			t.Errorf("got %v, want %q, for\n%s", err, c.fault, c.page)
		}
	}
}
