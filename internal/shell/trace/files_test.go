package trace_test

import (
	"strings"
	"testing"

	"github.com/agentlog/agentlog/internal/shell"
	"github.com/agentlog/agentlog/internal/shell/trace"
)

// describe spells files as "<read >written", with ... after a tree, g: before a glob, and ? after a guess.
// An unknown part is spelled $.
func describe(t *testing.T, files []trace.File) string {
	t.Helper()
	var texts []string
	for _, file := range files {
		if file.Unknown != strings.Contains(file.Path, trace.UnknownPart) {
			t.Errorf("Unknown is %v for %q", file.Unknown, file.Path)
		}
		when := func(holds bool, text string) string { return map[bool]string{true: text}[holds] }
		texts = append(texts, when(!file.Write, "<")+when(file.Write, ">")+when(file.Glob, "g:")+
			strings.ReplaceAll(file.Path, trace.UnknownPart, "$")+when(file.Tree, "/...")+when(file.Guessed, "?"))
	}
	return strings.Join(texts, " ")
}

func filesOf(t testing.TB, command string) []trace.File {
	t.Helper()
	script, err := shell.Parse(command)
	if err != nil {
		t.Fatal(err)
	}
	return trace.Files(script)
}

func checkFiles(t *testing.T, cases [][2]string) {
	t.Helper()
	for _, c := range cases {
		if got := describe(t, filesOf(t, c[0])); got != c[1] {
			t.Errorf("%s\n got: %s\nwant: %s", c[0], got, c[1])
		}
	}
}

func TestAMentionIsNoRead(t *testing.T) {
	checkFiles(t, [][2]string{
		{`git commit -m "Stop tracking .env"; git commit -m .env`, ""},
		{`echo ".env" >> .gitignore`, ">.gitignore"},
		{`grep -c "process\.env" src/a.ts`, "<src/a.ts"},
		{`grep .env .gitignore; grep -e .env -A 3 b`, "<.gitignore <b"},
		{`grep -r --exclude=.env --exclude-dir .git x src; rg -g '!.env' x lib`, "<src/... <lib/..."},
		{`git check-ignore .env; ls -l .env; test -f .env; [ -f .env ]; [[ -f .env ]]; stat .env; find . -name .env`, ""},
		{`git rm --cached .env; git log -- .env; git diff --stat -- .env; git status .env; git restore --staged .env`, ""},
		{"cat <<E\ncat .env\nE\n# cat .env", ""},
		{`sed 's/.env/w x/' a; awk '/.env/ { print ($1 > 2), "a > b" }' b; jq .env c`, "<a <b <c"},
		{`tar czf a.tgz --exclude .env src; zip -r b src -x .env`, ">a.tgz <src/... >b.zip"},
		{`gh pr create --title .env --body "see .env"; tool --exclude=.env https://example.com/.env`, ""},
		{`command -v cat .env; rg --files -g .env; curl --data-raw @.env example.com`, ""},
	})
}

func TestFilesOfRedirects(t *testing.T) {
	checkFiles(t, [][2]string{
		{`x <a >b 2>>c &>d >|e 3<>f >&g &>>h`, "<a >b >c >d >e <f >f >g >h"},
		{`x >/dev/null 2>&1 <&- >&2 >/dev/stderr <<<a </dev/zero`, ""},
		{`{ x; } >a; (x) >b; while x; do x; done <c; exec 3>d; >e; echo "$(<f)"`, ">a >b <c >d >e <f"},
		{`echo > "$out"; cat "$DIR/.env" a/$b/../c`, ">$ <$/.env <$/c"},
		{`diff <(cat a) b > >(tee c)`, ">c <a <b"},
		{"cat <<E\n$(cat a)\nE\ncat <<'E'\n$(cat b)\nE", "<a"},
		{`echo >/dev/sda >../a/./b//c >/x/../../y`, ">/dev/sda >../a/b/c >/y"},
	})
}

