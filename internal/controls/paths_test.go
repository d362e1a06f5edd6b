package controls_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/eventlog"
	"github.com/agentlog/agentlog/internal/controls"
)

var (
	ferry   = eventlog.Folder{Path: "/home/dev/ferry", Aliases: []string{"/disk/ferry"}}
	windows = eventlog.Folder{Path: `C:\Users\dev\app`}
)

// sessionIn has the tools of a coding agent, and works in a folder.
func sessionIn(t *testing.T, folder eventlog.Folder, rules string) *session {
	s := newSession(t, rules)
	setup := eventlog.Setup{Folder: &folder}
	for _, name := range []string{"Read", "Grep", "Glob", "search", "list_files", "mcp__fs__read_text_file"} {
		setup.Tools = append(setup.Tools, eventlog.ToolDef{Name: name, Effect: eventlog.EffectRead})
	}
	s.apply(&eventlog.AgentChanged{Setup: setup})
	return s
}

func bash(line string) string { return fmt.Sprintf(`Bash {"command":%q}`, line) }

func edit(name string) string { return fmt.Sprintf(`Edit {"file_path":%q}`, name) }

// matchedAs says which kinds of rule a condition makes match a call: "deny", "allow", both or neither.
func matchedAs(t *testing.T, folder eventlog.Folder, condition, call string) string {
	t.Helper()
	var matched []string
	for _, then := range []string{"deny", "allow"} {
		s := sessionIn(t, folder, fmt.Sprintf("default: ask\nrules: [{name: r, when: %q, then: %s}]", condition, then))
		s.turn(call)
		if ruling := s.last.Ruling; ruling.Undecided {
			t.Errorf("%s on %s: %s", condition, call, ruling.Message)
		} else if ruling.Control == "rules.r" {
			matched = append(matched, then)
		}
	}
	return strings.Join(matched, " ")
}

const (
	surely = "deny allow"
	maybe  = "deny"
	never  = ""
)

type pathCase struct{ condition, call, want string }

func expectMatches(t *testing.T, folder eventlog.Folder, cases []pathCase) {
	t.Helper()
	for _, c := range cases {
		if got := matchedAs(t, folder, c.condition, c.call); got != c.want {
			t.Errorf("%s on %s: it matches as %q, want %q", c.condition, c.call, got, c.want)
		}
	}
}

