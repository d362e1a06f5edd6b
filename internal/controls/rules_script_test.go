package controls_test

import (
	"encoding/json"
	"strings"
	"testing"
)

// script is a call of Codex's exec.
func script(statements ...string) string {
	args, _ := json.Marshal(map[string]string{"input": strings.Join(statements, ";\n")})
	return "exec " + string(args)
}

const (
	lists    = `await tools.exec_command({cmd: "ls"})`
	pushes   = `await tools.exec_command({cmd: "git push"})`
	computes = `await tools.exec_command({cmd: load("x")})`
	patches  = "const patch = `*** Begin Patch\n*** Update File: deploy/a\n*** End Patch`; await tools.apply_patch(patch)"
)

func TestAScriptsLiteralsAreJudged(t *testing.T) {
	for _, rule := range []string{
		`when: 'runs(command, "git push") || "deploy/a" in paths'`,
		`when: 'command.startsWith("git") || has_file(writes, "deploy/**")'`,
		`tool: exec, when: 'runs(command, "git push") || "deploy/a" in writes'`,
		`tool: [exec_command, apply_patch], when: 'args.?cmd.orValue("") != "ls"'`,
	} {
		s := sessionIn(t, ferry, "default: allow\nrules: [{name: r, then: deny, "+rule+"}]")
		s.expect("allow allow", script(lists), script("text(1)"))
		s.expect("deny deny", script(lists, pushes), script(lists, patches))
		s.expect("deny deny", script(computes, pushes), script(patches, "tools.other()"))
		if s.expect("ask", script(lists, computes)); !s.last.FailedSafe || len(s.last.Missing) != 1 {
			t.Errorf("%s: a backtest would not be inconclusive: %+v", rule, s.last)
		}
	}
}

func TestAScriptIsAllowedOnlyIfAllItsCallsAre(t *testing.T) {
	for _, tool := range []string{"", "tool: exec_command, "} {
		s := sessionIn(t, ferry, `{default: deny, rules: [{name: r, `+tool+`when: 'runs_only(command, "ls")', then: allow}]}`)
		s.expect("allow deny deny deny", script(lists), script(lists, pushes), script(lists, patches), script(lists, computes))
	}
	sessionIn(t, ferry, `{default: deny, rules: [{name: r, tool: exec, then: allow}]}`).expect("allow allow", script(pushes), script(computes))
	sessionIn(t, ferry, `default: allow`).expect("allow", script(computes))
}

func TestARuleOnEarlierCallsCannotPassAScriptInABacktest(t *testing.T) {
	s := sessionIn(t, ferry, `{default: allow, rules: [{name: r, when: 'count("exec_command") > 1', then: deny}]}`)
	if s.expect("allow", script(lists, lists, lists)); len(s.last.Missing) != 1 {
		t.Errorf("a backtest would not be inconclusive: %+v", s.last)
	}
}

func TestScopeSeesAScriptsFiles(t *testing.T) {
	s := sessionIn(t, ferry, "default: allow\ndrift: {scope: {write_paths: [src], then: block}}")
	s.expect("allow", script(`tools.exec_command({cmd: "echo >a", workdir: "src"})`))
	s.expect("block block", script(patches), script(`tools.exec_command({cmd: "cd src"})`, `tools.exec_command({cmd: "echo >a"})`))
	s.expect("ask", script("tools.apply_patch(load('x'))"))
}
