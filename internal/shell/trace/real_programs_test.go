//go:build unix

package trace_test

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/agentlog/agentlog/internal/shell/trace"
)

// Each of these files holds one line, its marker. HOME is the folder home.
var sampleFiles = []string{"a.txt", "b.txt", "c d.txt", ".env", "src/m.go", "src/n.md", "src/in/o.go", "src/[id]/p.go", "home/h"}

func marker(name string) string { return `"MARK:` + name + `:"` }

const changeOfA = "--- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n-\"MARK:a.txt:\"\n+new\n--- /dev/null\n+++ b/src/new\n@@ -0,0 +1 @@\n+new\n"

// realCommands are listed under the programs that they need besides bash and coreutils.
var realCommands = map[string][]string{
	"": {
		`cat <a.txt >x 2>y; echo >>b.txt; echo &>z; echo >|w; echo >&v; echo 2>&1 >/dev/null`,
		`echo .env >>x; ls .env; test -f .env; cat <<<.env`,
		`cd src && cat m.go ../a.txt; (cd in; echo >x); echo >y; cd - && echo >z`,
		`pushd src; pushd in; cat o.go; popd; cat m.go; popd; cat a.txt`,
		`cd src || exit; cat n.md; cd; cat h; echo >~/x; echo >"$HOME/y"`,
		`top=$PWD; cd src; cat "$top/a.txt" $PWD/m.go; env -C in cat o.go`,
		`cat *.txt .env* src/{m.go,n.md} src/*/?.go`,
		`cat src/[id]/p.go; echo >'*'; echo >\?; cat c\ d.txt`,
		`for f in a b; do cp $f.txt $f.bak; done; for f in a.txt; do mv "$f" "${f%.txt}.md"; done`,
		`f="a.txt b.txt"; cat $f; g=("c d.txt" .env); rm "${g[@]}"`,
		`show() { cat "$1"; }; show a.txt; bash -c 'cat "$1"' - b.txt; eval 'echo >x'; echo 'echo >y' | bash`,
		`echo "$(cat a.txt)" "$(<b.txt)"; cat <(cat .env)`,
		`head -n 1 a.txt; tail -c 99 b.txt; cut -d , -f 1 .env; nl -w 2 src/m.go; tac src/n.md; paste -d x src/in/o.go`,
		`sort -k 1 -o x a.txt; uniq b.txt y; tee -a z w <.env; dd if=src/m.go of=v`,
		`cp a.txt src/; cp b.txt x.txt; cp -t home .env src/m.go; cp -r src/in home/; cp src/*.md home`,
		`mv a.txt x.txt; mv b.txt .env src; mv src/in home/; install -m 600 src/m.go y.go; ln -s ../home/h src/l.txt; cat src/l.txt`,
		`rm a.txt; rm -r src/in; mkdir -m 700 x; touch -d 2001-01-01 b.txt y; chmod +x .env; truncate -s 0 src/m.go; chmod -R go= home`,
		`split -l 1 a.txt part; timeout 5 nice cat b.txt`,
	},
	"grep": {`grep -e MARK a.txt; grep -A 1 MARK b.txt; grep .env a.txt`, `grep -r MARK src`, `grep -r --include='*.go' MARK .`},
	"rg":   {`rg MARK src`, `rg -g '*.{go,md}' MARK .`, `rg -tgo MARK src/`, `rg -g 'src/*.go' MARK .`},
	"ag":   {`ag -A 1 MARK src`},
	"find xargs": {
		`find src -name '*.go' -exec cat {} +`, `find . -name '*.md' -delete`,
		`find . -name in -prune -o -name '*.txt' -print0 | xargs -0 cat`, `echo a.txt | xargs -I % cp % %.bak`,
	},
	"sed":       {`sed -n p a.txt; sed -i.bak s/M/m/ b.txt; sed -n -e 's/"/w/w x' .env; sed 'r src/m.go' a.txt`},
	"awk":       {`awk -F , -v a=1 '{ print }' b=2 a.txt; awk '{ print > "x" }' b.txt; awk 'BEGIN { getline l < ".env"; print l }'`},
	"perl":      {`perl -ne print a.txt; perl -pi.old -e s/M/m/ b.txt`},
	"python3":   {`python3 -c 'print(open("a.txt").read()); open("x", "w")'`},
	"jq":        {`jq --arg a b --rawfile c b.txt '., $c' a.txt`},
	"diff":      {`diff -U 1 a.txt b.txt`, `diff -rN src/in home`},
	"xxd":       {`xxd -c 8 a.txt x; xxd -r x`},
	"strings":   {`strings -n 3 a.txt`},
	"gzip":      {`gzip a.txt; gzip -k b.txt; gunzip -c a.txt.gz b.txt.gz; gzip -c .env | gunzip`},
	"tar":       {`tar cf x.tar a.txt -C src in; tar -xOf x.tar; tar -xf x.tar -C home`},
	"zip unzip": {`zip -qr x src/in a.txt -x .env; unzip -p x.zip; unzip -q x.zip -d home`},
	"rsync":     {`rsync -a --exclude .env src/in/ home/; rsync a.txt x.txt`},
	"curl":      {`curl -s "file://$PWD/a.txt"; curl -so x "file://$PWD/b.txt"`},
	"patch":     {"patch -p1 <<'E'\n" + changeOfA + "E"},
	"git": {
		`git show HEAD:.env; git -C src show HEAD:./m.go; git blame a.txt; git log -p -- b.txt; git log -- src; git check-ignore src/n.md || :`,
		`git grep MARK -- '*.go'`, `git show HEAD src/in/; git show --stat HEAD -- a.txt`,
		`git rm -q a.txt; git rm -q --cached .env; git mv b.txt x.txt`,
		`git rm -qr src/in a.txt; git checkout HEAD -- src/in; git restore -s HEAD a.txt`,
		"git apply <<'E'\n" + changeOfA + "E",
	},
}

