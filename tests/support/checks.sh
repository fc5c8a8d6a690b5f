# For the suites that are scripts. They run in a scratch folder, with `conf` set.
# shellcheck shell=bash

passed=0
failed=0
afterwards=

# What one check leaves running must not fail the next.
end_children() {
  local - child
  set +x
  for child in $(pgrep --parent "$1"); do
    end_children "$child"
    kill "$child" 2>/dev/null || true
  done
}

# check TITLE FUNCTION: the function's first failing command fails the check. It may set `afterwards` to a command.
# ONLY is a pattern of titles to run.
check() {
  [[ $1 =~ ${ONLY:-.} ]] || return 0
  (trap 'end_children "$BASHPID"; eval "$afterwards"' EXIT; set -exo pipefail; "${@:2}") >check.log 2>&1
  # shellcheck disable=SC2181  # As a condition, the subshell would ignore set -e.
  if (($? == 0)); then
    echo "PASS: $1 (at $SECONDS s)"
    passed=$((passed + 1))
  else
    echo "FAIL: $1"
    tail -40 check.log
    failed=$((failed + 1))
  fi
}

# holds FILE SCHEMA EXPRESSION: the file fits the schema, and the Python expression holds of it as `it`.
holds() {
  /usr/bin/python3 -c 'import json, jsonschema, sys
it = json.load(open(sys.argv[1]))
jsonschema.validate(it, json.load(open(sys.argv[2])))
assert eval("(" + sys.argv[3] + ")"), it' "$1" "${conf:?}/schemas/$2.schema.json" "$3"
}

# exits STATUS COMMAND...: what it says is kept in the file `said`.
exits() {
  local status=0
  "${@:2}" >said 2>&1 || status=$?
  cat said
  ((status == $1))
}

# start COMMAND... >FILE: unlike with `&`, the file has been emptied when this returns.
start() { "$@" & }

# Unlike `!`, this fails a check.
fails() { if "$@"; then return 1; fi; }

# eventually SECONDS COMMAND...
eventually() {
  local - give_up=$((SECONDS + $1))
  set +x
  until "${@:2}"; do
    ((SECONDS < give_up)) || return 1
    sleep 0.3
  done
}

# How many arrivals at the test network's decoys begin so.
arrivals() { grep -c "^$1" "$POSTERN_TESTNET/arrivals" || true; }
