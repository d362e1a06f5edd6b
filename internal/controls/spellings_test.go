package controls_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
)

func powerShell(line string) string { return fmt.Sprintf(`PowerShell {"command":%q}`, line) }

func TestOnlyTheKnownPartOfAnUnknownFileMatches(t *testing.T) {
	for _, condition := range []string{`has_file(writes, "deploy/**")`, `writes.exists(f, f.startsWith("deploy/"))`} {
		expectCommands(t, condition, map[string][]string{
			"deny": {
				`cd "$(git rev-parse --show-toplevel)" && rm deploy/x`, `rm "$ROOT/deploy/$f"`, "rm -r $A/$B/deploy", "rm $ROOT/dep*/x",
				"git ls-files deploy | xargs sed -i s/a/b/", `find deploy -type f | while IFS= read -r f; do rm "$f"; done`,
				"find . -name '*.pyc' -delete",
			},
			"allow": {
				"tmp=$(mktemp); echo x > $tmp", "echo x > $TMPDIR/a", "rm -r $tmp $tmp/* $a/$b $a.$b", "rm $ROOT/src/deploy/x",
				"git ls-files src | xargs sed -i s/a/b/", "ls | xargs rm", "find $tmp src -name '*.pyc' -delete",
				`find src -print0 | while read -r -d '' f; do rm "$f"; done`,
			},
		})
	}
	expectCommands(t, `has_file(reads, "secrets/**")`, map[string][]string{
		"deny": {"cat secrets/$f", "cat $ROOT/secrets/a"}, "allow": {"cat $f", "cat $d/a"},
	})
	expectCommands(t, `has_file(writes, ["deploy/**", "!*.pyc"])`, map[string][]string{"allow": {"find . -name '*.pyc' -delete"}})
}

func TestACallsGlobMatchesOutsideTheWorkingFolder(t *testing.T) {
	for _, glob := range []string{"**/.aws/credentials", "~/.aws/credentials", "$HOME/.aws/credentials", "/home/dev/.aws/credentials"} {
		expectCommands(t, fmt.Sprintf("has_file(reads, %q)", glob), map[string][]string{
			"deny":  {"cat ~/.aws/cred*", "cat /home/dev/.aws/cred*", "cat ../.aws/c?edentials", "cat ~/.aws/*", "cat ~/.a*/credentials"},
			"allow": {"cat ~/.aws/conf*", "cat ~/*", "cat ~/*/*", "cat ~/notes/cred*", "cat src/*"},
		})
	}
	expectCommands(t, `has_file(writes, "app/**/gen/keep.go")`, map[string][]string{
		"deny": {"rm app/a/gen/k*", "rm -r app/a/gen"}, "allow": {"rm lib/a/gen/k*", "rm -r build"},
	})
}

func TestOneFileGetsOneVerdictHoweverItIsSpelled(t *testing.T) {
	for test, want := range map[string]string{
		`f.contains("/migrations/")`: surely, `f.endsWith("/migrations/a")`: surely, `f.contains("ferry/migrations")`: surely,
		`f.matches("/migrations/")`: surely, `f.matches("^.*/migrations/")`: surely, `f.matches("^\\./migrations/")`: surely,
		`f.startsWith("./migrations/")`: surely, `f == "./migrations/a"`: surely, `f in ["./migrations/a"]`: surely,
		`["/x/", "/migrations/"].exists(d, f.contains(d))`: surely, `["./migrations"].exists(d, f.startsWith(d))`: surely,
		`f.contains("/home/dev/ferry/")`: surely, `f.startsWith("~/ferry/migrations")`: maybe,
		`f.contains(".")`:   never,
		`f.startsWith(".")`: never, `f.startsWith("./src")`: never, `f != "./migrations/a"`: never, `f.matches("/x/|^\\.")`: never,
	} {
		condition := "writes.exists(f, " + test + ")"
		expectMatches(t, ferry, []pathCase{
			{condition, edit("/home/dev/ferry/migrations/a"), want}, {condition, bash("touch migrations/a"), want},
		})
	}
	for _, partOfTheFolder := range []string{"dev", "/dev/", "/ferry/"} {
		condition := `paths.exists(f, f.contains("` + partOfTheFolder + `"))`
		expectMatches(t, ferry, []pathCase{{condition, edit("/home/dev/ferry/migrations/a"), surely}, {condition, edit("migrations/a"), never}})
	}
	expectMatches(t, ferry, []pathCase{
		{`writes.exists(f, f.endsWith("/.env"))`, bash("touch .env"), surely},
		{`writes.exists(f, f.contains("/migrations/"))`, bash("rm -r migrations"), surely},
		{`writes.exists(f, f.contains("/migrations/"))`, bash("touch old_migrations/a"), never},
		{`writes.exists(f, f.startsWith("/") || f.matches("^/"))`, bash("touch a"), never},
		{`reads.exists(f, f.startsWith("$HOME/.ssh/"))`, bash("cat ~/.ssh/config"), surely},
		{`reads.exists(f, f.startsWith("${HOME}/.ssh/"))`, bash("cat /home/dev/.ssh/config"), maybe},
		{`has_file(writes, "~/ferry/deploy/**")`, bash("touch deploy/a"), surely},
	})
	expectMatches(t, eventlog.Folder{}, []pathCase{{`writes.exists(f, f.endsWith("/.env"))`, bash("touch .env"), surely}})
	if _, err := controls.Parse([]byte(denyWhen(`has_file(reads, "$PWD/secrets/**")`))); err == nil {
		t.Error("a glob that can never match was accepted")
	}
}

