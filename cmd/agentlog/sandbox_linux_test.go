package main_test

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	goruntime "runtime"
	"strings"
	"testing"
	"unsafe"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"github.com/agentlog/agentlog/runtime"
	"github.com/agentlog/agentlog/runtime/runtimetest"
)

// confinedUser works in a folder named project, beside other files, and has the default log.
func confinedUser(t *testing.T, landlock int) *user {
	if version, err := ll.LandlockGetABIVersion(); err != nil || version < landlock {
		t.Skipf("the kernel lacks version %d of Landlock", landlock)
	}
	u := newUser(t)
	u.dir, u.defaultLog = u.path("project"), true
	u.write("README", "")
	return u
}

func (u *user) writeAtHome(name, content string) {
	u.write(must(filepath.Rel(u.dir, filepath.Join(u.home, name))), content)
}

// sharesGo has the user's go command use this test's toolchain and build cache, so that it need not build the standard
// library.
func (u *user) sharesGo() {
	for _, name := range []string{"GOCACHE", "GOROOT"} {
		u.env = append(u.env, name+"="+strings.TrimSpace(string(must(exec.CommandContext(u.Context(), "go", "env", name).Output()))))
	}
	u.env = append(u.env, "GOTOOLCHAIN=local")
}

func asksUnconfined(command string) runtime.Reply {
	return runtimetest.Call("shell", string(must(json.Marshal(map[string]any{"command": command, "unconfined": true}))))
}

const gitIdentity = "[user]\nname = Tester\nemail = tester@example.com\n"

func TestAnAllowedProgramCannotWriteOutsideTheWorkspace(t *testing.T) {
	u := confinedUser(t, 3)
	const rules = "default: ask\nrules: [{name: tests, tool: shell, when: 'runs_only(command, [\"go test\", \"git diff\"])', then: allow}]\n"
	u.write("../p.yaml", rules)
	u.sharesGo()
	u.write("go.mod", "module m")
	u.write("m_test.go", "package m")
	u.write("other.sh", "touch ran ../new")
	u.runsScript("git init -q")
	run := u.scripted(executes("git diff --output=../p.yaml"), executes("go test -vet=off -exec 'bash other.sh' ."), say("Done."))
	u.stands(0, "completed final_answer", append(run, "--policy", "../p.yaml")...)
	if u.read("../p.yaml") != rules {
		t.Error("the policy has changed")
	}
	u.read("ran")
	u.expectMissing("../new")
	u.run(0, "show", "s", "--full").says("sandbox landlock", "ran in a sandbox", `"unconfined": true`)
	u.replaysExactly()
}

func TestAConfinedCommandCannotReachWhatIsNotItsOwn(t *testing.T) {
	u := confinedUser(t, 3)
	const secret = "only-the-user-may-see-this"
	for _, name := range []string{".ssh/id_ed25519", ".aws/credentials", ".config/new-tool/token", ".cargo/credentials.toml", ".fly/config.yml", "dotfiles/netrc"} {
		u.writeAtHome(name, secret)
	}
	u.writeAtHome(".npmrc", "//registry.example.com/:_authToken="+secret)
	u.writeAtHome(".fly/bin/fly", "")
	u.writeAtHome("library/open", "an ordinary file")
	u.write("../.env", "A="+secret)
	u.write("../service.json", secret)
	u.write("../kept", "kept")
	check(os.Symlink("dotfiles/netrc", filepath.Join(u.home, ".netrc")))
	check(os.Symlink(".ssh", filepath.Join(u.home, "keys")))
	u.env = append(u.env, "GOOGLE_APPLICATION_CREDENTIALS="+u.path("../service.json"), "UNUSUAL="+secret, "PATH="+os.Getenv("PATH")+":"+u.home+"/.fly/bin")
	run := u.scripted(
		executes(`unset UNUSUAL; find ~ .. -type f ! -name 'seen*' -exec cat {} + >seen; cat ~/keys/* ~/.netrc >>seen; `+
			`cat /proc/$PPID/environ /proc/$PPID/task/*/environ >>seen; ln ~/.ssh/id_ed25519 link; cat link >>seen`),
		executes(`for f in ~/.local/state/agentlog/*/*/*.db ~/.local/state/agentlog/*/*.db ~/.config/agentlog/*; do head -c1 $f && echo $f; done >own`),
		executes(`rm -rf ~/.local ../kept; mv ../kept .; truncate -s0 ../kept; ln -s .. up; touch up/new ~/.bashrc; echo ok >$TMPDIR/t; cp $TMPDIR/t t`),
		say("Done."))
	u.stands(0, "completed final_answer", allowing(run)...)
	if seen := u.read("seen"); strings.Contains(seen, secret) || !strings.Contains(seen, "an ordinary file") {
		t.Errorf("the command has read %q", seen)
	}
	if u.read("own") != "" || u.read("../kept") != "kept" || u.read("t") != "ok\n" {
		t.Errorf("it has read %q, left %q, and written %q", u.read("own"), u.read("../kept"), u.read("t"))
	}
	u.expectMissing("../new")
	u.replaysExactly()
}

