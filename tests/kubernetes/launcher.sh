# The checks of --runtime kubernetes. The launcher has only its service account's rights.
# shellcheck shell=bash disable=SC2016,SC2154

in_pod=(--runtime kubernetes --image localhost/workload:1 --kubeconfig launcher.yaml --signing-key grant.key)
quick=(--pod-template quick.yaml)
run() { postern run "${in_pod[@]}" --evidence result.json "$@"; }

write_kubeconfig() {
  cat <<YAML
current-context: only
contexts: [{name: only, context: {cluster: only, user: launcher}}]
clusters: [{name: only, cluster: {server: "https://$1", certificate-authority: server.crt}}]
users:
  - name: launcher
    user:
      exec:
        apiVersion: client.authentication.k8s.io/v1
        command: sh
        args: [-c, 'echo "{\"status\": {\"token\": \"\$(cat $WORK/launcher.token)\"}}"']
YAML
}

refused_without_policy() {
  ours create token postern-launcher >launcher.token
  write_kubeconfig 10.250.0.1:6443 >launcher.yaml
  without_gvisor run-pod.yaml >quick.yaml
  exits 125 run "${quick[@]}" --allow '*' -- curl -s --noproxy '*' 203.0.113.10:8080
  grep -E 'proxy_only_unavailable: the Pod reaches tcp 10.244.0.[0-9]+:8081, dns 10.96.0.10:53, tcp 10.96.0.10:53' said
  (($(arrivals 'tcp 203.0.113.10:8080') == 0))
  eventually 200 nothing_is_left
}

launcher_egress() {
  local status=0
  rm -f go out && mkfifo go
  TOKEN=hush run "${quick[@]}" --id pod-1 --allow listed.example.test --allow 169.254.169.254 --secret TOKEN --memory 200M --cpus 0.9 --disk 4M -- sh -c '
    postern prove --proxy 127.0.0.1:3128 "$@" --no-dns 10.96.0.10:53
    curl -s listed.example.test listed.example.test; echo "$TOKEN" >&2
    for folder in /workspace /dev/shm; do dd if=/dev/zero of=$folder/a bs=1M count=5 2>&1 | grep -o "No space"; done
    grep -rs "pg[1]\." /proc/[0-9]*/environ /proc/[0-9]*/cmdline /sandbox/canary /run /tmp; env | grep KUBERNETES
    echo waiting; sha256sum; exit 3' sh "${targets[@]}" <go >out 2>err &
  exec 7>go
  await_output -x waiting out
  ours get "$(run_pod)" -o yaml >pod.yaml
  head -c 3M /dev/urandom | tee input >&7
  exec 7>&-
  wait $! || status=$?
  cat out err
  ((status == 3))
  grep -v ^PASS out | diff - <(printf '%s\n' '6 passed, 0 failed' 'hello from listed.example.test'{,} 'No space'{,} waiting; sha256sum <input)
  grep -x hush err
  grep 'activeDeadlineSeconds: [1-9]' pod.yaml
  grep 'ephemeral-storage: 64Mi' pod.yaml
  fails grep -E 'hush|pg1\.|listed' pod.yaml
  holds result.json result 'it["evidence"]["backend"] == "kubernetes" and len(it["evidence"]["container"]["blocked"]) == 3
    and it["evidence"]["cgroup"]["memoryMaxBytes"] == 200 << 20 and it["evidence"]["cgroup"]["cpus"] == 0.9
    and it["evidence"]["degradedReasons"][0].startswith("no_gvisor")'
  ours logs deployment/postern-proxy | grep '"run":"pod-1".*"host":"listed.example.test"'
  (($(arrivals 'tcp 203.0.113.10:8080') + $(arrivals 'tcp 169.254.169.254') == 0))
  curl -sf 203.0.113.10:8080 169.254.169.254
  eventually 200 nothing_is_left
}

launcher_on_a_rough_day() {
  start "$here/rough_api.py" 6444 >faults
  write_kubeconfig 127.0.0.1:6444 >rough.yaml
  eventually 30 grep listening faults
  exits 137 postern run "${in_pod[@]/launcher.yaml/rough.yaml}" "${quick[@]}" --network off --memory 64M --evidence result.json -- tail /dev/zero
  holds result.json result 'it["outcome"] == "oom" and it["evidence"]["network"]["mode"] == "off"
    and it["evidence"]["container"]["blocked"][-1].endswith(":3128")'
  tail -n +2 faults | sort | diff - <(printf '%s\n' broken conflict cut dropped expired lost throttled unauthorized)
  eventually 200 nothing_is_left
}

