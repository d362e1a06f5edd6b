package guard_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/fixtures/policies"
	"github.com/agentlog/agentlog/internal/clients"
	"github.com/agentlog/agentlog/internal/controls"
	"github.com/agentlog/agentlog/internal/controls/toolcall"
	"github.com/agentlog/agentlog/internal/guard"
	"github.com/agentlog/agentlog/internal/observed"
	"github.com/agentlog/agentlog/replay"
	"github.com/agentlog/agentlog/replay/transcript"
	"github.com/agentlog/agentlog/runtime/policy"
)

// everyControl has the controls that the other policies lack, or that seldom fire under them.
const everyControl = `
default: allow
rules: [{name: few-edits, tool: [Edit, apply_patch], when: 'count(tool) >= 6', then: ask}]
budget: {tool_calls: 40, tokens: 1500000}
drift: {failures: {count: 2, then: [remind]}, cycle: {count: 2, then: [block]}, scope: {write_paths: ["."], then: block}}`

func TestLiveVerdictsAreTheBacktestsExactFindings(t *testing.T) {
	shared := os.Getenv("AGENTLOG_SHARED")
	if shared == "" || testing.Short() {
		t.Skip("it needs AGENTLOG_SHARED, and is not short")
	}
	all := map[string]string{"every control": everyControl}
	for _, folder := range []fs.FS{os.DirFS(filepath.Join(shared, "backtests")), policies.Files} {
		for _, name := range must(fs.Glob(folder, "*.yaml")) {
			all[name] = string(must(fs.ReadFile(folder, name)))
		}
	}
	sessions, findings := 0, 0
	for _, name := range []string{clients.ClaudeCode, clients.Codex} {
		check(filepath.WalkDir(filepath.Join(shared, "corpus", name), func(path string, _ fs.DirEntry, err error) error {
			if r := readRecorded(name, path); r != nil {
				sessions++
				for title, text := range all {
					findings += r.compare(t, filepath.Base(path)+" under "+title, text)
				}
			}
			return err
		}))
	}
	if t.Logf("%d sessions, %d policies, %d exact findings", sessions, len(all), findings); sessions < 70 || findings < 300 {
		t.Error("that is too few")
	}
}

// recorded is a transcript, with the hooks that its client would have run.
type recorded struct {
	client  string
	data    []byte
	session transcript.Session
	hooks   []recordedHook
	turns   int
}

type recordedHook struct {
	event  string
	fields object
	at     eventlog.Time
	turn   int
	// The transcript may have reached any line's end from least to most.
	least, most int
}

// readRecorded returns nil unless a file has one session with calls. It also leaves out the files of Claude Code 1.0 that
// have their subagents' turns inline, since a hook is told which subagent it is in.
func readRecorded(client, path string) *recorded {
	data, _ := os.ReadFile(path) // A folder has no sessions.
	file, err := transcript.Parse(data)
	if err != nil || len(file.Sessions) != 1 || file.Sessions[0].Events[0].Body.(*eventlog.Started).Origin.Format != client {
		return nil
	}
	r := &recorded{client: client, data: append(bytes.TrimRight(data, "\n"), '\n'), session: file.Sessions[0]}
	spoke := 0
	for _, step := range observed.ReadTail(client, r.data, observed.Place{}) {
		if b, ok := step.Body.(*eventlog.UserSpoke); ok {
			spoke = int(step.Offset)
			r.hooks = append(r.hooks, recordedHook{"UserPromptSubmit", object{"prompt": b.Content.Text()}, step.At, r.turns + 1, spoke, spoke})
		} else if step.Turn != nil && step.Turn.Aside {
			return nil
		} else if step.Turn != nil {
			r.turns++
			r.addTurn(&step, r.turns, spoke)
		}
	}
	if !slices.ContainsFunc(r.hooks, func(h recordedHook) bool { return h.event == "PreToolUse" }) {
		return nil
	}
	return r
}

// lineWith returns the start and the end of the first line from an offset that has two texts, or else that offset twice.
func (r *recorded) lineWith(from int, a, b string) (start, end int) {
	start = from
	for line := range bytes.Lines(r.data[from:]) {
		if bytes.Contains(line, []byte(a)) && bytes.Contains(line, []byte(b)) {
			return start, start + len(line)
		}
		start += len(line)
	}
	return from, from
}

func (r *recorded) addTurn(step *observed.Step, turn, spoke int) {
	var (
		hooks []recordedHook
		batch []object
	)
	for i, call := range step.Turn.Reply.Content.Calls() {
		fields, made := r.hookForm(call, step.Turn.Folder), step.Turn.Calls[i]
		_, called := r.lineWith(int(step.Offset), call.ProviderID, call.Tool)
		hooks = append(hooks, recordedHook{"PreToolUse", fields, step.At, turn, spoke, called})
		if made.Result == nil {
			continue
		}
		answered, _ := r.lineWith(called, call.ProviderID, map[string]string{clients.ClaudeCode: "tool_result", clients.Codex: "_output"}[r.client])
		fields["tool_response"], fields["error"], batch = made.ResultText(), made.ResultText(), append(batch, fields)
		if outcome := made.Result.Outcome; outcome == eventlog.OutcomeOK || outcome == eventlog.OutcomeError && r.client == clients.Codex {
			hooks = append(hooks, recordedHook{"PostToolUse", fields, made.At, turn, spoke, answered})
		} else if outcome == eventlog.OutcomeError {
			hooks = append(hooks, recordedHook{"PostToolUseFailure", fields, made.At, turn, spoke, answered})
		}
	}
	slices.SortStableFunc(hooks, func(a, b recordedHook) int { return a.most - b.most })
	if len(hooks) > 0 && r.client == clients.ClaudeCode {
		last := hooks[len(hooks)-1]
		hooks = append(hooks, recordedHook{"PostToolBatch", object{"tool_calls": batch}, last.at, turn + 1, spoke, last.most})
	}
	r.hooks = append(r.hooks, hooks...)
}

