//go:build unix

package cluster_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// database is a PostgreSQL server that one test has to itself, and so may crash.
type database struct {
	t             *testing.T
	bin, dir, url string
	port          int
	owner         *syscall.Credential // nil unless the test runs as root, as which the server will not
}

func startDatabase(t *testing.T) *database {
	if os.Getenv("AGENTLOG_TEST_POSTGRES") == "" {
		t.Skip("AGENTLOG_TEST_POSTGRES is unset, so no test uses PostgreSQL")
	}
	db, parent := &database{t: t, bin: serverBinaries(t), port: freePort(t)}, ""
	if os.Geteuid() == 0 {
		db.owner, parent = serverUser(t), "/tmp" // root's own temporary folder may be shut to others
	}
	db.dir = must(os.MkdirTemp(parent, "agentlog-chaos-"))
	t.Cleanup(func() { must(0, os.RemoveAll(db.dir)) })
	password := rand.Text()
	db.url = fmt.Sprintf("postgres://postgres:%s@127.0.0.1:%d/postgres?sslmode=disable", password, db.port)
	must(0, os.WriteFile(filepath.Join(db.dir, "password"), []byte(password), 0o644))
	if db.owner != nil {
		must(0, os.Chown(db.dir, int(db.owner.Uid), int(db.owner.Gid)))
	}
	db.stopWithTest()
	db.run("initdb", "--username=postgres", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-locale", "--no-sync")
	db.start()
	return db
}

func serverBinaries(t *testing.T) string {
	dirs := must(filepath.Glob("/usr/lib/postgresql/*/bin"))
	if named, err := exec.CommandContext(t.Context(), "pg_config", "--bindir").Output(); err == nil {
		dirs = append(dirs, strings.TrimSpace(string(named)))
	}
	for _, dir := range slices.Backward(dirs) {
		if _, err := os.Stat(filepath.Join(dir, "initdb")); err == nil {
			return dir
		}
	}
	t.Skip("PostgreSQL's server is not installed here, and this test needs one of its own")
	return ""
}

func serverUser(t *testing.T) *syscall.Credential {
	account, err := user.Lookup("postgres")
	if err != nil {
		t.Skipf("PostgreSQL does not run as root: %v", err)
	}
	return &syscall.Credential{Uid: uint32(must(strconv.ParseUint(account.Uid, 10, 32))), Gid: uint32(must(strconv.ParseUint(account.Gid, 10, 32)))}
}

func freePort(t *testing.T) int {
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

// stopWithTest has a process wait for its input to end, which that also does if the test dies with no clean-up.
func (db *database) stopWithTest() {
	keeper := db.command(context.Background(), "sh", "-c", `read -r _; "$0" stop --mode=immediate; rm -rf "$1"`, filepath.Join(db.bin, "pg_ctl"), db.dir)
	input := must(keeper.StdinPipe())
	must(0, keeper.Start())
	db.t.Cleanup(func() {
		must(0, input.Close())
		must(0, keeper.Wait()) // pg_ctl waits a minute at most
	})
}

func (db *database) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = db.dir, append(os.Environ(), "PGDATA="+filepath.Join(db.dir, "data"))
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: db.owner, Setpgid: true}
	return cmd
}

func (db *database) run(program string, args ...string) {
	ctx, cancel := context.WithTimeout(db.t.Context(), 90*time.Second)
	defer cancel()
	if output, err := db.command(ctx, filepath.Join(db.bin, program), args...).CombinedOutput(); err != nil {
		db.t.Fatalf("%s: %v\n%s%s", program, err, output, db.journal())
	}
}

// start needs no fsync, since the machine stays up. A crash of the server still loses the commits that were not synchronous.
func (db *database) start() {
	db.run("pg_ctl", "start", "--log=journal", fmt.Sprintf("--options=-h 127.0.0.1 -p %d -c unix_socket_directories= -c fsync=off", db.port))
}

func (db *database) crash() { db.run("pg_ctl", "stop", "--mode=immediate") }

func (db *database) journal() string {
	text, _ := os.ReadFile(filepath.Join(db.dir, "journal")) // there is none before the first start
	return string(text)
}
