package postgrestest

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// servers is how many server connections the pooler has. It uses them in turn, so a client's transactions keep changing
// theirs.
const servers = 2

// Pooler is a PgBouncer on loopback.
type Pooler struct {
	// URL is the one that [StartPooler] was given, with the pooler's address.
	URL string

	tb                    testing.TB
	program, dir, address string
	plainURL              string // without a schema or settings
	stop                  func()
}

// StartPooler runs PgBouncer in transaction mode before the database of a URL until the test ends, and then fails the
// test if anything was left on a server connection. Settings are more lines for pgbouncer.ini. It skips the test unless
// $AGENTLOG_TEST_PGBOUNCER names the program.
func StartPooler(tb testing.TB, database string, settings ...string) *Pooler {
	tb.Helper()
	p := &Pooler{tb: tb, program: os.Getenv("AGENTLOG_TEST_PGBOUNCER"), dir: tb.TempDir()}
	if p.program == "" {
		tb.Skip("AGENTLOG_TEST_PGBOUNCER does not name the pgbouncer program")
	}
	listener, err := new(net.ListenConfig).Listen(tb.Context(), "tcp", "127.0.0.1:0")
	p.check(err)
	p.address = listener.Addr().String()
	p.check(listener.Close())
	p.configure(database, settings)

	u, err := url.Parse(database)
	p.check(err)
	query := u.Query()
	query.Del("host")
	query.Del("port")
	query.Set("sslmode", "disable")
	u.Host, u.RawQuery = p.address, query.Encode()
	p.URL = u.String()
	u.RawQuery = "sslmode=disable"
	p.plainURL = u.String()

	p.start()
	tb.Cleanup(func() {
		defer p.stop()
		p.checkNothingIsLeft()
		if tb.Failed() {
			tb.Logf("PgBouncer said:\n%.4000s", p.journal())
		}
	})
	return p
}

func (p *Pooler) check(err error) {
	p.tb.Helper()
	if err != nil {
		p.tb.Fatal(err)
	}
}

func (p *Pooler) configure(database string, settings []string) {
	const usual = `[databases]
* = host=%s port=%d
[pgbouncer]
listen_addr = %s
listen_port = %s
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
pool_mode = transaction
default_pool_size = %d
server_round_robin = 1
log_connections = 0
`
	server, err := pgconn.ParseConfig(database)
	p.check(err)
	host, port, err := net.SplitHostPort(p.address)
	p.check(err)
	config := fmt.Sprintf(usual, server.Host, server.Port, host, port, servers) + strings.Join(settings, "\n") + "\n"
	if os.Geteuid() == 0 { // PgBouncer does not run as root, and reads its files before it changes its user
		config += "user = nobody\n"
	}
	quote := strings.NewReplacer(`"`, `""`).Replace
	p.check(os.WriteFile(filepath.Join(p.dir, "users"), fmt.Appendf(nil, "\"%s\" \"%s\"\n", quote(server.User), quote(server.Password)), 0o600))
	p.check(os.WriteFile(filepath.Join(p.dir, "pgbouncer.ini"), []byte(config), 0o600))
}

// start has a shell kill the pooler when its input ends, which that also does if the test dies with no clean-up.
func (p *Pooler) start() {
	cmd := exec.CommandContext(context.Background(), "sh", "-c", `"$0" pgbouncer.ini 2>>journal & read -r _; kill -KILL $!; wait`, p.program)
	cmd.Dir, cmd.Env = p.dir, []string{}
	input, err := cmd.StdinPipe()
	p.check(err)
	p.check(cmd.Start())
	p.stop = func() {
		_ = input.Close() // the shell may have gone already
		_ = cmd.Wait()
	}
	for giveUp := time.Now().Add(30 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		conn, err := pgconn.Connect(p.tb.Context(), p.plainURL)
		if err == nil {
			p.check(conn.Close(p.tb.Context()))
			return
		}
		if time.Now().After(giveUp) {
			p.stop()
			p.tb.Fatalf("PgBouncer has not started: %v\n%.4000s", err, p.journal())
		}
	}
}

// Restart kills the pooler, which cuts every connection, and starts it again at the same address.
func (p *Pooler) Restart() {
	p.stop()
	p.start()
}

// journal is what the pooler has logged.
func (p *Pooler) journal() string {
	text, _ := os.ReadFile(filepath.Join(p.dir, "journal")) // there is none if the shell has failed
	return string(text)
}

// checkNothingIsLeft looks at the server connections as another application would. It holds each in a transaction, to
// get them all.
func (p *Pooler) checkNothingIsLeft() {
	const leftovers = `select 'the statement ' || statement from pg_prepared_statements
		union all select 'LISTEN ' || pg_listening_channels()
		union all select 'the cursor ' || name from pg_cursors where name <> ''
		union all select 'an advisory lock' from pg_locks where locktype = 'advisory' and pid = pg_backend_pid()
		union all select 'the temporary table ' || relname from pg_class where relnamespace = pg_my_temp_schema()
		union all select 'SET ' || name || ' = ' || setting from pg_settings where source = 'session' and setting <> reset_val`
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for range servers {
		conn, err := pgx.Connect(ctx, p.plainURL)
		p.check(err)
		defer conn.Close(ctx)
		_, err = conn.Begin(ctx)
		p.check(err)
		rows, _ := conn.Query(ctx, leftovers, pgx.QueryExecModeSimpleProtocol) // the rows have the error
		left, err := pgx.CollectRows(rows, pgx.RowTo[string])
		if p.check(err); len(left) > 0 {
			p.tb.Errorf("a server connection was left with %.80q", left)
		}
	}
}