// hookForm spells a call as its client does for a hook.
func (r *recorded) hookForm(call eventlog.ToolCall, folder *eventlog.Folder) object {
	fields := object{"tool_name": call.Tool, "tool_use_id": call.ProviderID, "tool_input": call.Args, "cwd": ""}
	if json.Valid([]byte(call.Args)) {
		fields["tool_input"] = json.RawMessage(call.Args)
	}
	if folder != nil {
		fields["cwd"] = cmp.Or(folder.Current, folder.Path)
	}
	var args struct {
		Input   string
		Command []string
	}
	_ = json.Unmarshal([]byte(call.Args), &args) // Each tool has at most one of these.
	command, _ := toolcall.CommandOf(call.Tool, call.Args, false)
	switch {
	case r.client != clients.Codex || call.Tool == "exec":
	case call.Tool == "apply_patch":
		fields["tool_input"] = object{"command": args.Input}
	case len(args.Command) == 3 && strings.HasSuffix(args.Command[0], "sh"):
		fields["tool_name"], fields["tool_input"] = "Bash", object{"command": args.Command[2]}
	case command.Text != "":
		fields["tool_name"], fields["tool_input"] = "Bash", object{"command": command.Text}
	}
	return fields
}

// compare returns the number of exact findings.
func (r *recorded) compare(t *testing.T, title, text string) int {
	t.Helper()
	c := newClient(t, r.client, text)
	c.session, c.Folder = r.session.ID, ""
	result := replay.Backtest(c.session, each(r.session.Events), replay.Under((*policy.Policy)(must(controls.Parse([]byte(text))))))
	var wanted []string
	turns, changed := 0, false
	for _, f := range result.Findings {
		// Some turns that make no call have no hook before them. A ruling on such a turn comes at the next one that has.
		gate := slices.IndexFunc(r.hooks, func(h recordedHook) bool {
			return h.turn >= f.Turn && (h.event == "PreToolUse" || h.event == "PostToolBatch")
		})
		if f.Evidence != replay.EvidenceExact {
			changed = true
		} else if turns = f.Turn; gate >= 0 {
			turns = r.hooks[gate].turn
			wanted = append(wanted, place(turns, f.Call, f.Now, f.Control))
		}
	}
	// Nothing after a change of course, or after a gap in the recording, is exact.
	changed = changed || len(result.Gaps) > 0 || slices.ContainsFunc(result.Findings, func(f replay.Finding) bool { return f.Now != "ask" && f.Now != "warn" })
	if !changed { // The transcript ends here, so the backtest has no gate after its last turn.
		turns = r.turns
	}
	got := r.play(c, title, func(turn int) bool { return turn > turns })
	if changed {
		got = slices.DeleteFunc(got, func(ruling string) bool {
			return strings.HasPrefix(ruling, fmt.Sprint(turns, ".")) && !slices.Contains(wanted, ruling)
		})
	}
	slices.Sort(wanted)
	if slices.Sort(got); !slices.Equal(got, wanted) {
		t.Errorf("%s:\nlive     %v\nbacktest %v", title, got, wanted)
	}
	return len(wanted)
}

// play runs the hooks until a turn is past those that are wanted, and returns the rulings other than allow. A person
// approves every call. One hook in three finds the transcript behind, and it catches up only if that hook waits.
func (r *recorded) play(c *client, title string, isPast func(turn int) bool) (rulings []string) {
	var seed [32]byte
	copy(seed[:], observed.Identity(title))
	random, written := rand.New(rand.NewChaCha8(seed)), 0
	reach := func(offset int) {
		if offset > written {
			c.behind, written = r.data[written:offset], offset
			c.flush()
		}
	}
	var waits bool
	c.Notify = func(string) { waits = true }
	refused := 0
	for _, h := range r.hooks {
		if isPast(h.turn) {
			break
		}
		if reach(h.least); random.IntN(3) > 0 {
			reach(h.most)
		}
		c.now, c.onSleep = h.at.Time(), func() {
			if reach(h.most); waits {
				waits = false
				check(c.operator().Approve(c.Context(), c.session, c.state().PendingCalls()[0].Call))
			}
		}
		if c.fire(h.event, h.fields).Decision == guard.Deny {
			refused++
		}
	}
	if head, _ := c.Log.Head(c.Context(), c.session); head.Seq == 0 {
		return nil
	}
	turns, latest := 0, map[string]int{}
	for _, e := range c.events() {
		switch b := e.Body.(type) {
		case *eventlog.TurnBegan:
			turns = b.Turn
		case *eventlog.Ruled:
			if b.Closes() {
				refused--
			}
			if i, again := latest[b.Call]; again && b.Again && !b.Advises() { // The later ruling takes the place of the first.
				rulings = slices.Delete(rulings, i, i+1)
			}
			if b.Call == "" {
				rulings = append(rulings, place(turns+1, "", string(b.Verdict), b.Control))
			} else if b.Verdict != eventlog.VerdictAllow {
				latest[b.Call], rulings = len(rulings), append(rulings, place(turns, b.Call, string(b.Verdict), b.Control))
			}
		}
	}
	if refused < 0 {
		c.Errorf("%s: the log has a refusal of which the client was not told", title)
	}
	return rulings
}

func place(turn int, call, verdict, control string) string {
	return fmt.Sprintf("%d.%s %s by %s", turn, call[strings.LastIndex(call, "_")+1:], verdict, control)
}
