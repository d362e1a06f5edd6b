package controls_test

import "testing"

func TestARuleOnReadsTellsAReadFromAMention(t *testing.T) {
	const policy = "default: allow\nrules: [{name: secrets, when: 'has_file(reads, \".env\")', then: deny}]"
	for want, lines := range map[string][]string{
		"deny": {
			"cat .env*", `grep -E "A|B" .env`, "git show HEAD:.env", "grep -r --include=.env KEY .", `cat "$DIR/.env"`,
			"find . -name .env | xargs cat", "docker run --env-file .env app", `pwsh -c 'gc app\.env'`,
		},
		"allow": {
			`git commit -m "Stop tracking .env"`, `echo ".env" >> .gitignore`, `grep -c "process\.env" a.ts`,
			"grep -r --exclude=.env KEY .", "git check-ignore .env", "test -f .env", "find . -type f -exec grep -l TODO {} +",
		},
	} {
		for _, line := range lines {
			if got := sessionIn(t, ferry, policy).turn(bash(line)); got != want {
				t.Errorf("%s: got %s, want %s", line, got, want)
			}
		}
	}
}

func TestAnEarlierRuleOnWritesDoesNotTurnAWriteIntoARead(t *testing.T) {
	const policy = `default: allow
rules:
  - {name: disks, when: 'has_file(writes, "/dev/sda")', then: deny}
  - {name: keys, when: 'has_file(reads, "**/.aws/credentials")', then: deny}`
	if got := sessionIn(t, ferry, policy).turn(bash("gofmt -w .")); got != "allow" {
		t.Errorf("got %s", got)
	}
}

func TestScopeFollowsACommandButDoesNotGuess(t *testing.T) {
	for want, lines := range map[string][]string{
		"allow": {"cd src && sed -i s/a/b/ x.go", "act --platform linux/amd64", "go test ./...", "find src -name '*.o' | xargs rm"},
		"block": {"cd src && cp a ..", "cd src || true; touch a", "ls | xargs rm", "git apply src/a.diff", "gofmt -w ."},
	} {
		for _, line := range lines {
			if got := sessionIn(t, ferry, "default: allow\ndrift: {scope: {paths: src, then: block}}").turn(bash(line)); got != want {
				t.Errorf("%s: got %s, want %s", line, got, want)
			}
		}
	}
}
