package guard_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/eventlog/logtest"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/fold"
	"github.com/agentlog/agentlog/internal/guard"
	"github.com/agentlog/agentlog/internal/guard/protect"
	"github.com/agentlog/agentlog/runtime"
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

type object = map[string]any

// client plays the part of Claude Code or Codex in one session, with a clock of its own.
type client struct {
	*testing.T
	*guard.Guard
	session, agent, transcript string

	now time.Time
	// behind are the lines that have yet to reach the transcript, while lags is set.
	behind  []byte
	lags    bool
	onSleep func()
	replies int
}

func newClient(t *testing.T, name, policy string) *client {
	t.Helper()
	dir := t.TempDir()
	c := &client{T: t, session: "s1", transcript: filepath.Join(dir, "s1.jsonl"), now: time.Date(2027, 1, 2, 12, 0, 0, 0, time.UTC), onSleep: func() {}}
	c.Guard = &guard.Guard{
		Client: name, Policy: must(controls.Parse([]byte(policy))), Log: logtest.Memory(), Folder: "/work/app", Spending: filepath.Join(dir, "spending"),
		Wait: time.Minute, Protect: func(protect.Call) string { return "" }, Notify: func(string) {},
		Command: func(name string, operands []string, flags ...string) string {
			return strings.Join(slices.Concat([]string{name}, operands, flags), " ")
		},
	}
	return c
}

// other returns another session, or with an agent's id a subagent, that shares the client's log and spending.
func (c *client) other(session, agent string) *client {
	d := *c
	d.session, d.agent, d.behind = session, agent, nil
	d.transcript = filepath.Join(filepath.Dir(c.transcript), session+".jsonl")
	return &d
}

func (c *client) try(event string, fields object) (guard.Answer, error) {
	input := object{"hook_event_name": event, "session_id": c.session, "agent_id": c.agent, "cwd": c.Folder, "transcript_path": c.transcript}
	maps.Copy(input, fields)
	g := *c.Guard
	g.SeenFile = c.transcript + ".seen"
	g.Now = func() time.Time { return c.now }
	g.Sleep = func(ctx context.Context, d time.Duration) error {
		c.now = c.now.Add(d)
		c.onSleep()
		return ctx.Err()
	}
	return g.Handle(c.Context(), must(guard.ParseInput(must(json.Marshal(input)))))
}

func (c *client) fire(event string, fields object) guard.Answer {
	c.Helper()
	answer, err := c.try(event, fields)
	if err != nil {
		c.Fatalf("%s: %v", event, err)
	}
	return answer
}

// flush writes the lines that the transcript lacks.
func (c *client) flush() {
	path := c.transcript
	if c.agent != "" && c.Client == clients.ClaudeCode {
		path = filepath.Join(strings.TrimSuffix(path, ".jsonl"), "subagents", "agent-"+c.agent+".jsonl")
	}
	check(os.MkdirAll(filepath.Dir(path), 0o700))
	file := must(os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600))
	must(file.Write(c.behind))
	check(file.Close())
	c.behind = nil
}

func (c *client) line(fields object) {
	c.now = c.now.Add(time.Second)
	fields["timestamp"] = c.now
	if c.behind = append(append(c.behind, must(json.Marshal(fields))...), '\n'); !c.lags {
		c.flush()
	}
}

// message writes a line of Claude Code's.
func (c *client) message(message object) {
	c.line(object{
		"type": message["role"], "message": message, "uuid": fmt.Sprint(c.session, c.agent, c.now.UnixNano()), "parentUuid": nil,
		"sessionId": c.session, "agentId": c.agent, "isSidechain": c.agent != "", "cwd": c.Folder,
	})
}

// says has Claude Code's user send a message.
func (c *client) says(text string) {
	c.fire("UserPromptSubmit", object{"prompt": text})
	c.message(object{"role": "user", "content": text})
}

// proposes writes a scripted reply of Claude Code's model, which uses 1,000 tokens of input and 100 of output. It returns
// the hook's fields for each of its commands.
func (c *client) proposes(commands ...string) (calls []object) {
	c.replies++
	name := fmt.Sprint(c.session, c.agent, "_", c.replies)
	write := func(block object) {
		c.message(object{
			"role": "assistant", "id": "msg_0123456789_" + name, "model": "claude-sonnet-4-6", "content": []object{block},
			"usage": object{"input_tokens": 1000, "output_tokens": 100},
		})
	}
	write(object{"type": "text", "text": "Reply."})
	for i, command := range commands {
		call := object{"tool_name": "Bash", "tool_input": object{"command": command}, "tool_use_id": fmt.Sprint("toolu_", name, "_", i)}
		write(object{"type": "tool_use", "id": call["tool_use_id"], "name": "Bash", "input": call["tool_input"]})
		calls = append(calls, call)
	}
	return calls
}

// runs has Claude Code make one reply's calls in order. It returns their decisions, and the last answer that halted the
// run or refused a call. A call about which the user is asked runs unless its command has the word refused.
func (c *client) runs(commands ...string) (decisions string, last guard.Answer) {
	c.Helper()
	var all []string
	calls := c.proposes(commands...)
	for i, call := range calls {
		answer := c.fire("PreToolUse", call)
		all, call["tool_response"] = append(all, string(answer.Decision)), "done"
		failed := answer.Decision == guard.Deny || strings.Contains(commands[i], "refused")
		if failed {
			last, call["tool_response"] = answer, answer.Reason
		} else {
			c.fire("PostToolUse", call)
		}
		c.message(object{"role": "user", "content": []object{
			{"type": "tool_result", "tool_use_id": call["tool_use_id"], "content": call["tool_response"], "is_error": failed},
		}})
	}
	if !last.Halt {
		if answer := c.fire("PostToolBatch", object{"tool_calls": calls}); answer.Halt {
			last = answer
		}
	}
	return strings.Join(all, " "), last
}

// gets expects the decisions on a reply's calls.
func (c *client) gets(want string, commands ...string) guard.Answer {
	c.Helper()
	got, last := c.runs(commands...)
	if got != want {
		c.Fatalf("%q got %q, want %q: %s", commands, got, want, last.Reason)
	}
	return last
}

func (c *client) state() *fold.State { return must(fold.Load(c.Context(), c.Log, c.session)) }

func (c *client) events() (all []eventlog.Event) {
	for e, err := range eventlog.Events(c.Log.Read(c.Context(), c.session, 0)) {
		check(err)
		all = append(all, e)
	}
	return all
}

func (c *client) operator() *runtime.Operator {
	return must(runtime.Operate(c.Log, runtime.WithClock(func() time.Time { return c.now })))
}

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q lacks %q", got, part)
		}
	}
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
