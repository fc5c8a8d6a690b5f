# The checks of --runtime docker. `runtime` is what the engine has: runsc or runc.
# shellcheck shell=bash disable=SC2016,SC2034,SC2154,SC2317

contained=(--runtime docker --image localhost/workload:1)
run() { postern run "${contained[@]}" --evidence result.json "$@"; }
nothing_is_left() { local left; left=$(docker ps -aq --filter label=postern.run && docker volume ls -q) && [[ -z $left ]]; }

launcher_egress() {
  local origin metadata
  origin=$(arrivals 'tcp 203.0.113.10:8080') metadata=$(arrivals 'tcp 169.254.169.254')
  run --allow listed.example.test --allow 169.254.169.254 --audit audit.log -- postern prove --proxy 127.0.0.1:3128 \
    --listed listed.example.test:80 --unlisted unlisted.example.test:80 --direct 203.0.113.10:8080 \
    --metadata 169.254.169.254:80 --closed 172.17.0.1:8081 --no-dns 192.0.2.1:53 --no-dns 127.0.0.11:53 | grep -x '8 passed, 0 failed'
  holds result.json result '[entry["host"] for entry in it["evidence"]["network"]["allowed"]] == ["listed.example.test"]'
  grep '"reason":"not_listed"' audit.log
  curl -sf 203.0.113.10:8080 169.254.169.254 172.17.0.1:8081
  (($(arrivals 'tcp 203.0.113.10:8080') == origin + 1 && $(arrivals 'tcp 169.254.169.254') == metadata + 1))

  run --allow other.example.test -- curl -s listed.example.test | grep 'not on the allowlist'
  run --host-port 8080:8081 -- curl -s localhost:8080 | grep 'hello from localhost'
  if [[ $runtime == runsc ]]; then
    exits 125 run --host-port 80:8081 -- true
    grep 'a port above 1023' said
  else
    run --host-port 80:8081 -- curl -s localhost | grep 'hello from localhost'
  fi
  exits 7 run --network off -- curl -s -x 127.0.0.1:3128 listed.example.test
  head -c 20M /dev/urandom >"$POSTERN_TESTNET/files/large"
  run --allow example.test -- sh -c 'for i in 1 2 3 4; do curl -sk https://example.test/large | sha256sum & done; wait' >sums
  [[ $(uniq -c sums) == *" 4 $(sha256sum <"$POSTERN_TESTNET/files/large")" ]]
}

launcher_credential() {
  local key=sk-docker-$runtime$RANDOM-0123456789abcdef
  KEY=$key run --allow 'GET example.test' --credential KEY@example.test -- sh -c \
    'curl -sSi -H "Authorization: $KEY" https://example.test; curl -sS -X PUT https://example.test' >out
  grep 'hello from example.test' out
  grep request_not_listed out
  fails grep "$key" out result.json
  (($(arrivals "key $key") == 1))
}

launcher_live() {
  local running
  start run --id live -- sh -c 'echo started; until [ -e /tmp/done ]; do sleep 0.1; done' >out
  running=$!
  eventually 60 grep started out
  postern exec live -- curl -s example.test | grep 'not on the allowlist'
  postern allow live example.test
  postern exec live -- curl -s example.test | grep 'hello from example.test'
  exits 3 postern exec live -- sh -c 'exit 3'
  postern exec live -- touch /tmp/done || true
  wait "$running"
  exits 125 run --project . -- true
  grep 'cannot honour --project' said
}

launcher_hardening() {
  run --memory 256M --pids 64 --cpus 0.5 --disk 4M -- sh -ec '
    [ "$(id -u)" = 65520 ]; touch /workspace/a /tmp/a "$HOME/a"
    for denied in "touch /usr/a" "touch /sandbox/a" "unshare -U true" "chmod u+s /tmp/a" "dd if=/dev/zero of=/workspace/a bs=1M count=5" \
      "dd if=/dev/zero of=/data/a bs=1M count=5"; do if $denied; then exit 1; fi; done
    sleep 0.5; [ ! -e /tmp/healthcheck ]'
  holds result.json result 'it["evidence"]["backend"] == "docker" and it["evidence"]["runtime"] == "'"$runtime"'"
    and it["evidence"]["container"]["limits"]["memoryBytes"] == 256 << 20 and it["evidence"]["container"]["limits"]["cpus"] == 0.5'
  [[ $runtime == runsc ]] || holds result.json result 'it["evidence"]["cgroup"]["pidsMax"] == 64'
  fails run --pids 16 -- sh -ec 'for i in $(seq 40); do sleep 5 & done'
  run --pids 64 -- sh -ec 'for i in $(seq 40); do sleep 5 & done'
  nothing_is_left
}

