package controls_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
)

// expectCommands checks a condition on commands: "deny" where it holds, "allow" where not, and "ask" for an error.
func expectCommands(t *testing.T, condition string, byVerdict map[string][]string) {
	t.Helper()
	expectToolCommands(t, ferry, "Bash", condition, byVerdict)
}

func expectToolCommands(t *testing.T, folder eventlog.Folder, tool, condition string, byVerdict map[string][]string) {
	t.Helper()
	s := sessionIn(t, folder, strings.Replace(denyWhen(condition), "probe*", tool, 1))
	for want, commands := range byVerdict {
		for _, command := range commands {
			quoted, _ := json.Marshal(command)
			if got := s.turn(tool + ` {"command":` + string(quoted) + `}`); got != want {
				t.Errorf("%s on %.80q: got %s, want %s", condition, command, got, want)
			}
		}
	}
}

func TestRuns(t *testing.T) {
	expectCommands(t, `runs(command, "git push")`, map[string][]string{
		"deny": {
			"git push", "git  push origin main", "cd x && git push", "false || git push", "ls; git push &", "ls\ngit push", "yes | git push",
			"echo $(git push)", "echo \"`git push`\"", "cat <(git push)", "x=$(git push)", "(git push)", "{ git push; }", "! git push",
			"if true; then git push; fi", "for i in 1; do git push; done", "f() { git push; }", "cat <<E\n$(git push)\nE", "time git push",
			"A=1 git push", "env A=1 git push", "env -u B -i git push", "env -S 'git push'", "sudo git push", "sudo -u root -E git push", "sudo -- git push",
			"timeout -s KILL 5 git push", "nice -n 5 nohup git push", "xargs -I {} git push {}", "xargs -n1 git push", "exec git push", "command git push",
			`sh -c "git push"`, `bash -lc 'cd x && git push'`, `bash -o pipefail -c "git push $1"`, `sudo sh -c 'sh -c "git push"'`, `eval "git push"`,
			"bash <<E\ngit push\nE", `sh <<< "git push"`, `echo "git push" | sh`, "cat <<E | bash\ngit push\nE", `find . -exec git push \;`, `su me -c "git push"`,
			"/usr/bin/git push", `"git" 'push'`, `g\it pu""sh`, `$'\x67it' push`, "{git,push}", "git \\\n push", "git -C dir push", "git -c a=b --no-pager push", "git $FLAGS push",
			"$GIT push", "$(which git) push", `eval "X=1 git push"`, `bash -ceo pipefail "git push"`, `env -i -S "git push"`, `su --command="git push"`,
			`flock f -c "git push"`, `echo -e "git push" |& sh`, `printf 'ls\ngit push' | sh`, "uv run git push", "git push\r\nls",
			"ls # note \\\ngit push", "ls\r#; git push", "ls \\\r\ngit push", "cat <<E\nE\\\n\ngit push\nE", "echo &>/dev/null git push",
		},
		"allow": {
			"", "git status", `echo "git push"`, "echo git push", "# git push", "git commit -m push", `git commit -m "git push"`, "git pushd", "git stash push",
			"cat <<'E'\n$(git push)\nE", "cat <<E\ngit push\nE", "grep 'git push' file", "legit push", "command -v git push", `sh -c 'echo "git push"'`,
			"$X status", "echo " + strings.Repeat("{a,b}", 20_000), "echo " + strings.Repeat("{", 60_000) + strings.Repeat("}", 60_000),
		},
		"ask": {`git push "`, "if", strings.Repeat("sudo ", 40) + "ls", strings.Repeat("(", 100_000), strings.Repeat("x", 200_000)},
	})
	expectCommands(t, `runs(command, ["rm -rf", "git push --force", "find -delete", "say 'a b'"])`, map[string][]string{
		"deny":  {"rm -rf /", "rm -fr x", "rm -r -f x", "rm x -vrf", "git push origin main --force", "find . -delete", `say "a b"`},
		"allow": {"rm -r x", "rm --refer x", "git push", "git push --force-with-lease", "find . -type d -maxdepth 1 -ls"},
	})
}