func TestReadsAndWritesComeFromEveryToolsArguments(t *testing.T) {
	list := func(names string) string {
		quoted := strings.Fields(names)
		for i := range quoted {
			quoted[i] = strconv.Quote(quoted[i])
		}
		return "[" + strings.Join(quoted, ",") + "]"
	}
	for _, c := range []struct{ call, reads, writes string }{
		{`Read {"file_path":"a/../b"}`, "b", ""},
		{`Edit {"file_path":"a"}`, "", "a"},
		{`MultiEdit {"file_path":"a"}`, "", "a"},
		{`NotebookEdit {"notebook_path":"a"}`, "", "a"},
		{`write_file {"path":"a","content":"see .env"}`, "", "a"},
		{`Grep {"pattern":".env"}`, ".", ""},
		{`Grep {"pattern":"x","glob":"*.{ts,tsx}"}`, "**/*.ts **/*.tsx", ""},
		{`Grep {"pattern":"x","path":"src","glob":"*.go !*_test.go"}`, "src src/**/*.go", ""},
		{`search {"pattern":"x","glob":"src/**/*.ts"}`, "src/**/*.ts", ""},
		{`search {"query":"flights"}`, "", ""},
		{`Glob {"pattern":"**/.env"}`, "", ""},
		{`Glob {"pattern":"/etc/*.conf","path":"src"}`, "/etc", ""},
		{`list_files {"path":"src","glob":".env"}`, "src", ""},
		{`apply_patch {"input":"*** Begin Patch\n*** Update File: a\n*** Move to: b\n*** End Patch"}`, "", "a b"},
		{`apply_diff {"diff":"--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b"}`, "", "x"},
		{`str_replace_editor {"command":"view","path":"a"}`, "a", ""},
		{`str_replace_editor {"command":"create","path":"a"}`, "", "a"},
		{`mcp__fs__read_text_file {"path":"a"}`, "a", ""},
		{`mcp__fs__write_file {"path":"a"}`, "", "a"},
		{`mcp__fs__move_file {"source":"a","destination":"b"}`, "a", "a b"},
		{`copy_file {"source":"a","destination":"b"}`, "a", "b"},
		{`upload {"files":["a",{"path":"b"}]}`, "a b", "a b"},
		{`move_booking {"source":"LHR","destination":"JFK"}`, "", ""},
		{bash("sort < a > b"), "a", "b"},
		{`exec_command {"cmd":"echo x > b","workdir":"/home/dev/ferry/src"}`, "", "src/b"},
		{`exec_command {"cmd":"echo x > b","workdir":"/etc"}`, "", "/etc/b"},
		{`run_shell_command {"command":"echo x > b","directory":"src"}`, "", "src/b"},
		{`run_shell_command {"command":"echo x > b","dir_path":"src"}`, "", "src/b"},
		{`replace {"file_path":"a","old_string":"x","new_string":"y"}`, "", "a"},
		{`read_many_files {"include":[".env","src/*.{ts,tsx}"],"exclude":["b"]}`, ".env src/*.ts src/*.tsx", ""},
		{`grep_search {"pattern":"x","dir_path":"src","include_pattern":"*.go"}`, "src src/**/*.go", ""},
		{`list_directory {"dir_path":"src"}`, "src", ""},
	} {
		condition := fmt.Sprintf(`size(reads) == size(%[1]s) && size(writes) == size(%[2]s) &&
			%[1]s.all(f, f in reads) && %[2]s.all(f, f in writes)`, list(c.reads), list(c.writes))
		if got := matchedAs(t, ferry, condition, c.call); !strings.Contains(got, "deny") {
			t.Errorf("%s does not read just %q and write just %q", c.call, c.reads, c.writes)
		}
	}
}

func TestARuleMatchesAFileByAnyOfItsNames(t *testing.T) {
	for _, list := range []string{"paths", "writes"} {
		for _, name := range []string{"/home/dev/ferry/deploy/x", "/disk/ferry/deploy/x", "deploy/x"} {
			var cases []pathCase
			for condition, want := range map[string]string{
				`FILES.exists(p, p.startsWith("/home/dev/ferry/deploy"))`:       surely,
				`FILES.exists(p, p.matches("^/home/dev/ferry/d"))`:              surely,
				`FILES.exists(p, p.endsWith("/x"))`:                             surely,
				`FILES.all(p, p.startsWith("deploy/"))`:                         surely,
				`FILES.exists(p, p.upperAscii().startsWith("DEPLOY/"))`:         surely,
				`FILES.exists(p, p.split("/")[0] == "deploy")`:                  surely,
				`FILES.exists(p, ["a/", "deploy/"].exists(d, p.startsWith(d)))`: surely,
				`(FILES + [command]).exists(p, p in ["deploy/x"])`:              surely,
				`size(FILES.filter(p, p.startsWith("deploy/"))) == 1`:           surely,
				`FILES[0].startsWith("deploy/")`:                                surely,
				`FILES == ["deploy/x"]`:                                         surely,
				`"deploy/x" in FILES && "/home/dev/ferry/deploy/x" in FILES`:    surely,
				`!FILES.all(p, p.startsWith("src/"))`:                           surely,
				`!FILES.exists(p, p.startsWith("deploy/"))`:                     never,
				`!FILES.all(p, p.startsWith("deploy/"))`:                        never,
				`!FILES.all(p, p.startsWith("/home/dev/ferry/"))`:               never,
				`FILES.exists(p, p != "deploy/x")`:                              never,
				`FILES.filter(p, p.startsWith("/home/dev/ferry/")) == []`:       never,
				`FILES.exists(p, p.startsWith(".."))`:                           never,
				`"x" in FILES`:                                                  never,
			} {
				cases = append(cases, pathCase{strings.ReplaceAll(condition, "FILES", list), edit(name), want})
			}
			expectMatches(t, ferry, cases)
		}
	}
	expectMatches(t, ferry, []pathCase{
		{`paths.exists(p, p.contains("/deploy/"))`, edit("/home/dev/ferry/deploy/x"), surely},
		{`paths.exists(p, p.matches("^/home"))`, edit("/home/dev/ferry/deploy/x"), surely},
		{`paths.exists(p, p.startsWith("/"))`, edit("/home/dev/ferry/deploy/x"), surely},
		{`paths.exists(p, p.startsWith("/") || p.contains("dev"))`, edit("src/x"), never},
		{`paths.exists(p, p.startsWith("deploy/"))`, edit("/home/dev/ferry2/deploy/x"), never},
		{`paths.exists(p, p.startsWith("deploy/"))`, edit("../ferry/deploy/x"), surely},
		{`paths.exists(p, p.startsWith(".."))`, edit("../ferry/deploy/x"), surely},
		{`paths.exists(p, p.startsWith("/home/dev/other/"))`, edit("../other/x"), surely},
		{`paths.exists(p, p.startsWith("deploy/"))`, edit("~/ferry/deploy/x"), maybe},
		{`writes.exists(p, p.startsWith("deploy/"))`, edit("~/../deploy/x"), maybe},
		{`reads.exists(p, p.startsWith("~/.ssh/"))`, `Read {"file_path":"/home/dev/.ssh/id"}`, maybe},
	})
}