func TestFilesFollowTheFolder(t *testing.T) {
	checkFiles(t, [][2]string{
		{`cd a && cat b; cd ..; cat c; cd /x; cat ../d; cd; cat e; cd -; cat f`, "<a/b <c </d <~/e </x/f"},
		{`(cd a; cat b); cat c; cd d | cat e; cd f & cat g; echo $(cd h); cat i`, "<a/b <c <e <g <i"},
		{`cd a || exit 1; cat b`, "<a/b"},
		{`cd a || { echo no >c; exit 1; }; cat b`, ">c <a/b"},
		{`cd a || true; cat b`, "<b <a/b"},
		{`test -d a && cd a; cat b`, "<a/b <b"},
		{`if cd a; then cat b; else cat c; fi`, "<a/b <c"},
		{`if ! cd a; then exit; fi; cat b`, "<a/b"},
		{`case $x in a) cd a;; b) cd b;; esac; cat c`, "<c <a/c <b/c"},
		{`pushd a; pushd b; cat c; popd; cat d; popd; cat e; popd; cat f`, "<a/b/c <a/d <e <$/f"},
		{`cd "$x"; cat .env /a ../b`, "<$/.env </a <$/../b"},
		{`here=$PWD; cd /tmp; cat "$here/a" $PWD/b "$(pwd)/c" $HOME/d ~/../e ~root/f`, "<a </tmp/b </tmp/c <~/d <~/../e <~root/f"},
		{`env -C a cat b; sudo -D c cat d; git -C e -C f diff -- g; uv run --directory h cat i; cat j`, "<a/b <c/d <e/f/g/... <h/i <j"},
		{`sh -c 'cd a'; cat b; eval cd c; builtin cd d; cat e`, "<b <c/d/e"},
		{`while x; do cat a; cd b; done`, "<a <$/a"},
		{`for d in a b; do cd $d; break; done; cat c`, "<a/b/c <a/c"},
		{`cd C:/a; cat ../../b 'D:\c\d'`, "<C:/b <D:/c/d"},
	})
}

func TestFilesFollowValues(t *testing.T) {
	checkFiles(t, [][2]string{
		{`f=a; g="$f b"; cat $g "$g"; f+=c; cat $f`, "<a <b <a b <ac"},
		{`for f in a.txt b.txt; do cp $f ${f%.txt}.bak; done`, "<a.txt >a.bak <b.txt >b.bak"},
		{`for f in *.go; do cat "$f"; done`, "<g:*.go"},
		{`files=(a "b c"); rm "${files[@]}"; cat "${files[1]}"`, ">a >b c <b c"},
		{`f=a; read f; cat $f; i=1; ((i++)); cat x$i`, "<$ <x$"},
		{`f=a; x && f=b; cat $f`, "<b <a"},
		{`f=a; f=b cat $f; cat $f`, "<a"},
		{`f=a; export g=b; h=c env i=d sh -c 'cat $f $g $h $i $1' sh e`, "<$ <b <c <d <e"},
		{`show() { local f=$1; cat "$f"; }; f=z; show a; show b; rm $f`, "<a <b >$"},
		{`IFS=,; f=a,b; cat $f`, "<$"},
		{`cat $(echo a b) "$(mktemp)"`, "<a <b <$"},
		{`cat .env* '*' \? "a"*'[b]' {c,d}.{1..2} [ef] g[ @(h|i)`, `<g:.env* <* <? <g:a*\[b\] <c.1 <c.2 <d.1 <d.2 <g:[ef] <[ef] <g[ <g:*`},
		{`p='*.go'; cat $p "$p"`, "<g:*.go <*.go"},
		{`for i in 1 2; do echo $((i + 1)) >a$i; done; bash +e -c 'cat b'`, ">a1 >a2 <b"},
		{"cd /a; cat \uFDD0/b", "</a/\uFFFD/b"},
		{`export $(xargs <.env); export f=a; rm ${f:-b} ${g:-c}`, "<.env >a >$"},
		{`eval "$x"`, "<$ >$"},
	})
}

func TestFilesThroughOtherPrograms(t *testing.T) {
	checkFiles(t, [][2]string{
		{`sudo -u x timeout 5 nice /bin/cat a; bash -euo pipefail -c 'cat b'; CAT.exe c`, "<a <b <c"},
		{"echo 'cat a' | sh; bash <<E\nrm b\nE\nbash c.sh; . d; trap 'rm e' EXIT", "<a >b <c.sh <d >e"},
		{`xargs rm; ls | xargs -I{} cp {} out/{}.bak`, ">$ <$ >out/$.bak"},
		{`find . -name '*.py' | sort | xargs grep x; grep -rl a src | xargs sed -i s/a/b/`, "<g:**/*.py <src/... >src/..."},
		{`find a b -name '*.o' -delete; find c -delete; find d -maxdepth 1 -name 'x*' -exec cat {} +`, ">g:a/**/*.o >g:b/**/*.o >c/... <g:d/x*"},
		{`find . -name x -prune -o \( -name a -o -name b \) -exec cat {} \;`, "<g:**/a <g:**/b"},
		{`find s ! -name a -delete; find t \( -name a -o -empty \) -delete`, ">s/... >t/..."},
		{`find . -path '*/k/.env' -exec sh -c 'cat "$1"' _ {} \;`, "<g:**/.env"},
		{`./run.sh --env-file=.env -v data/a.csv word 1.2 ./...`, "<run.sh? <.env? <data/a.csv?"},
		{`python3.12 -u a.py b.csv; python -m pytest -k c t/d.py; node --env-file .env e.js`, "<a.py <b.csv? <t/d.py? <.env <e.js"},
		{`python -c "open('a').read(); open('b', 'w')"; node -e 'fs.readFileSync("c")'`, "<a >b <c"},
	})
}