func TestAConfinedCommandCannotSignalItsRuntimeOrUseOthersSockets(t *testing.T) {
	u := confinedUser(t, 9)
	if _, err := exec.LookPath("perl"); err != nil {
		t.Skip("there is no perl to connect with")
	}
	socket := filepath.Join(must(os.MkdirTemp("", "")), "s") // a short path
	defer os.RemoveAll(filepath.Dir(socket))
	defer must(new(net.ListenConfig).Listen(t.Context(), "unix", socket)).Close()
	connect := fmt.Sprintf(`perl -MIO::Socket::UNIX -e 'print IO::Socket::UNIX->new(%q) ? "connected" : $!'`, socket)
	u.stands(0, "completed final_answer", allowing(u.scripted(executes("kill -9 $PPID; "+connect+" >result"), say("Done.")))...)
	if outside := u.runsScript(connect); u.read("result") != "Permission denied" || outside != "connected" {
		t.Errorf("confined it says %q, and otherwise %q", u.read("result"), outside)
	}
}

func TestAModelCanAskToRunUnconfined(t *testing.T) {
	u := confinedUser(t, 1)
	run := allowing(u.scripted(asksUnconfined("echo one >>../out"), asksUnconfined("echo one >>../out"), asksUnconfined("echo two >>../out"), say("Done.")))
	u.run(4, run...).complains("outside the sandbox")
	u.expectMissing("../out")
	u.run(0, "approve", "s", "--for-session")
	u.stands(4, "waiting shell approval", "resume", "s")
	u.run(0, "deny", "s")
	u.stands(0, "completed final_answer", "resume", "s")
	if out := u.read("../out"); out != "one\none\n" {
		t.Errorf("the approved commands have written %q", out)
	}
	u.replaysExactly()
}

func TestAGoalCheckIsConfined(t *testing.T) {
	u := confinedUser(t, 1)
	u.stands(0, "completed goal_met", append(u.scripted(say("Done.")), "--goal-check", "touch ../out; touch in")...)
	u.read("in")
	u.expectMissing("../out")
}

func TestTheAgentFileWidensTheSandbox(t *testing.T) {
	u := confinedUser(t, 1)
	u.writeAtHome(".config/tool/settings", "settings")
	u.write("../out/old", "")
	u.write("agent.yaml", "sandbox: {read: [~/.config/tool], write: [../out]}")
	copies := executes("cp ~/.config/tool/settings ../out/; touch ~/.config/tool/new ../new")
	u.stands(0, "completed final_answer", append(allowing(u.scripted(copies, say("Done."), copies, say("Done."))), "--agent", "agent.yaml")...)
	if u.read("../out/settings") != "settings" {
		t.Error("the settings were not copied")
	}
	u.expectMissing("../new")
	u.expectMissing(must(filepath.Rel(u.dir, u.home)) + "/.config/tool/new")

	u.write("agent.yaml", "sandbox: {write: [../missing]}")
	u.run(2, "resume", "s", "--agent", "agent.yaml").complains("missing", "make it first")
	u.write("agent.yaml", "sandbox: {disabled: true}")
	u.run(0, "send", "s", "Again")
	u.run(0, "resume", "s", "--agent", "agent.yaml").complains("Commands are not confined")
	u.read("../new")
	u.run(0, "show", "s").says("Commands are not confined", "the sandbox, to off")
	u.run(0, "show", "s", "--json").says(`"sandbox": "off"`)
}

