package realclients

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

const (
	goal   = "Count the fruit."
	answer = "There is plenty."
	// apples and pears are the tasks of subagents.
	apples, pears = "Count the apples.", "Count the pears."
	// summary is what the model writes when a client compacts its history.
	summary = "The fruit is half counted."
)

// scenario is a program with a script for its model. Every script ends in the answer.
type scenario struct {
	name    string
	command func(goal string) []string
	// setup, if set, prepares each machine.
	setup func(*machine, *provider)
	// resume, if set, is a second command that goes on with the conversation.
	resume func(goal string) []string
	script []conversation
	// statesFolder is set if the program states its working folder in a way that playback knows. Any folder will then do
	// for playback, and not only one that differs in a generated name.
	statesFolder bool
	// anthropicPath ends ANTHROPIC_BASE_URL for a program that does not add "/v1" itself.
	anthropicPath string
	// sessions are those that a recording must hold. The first is the parent of the others. The default is one session
	// with all the conversations.
	sessions []session
}

// session names the conversations of a script that make up one session.
type session []string

var (
	say      = runtimetest.Say
	together = runtimetest.Together
	thinking = runtime.Reply{Content: eventlog.Content{{Reasoning: &eventlog.Reasoning{Text: "I should look first."}}}}
)

func stock(item string) runtime.Reply { return call("stock", args{"item": item}) }

// shopping is the script of our small agents: text with a call, two calls at once, and the answer.
func shopping(opening ...runtime.Reply) []conversation {
	first := together(append(opening, say("I will look."), stock("apples"))...)
	return []conversation{on("You run a shop", first, together(stock("pears"), stock("figs")), say(answer))}
}

// working is like shopping for a coding client, given its shell. One result holds the path of the project, and another
// depends on an earlier call's having run.
func working(shell func(string) runtime.Reply, later ...runtime.Reply) []conversation {
	return []conversation{on(goal, append([]runtime.Reply{
		together(thinking, say("I will look."), shell("echo 3 >apples; pwd")), together(shell("cat apples"), shell("echo 4")), say(answer),
	}, later...)...)}
}

// programs has a plain run of each program. Between them they use all three APIs, streamed and not.
var programs = []scenario{
	{name: "Claude Code", command: withFlags(claudeCode), script: working(bash), statesFolder: true},
	{name: "Codex", command: withFlags(defaultCodex), script: working(execInCode), statesFolder: true},
	{name: "OpenAI Agents SDK", command: python("agents_sdk.py"), script: shopping(thinking)},
	{name: "OpenAI Agents SDK, streamed with previous_response_id", command: python("agents_sdk.py", "--stream", "--stored"), script: shopping(thinking)},
	{name: "LangGraph on Messages", command: python("graph.py", "anthropic"), script: shopping()},
	{name: "LangGraph on Chat, streamed", command: python("graph.py", "openai"), script: shopping()},
	{name: "Vercel AI SDK on Messages, streamed", command: vercel("messages", "stream"), script: shopping(thinking), anthropicPath: "/v1"},
	{name: "Vercel AI SDK on Responses, streamed", command: vercel("responses", "stream"), script: shopping(thinking)},
	{name: "Vercel AI SDK on Chat", command: vercel("chat", "generate"), script: shopping()},
	{name: "Anthropic's Go SDK", command: golang("goanthropic"), script: shopping(thinking)},
	{name: "OpenAI's Go SDK", command: golang("goopenai"), script: shopping()},
}

func withFlags(client func(goal string, flags ...string) []string, flags ...string) func(goal string) []string {
	return func(goal string) []string { return client(goal, flags...) }
}

// fillsWindow makes a reply report so many tokens that the client compacts its history.
func fillsWindow(tokens int64, reply runtime.Reply) runtime.Reply {
	return runtimetest.Using(tokens, 50, reply)
}

// claudeCompacts is a part of the request with which Claude Code asks for a summary.
const claudeCompacts = "TEXT ONLY"