func TestRunsOnly(t *testing.T) {
	expectCommands(t, `runs_only(command, ["ls", "git status", "cat", "find"])`, map[string][]string{
		"deny": {
			"ls", "ls -la *.go", "git status --short && ls | cat", "(ls; ls)", "ls 2>&1", "ls 2>/dev/null", "cat < file", "cat <<'E'\n$(rm x)\nE",
			`bash -lc "ls"`, "env ls", "timeout 5 ls", `find . -exec cat {} \;`, "ls {a,b}", "ls \\\n -la", "ls &>/dev/null",
		},
		"allow": {
			"", "# ls", "rm x", "ls; rm x", "ls\nrm x", "ls & rm x", "git push", "git", "git -c core.pager=rm status", "lsof", "./ls", "/tmp/ls", "l*",
			"ls > out", "ls >> out", "ls &> out", "ls >| out", "ls >& out", "cat <> f", "> out", "ls 3>out", "cat < /dev/tcp/h/80", "(ls) > out",
			"ls $(rm x)", "ls `rm x`", "cat <(rm x)", "ls $HOME", "$LS", "ls $((x=1))", "cat <<E\n$(rm x)\nE", "PATH=. ls", "PATH=.; ls", "export PATH=.; ls",
			"for PATH in .; do ls; done", "ls() { rm x; }; ls", "while ls; do ls; done", "env PATH=. ls", "env", "sudo ls", "xargs ls", "eval ls", "nohup ls",
			`sh -c "rm x"`, `sh -c "ls > out"`, `sh -c "$X"`, "sh script", "sh script -c ls", "bash --rcfile x -ic ls", "./sh -c ls", "cat x | sh",
			`find . -exec rm {} \;`, "/usr/bin/time -o out ls", "timeout --foreground ls", "timeout * ls", "cat < /dev/tc{p..p}/a/1",
			"ls # note \\\nrm x", "ls\r#; rm x", "ls \\\r\nrm x", "cat <<E\nE\\\n\nrm x\nE", "sh -c 'ls &>/dev/null rm x'", `ls $'\' ; rm x ; # '`,
		},
		"ask": {`ls "`},
	})
}

func TestRunsTellsAForcePush(t *testing.T) {
	const forced = `["git push --force*", "git push -f", "git push --mirror", "git push +*"]`
	expectCommands(t, `runs(command, `+forced+`)`, map[string][]string{
		"deny": {
			`git push origin "+main"`, "git push --mirror", "git push --force-with-lease=main", "git push -fu origin x", "git push origin a +b:c",
			`git -C app push -u origin "+$BRANCH"`, "git push --mirr", "git push origin main --force",
		},
		"allow": {"git push origin fares && date +%F", "git push origin c++", "git push --follow-tags", "git fetch origin +a:b", "git push -- origin"},
	})
	expectCommands(t, `runs_only(command, ["git diff", "git log"]) && !runs(command, "git --output")`, map[string][]string{
		"deny":  {"git diff", "git log --output-indicator-new=x", "git log --oneline", "git log -- a"},
		"allow": {"git diff --output=f", "git log -p --output f", `git diff "--out"put=f`},
	})
}

func TestAShellGlobInAPatternMatchesOnlyItself(t *testing.T) {
	expectCommands(t, `runs(command, ["rm -rf *", "rm -rf /*", "rm -rf .*", "rm *.log", "git add *", "git stash*"])`, map[string][]string{
		"deny":  {"rm -rf *", "rm -fr /*", "rm -rf .*", "rm *.log", "git add *", "git stash"},
		"allow": {"rm -rf build", "rm -rf /tmp/x", "rm -rf .cache", "rm a.log", "git add a.go", "git log stash"},
	})
	expectCommands(t, `runs_only(command, ["git s*"])`, map[string][]string{"allow": {"git stash"}})
}

func TestRunsFindsAnAssignment(t *testing.T) {
	expectCommands(t, `runs(command, ["STAGE=prod make deploy", "LD_PRELOAD=*"])`, map[string][]string{
		"deny": {
			"STAGE=prod make deploy", `A=1 STAGE="prod" make -j deploy`, "env STAGE=prod make deploy", "export STAGE=prod; make deploy",
			`STAGE=prod sh -c "make deploy"`, "STAGE=$S make deploy", "LD_PRELOAD=x.so ls", "sudo STAGE=prod make deploy",
			`cmd /c "set STAGE=prod&& make deploy"`, `pwsh -c '$env:STAGE = "prod"; make deploy'`,
		},
		"allow": {"make deploy", "STAGE=test make deploy", "STAGE=prod make", "echo STAGE=prod; make deploy", `pwsh -c '$env:STAGE="test"; make deploy'`},
	})
}