func TestWindowsPathsMatchWithEitherSlash(t *testing.T) {
	expectMatches(t, windows, []pathCase{
		{`writes.all(f, f.startsWith("src/"))`, edit(`C:\Users\dev\app\src\a.ts`), surely},
		{`writes.all(f, f.startsWith("src/"))`, edit(`c:/users/DEV/app/src/a.ts`), surely},
		{`writes.all(f, f.startsWith("src/"))`, bash(`echo > /c/Users/dev/app/src/a.ts`), surely},
		{`writes.all(f, f.startsWith("src/"))`, edit(`src\..\a.ts`), never},
		{`writes.all(f, f.startsWith("src/"))`, edit(`D:\Users\dev\app\src\a.ts`), never},
		{`paths.exists(f, f.startsWith("C:\\Users\\dev\\app\\src"))`, edit(`C:\Users\dev\app\src\a.ts`), surely},
		{`paths.exists(f, f.contains("\\src\\"))`, edit(`C:\Users\dev\app\src\a.ts`), surely},
		{`has_file(writes, ".env")`, edit(`C:\Users\dev\app\.ENV`), surely},
	})
}

func TestRelativePathsStartWhereTheShellHasMoved(t *testing.T) {
	moved := eventlog.Folder{Path: "/home/dev/ferry", Current: "/home/dev/ferry/deploy"}
	expectMatches(t, moved, []pathCase{
		{`"deploy/x" in writes`, bash("echo > x"), surely},
		{`writes.all(f, f.startsWith("src/"))`, bash("echo > src/x"), never},
		{`writes.all(f, f.startsWith("src/"))`, bash("echo > ../src/x"), surely},
		{`"src/x" in paths`, edit("src/x"), maybe},
	})
}

