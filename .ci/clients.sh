# Part of run: installs Claude Code, Codex and the agent frameworks into the cache, and sets clients to the variables that name them.
# The array stays empty if this machine cannot run them.
# shellcheck shell=bash

client_sources=$PWD/properties/realclients/testdata

# A folder is named for the file that pins its contents, so a change of version installs anew.
pinned_by() { sha256sum "$1" | cut -c1-12; }
node_clients=$cache/clients-node-$(pinned_by "$client_sources/node/package-lock.json")
python_clients=$cache/clients-python-$(pinned_by "$client_sources/python/requirements.txt")

# install_once fills a folder with a function, unless an earlier run got to the end of that. A virtual environment cannot
# be moved into place, so a file marks the end.
install_once() {
  [[ ! -f $1/installed ]] || return 0
  rm -rf "$1"
  mkdir -p "$1"
  "$2"
  touch "$1/installed"
}

install_node_clients() {
  cp "$client_sources"/node/package{,-lock}.json "$node_clients"
  step npm ci --prefix "$node_clients" --ignore-scripts --no-audit --no-fund
}

install_python_clients() {
  python3 -c 'import ensurepip' 2>/dev/null || install_from_debian python3-venv
  step python3 -m venv "$python_clients"
  step "$python_clients/bin/pip" install -q --no-deps --only-binary=:all: -r "$client_sources/python/requirements.txt"
  step "$python_clients/bin/pip" check
}

clients=()
if ! command -v npm >/dev/null; then
  echo "There is no npm: the tests with Claude Code, Codex and the agent frameworks are skipped." >&2
elif ! unshare --map-root-user --net true; then
  echo "This user cannot make a network namespace: the tests with Claude Code, Codex and the agent frameworks are skipped." >&2
else
  install_once "$node_clients" install_node_clients
  install_once "$python_clients" install_python_clients
  # shellcheck disable=SC2034 # run uses it
  clients=("AGENTLOG_TEST_NODE_CLIENTS=$node_clients" "AGENTLOG_TEST_PYTHON_CLIENTS=$python_clients")
fi
