# Part of run: starts a PostgreSQL on loopback that lasts until it exits, and sets AGENTLOG_TEST_POSTGRES.
# shellcheck shell=bash

compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || install_from_debian postgresql
pg_bin=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
pg_dir=$(mktemp -d /tmp/agentlog-ci-postgres.XXXX)
pg_password=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
echo "$pg_password" >"$pg_dir/password"

# The server does not run as root.
pg_user=()
if ((EUID == 0)); then
  chown -R postgres "$pg_dir"
  pg_user=(runuser -u postgres --)
fi
pg() { (cd "$pg_dir" && "${pg_user[@]}" "$pg_bin/$1" -D "$pg_dir/data" "${@:2}" >/dev/null); }

at_exit+=("pg pg_ctl stop --mode=immediate" "rm -rf $pg_dir")
pg initdb --username=postgres --pwfile=password --auth=scram-sha-256 --encoding=UTF8 --no-locale --no-sync
for pg_port in {15432..15441} none; do
  if [[ $pg_port == none ]]; then
    cat "$pg_dir/journal" >&2
    exit 1
  fi
  # It fails if the port is taken. The tests need no fsync, since the machine stays up.
  pg pg_ctl start --log=journal --options="-h 127.0.0.1 -p $pg_port -c unix_socket_directories= -c fsync=off -c max_connections=300" && break
done
AGENTLOG_TEST_POSTGRES="postgres://postgres:$pg_password@127.0.0.1:$pg_port/postgres?sslmode=disable"