// TestFilesAgreeWithRealPrograms runs each command. A file was written if it changed, and read if its marker turns up
// in the output or in a changed file. All that happens must be predicted, and all that is predicted must happen.
func TestFilesAgreeWithRealPrograms(t *testing.T) {
	for programs, commands := range realCommands {
		t.Run(programs, func(t *testing.T) {
			for program := range strings.FieldsSeq("bash " + programs) {
				if _, err := exec.LookPath(program); err != nil {
					t.Skipf("%s is not installed", program)
				}
			}
			if exec.CommandContext(t.Context(), "cp", "--version").Run() != nil {
				t.Skip("the commands are written for GNU's utilities")
			}
			for _, command := range commands {
				read, written := observe(t, command, programs == "git")
				compare(t, command, read, written)
			}
		})
	}
}

func compare(t *testing.T, command string, read, written []string) {
	files := filesOf(t, command)
	for write, names := range map[bool][]string{false: read, true: written} {
		for _, name := range names {
			if !slices.ContainsFunc(files, func(f trace.File) bool { return f.Write == write && covers(f, name) }) {
				t.Errorf("%s\nmissed %s (written: %v) in %s", command, name, write, describe(t, files))
			}
		}
	}
	for _, file := range files {
		happened := written
		if !file.Write {
			happened = slices.Concat(read, written) // a file that the command makes has no marker of its own
		}
		// A name with brackets is listed both as a pattern and as it is, and only one of the two can be right.
		isTwin := file.Glob && strings.Contains(file.Path, "[")
		if !isTwin && !slices.ContainsFunc(happened, func(name string) bool { return covers(file, name) }) {
			t.Errorf("%s\npredicted %s, which did not happen", command, describe(t, []trace.File{file}))
		}
	}
}

func covers(file trace.File, name string) bool {
	want := strings.Replace(file.Path, "~", "home", 1)
	for ; ; name = path.Dir(name) {
		if name == want || file.Glob && doublestar.MatchUnvalidated(want, name) {
			return true
		}
		if !file.Tree || name == "." {
			return false
		}
	}
}

func observe(t *testing.T, command string, inRepository bool) (read, written []string) {
	dir := t.TempDir()
	bash := func(command string) string {
		cmd := exec.CommandContext(t.Context(), "bash", "-c", command)
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir + "/home", "GIT_CONFIG_NOSYSTEM=1"}
		output, _ := cmd.CombinedOutput() // diff and grep fail by design, and a real failure shows in the comparison
		return string(output)
	}
	for _, name := range sampleFiles {
		file, past := filepath.Join(dir, name), time.Now().Add(-time.Hour)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(marker(name)+"\n"), 0o644),
			os.Chtimes(file, past, past)); err != nil {
			t.Fatal(err)
		}
	}
	if inRepository {
		bash("git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm first")
	}
	before := snapshot(t, dir)
	shown := bash(command)
	after := snapshot(t, dir)
	either := maps.Clone(before)
	maps.Copy(either, after)
	for name := range either {
		// A folder that only comes or goes with the files in it is not listed for itself.
		holdsFiles := slices.ContainsFunc(slices.Collect(maps.Keys(either)), func(other string) bool { return path.Dir(other) == name })
		if before[name] != after[name] && !holdsFiles {
			written = append(written, name)
			shown += strings.ReplaceAll(after[name].content, marker(name), "")
		}
	}
	for _, name := range sampleFiles {
		if strings.Contains(shown, ":"+name+":") {
			read = append(read, name)
		}
	}
	return read, written
}

type entry struct {
	exists   bool
	content  string
	mode     fs.FileMode
	modified int64
}

func snapshot(t *testing.T, dir string) map[string]entry {
	entries := map[string]entry{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || name == ".git" {
			return cmp.Or(err, fs.SkipDir)
		}
		info, err := d.Info()
		if err != nil || name == "." {
			return err
		}
		e := entry{exists: true, mode: info.Mode()}
		if info.Mode().IsRegular() {
			var content []byte
			content, err = os.ReadFile(filepath.Join(dir, name))
			e.content, e.modified = string(content), info.ModTime().UnixNano()
		}
		entries[name] = e
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return entries
}