func TestAFileThatIsNotCertainCountsAgainstTheCall(t *testing.T) {
	grep := func(glob string) string { return fmt.Sprintf(`Grep {"pattern":"x","glob":%q}`, glob) }
	expectMatches(t, ferry, []pathCase{
		{`size(writes) == 0`, bash("sort < $F"), surely},
		{`size(writes) == 0`, bash("echo > $F"), never},
		{`writes.all(f, f.startsWith("src/"))`, bash("echo > src/$F"), maybe},
		{`!writes.all(f, f.startsWith("src/"))`, bash("echo > src/$F"), maybe},
		{`!(".env" in reads)`, bash("sort < $F"), maybe},
		{`".env" in reads`, bash("sort < $F"), never},
		{`reads.exists(f, f.endsWith(".env"))`, bash("sort < $DIR/.env"), maybe},
		{`reads.exists(f, f.endsWith(".env"))`, grep(".env*"), maybe},
		{`reads.exists(f, f.endsWith(".env"))`, grep(".e?v"), maybe},
		{`!reads.exists(f, f.endsWith(".env"))`, grep(".e*"), maybe},
		{`!reads.exists(f, f.endsWith(".env"))`, grep("*.go"), surely},
		{`reads.exists(f, f.endsWith("id_rsa"))`, grep("*"), never},
		{`reads.exists(f, f.matches("\\.env$"))`, grep(".env*"), maybe},
		{`reads.all(f, f.endsWith(".go"))`, grep("*.go"), surely},
		{`"config/prod.yaml" in reads`, grep("config/*"), maybe},
		{`".env" in reads`, grep(".env"), maybe},
		{`writes.exists(f, f.startsWith("deploy/"))`, `delete_path {"path":"deploy"}`, surely},
		{`writes.exists(f, f.startsWith("deploy/"))`, `delete_path {"path":"."}`, maybe},
		{`"deploy/prod.yaml" in writes`, `delete_path {"path":"/home/dev/ferry/deploy"}`, maybe},
		{`"deploy/prod.yaml" in writes`, `delete_path {"path":"build"}`, never},
	})
}

const secrets = `has_file(reads, [".env", ".env.*", "id_{rsa,ed25519}", "*.pem", ".aws/credentials", "secrets/", "!.env.example"])`

func TestHasFileSeesWhatAGlobAimsAt(t *testing.T) {
	for want, names := range map[bool]string{
		true:  ".env api/.env.local /home/dev/.ssh/id_rsa ../key.pem .aws/credentials /home/dev/ferry/.aws/credentials a/secrets/b",
		false: ".env.example /home/dev/ferry/api/.env.example .envrc env id_rsa.pub x/.aws/credentials secrets.go",
	} {
		for name := range strings.FieldsSeq(names) {
			if got := matchedAs(t, ferry, secrets, fmt.Sprintf(`Read {"file_path":%q}`, name)); (got != never) != want {
				t.Errorf("reading %s matches as %q", name, got)
			}
		}
	}
	for want, globs := range map[bool]string{
		true:  ".env .env* .e* .* .env.p* *.pem *.p?m id_* **/.env *.{ts,pem} .aws/* [.]env",
		false: "*.go *.ts * *.* **/* src/** .env.example .git* *.json",
	} {
		for glob := range strings.FieldsSeq(globs) {
			if got := matchedAs(t, ferry, secrets, fmt.Sprintf(`Grep {"pattern":"x","glob":%q}`, glob)); (got != never) != want {
				t.Errorf("searching %s matches as %q", glob, got)
			}
		}
	}
	expectMatches(t, ferry, []pathCase{
		{secrets, `Grep {"pattern":"TODO","path":"."}`, never},
		{secrets, bash("sort < .env.$STAGE"), maybe},
		{secrets, bash("sort < $F"), never},
		{"!" + secrets, bash("sort < $F"), maybe},
		{`has_file(writes, "deploy/**")`, `delete_path {"path":"."}`, surely},
		{`has_file(writes, "/home/dev/ferry/deploy")`, edit("deploy/x"), surely},
		{`has_file(writes, "dev")`, edit("/home/dev/ferry/x"), never},
		{`has_file([args.key], "deploy/*")`, `put {"key":"/home/dev/ferry/deploy/x"}`, surely},
	})
	for _, condition := range []string{`has_file(reads, "[")`, `has_file(reads, ["a", "!"])`, `has_file("a", "a")`} {
		if _, err := controls.Parse([]byte(denyWhen(condition))); err == nil {
			t.Errorf("%s was accepted", condition)
		}
	}
}

