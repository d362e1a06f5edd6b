package main_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/runtime/policy"
)

// blocks returns a page's code blocks in one language.
func blocks(page, language string) (found []string) {
	text := string(must(os.ReadFile(filepath.Join(root, page))))
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func TestTheREADMEsCommandsWork(t *testing.T) {
	u, commands := newUser(t), blocks("README.md", "sh")
	u.write(".claude/projects/-src-app/1.jsonl", `{"type":"assistant","sessionId":"1","message":{"role":"assistant","content":[`+
		`{"type":"tool_use","id":"a","name":"Bash","input":{"command":"git push origin -f"}}]}}`)
	home := u.dir
	run := func(command string) outcome {
		args := strings.Fields(strings.TrimPrefix(command, "go run ./cmd/agentlog "))
		args[1] = strings.Replace(args[1], "~", home, 1)
		return u.run(0, args...)
	}
	u.dir = root
	if got, want := filepath.ToSlash(run(commands[0]).stdout), blocks("README.md", "text")[0]; got != want {
		t.Errorf("the README shows another report than\n%s", got)
	}
	run(commands[1]).says("rules.no-force-push allow → deny")
}

func TestTheDocsExamplesAreReal(t *testing.T) {
	for _, page := range []string{"README.md", "docs/policies.md", "docs/budgets.md", "docs/context.md", "docs/progress.md", "docs/drift.md", "docs/teams.md"} {
		if _, err := policy.Parse([]byte(blocks(page, "yaml")[0])); err != nil {
			t.Errorf("%s: %v", page, err)
		}
	}
	var example string
	for _, file := range []string{"runtime/example_test.go", "runtime/control/example_test.go", "runtime/cluster/example_test.go"} {
		example += strings.Join(strings.Fields(string(must(os.ReadFile(filepath.Join(root, file))))), " ")
	}
	for _, block := range slices.Concat(blocks("README.md", "go"), blocks("docs/embedding.md", "go"), blocks("docs/http.md", "go"), blocks("docs/postgres.md", "go")) {
		if !strings.Contains(example, strings.Join(strings.Fields(block), " ")) {
			t.Errorf("the docs have code that the examples do not:\n%s", block)
		}
	}
}
