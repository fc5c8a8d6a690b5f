# The slow checks of a cluster in operation. They add what they measure to the file `figures`.
# shellcheck shell=bash disable=SC2016,SC2034,SC2154,SC2317

# The first release's policy, on a cluster whose resolver is no kube-dns Pod.
proxy_without_dns() {
  afterwards='kubectl apply --kustomize proxy'
  ours patch networkpolicy proxy-and-router-reach-dns --type json -p '[{"op": "add", "path": "/spec/egress/0/to",
    "value": [{"namespaceSelector": {}, "podSelector": {"matchLabels": {"k8s-app": "kube-dns"}}}]}]'
  # Answers that the proxy has kept, and flows that the node has, would hide it.
  ours rollout restart deployment/postern-proxy
  await_rollout
  exits 125 postern run "${quick[@]}" -- true
  grep 'the proxy cannot resolve names' said
}

await_rollout() {
  ours rollout status deployment/postern-proxy --timeout 300s
  old_ones_are_gone() { (($(ours get pods -l postern-role=proxy -o name | wc -l) == 2)); }
  eventually 120 old_ones_are_gone
}

set_allowlist() { ours patch configmap postern-allowlist -p "$(jq -n --arg list "$(printf '%s.example.test\n' "$@")" '{data: {"allowlist.txt": $list}}')"; }

# A client of the shared list from outside, and a sandbox with a grant.
rollout_under_load() {
  local outside inside before answers_before_reload
  settled() { [[ $(for _ in {1..20}; do curl -m 20 -so /dev/null -w '%{http_code}\n' -x "$(proxy_address):3128" "$1.example.test"; done | uniq) == "$2" ]]; }
  rm -f enough && set_allowlist kept dropped
  eventually 200 settled dropped 200
  start postern run "${quick[@]}" --id loaded --allow granted.example.test -- sh -c 'until [ -e /tmp/enough ]; do
    curl -s -w "%{stderr}%{url} %{http_code}\n" "granted.example.test/?[1-5]" "never.example.test/?[1-2]" 2>&1 >/dev/null; sleep 0.2; done' >inside
  inside=$!
  await_output 200 inside
  start "$here/load.py" "$(proxy_address):3128" {kept,never,dropped,added}.example.test >outside
  outside=$!
  before=$(ours get pods -l postern-role=proxy -o name)
  start ours logs -f -l postern-role=proxy --prefix >old-proxies.log
  ours rollout restart deployment/postern-proxy
  await_rollout
  fails grep -Ff <(echo "$before") <(ours get pods -l postern-role=proxy -o name)
  answers_before_reload=$(wc -l <outside)
  set_allowlist kept added
  eventually 200 settled added 200
  settled dropped 403
  touch enough
  postern exec loaded -- touch /tmp/enough || true
  wait "$outside" && wait "$inside"
  # The reload resets a tunnel that is open just then, if the new list forbids it.
  sed -i "1,$answers_before_reload!{/^dropped.example.test ConnectionResetError/d}" outside
  ours logs -l postern-role=proxy --prefix --tail -1 | cat - old-proxies.log | grep '"error"' || true
  sed "s|/?[0-9]||" outside inside | sort | uniq -c | tee counts
  awk '{ print $NF, $2 }' counts | sed 's/.example.test//' | sort | diff - <(printf '%s\n' {200,403}\ {added,dropped} 200\ {kept,granted} '403 never' | sort)
  (($(arrivals 'dns never') == 0))
  echo "Requests during the rollout and the reload: $(wc -l <outside) from outside, $(wc -l <inside) from a sandbox" >>figures
}