func TestFilesOfUtilities(t *testing.T) {
	checkFiles(t, [][2]string{
		{`head -n 5 a; tail -5 b; cut -d , -f1 c; sort -k 2 -o d e; uniq f g; cat - -- -h`, "<a <b <c >d <e <f >g <-h"},
		{`grep -r --include='*.go' x a; grep -rn x; grep -f b c`, "<g:a/**/*.go <./... <b <c"},
		{`rg -g '*.{js,ts}' x; rg -tgo x a/; rg -g 'b/*.c' x; ls | rg x`, "<g:**/*.js <g:**/*.ts <g:a/**/*.go <g:b/*.c"},
		{`rg -g '*.go' x .env`, "<g:.env/**/*.go <.env"},
		{`sed -i '' s/a/b/ a; sed -i.bak -e p b; sed -n '/x/w c' d`, "<a >a <b >b >b.bak <d >c"},
		{`perl -pi -e s/a/b/ a; awk -F , '{ print > "b" }' n=1 c; awk '{ print > $1 }'`, "<a >a >b <c >$"},
		{`jq --arg a b --rawfile c d . e; yq -i .a=1 f`, "<d <e <f >f"},
		{`cp a b.txt; cp c d/; cp e f g; cp -t h i; cp -r j k`, "<a >b.txt <c >d/c <e <f >g/e >g/f <i >h/i <j/... >k/... >k/j/...?"},
		{`mv a b.txt; ln -s ../c d/e.txt; rm -rf f; chmod -x g; chmod -R 755 h; dd if=i of=j`,
			"<a/... >a/... >b.txt/... <c >d/e.txt >f/... >g >h/... <i >j"},
		{`gofmt -l a; gofmt -w b; npx prettier --write c; python -m black --check d; ruff check --fix; go build -o e ./f`,
			"<a/... <b/... >b/... <c/... >c/... <d/... <./... >./... >e"},
		{`rg x $(rg -l y a | head -1); tool b.txt; cat b.txt`, "<a/... <b.txt"},
		{`rsync -a a/ b/; scp .env host:x; scp host:c/d .`, "<a/... >b/... <.env >d"},
		{`tar -xf a.tar -C b; tar tf c.tar; unzip d.zip -d e`, "<a.tar >b/... <c.tar <d.zip >e/..."},
		{`curl -sSo a -d @b -F x=@c -T d -d e u; curl -O http://h/f.gz?q; wget -P g http://h/i; wget -qO- u`, "<b <c <d >a >f.gz >g/i"},
	})
}

func TestFilesOnWindows(t *testing.T) {
	checkFiles(t, [][2]string{
		{`Get-Content .\a\.env -TotalCount 5; gc -Raw -LiteralPath b; type c.txt; type ls`, "<a/.env <b <c.txt"},
		{`pwsh -c 'cd a\b; cat c, d; Set-Content e .env; ".env" | Out-File -Enc utf8 f 2>$null; echo x > ..\g'`,
			"<a/b/c <a/b/d >a/b/e >a/b/f >a/g"},
		{`powershell -Command 'Remove-Item -Rec -Force a, b; rm c -WhatIf; gci *.tmp | Remove-Item'`, ">a/... >b/... >$ >g:*.tmp?"},
		{`pwsh -c 'cp -Destination a\ -Path b; Move-Item c d.txt; ren e\f g; New-Item -Type File -Path h -Name i'`,
			"<b >a/b <c/... >c/... >d.txt/... <e/f/... >e/f/... >e/g/... >h/i"},
		{`pwsh -c 'Select-String .env a; sls -Pattern x b; Test-Path .env; $x = 1; gc "$x\c"'`, "<a <b <$/c"},
		{`cmd /c 'cd /d C:\a && type .env* > b 2>nul & del /s/q c & findstr /i /c:x d & copy /y e f.txt'`,
			">C:/a/b <g:C:/a/.env* >C:/a/c/... <C:/a/d <C:/a/e >C:/a/f.txt"},
		{`wsl --cd a cat b; pwsh -wd c -File d.ps1`, "<a/b <c/d.ps1?"},
		{`pwsh -c '& $x'`, "<$ >$"},
	})
}