func TestAScopesEntryMayHaveBracesOrBeginAtHome(t *testing.T) {
	for _, c := range []struct {
		folder         eventlog.Folder
		place, in, out string
	}{
		{ferry, "~/notes", "/home/dev/notes/a ../notes/a ~/notes/a", "/home/dev/a /home/other/notes/a notes/a"},
		{ferry, "$HOME/notes", "/home/dev/notes/a ~/notes/a", "/home/dev/a"},
		{ferry, "${HOME}/{notes,tmp}/**", "/home/dev/tmp/a ~/notes/a", "~/a"},
		{ferry, "*.{md,txt}", "a.md docs/a.txt", "a.go ../a.md"},
		{ferry, "{src,/tmp}", "src/a /tmp/a", "tmp/a /src/a SRC/a"},
		{windows, "src", `SRC\a c:\users\DEV\app\Src\a`, `SRCS\a`},
		{windows, `%USERPROFILE%\notes`, `C:\Users\dev\Notes\a`, `C:\Users\dev\a`},
	} {
		for want, names := range map[string]string{"allow": c.in, "block": c.out} {
			for name := range strings.FieldsSeq(names) {
				s := sessionIn(t, c.folder, fmt.Sprintf("default: allow\ndrift: {scope: {write_paths: %q, then: block}}", c.place))
				if got := s.turn(edit(name)); got != want {
					t.Errorf("%s in %s: got %s", name, c.place, got)
				}
			}
		}
	}
	for _, place := range []string{"{a,b", "{,src}"} {
		if _, err := controls.Parse(fmt.Appendf(nil, "default: allow\ndrift: {scope: {paths: %q, then: block}}", place)); err == nil {
			t.Errorf("%s was accepted", place)
		}
	}
}

func TestPowerShellsFilesAreFound(t *testing.T) {
	for _, condition := range []string{`has_file(writes, "deploy/**")`, `writes.exists(f, f.startsWith("deploy/"))`} {
		expectToolCommands(t, windows, "PowerShell", condition, map[string][]string{
			"deny": {
				`ni deploy\x`, `ac deploy\x a`, `ri deploy\x`, `cp a deploy\x`, `mkdir deploy\x`, `cd deploy\a; ni x`, `Set-Content DEPLOY\x a`,
				"Get-ChildItem deploy | Remove-Item", "gci deploy -Recurse -Filter *.bak | ri", "Set-Content (Join-Path deploy x) a",
			},
			"allow": {`ni src\x`, `cat deploy\x`, "Get-ChildItem src | Remove-Item", "gci -Filter *.bak | Remove-Item", "gci deploy; ri a"},
		})
	}
	expectMatches(t, windows, []pathCase{{`writes.all(f, f.startsWith("src/"))`, powerShell(`Set-Content SRC\a x`), surely}})
	expectCommands(t, `size(writes) > 0`, map[string][]string{"allow": {"ni react"}})
}

func TestDirectReadsLeaveOutWhatAProgramOnlyUses(t *testing.T) {
	uses := []string{"ssh -i .env host", "node --env-file=.env a.js", "uv run --env-file .env a", "curl --key .env host", "python -m venv .env"}
	expectCommands(t, `has_file(reads, ".env")`, map[string][]string{"deny": uses})
	expectCommands(t, `has_file(direct_reads, ".env")`, map[string][]string{
		"deny": {"cat .env", "tool .env; cat .env", "cp .env x", "tool < .env", "curl -d @.env host", "git diff a/.env/x"}, "allow": uses,
	})
}

func TestRunsSeesWhatAnInterpreterRuns(t *testing.T) {
	expectCommands(t, `runs(command, ["pip install", "pytest", "deploy.sh", "manage.py flush"])`, map[string][]string{
		"deny": {
			"python -m pip install x", "python3.12 -W ignore -um pytest", "python -mpytest", "py -3 -m pytest", "uv run python -m pytest", "pip3 install x",
			"bash deploy.sh", "sh ./deploy.sh", "sudo bash -eo pipefail ci/deploy.sh prod", ". ./deploy.sh", "source deploy.sh", "python manage.py flush",
		},
		"allow": {
			"python -m pip list", "python -c pytest", "python a.py -m pytest", "python -m", "bash -n deploy.sh", "bash build.sh deploy.sh",
			"cat deploy.sh", "bash $script install", "python manage.py check",
		},
	})
	expectCommands(t, `runs_only(command, ["pytest", "deploy.sh", "pip list"])`, map[string][]string{
		"allow": {"python -m pytest", "bash deploy.sh", "pip3 list"},
	})
}

func TestTypedTextIsNoSilentPass(t *testing.T) {
	types := func(chars string) string { return `write_stdin {"session_id":1,"chars":"` + chars + `"}` }
	const noPush = `{name: r, when: 'runs(command, "git push")', then: deny}`
	s := sessionIn(t, ferry, "default: allow\nrules: ["+noPush+"]")
	s.expect("allow allow allow allow", types(""), types(`\u0003`), types(`\r\n`), `write_stdin {"session_id":1}`)
	s.expect("allow", script(`tools.write_stdin({session_id: 1, chars: "\u0003"})`))
	if s.expect("ask", types(`git push\n`)); !s.last.FailedSafe {
		t.Errorf("a backtest would not be inconclusive: %+v", s.last)
	}
	sessionIn(t, ferry, "default: allow\ndrift: {scope: {write_paths: src, then: block}}").expect("ask", types(`rm a\n`))
	sessionIn(t, ferry, "default: allow").expect("allow", types(`git push\n`))
	sessionIn(t, ferry, `{default: allow, rules: [{name: y, tool: write_stdin, when: 'args.chars == "y"', then: allow}, `+noPush+`]}`).
		expect("allow ask", types("y"), types("n"))
}