# at URL PATH CURL_ARGUMENT...: a call from a namespace of callers, by the cluster's DNS.
at() {
  local host=${1#https://} address
  address=$(busybox nslookup -type=A "${host%:*}.cluster.local" 10.250.0.1 | awk '$1 == "Address:" && $2 !~ /:53$/ { print $2 }')
  curl -sS --cacert tls.crt --resolve "$host:$address" -H "Authorization: Bearer $(<token)" "$1$2" "${@:3}"
}
worker_url() { echo "https://postern-$1.workers.postern-supervisors.svc:8443"; }
shell_job() { jq -n --arg line "$1" "{capability: \"exec_argv\", argv: [\"/sandbox/bin/sh\", \"-c\", \$line], ${2:-}}"; }

# The first run with a network has no spare, and the second has.
spares_and_workspaces() {
  local url job spares kind
  url=$(worker_url 0)
  job='workspace: "kept", network: "proxy-only", allow: ["listed.example.test:80"]'
  supervisors rollout restart statefulset/postern
  supervisors rollout status statefulset/postern --timeout 10m
  for kind in without with; do
    spares=$(run_pod)
    shell_job 'curl -s listed.example.test >>log; wc -l <log' "$job" |
      at "$url" /v1/runs -d @- -o "$kind.json" -w "A run $kind a spare: %{time_total} s\n" >>figures
    if [[ $kind == with ]]; then break; fi
    ours wait --for condition=Ready pods -l postern-role=batch --timeout 120s || true
    sleep 20  # For its fence to be tried.
  done
  holds without.json result 'it["stdout"] == "1\n"'
  holds with.json result 'it["stdout"] == "2\n"'
  grep -F "$(jq -r .evidence.container.name with.json)" <<<"$spares"
  [[ $(at "$url" /v1/workspaces/kept/files/log | uniq) == 'hello from listed.example.test' ]]
  at "$(worker_url 1)" /v1/workspaces/kept/files/log | grep not_found
  shell_job true 'network: "proxy-only", allow: ["other.example.test"]' | at "$url" /v1/runs -d @- | grep over_ceiling
}

several_supervisors() {
  local url other name died
  at https://postern.postern-supervisors.svc:8443 /v1/sessions -d '{}' -D fields -o doomed.json
  url=$(sed -n 's/^Postern-Worker: \(.*\)\r/\1/p' fields)
  other=$(for number in 0 1; do worker_url $number; done | grep -vFx "$url")
  at "$other" /v1/sessions -d '{}' -o lasting.json
  shell_job 'echo found' "session: $(jq .id doomed.json)" >job.json
  at "$url" /v1/runs -d @job.json | jq -e '.stdout == "found\n"'
  at "$other" /v1/runs -d @job.json | grep not_found

  # As with its node, nothing of it is left to clear up.
  name=$(grep -o 'postern-[01]' <<<"$url")
  on_node <<<"ctr -n k8s.io tasks kill --all --signal KILL $(supervisors get pod "$name" \
    -o 'jsonpath={.status.containerStatuses[?(@.name=="supervisor")].containerID}' | cut -d/ -f3)"
  died=$SECONDS
  sleep 30
  ours get pod "$(jq -r .evidence.container.name doomed.json)"
  eventually 150 fails ours get pod "$(jq -r .evidence.container.name doomed.json)"
  echo "The Pod of a dead supervisor was gone after $((SECONDS - died)) s" >>figures
  at "$url" "/v1/sessions/$(jq -r .id doomed.json)" | grep supervisor_stopped
  shell_job 'echo alive' "session: $(jq .id lasting.json)" | at "$other" /v1/runs -d @- | jq -e '.stdout == "alive\n"'
  at "$other" "/v1/sessions/$(jq -r .id lasting.json)" -X DELETE
}

# The limit keeps it from a spare, which has the old image.
moved_tag() {
  afterwards='on_node <<<"ctr -n k8s.io images import /mnt/ext4/workload.tar"'
  on_node <<<'ctr -n k8s.io images tag --force localhost/postern-worker:0.1.0 localhost/workload:1'
  shell_job 'echo ran' 'limits: {diskBytes: 9000000}' | at "$(worker_url 0)" /v1/runs -d @- | tee said
  grep 'no_go.*workloadImage is not the one' said
}

scraping() {
  mkdir -p monitoring
  cp "$conf/monitoring/alerts.yaml" monitoring/
  sed "s|^\( *\)- role: pod|&\n\1  kubeconfig_file: $KUBECONFIG|; \$a global: {scrape_interval: 5s}" "$conf/monitoring/prometheus.yaml" >monitoring/prometheus.yaml
  prometheus --config.file monitoring/prometheus.yaml --storage.tsdb.path monitoring/data \
    --web.listen-address 127.0.0.1:9099 &>monitoring/log &
  has_value() { curl -s 127.0.0.1:9099/api/v1/query --data-urlencode "query=$1" | jq -e ".data.result[0].value[1] == \"$2\""; }
  eventually 90 has_value 'sum(postern_ready) + sum(postern_supervisor_up)' 4
  has_value 'count(up)' 4
}

# What docs/cluster.md works out the capacity from: the growth from one idle session under gVisor to five.
capacity() {
  local -x SANDBOX_WORKER_TOKEN=0123456789abcdef
  local supervisor
  open_session() { curl -sS --fail-with-body -H "Authorization: Bearer $SANDBOX_WORKER_TOKEN" 127.0.0.1:8705/v1/sessions -d '{"network": "proxy-only"}' -o session.json; }
  field() { awk -v name="$2:" '$1 == name { print $2 }' "/proc/$1/status"; }
  measure() {
    sleep 10
    echo "$(field "$supervisor" RssAnon) $(field "$supervisor" Threads) $(find "/proc/$supervisor/fd" -type l | wc -l)" \
      "$(kubectl get --raw /metrics | awk '$1 == "go_goroutines" { print $2 }')" \
      "$(on_node <<<'grep MemAvailable /proc/meminfo' | awk '{ print -$2 }')"
  }
  supervisors scale statefulset/postern --replicas 0
  eventually 200 nothing_is_left
  postern supervisor "${pods[@]}" --profile dev --spares 0 --state capacity --socket "$WORK/capacity.sock" &>capacity.log &
  supervisor=$!
  postern worker --socket "$WORK/capacity.sock" --listen 127.0.0.1:8705 &
  eventually 120 grep NO_GO capacity.log
  open_session
  measure >one
  for _ in 1 2 3 4; do open_session; done
  measure >five
  paste one five | awk '{ printf "An idle session: %d kB, %.1f threads and %.1f descriptors of the supervisor; %.1f goroutines of the API server; %d kB of the node\n",
    ($6 - $1) / 4, ($7 - $2) / 4, ($8 - $3) / 4, ($9 - $4) / 4, ($10 - $5) / 4 }' >>figures
  echo "Its Pod: $(ours get pod "$(jq -r .evidence.container.name session.json)" --show-managed-fields -o json | jq -c . | wc -c) bytes of JSON" >>figures
  strace -f -e trace=connect -o calls -p "$supervisor" &
  sleep 1
  curl -sf -H "Authorization: Bearer $SANDBOX_WORKER_TOKEN" 127.0.0.1:8705/v1/runs -d '{"capability": "exec_argv", "argv": ["/sandbox/bin/true"]}'
  kill $!
  echo "A run: $(grep -c 'htons(6443)' calls) requests to the API server, with the lease's meanwhile" >>figures
}