func TestFilesOfGit(t *testing.T) {
	checkFiles(t, [][2]string{
		{`git show HEAD:.env :a :2:b; git --no-pager cat-file -p main:c; git show HEAD --format=%h:%s`, "<.env <a <b <c"},
		{`cd a; git show HEAD:b HEAD:./c`, "<a/b <b? <a/c"},
		{`git diff main -- a; git log -p b.go; git blame -L 1,2 c; git log -L 1,2:d`, "<a/... <b.go/... <c <d"},
		{`git diff origin/main...HEAD; git diff v1.2 HEAD~1; git diff a..main`, ""},
		{`git grep x; git grep -e x -- '*.go' ':!a'`, "<./... <g:**/*.go/..."},
		{`git checkout main; git checkout -b a.go; git checkout feature/x; git checkout release-1.2`, ""},
		{`git checkout -- a; git checkout main b; git checkout c.go; git restore -s x d; git rm e`, ">a/... >b/... >c.go/... >d/... >e/..."},
		{`git reset a; git clean -n; git -C b reset --hard; git clean -fd c`, ">b/... >c/..."},
		{`git apply a.diff; git apply --check b.diff`, "<a.diff >$ <b.diff"},
	})
}

const (
	openAIPatch = "*** Begin Patch\n*** Update File: a\n*** Move to: ./b\n@@\n-x\n+*** Add File: no\n*** Delete File: c d\n*** End Patch\n"
	unifiedDiff = "--- a/s/x\t2020-01-01\n+++ b/s/x\n@@ -1,2 +1,2 @@\n--- no\n+++ no\n same\n--- /dev/null\n+++ b/y\n@@ -0,0 +1 @@\n+y\n"
)

func TestFilesOfPatches(t *testing.T) {
	checkFiles(t, [][2]string{
		{"cd d && apply_patch <<'E'\n" + openAIPatch + "E", ">d/a >d/b >d/c d"},
		{"apply_patch '" + openAIPatch + "'", ">a >b >c d"},
		{"apply_patch '" + strings.ReplaceAll(openAIPatch, "\n", "\r\n") + "'", ">a >b >c d"},
		{"cat <<'E' | git apply\n" + unifiedDiff + "E", ">s/x >y"},
		{"patch -d d -p1 <<'E'\n" + unifiedDiff + "E", ">d/s/x >d/y"},
		{"patch -p1 <a.diff; patch b c.diff", "<a.diff >$ <c.diff >b"},
	})
}

// costly holds commands that would take very long to follow in full.
var costly = map[string]string{
	"loops":     strings.Repeat("for a in {1..60}; do ", 8) + "cat $a;" + strings.Repeat(" done;", 8),
	"doubling":  "a=xx;" + strings.Repeat("a=$a$a;", 60),
	"arrays":    "a=(x x);" + strings.Repeat(`a=("${a[@]}" "${a[@]}");`, 60),
	"recursion": "f() { f; f; f; }; f;",
	"braces":    strings.Repeat("echo {1..60}$(", 8) + "x" + strings.Repeat(")", 8) + ";",
	"branches":  strings.Repeat("x && cd a; cat b;", 5000),
}

func TestACommandTooCostlyToFollowMayTouchAnything(t *testing.T) {
	for name, command := range costly {
		got := describe(t, filesOf(t, command+" cat .env"))
		if !strings.HasPrefix(got, "<$ >$") || !strings.HasSuffix(got, "<$/.env") {
			t.Errorf("%s: the files are %.200s", name, got)
		}
	}
}

func BenchmarkFiles(b *testing.B) {
	run := func(name, command string) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				filesOf(b, command)
			}
		})
	}
	run("usual", `cd src && grep -rn --include='*.go' TODO . | head -20 > /tmp/todo.txt`)
	for name, command := range costly {
		run(name, command)
	}
}
