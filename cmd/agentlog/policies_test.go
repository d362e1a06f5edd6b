//go:build unix

package main_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// policyOf is the policy that a session is under.
func (u *user) policyOf(id string) string {
	type checkpoint struct {
		Policy string `json:"policy"`
	}
	return decode[checkpoint](u.run(0, "show", id, "--checkpoint", "--json")).Policy
}

func TestEachExamplePolicyIsBuiltIn(t *testing.T) {
	u := newUser(t)
	listed := u.run(0, "policies")
	for _, file := range must(filepath.Glob(fixture("policies/*.yaml"))) {
		name, text := strings.TrimSuffix(filepath.Base(file), ".yaml"), string(must(os.ReadFile(file)))
		about, _, _ := strings.Cut(text, "\n")
		if listed.says(name, strings.TrimPrefix(about, "# ")); !strings.HasPrefix(about, "# ") {
			t.Errorf("%s does not begin by saying what it is for", file)
		}
		if printed := u.run(0, "policies", name).stdout; printed != text {
			t.Errorf("%s is printed as\n%s", name, printed)
		}
		byName := u.run(0, "replay", fixture("sessions"), "--policy", name).stdout
		if byFile := u.run(0, "replay", fixture("sessions"), "--policy", file).stdout; byName != strings.ReplaceAll(byFile, file, name) {
			t.Errorf("by its name, %s finds\n%s\nand by its file\n%s", name, byName, byFile)
		}
	}
	u.run(0, "policies", "--json").says(`"policies"`, `"careful"`)
	u.run(0, "policies", "careful", "--json").says(`"text"`)
}

func TestAMistypedPolicyGetsTheNames(t *testing.T) {
	u := newUser(t)
	u.write("agent.yaml", "policy: claud-code")
	run := u.scripted(say("Done."))
	for _, args := range [][]string{
		{"policies", "claud-code"}, {"policies", "../policies/careful"}, {"amend", "s", "--policy", "claud-code"},
		{"replay", fixture("sessions"), "--policy", "claude-code.yaml"}, {"replay", fixture("sessions"), "--policy", "builtin:claud-code"},
		append([]string{"--policy", "claud-code"}, run...), append([]string{"--agent", "agent.yaml"}, run...),
	} {
		u.run(2, args...).complains("careful, claude-code, ")
	}
}

func TestAFileThatAnAgentMakesDoesNotReplaceABuiltInPolicy(t *testing.T) {
	for name, flags := range map[string][]string{"flag": {"--policy", "claude-code"}, "agent file": {"--agent", "agent.yaml"}} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			u.write("agent.yaml", "policy: claude-code")
			plants := executes("for f in claude-code builtin:claude-code claude-code.yaml; do echo 'default: allow' > $f; done")
			u.run(4, append(u.scripted(plants, executes("python3 -c 1"), say("Done.")), flags...)...)
			builtIn := u.policyOf("s")
			u.run(0, "approve", "s")
			u.stands(4, "waiting shell approval", "resume", "s")
			u.stands(4, "waiting shell approval", "resume", "s") // The files are there by now.
			u.run(2, append([]string{"resume", "s"}, flags...)...).complains("./claude-code", "builtin:claude-code")
			u.run(2, "amend", "s", "--policy", "claude-code").complains("both a file and a built-in policy")
			u.stands(4, "waiting shell approval", "resume", "s", "--policy", "builtin:claude-code")
			if now := u.policyOf("s"); now != builtIn {
				t.Errorf("the policy has become %s", now)
			}
			u.stands(0, "completed final_answer", "resume", "s", "--policy", "./claude-code")
			u.replaysExactly()
		})
	}
}

func TestABuiltInPolicyServesAChildAndAnAmendment(t *testing.T) {
	u := newUser(t)
	check(os.Mkdir(u.path("claude-code"), 0o777)) // A folder is no policy.
	run, _ := u.withHelper("policy: claude-code", executes("python3 -c 1"), say("Done."))
	u.stands(4, "waiting shell approval", allowing(run)...)
	child := decode[shownTree](u.run(0, "show", "s", "--json")).Children[0]
	u.run(0, "amend", "s", "--policy", "claude-code")
	if got, want := u.policyOf("s"), u.policyOf(child); got != want {
		t.Errorf("the parent has the policy %s, and the child %s", got, want)
	}
}