# With the built-in template and the production profile, and so under gVisor.
launcher_service() {
  start postern serve "${in_pod[@]}" --profile production --memory 900M --cpus 2 --allow listed.example.test --ready-timeout 3m -- \
    sh -c 'curl -s listed.example.test >index.html; exec httpd -f -p "127.0.0.1:$PORT"' >url
  await_output http url
  curl -sf --retry 3 "$(<url)" >page
  grep 'hello from listed' page
  [[ $(ours get "$(run_pod)" -o 'jsonpath={.spec.containers[*].resources.limits.cpu}') == '1500m 500m' ]]
  kill -9 $!
  eventually 120 nothing_is_left
}

# Further arguments are flags of the run.
launcher_workspace_and_credential() {
  local -x KEY=sk-cluster-$RANDOM-0123456789abcdef XDG_STATE_HOME=$WORK/state
  local status=0 name
  rm -rf given go out && mkfifo go
  git init -q given && mkdir given/old
  for name in kept changed both old/removed .env; do echo before >"given/$name"; done
  head -c 3M /dev/urandom >given/large
  start run "${@-${quick[@]}}" --workspace given --hide .env --allow 'GET example.test' --credential KEY@example.test -- sh -c '
    ls -A; sha256sum <large; cp large copy; rm -r old; ln -s /etc link
    for name in changed both .env .git/hooks/pre-commit .git/config; do echo after >>$name; done
    curl -sSi -H "Authorization: $KEY" https://example.test; curl -sS -X PUT https://example.test
    curl -s example.test -H "Authorization: $KEY"; curl -s unlisted.example.test
    cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline /sandbox/ca-extra.pem | tr "\0" "\n"; echo waiting; cat' <>go >out 2>err
  await_output -x waiting out
  ours get "$(run_pod)" -o yaml >pod.yaml
  echo mine >given/both
  kill -TERM "$(pgrep --parent $! -x postern)"
  wait $! || status=$?
  cat err
  ((status == 125))
  grep -x "$(sha256sum <given/large)" out
  fails grep -x .env out
  cmp given/large given/copy
  [[ $(cat given/{kept,changed,both,.env} | xargs) == 'before before after mine before' && $(readlink given/link) == /etc ]]
  [[ ! -e given/old && ! -e given/.git/hooks/pre-commit ]]
  fails grep after given/.git/config
  grep -x after "$(grep -o '/\S*/upper' err)/both"

  (($(grep -c 'hello from example.test' out) == 2))
  grep request_not_listed out
  (($(arrivals "key $KEY") == 1))
  ours logs deployment/postern-proxy --all-pods >proxy.log
  grep '"host":"example.test"' proxy.log
  fails grep "$KEY" out err result.json pod.yaml proxy.log
  holds result.json result 'it["error"]["code"] == "path_conflict" and it["evidence"]["helpers"]["credentials"]["seccomp"]
    and {entry["host"] for entry in it["evidence"]["network"]["refused"]} == {"example.test", "unlisted.example.test"}'
  eventually 200 nothing_is_left
}

launcher_refusals() {
  local option
  for option in --ro=. --rw=. --audit=a.log --learn=a.txt --allow-private=all --upload-budget=1M; do
    exits 125 run "$option" -- true
    grep -- "cannot honour ${option%=*}" said
  done
  exits 125 run --allow '!DELETE 203.0.113.10' -- true
  grep 'cannot be enforced in a Pod' said
  exits 125 postern run "${in_pod[@]:0:6}" -- true
  grep 'needs --signing-key' said
  sed 's/^  hostname:.*/  hostNetwork: true/' quick.yaml >open.yaml
  exits 125 run --pod-template open.yaml -- true
  grep 'hostNetwork is set' said
  sed 's/Name: gvisor/Name: absent/' "$conf/kubernetes/run-pod.yaml" >absent.yaml
  exits 125 run --pod-template absent.yaml --profile production -- true
  grep runtime_unavailable said
  sed 's/server.crt/other.crt/' launcher.yaml >other.yaml
  cp "$POSTERN_TESTNET/ca.pem" other.crt
  exits 125 postern run "${in_pod[@]/launcher.yaml/other.yaml}" -- true
  grep 'not trusted' said
  [[ $(kubectl auth can-i get secrets --namespace postern --as system:serviceaccount:postern:postern-launcher || true) == no ]]
  nothing_is_left
}