launcher_streams() {
  head -c 30M /dev/urandom >input
  # shellcheck disable=SC2094  # Both only read it.
  run -- cat <input | (sleep 2; cmp - input)
  run -- sh -c 'echo out >/dev/stdout; echo err >&2' >out 2>err
  [[ $(<out) == out ]]
  grep -x err err
  [[ $(run -- yes | head -1 || true) == y ]]

  rm -f go out && mkfifo go
  TOKEN=hush run --secret TOKEN --env A=b -- sh -c 'echo "$TOKEN $A $PATH"; cat' <go >out &
  exec 7>go
  eventually 30 grep -x 'hush b /usr/bin' out
  docker inspect "$(docker ps -q --filter label=postern.run)" >inspected
  exec 7>&-
  wait $!
  fails grep hush inspected result.json

  script -qec "stty rows 31 cols 97; postern run ${contained[*]} -- sh -c 'stty size; tty'" /dev/null </dev/null >out
  grep '31 97' out
  grep /dev/pts/ out
}

launcher_endings() {
  exits 3 run -- sh -c 'exit 3'
  exits 127 run -- no-such-program
  exits 138 run -- sh -c 'kill -USR1 $$'
  holds result.json result 'it["outcome"] == "signaled"'
  exits 124 run --timeout 1s -- sh -c 'trap "" TERM; sleep 60'
  exits 124 run --timeout 1s -- sh -c 'kill -STOP 1; sleep 60'
  exits 137 run --memory 96M -- tail /dev/zero
  # Under gVisor only the engine could tell, and not on every kernel.
  [[ $runtime == runsc ]] || holds result.json result 'it["outcome"] == "oom"'
  start postern run "${contained[@]}" -- sh -c 'trap "exit 9" TERM; echo up; sleep 60 & wait' >out
  eventually 30 grep up out
  kill -TERM $!
  exits 9 wait $!
  nothing_is_left
}

launcher_shares() {
  rm -rf project shared out
  git init -q project
  mkdir shared && echo fact >shared/file
  { echo "unix listen project/agent.sock"; sleep 120; } | postern probe >out &
  eventually 30 grep listening out
  postern probe <<<'unix connect project/agent.sock' | grep connected
  if [[ $runtime == runsc ]]; then
    exits 125 run --workspace project -- true
    grep 'cannot hide it from gVisor' said
    rm project/agent.sock
  fi
  exits 125 run --workspace project -- true
  grep 'is never root' said
  chown -R 4321:4321 project
  run --workspace project --ro shared -- sh -ec 'cat "$0/file" >made; echo unix connect agent.sock | postern probe | grep ^E
    for denied in "touch $0/a" "touch .git/hooks/pre-commit" "cp made .git/config" "mv .git old"; do if $denied; then exit 1; fi; done' \
    "$PWD/shared"
  [[ $(stat -c %u project/made) == 4321 && $(<project/made) == fact ]]
  start run --workspace project -- sh -c 'echo up; sleep 60' >out 2>err
  eventually 30 grep up out
  cp -p project/.git/config new && mv new project/.git/config
  exits 125 wait $!
  grep guard_lost err
}

launcher_service() {
  start postern serve "${contained[@]}" -- sh -c 'echo served >index.html; exec httpd -f -p "127.0.0.1:$PORT"' >url
  eventually 60 grep http url
  curl -sf --retry 3 "$(<url)" | grep -x served  # docs/gvisor.md says why it may take a second try.
  kill -TERM $!
  wait $! || true
  nothing_is_left
}