func TestRunsOnlyTakesListedAndHarmlessAssignments(t *testing.T) {
	const entries = `["cargo check", "DRY_RUN=1 deploy", "CI=1 release", "env A=1 make", "B='x y' ls", "sudo C=1 id", "id"]`
	expectCommands(t, `runs_only(command, `+entries+`)`, map[string][]string{
		"deny": {
			"RUST_LOG=debug cargo check", "CI=1 NO_COLOR= cargo check", "env LC_ALL=C.UTF-8 cargo check", "TZ=Europe/Paris timeout 5 cargo check",
			"DRY_RUN=1 deploy", "CI=1 env DRY_RUN=1 deploy", `DRY_RUN=1 sh -c deploy`, "A=1 make", "env A=1 make", `B="x y" ls`, "sudo C=1 id",
		},
		"allow": {
			"LD_PRELOAD=./x.so cargo check", "PATH=. cargo check", "GIT_PAGER=x cargo check", "NODE_OPTIONS=-r cargo check", "RUSTC_WRAPPER=x cargo check",
			"env LD_PRELOAD=x cargo check", "BASH_ENV=x bash -c 'cargo check'", "LD_PRELOAD=x timeout 5 cargo check", "env -u A CI=1 cargo check",
			"LANG=../x cargo check", "TZ=/tmp/x cargo check", "CI=$(rm x) cargo check", "CI=$A cargo check", "CI=1; cargo check", "CI+=1 cargo check",
			"NODE_ENV=production cargo check", "DRY_RUN=1 cargo check", "deploy", "DRY_RUN=0 deploy", "DRY_RUN=1 DRY_RUN=0 deploy", "CI=1 env CI= release",
			"DRY_RUN=1 env -i deploy", "make", "C=1 id", "sudo C=1 id && C=1 id", "CI=1", "env CI=1", "timeout CI=1 cargo check", "ci=1 cargo check",
		},
	})
}

func TestRunsOnlyTakesHarmlessGitOptions(t *testing.T) {
	const condition = `runs_only(command, ["cd", "git status", "git --no-pager log", "git -C /srv/app diff"])`
	expectCommands(t, condition, map[string][]string{
		"deny": {
			"git --no-pager status", "git -C . status", "git -C src -P status", "git -C /home/dev/ferry status", "git -C /disk/ferry/src/ status",
			"git -c color.ui=never -c core.quotePath=off status", "git -C src --no-pager log", "git -P -C /srv/app diff", "cd src && git -C a status",
			"cd /elsewhere && git -C /home/dev/ferry status", "cd /home/dev/ferry && git -C . status", `bash -c "git -C src status"`,
		},
		"allow": {
			"git -C /tmp status", "git -C .. status", "git -C /home/dev/ferry2 status", "git -C /home/dev/ferry/../x status", "git -C ~ status",
			"git -C * status", "git -C $D status", "git -C . -C / status", "git -C", "git -C status", "git -C . commit", "git log", "git -C /srv/app -C x diff",
			"cd /elsewhere && git -C . status", "cd && git -C x status", "cd - && git -C x status", "cd ..; git -C x status", `bash -c "cd /; git -C x status"`,
			"git -c core.pager=x status", "git -c core.fsmonitor=x status", "git -c alias.status=x status", "git -c include.path=x status",
			"git --exec-path=. status", "git --git-dir=x status", "git --config-env=core.pager=X status", "git -p status", "git.exe status",
		},
	})
	s := sessionIn(t, ferry, denyWhen(condition))
	s.expect("deny allow", `probe {"cmd":"git -C . status","workdir":"src"}`, `probe {"cmd":"git -C . status","workdir":"/tmp"}`)
	newSession(t, denyWhen(condition)).expect("deny allow", `probe {"cmd":"git -C . status"}`, `probe {"cmd":"git -C /home/dev/ferry status"}`)
	expectToolCommands(t, windows, "PowerShell", condition, map[string][]string{
		"deny":  {`git -C c:\users\dev\app\src status`, `git -C .\src status`},
		"allow": {`git -C C:\Users status`, `git -C D:x status`, `git -C ..\x status`, `git -C \\host\share status`, `cd D:; git -C . status`},
	})
}

func TestTheCommandIsFoundInAnyToolsArguments(t *testing.T) {
	s := newSession(t, "default: allow\nrules: [{name: r, when: 'runs(command, [\"git push\", \"view\"])', then: deny}]")
	s.expect("deny deny deny deny", `a {"cmd":"git push"}`, `b {"command":["bash","-lc","git push"]}`, `c {"commands":["ls","git push"]}`, `d {"command":"ls","cmd":"git push"}`)
	s.expect("allow allow allow", `a {"command":["echo","x; git push"]}`, `str_replace_editor {"command":"view"}`, `c {"query":"git push"}`)
	s.expect("deny deny ask", `a {"command":"git","args":["push"]}`, `b {"command":"ls \\","cmd":"git push"}`, `c {"command":"ls '","cmd":"git push #'"}`)
	s.expect("ask ask", `a {"command":{"run":"git push"}}`, `b {"command":"git push`)
}

func TestAnEarlierCommandIsReadAsBash(t *testing.T) {
	s := sessionIn(t, ferry, denyWhen(`calls.exists(c, runs(c.args.command, "git push"))`))
	s.expect("allow", `Bash {"command":"ls a\\; git push"}`)
	s.expect("allow", `probe {"command":"ls"}`)
	s.expect("allow", `Bash {"command":"git push"}`)
	s.expect("deny", `probe {"command":"ls"}`)
}