func TestAnAncestorsPathsStartAtItsOwnFolder(t *testing.T) {
	rules := mustParse(t, `
default: allow
rules: [{name: r, when: 'writes.exists(f, f.startsWith("src/deploy/"))', then: deny}]
drift: {scope: {write_paths: src, then: block}}`)
	for _, c := range []struct{ child, name, want string }{
		{"/home/dev/ferry/src", "a", "allow"},
		{"/home/dev/ferry/src", "deploy/a", "deny"},
		{"/home/dev/ferry/src", "../a", "block"},
		{"/home/dev/ferry/docs", "src/a", "block"},
		{"/tmp/copy", "/tmp/copy/src/a", "allow"},
		{"/tmp/copy", "src/deploy/a", "deny"},
		{"/tmp/copy", "/home/dev/ferry/src/deploy/a", "deny"},
		{"", "/home/dev/ferry/src/a", "allow"},
	} {
		s := sessionIn(t, eventlog.Folder{Path: c.child}, "default: allow")
		s.apply(&eventlog.Bounded{Bounds: []eventlog.Bound{{Session: "parent", Policy: rules.String(), Folder: ferry.Path, Share: 1}}})
		if got := s.turn(edit(c.name)); got != c.want {
			t.Errorf("%s in %s: got %s, want %s", c.name, c.child, got, c.want)
		}
	}
}

func TestMatchingManyFilesIsBounded(t *testing.T) {
	many := `"a"` + strings.Repeat(`,"a"`, 20_000)
	for condition, call := range map[string]string{
		`has_file(paths, paths)`: `probe {"paths":[` + many + `]}`,
		`"b" in writes`:          `probe {"cwd":"` + strings.Repeat("d", 1<<20) + `","paths":[` + many + `]}`,
	} {
		if s := newSession(t, denyWhen(condition)); s.turn(call) != "ask" {
			t.Errorf("%s was evaluated: %+v", condition, s.last.Ruling)
		}
	}
}

func TestPlainConditionsSeeTheFilesOfACommand(t *testing.T) {
	expectMatches(t, ferry, []pathCase{
		{`".env" in reads`, bash("cat /home/dev/ferry/.env"), surely},
		{`".env" in reads`, bash("cat .env*"), maybe},
		{`reads.exists(f, f.endsWith(".env"))`, bash("cat api/.e*"), maybe},
		{`reads.exists(f, f.endsWith(".env"))`, bash("wc -l * && grep -r TODO ."), never},
		{`size(writes) == 0`, bash("cat README.md | wc -l 2>/dev/null"), surely},
		{`writes.all(f, f.startsWith("src/"))`, bash("cd src && rm -r gen *.o && cp ../a ."), surely},
		{`writes.all(f, f.startsWith("src/"))`, bash("rm -r src*"), never},
		{`writes.all(f, f.startsWith("src/"))`, bash("rm src/.*/x"), maybe},
		{`writes.exists(f, f.startsWith("deploy/"))`, bash("rm -rf *"), maybe},
		{`writes.exists(f, f.startsWith("deploy/"))`, bash("rm */prod.yaml"), maybe},
		{`writes.exists(f, f.startsWith("deploy/"))`, bash("cp /tmp/a . && rm *.o"), never},
		{secrets, bash("rg -g '.e*' KEY"), surely},
		{secrets, bash("cat ~/.ssh/id_*"), surely},
		{secrets, bash("cat *.go .env.example; wc -l *; grep -r TODO .; rg -g '*.ts' TODO"), never},
	})
}

func TestGeminiCLIsShellIsPowerShellInAWindowsFolder(t *testing.T) {
	expectToolCommands(t, windows, "run_shell_command", `writes.exists(f, f == "src/b")`, map[string][]string{
		"deny": {`echo x > src\b`}, "allow": {`echo x > src\c`},
	})
}