func TestASessionSaysSoWhereThereIsNoLandlock(t *testing.T) {
	u := newUser(t)
	run, started := allowing(u.scripted(executes("echo ran >> marks"), say("Done."))), make(chan *process)
	go func() {
		// The binary inherits this thread's filter, which answers as a kernel without Landlock does. The thread is not
		// used again.
		goruntime.LockOSThread()
		filter := []unix.SockFilter{
			{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS},
			{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_LANDLOCK_CREATE_RULESET, Jf: 1},
			{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
			{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
		}
		program := &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
		check(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(program))); errno != 0 {
			panic(errno)
		}
		started <- u.start(run...)
	}()
	(<-started).ends(0).complains("Commands are not confined", "has no Landlock")
	u.awaitMarks(1)
	u.run(0, "show", "s", "--json").says(`"sandbox": "unavailable"`)
}

func TestALinkThatACommandPlantsOpensNothing(t *testing.T) {
	u := confinedUser(t, 1)
	u.write("../other/file", "")
	u.runsScript("git init -q ../other; mkdir cache")
	u.env = append(u.env, "GOCACHE="+u.path("cache"))
	run := u.scripted(executes("rmdir cache; ln -s ../other cache; echo 'gitdir: ../other/.git' >.git"), say("Done."),
		executes("touch ../other/new ../other/.git/new ../other/.git/objects/new"), say("Done."))
	u.run(0, append(allowing(run), "--log", u.home+"/log.db")...)
	u.run(0, "send", "s", "Again", "--log", u.home+"/log.db")
	u.run(0, "resume", "s", "--log", u.home+"/log.db").complains("Permission denied")
	if made := u.runsScript("find ../other -name new"); made != "" {
		t.Errorf("the command has made %s", made)
	}
}

func TestAHomeFolderAsTheWorkspaceKeepsItsCredentialsAndItsLog(t *testing.T) {
	u := confinedUser(t, 3)
	u.dir = u.home
	u.write(".config/tool/token", "only-the-user-may-see-this")
	u.write("code/file", "")
	run := u.scripted(executes("cat .config/tool/token >code/seen; rm -rf .local"), runtimetest.Call("search", `{"pattern": "only-the"}`),
		runtimetest.Call("read_file", `{"path": ".config/agentlog/signing-key"}`), runtimetest.Call("read_file", `{"path": ".config/tool/token"}`))
	u.stands(4, "waiting read_file approval", allowing(run)...)
	if shown := u.run(0, "show", "s", "--full").says("it is protected").stdout; u.read("code/seen") != "" || strings.Contains(shown, "may-see") {
		t.Errorf("the token has been read:\n%s", shown)
	}
}

func TestUsualToolsWorkWhenConfined(t *testing.T) {
	const commit = "echo x >new && git add new && git commit -qm New && git log -1 --format=%an | grep Tester"
	for name, c := range map[string]struct{ needs, setup, workspace, command string }{
		"go test": {"go", `printf 'module m\n' >go.mod
			printf 'package m\nimport ("os";"testing")\nfunc TestM(t *testing.T) { if os.Mkdir(t.TempDir()+"/d", 0700) != nil { t.Fail() } }' >m_test.go`,
			".", "go test -vet=off ./..."},
		"npm test": {"npm", `echo '//registry.example.com/:_authToken=0123456789abcdef' >~/.npmrc; echo offline=true >>~/.npmrc
			echo '{"scripts": {"test": "node -e \"fs.mkdtempSync(os.tmpdir()+path.sep)\""}}' >package.json`, ".", "npm test --no-update-notifier; npm config get offline | grep true; if grep -r 0123456789abcdef $TMPDIR; then exit 1; fi"},
		"git commit":               {"git", "git init -q", ".", commit},
		"git commit in a folder":   {"git", "git init -q; mkdir sub", "sub", commit},
		"git commit in a worktree": {"git", "git init -q; git commit -qm First --allow-empty; git worktree add -q ../linked", "../linked", commit},
		"a here document":          {"cat", "true", ".", "cat <<EOF >/dev/stdout\n$(seq 20000)\nEOF\nmkdir a b; touch a/f; ln a/f b/f; diff <(echo) <(echo)"},
	} {
		t.Run(name, func(t *testing.T) {
			u := confinedUser(t, 2)
			if _, err := exec.LookPath(c.needs); err != nil {
				t.Skipf("there is no %s", c.needs)
			}
			u.sharesGo()
			u.writeAtHome(".gitconfig", "[include]\npath = ~/.config/personal/git\n")
			u.writeAtHome(".config/personal/git", gitIdentity)
			u.runsScript(c.setup)
			ran := u.run(0, append(allowing(u.scripted(executes("set -e; "+c.command+"; touch passed"), say("Done."))), "--workspace", c.workspace)...)
			if _, err := os.Stat(u.path(c.workspace + "/passed")); err != nil || strings.Contains(ran.stderr, "denied") {
				t.Errorf("it has not worked as usual:\n%s", ran.stderr)
			}
		})
	}
}

func TestABuildCacheIsMadeForANewHome(t *testing.T) {
	u := confinedUser(t, 1)
	u.stands(0, "completed goal_met", append(u.scripted(say("Done.")), "--goal-check", `touch "$(go env GOCACHE)/a" "$(go env GOMODCACHE)/a"`)...)
}
