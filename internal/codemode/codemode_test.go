package codemode_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/internal/codemode"
)

// read returns a script's calls, and "hidden" after them if there may be more.
func read(source string) string {
	args, _ := json.Marshal(map[string]string{"input": source})
	script, _ := codemode.Read("exec", string(args))
	var found []string
	for _, call := range script.Calls {
		found = append(found, call.Tool+call.Args)
	}
	if script.Hidden {
		found = append(found, "hidden")
	}
	return strings.Join(found, " ")
}

const ls = `exec_command{"cmd":"ls"}`

var scripts = map[string]string{
	`text(1 + 1)`: "",
	"// @exec: {\"yield_time_ms\": 10}\nconst r = await tools.exec_command({cmd: \"ls\"});\ntext(r.output);": ls,

	`await tools["exec_command"]({'cmd': 'l' + ("s")})`:                                               ls,
	`await tools?.exec_command({"c\x6dd": "\u006c\u{73}"})`:                                           ls,
	"const s = 's', cmd = `l${s}`; text(cmd); tools.exec_command({cmd})":                              ls,
	`let args = {cmd: "ls"}; tools.exec_command(args)`:                                                ls,
	`const cmd = "rm"; { const cmd = "ls"; tools.exec_command({cmd}) }`:                               ls,
	`tools.exec_command({cmd: "rm", cmd: "ls", max_output_tokens: load("n")})`:                        ls,
	`for (let i = 0; i < 2; i++) text((await tools.exec_command({cmd: "ls"})).output[i])`:             ls,
	`text("tools.shell({})"); /* tools.shell({}) */ /tools.shell()/; tools.exec_command({cmd: "ls"})`: ls,

	"tools.exec_command({cmd: String.raw`a\\n`, tty: true, yield_time_ms: 1_000})": `exec_command{"cmd":"a\\n","tty":true,"yield_time_ms":1000}`,
	`tools.apply_patch("a\n\"\'\ud83d\ude00\q")`:                                   `apply_patch{"input":"a\n\"'😀q"}`,
	`tools.write_stdin({session_id: load("id"), chars: ""})`:                       `write_stdin{"chars":""}`,

	`(await Promise.all([tools.exec_command({cmd: "ls"}), tools.shell({command: ["a", "b"]})])).forEach(r => text(r))`: ls + ` shell{"command":["a","b"]}`,

	`tools.exec_command({cmd: load("x")})`:                                     "hidden",
	"tools.exec_command({cmd: `ls ${load('x')}`})":                             "hidden",
	`["ls"].map(cmd => tools.exec_command({cmd}))`:                             "hidden",
	`const cmd = "ls"; (cmd => tools.exec_command({cmd}))("rm")`:               "hidden",
	`const a = a; tools.exec_command({cmd: a})`:                                "hidden",
	`tools.exec_command({get cmd() { return "rm" }})`:                          "hidden",
	`tools.exec_command({cmd: "ls", ...load("x")})`:                            ls + " hidden",
	`tools.exec_command({cmd: "ls", workdir: load("x")})`:                      ls + " hidden",
	`let cmd = "ls"; cmd += "; rm"; tools.exec_command({cmd})`:                 ls + " hidden",
	`const a = {cmd: "ls"}; a.cmd = "rm"; tools.exec_command(a)`:               ls + " hidden",
	`const a = {cmd: "ls"}; (() => { a.cmd = "rm" })(); tools.exec_command(a)`: ls + " hidden",
	`tools.mcp__db__drop({table: "a"})`:                                        `mcp__db__drop{"table":"a"} hidden`,
	`tools.write_stdin({chars: "rm\n"})`:                                       `write_stdin{"chars":"rm\n"} hidden`,
}

func TestRead(t *testing.T) {
	for source, want := range scripts {
		if got := read(source); got != want {
			t.Errorf("%s\n got %s\nwant %s", source, got, want)
		}
	}
}

func TestOtherWaysToTheToolsAreHidden(t *testing.T) {
	doubling := `const a0 = "x";`
	for i := range 60 {
		doubling += fmt.Sprintf("const a%d = a%d + a%d;", i+1, i, i)
	}
	for _, source := range []string{
		`const run = tools.exec_command; run({})`, `const {shell} = tools`, `tools[load("x")]({})`, `tools.shell.call(null, {})`, "tools.shell`a`",
		`t\u006fols.shell({})`, `globalThis.tools.shell({})`, `eval("1")`, `new Function("1")`, `text.constructor("1")()`, `text["constructor"]`,
		`text["con" + "structor"]`, `const k = "constructor"; text[k]`, `const {constructor: f} = text`, `Object.prototype.toJSON = 1`,
		`import {shell} from "tools.js"`, `await import("tools.js")`, `class A { static { tools.shell({}) } }`, `tools.shell({`,
		strings.Repeat("(", 100_000), strings.Repeat(" ", 2<<20), doubling + "tools.exec_command({cmd: a60})",
	} {
		if got := read(source); !strings.HasSuffix(got, "hidden") {
			t.Errorf("%.80s: got %.80q, want it hidden", source, got)
		}
	}
}

func TestOnlyAScriptIsRead(t *testing.T) {
	for _, call := range []codemode.Call{
		{Tool: "Bash", Args: `{"input":"a"}`}, {Tool: "exec", Args: `{"command":"cat","input":"a"}`}, {Tool: "exec", Args: `{}`},
	} {
		if _, ok := codemode.Read(call.Tool, call.Args); ok {
			t.Errorf("%v is taken for a script", call)
		}
	}
	if script, _ := codemode.Read("js_repl", `{"input":"1"}`); !script.Hidden {
		t.Error("a script for Node is taken to show all that it does")
	}
}

// FuzzRead checks that no script can hide a literal call that stands before it.
func FuzzRead(f *testing.F) {
	for source := range scripts {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		if got := read(`tools.exec_command({cmd: "ls"});` + source); !strings.HasPrefix(got, ls) && got != "hidden" {
			t.Errorf("got %s", got)
		}
	})
}
