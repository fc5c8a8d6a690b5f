# What the suites on the test cluster have in common.
# shellcheck shell=bash disable=SC2034
conf=$PWD/conf
here=$PWD/tests/kubernetes
source tests/support/checks.sh
cd "$WORK" || exit

ours() { kubectl --namespace postern "$@"; }
proxy_address() { ours get service postern-proxy -o 'jsonpath={.spec.clusterIP}'; }
run_pod() { ours get pods -l 'postern-role in (batch,offline),!job-name' -o name; }
nothing_is_left() { local left; left=$(run_pod) && [[ -z $left ]]; }

# await_output GREP_ARGUMENT...: until that matches. It fails early if the last command in the background has ended.
await_output() {
  # shellcheck disable=SC2317  # It is called through eventually.
  has_spoken_or_ended() { grep -q "$@" || ! kill -0 $!; }
  eventually 400 has_spoken_or_ended "$@"
  grep "$@"
}

# The guest is too slow to start gVisor for every Pod.
without_gvisor() { grep -v runtimeClassName "$conf/kubernetes/$1"; }

on_node() { { cat; echo exit; } | busybox nc 10.250.0.2 23; }

# Stands in for a policy engine, once the file `mode` says "enforced".
play_network_plugin() {
  while sleep 0.5; do
    kubectl get pods,networkpolicies --all-namespaces -o json >objects.json || continue
    "$here/policies.py" nft "$(<mode)" <objects.json >wanted.nft || continue
    cmp -s wanted.nft applied.nft && continue
    { echo "nft -f - <<'RULES' && echo applied"; cat wanted.nft; echo RULES; } | on_node | grep -q applied && cp wanted.nft applied.nft
  done
}

# The Service kube-dns leads to the resolver beside the control plane.
await_node() {
  eventually 600 grep -q 'the images are in' node.log
  kubectl apply -f - <<'YAML'
apiVersion: v1
kind: Service
metadata: {name: kube-dns, namespace: kube-system}
spec:
  clusterIP: 10.96.0.10
  ports: [{name: udp, port: 53, protocol: UDP}, {name: tcp, port: 53}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: kube-dns, namespace: kube-system, labels: {kubernetes.io/service-name: kube-dns}}
addressType: IPv4
endpoints: [{addresses: [10.250.0.1]}]
ports: [{name: udp, port: 53, protocol: UDP}, {name: tcp, port: 53}]
YAML
}

# step PAGE N: the commands of that step of a page of the manual.
step() { awk -v step="## $2." '/^## / { ours = index($0, step) == 1 } /^```/ { code = $0 == "```sh"; next } ours && code' "$conf/../docs/$1"; }

finish() {
  ((failed == 0)) || kubectl get pods,events --all-namespaces | tail -40
  echo "$passed passed, $failed failed"
}
