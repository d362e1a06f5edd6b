# Part of run: installs PgBouncer if it is missing, and sets AGENTLOG_TEST_PGBOUNCER. Each test that needs a pooler starts its own.
# shellcheck shell=bash

if [[ -z ${AGENTLOG_TEST_PGBOUNCER:-} ]]; then
  # Debian puts it where only root's PATH looks.
  AGENTLOG_TEST_PGBOUNCER=$(command -v pgbouncer || echo /usr/sbin/pgbouncer)
  [[ -x $AGENTLOG_TEST_PGBOUNCER ]] || install_from_debian pgbouncer
fi
export AGENTLOG_TEST_PGBOUNCER