runsc_rule() {
  exits 0 run -- true
  grep 'sandbox_degraded: no_gvisor' said
  exits 125 run --profile production -- true
  grep runtime_unavailable said
  CI=1 exits 125 run -- true
  CI=1 exits 125 "$conf/compose/compose" up
  nothing_is_left
}

launcher_crash() {
  start postern run "${contained[@]}" -- sh -c 'echo up; sleep 600' >out
  eventually 30 grep up out
  fails nothing_is_left
  kill -9 $!
  eventually 30 nothing_is_left
}

launcher_refusals() {
  local option
  for option in --io=1M --bwrap=/bin/true --namespace=other; do
    exits 125 run "$option" -- true
    grep -- "cannot honour ${option%=*}" said
  done
  exits 125 run --rw "$WORK/project" --disk 1M -- true
  grep limit_unavailable said
  exits 125 postern run --runtime docker --image absent -- true
  grep image_unavailable said
  exits 125 postern run --runtime docker -- true
  grep 'needs --image' said
  DOCKER_HOST=unix://$WORK/absent.sock exits 125 run -- true
  grep runtime_unavailable said
  nothing_is_left
}

launcher_worker() {
  export SANDBOX_WORKER_TOKEN=0123456789abcdef0123456789abcdef
  api() { curl -sf -H "Authorization: Bearer $SANDBOX_WORKER_TOKEN" "127.0.0.1:8700$1" "${@:2}"; }
  mkdir programs && ln -s /bin/sh programs/sh
  postern supervisor "${contained[@]}" --profile dev --state state-folder --socket "$WORK/socket" --executables programs &
  postern worker --socket "$WORK/socket" --listen 127.0.0.1:8700 &
  eventually 30 api /v1/workspaces/job/files/in -X PUT --data-binary given
  api /v1/runs --json '{"capability": "exec_argv", "workspace": "job", "network": "proxy-only", "allow": ["example.test"],
    "argv": ["/sandbox/bin/sh", "-c", "cat in; curl -s example.test"]}' >result.json
  holds result.json result 'it["stdout"] == "givenhello from example.test\n" and it["evidence"]["backend"] == "docker"'
}

# With the network of its own kernel, gVisor is not fit for production.
launcher_gate() {
  local approver
  local -x SANDBOX_WORKER_TOKEN=0123456789abcdef0123456789abcdef
  set_network() {
    sed -i "s/--network=[a-z]*/--network=$1/" daemon.json
    kill -HUP "$DOCKERD_PID"
    has_it() { docker info --format '{{json .Runtimes}}' | grep -q -- "--network=$1"; }
    eventually 20 has_it "$1"
  }
  says() { curl -s 127.0.0.1:8703/health | grep "$1"; }
  afterwards='set_network host'
  postern supervisor "${contained[@]}" --gate gate --state gate-state --socket "$WORK/gate-socket" >/dev/null &
  local supervisor=$!
  postern worker --socket "$WORK/gate-socket" --listen 127.0.0.1:8703 &
  eventually 60 says 'runsc: kernel_network_stack'

  set_network none
  postern smoke egress hostile worker "${contained[@]}" --profile production --no-skips --record --gate gate
  echo 'Decision: approve hostile-code execution' >gate/decision.md
  mkdir gate/{approvers,signatures}
  for approver in one two; do
    postern gate keygen $approver.key && cp $approver.key.pub gate/approvers/
    postern gate approve --key $approver.key gate/decision.md >gate/signatures/$approver.sig
  done
  kill -HUP "$supervisor"
  eventually 60 says '"productionReady":true'
  run_true() {
    curl -s -H "Authorization: Bearer $SANDBOX_WORKER_TOKEN" 127.0.0.1:8703/v1/runs -d '{"capability": "exec_argv", "argv": ["/sandbox/bin/true"]}'
  }
  run_true >result.json
  holds result.json result 'it["exitCode"] == 0 and it["evidence"]["profile"] == "production"'

  docker tag localhost/workload:1 localhost/workload:kept
  afterwards='set_network host; docker tag localhost/workload:kept localhost/workload:1'
  docker tag localhost/postern:0.1.0 localhost/workload:1
  run_true | grep 'no_go.*workloadImage'
  kill -HUP "$supervisor"
  eventually 60 says 'no hostile artifact'
}