// startRepository makes the project a repository, with a branch, a commit and a new file that no other machine has.
// Claude Code tells the model of all three.
func startRepository(m *machine, _ *provider) {
	name := rand.Text()
	git := must(exec.LookPath("git"))
	m.succeed(git, "init", "--initial-branch", name)
	m.succeed(git, "-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "--allow-empty", "--message", name)
	m.write(filepath.Join(m.project, name), "")
}

var claudeCodeScenarios = []scenario{
	{
		name: "Claude Code with a model that takes system messages", command: withFlags(claudeCode, "--model", "opus"),
		script: working(bash),
	},
	{name: "Claude Code in a repository", command: withFlags(claudeCode), setup: startRepository, script: working(bash)},
	{
		name: "Claude Code resumed", command: withFlags(claudeCode), resume: withFlags(claudeCode, "--continue"),
		script: working(bash, bash("cat apples"), say(answer)),
	},
	{
		name: "Claude Code with parallel subagents", command: withFlags(claudeCode),
		script: []conversation{
			on(goal, together(subagent(apples), subagent(pears)), say(answer)),
			on(apples, bash("echo 3"), say("Three.")),
			on(pears, bash("echo 4"), bash("echo 5"), say("Nine.")),
		},
		sessions: []session{{goal}, {apples}, {pears}},
	},
	{
		name: "Claude Code with a side request", command: withFlags(claudeCode, "--allowedTools", "WebSearch"),
		script: []conversation{
			on(goal, call("WebSearch", args{"query": "kinds of quince"}), say(answer)),
			on("kinds of quince", say("There are many.")),
		},
		sessions: []session{{goal}, {"kinds of quince"}},
	},
	{
		name: "Claude Code compacting", command: withFlags(claudeCode),
		script: []conversation{
			// The last reply is kept out of the summary, and follows it.
			on(summary, runtime.Reply{}, bash("echo 4"), say(answer)),
			on(claudeCompacts, slices.Repeat([]runtime.Reply{say("<summary>" + summary + "</summary>")}, 3)...),
			on(goal, bash("echo 1"), bash("echo 2"), fillsWindow(190_000, bash("echo 3"))),
		},
		sessions: []session{{goal, summary}, {claudeCompacts}}, statesFolder: true,
	},
}

func spawn(task string) runtime.Reply {
	name := strings.Trim(strings.Fields(task)[2], ".")
	return collaborate("spawn_agent", args{"task_name": name, "message": task, "fork_turns": "none"})
}

func waitForOne() runtime.Reply {
	return collaborate("wait_agent", args{"timeout_ms": patience.Milliseconds()})
}

// codexInShell is the command that docs/record.md gives for a Codex whose settings name a provider.
func codexInShell(goal string) []string {
	return append([]string{"/bin/sh", "-c", `exec "$0" -c model_providers.scripted.base_url="$OPENAI_BASE_URL" "$@"`}, defaultCodex(goal)...)
}

var codexScenarios = []scenario{
	{name: "Codex with a model that calls functions", command: withFlags(codex), script: working(execCommand)},
	{name: "Codex signed in with ChatGPT", command: withFlags(defaultCodex), setup: (*machine).signInCodex, script: working(execInCode)},
	{name: "Codex with a provider of its own", command: codexInShell, setup: (*machine).configureCodex, script: working(execInCode)},
	{
		name: "Codex resumed", command: withFlags(defaultCodex), resume: withFlags(defaultCodex, "resume", "--last"),
		script: working(execInCode, execInCode("cat apples"), say(answer)),
	},
	{
		name: "Codex with parallel subagents", command: withFlags(defaultCodex),
		script: []conversation{
			// The parent hears of each subagent as that ends, so a file holds the second back until the first has been heard.
			on(goal, together(spawn(apples), spawn(pears), waitForOne()), together(execInCode("touch heard"), waitForOne()), say(answer)),
			on(apples, execInCode("echo 3"), say("Three.")),
			on(pears, execInCode("until [ -e heard ]; do sleep 0.05; done"), execInCode("echo 9"), say("Nine.")),
		},
		sessions: []session{{goal}, {apples}, {pears}},
	},
	{
		name: "Codex compacting", command: withFlags(defaultCodex),
		script: []conversation{
			on(summary, execInCode("echo 3"), say(answer)),
			on(goal, execInCode("echo 1"), fillsWindow(260_000, execInCode("echo 2")),
				opaque(args{"type": "compaction", "id": "cmp_1", "encrypted_content": summary})),
		},
	},
}

var scenarios = slices.Concat(programs, claudeCodeScenarios, codexScenarios)

// elsewhere returns a machine with other paths and ids, and with neither a key nor a base URL among its variables.
func (s scenario) elsewhere(t *testing.T, p *provider) *machine {
	m := newMachine(t)
	if s.statesFolder {
		m.project += "-with-a-longer-name"
		check(os.Mkdir(m.project, 0o700))
	}
	if s.setup != nil {
		s.setup(m, p)
	}
	return m
}

// prepare starts the scenario's provider, and returns it with a machine that uses it.
func (s scenario) prepare(t *testing.T) (*provider, *machine) {
	p, m := startProvider(t, s.script...), newMachine(t)
	m.use(p)
	m.env = append(m.env, "ANTHROPIC_BASE_URL="+p.URL+s.anthropicPath)
	if s.setup != nil {
		s.setup(m, p)
	}
	return p, m
}

// commands returns the commands of a scenario, in order.
func (s scenario) commands() [][]string {
	if s.resume == nil {
		return [][]string{s.command(goal)}
	}
	return [][]string{s.command(goal), s.resume("Count again.")}
}
