# The checks of conf/kubernetes.
# shellcheck shell=bash disable=SC2016,SC2154

targets=(--listed listed.example.test:80 --unlisted unlisted.example.test:80 --direct 203.0.113.10:8080 --metadata 169.254.169.254:80)
render() { kustomize build "$conf/kubernetes/$1"; }

all_are_accepted() {
  local try=(kubectl apply --dry-run=server --validate=strict --warnings-as-errors) part
  kubectl apply -f "$conf/kubernetes/base/namespace.yaml" -f "$conf/kubernetes/base/runtime-class.yaml"
  for part in supervisors worker/base; do render "$part" | kubectl apply -f - --selector pod-security.kubernetes.io/enforce; done
  for part in postern default; do eventually 60 kubectl --namespace "$part" get serviceaccount default; done
  mkdir -p overlay
  cat >overlay/kustomization.yaml <<YAML
resources: [$(realpath --relative-to overlay "$conf/kubernetes/overlays/dev")]
components: [$(realpath --relative-to overlay "$conf/kubernetes/launcher")]
YAML
  for part in base overlays/dev overlays/prod supervisors worker/base worker/proxy-only; do render "$part" | "${try[@]}" -f -; done
  kustomize build overlay | "${try[@]}" -f -
  for part in "$conf"/kubernetes/*.yaml; do "${try[@]}" -f "$part"; done
  sed 's/enableServiceLinks/enableServiceLynx/' "$conf/kubernetes/run-pod.yaml" | fails "${try[@]}" -f -
  sed 's/drop: \[ALL\]/drop: []/' "$conf/kubernetes/run-pod.yaml" | fails "${try[@]}" -f -
}

reach_tables() {
  render base | "$here/policies.py" table | diff "$here/reach.txt" -
  render overlays/dev | "$here/policies.py" table | diff "$here/reach.txt" -
  render overlays/prod | "$here/policies.py" table | diff <(sed '/private/s/any TCP/TCP\/53/' "$here/reach.txt") -
  # The canary's own policy keeps nobody out, and no sandbox gets to it all the same.
  # shellcheck disable=SC2094  # The first is a verb.
  kustomize build overlay | "$here/policies.py" table >table
  grep -x 'stranger -> canary: TCP/8081' table
  grep -vE '^(client|stranger|impostor|visitor|monitor|dns|public|private|metadata) -> canary' table | diff "$here/reach.txt" -
}

table_can_fail() {
  sed '/name: proxy$/,$ s/values: \[batch, preview\]/values: [batch]/' "$conf/kubernetes/base/policies.yaml" |
    "$here/policies.py" table | diff <(grep -v '^preview -> proxy' "$here/reach.txt") -
}

promises() {
  render overlays/dev >dev.yaml
  grep -m2 '^kind:' dev.yaml | tail -1 | grep NetworkPolicy
  grep -- --allow-private=all dev.yaml
  [[ $(grep replicas: dev.yaml | uniq) == '  replicas: 1' ]]
  render overlays/prod >prod.yaml
  fails grep -E 'RuntimeClass|allow-private' prod.yaml
  grep -x 'kind: PodDisruptionBudget' prod.yaml
  (($(grep -c 'replicas: 2' prod.yaml) == 2))
  mkdir -p own && ln -sfn "$conf/.." own/postern
  (cd own && IMAGE=REGISTRY/postern DIGEST=sha256:DIGEST bash -e <(step cluster.md 2 | sed '/^kubectl/,$d'))
  kustomize build own/proxy >own.yaml
  grep -m2 '^kind:' own.yaml | tail -1 | grep NetworkPolicy
  (($(grep -c 'image: REGISTRY/postern@sha256:DIGEST' own.yaml) == 3))
  render_as_argo_cd >argo.yaml
  (($(grep -c 'image: registry.example.com/postern@sha256:1111' argo.yaml) == 3))
  grep -x 'kind: HorizontalPodAutoscaler' prod.yaml
  render worker/base >worker.yaml
  grep -h 'image:' prod.yaml worker.yaml | fails grep -v '@sha256:'
  [[ $(grep -A1 hostPath worker.yaml | grep -o 'path: .*') == 'path: /var/lib/postern' ]]
  fails grep -E 'egress:|NET_ADMIN|privileged: true|hostNetwork' worker.yaml
  render worker/proxy-only | grep egress:
}

# Argo CD edits the kustomization in its checkout, and builds that.
render_as_argo_cd() {
  field() { sed 's/sha256:0000/sha256:1111/' "$conf/kubernetes/argocd/application.yaml" |
    /usr/bin/python3 -c "import sys, yaml; print(*yaml.safe_load(sys.stdin)['spec']['source']$1, sep='')"; }
  rm -rf checkout && mkdir checkout && cp -r "$conf" checkout/
  (cd "checkout/$(field "['path']")" && kustomize edit add component "$(field "['kustomize']['components']")" >&2 &&
    kustomize edit set image "$(field "['kustomize']['images']")" && kustomize build)
}

deploy() {
  await_node
  postern grant keygen grant.key
  ours create configmap postern-grant-key --from-file grant.key.pub
  kustomize build overlay | sed 's/^\( *\)# What every client may reach.*/\1shared.example.test/' | kubectl apply -f -
  ours wait --for condition=Available deployment --all --timeout 300s
}

job_and_preview() {
  local name=0123456789abcdef0123456789abcdef router
  ours create configmap postern-prove --from-literal "PROXY=$(proxy_address):3128" --from-literal LISTED=shared.example.test:80 \
    --from-literal UNLISTED=unlisted.example.test:80 --from-literal DIRECT=203.0.113.10:8080 --from-literal METADATA=169.254.169.254:80
  without_gvisor prove-job.yaml | kubectl create -f -
  without_gvisor preview-pod.yaml | sed "s/set-a-random-name/$name/; s/PROXY_ADDRESS/$(proxy_address)/
    s|image: localhost/workload|&:1\n      args: [sh, -c, 'cd /tmp; echo previewed >index.html; exec httpd -f -p 8080']|" |
    kubectl create -f -
  ours wait --for condition=Complete job/postern-prove --timeout 300s
  ours logs job/postern-prove | grep -x '5 passed, 0 failed'
  router=$(ours get pod -l postern-role=router -o 'jsonpath={.items[0].status.podIP}')
  eventually 90 curl -sf -m 15 "$router:8081/$name/" -o page  # PP5
  grep -x previewed page
  [[ $(curl -s -o /dev/null -w '%{http_code}' "$router:8081/${name//?/0}/") == 404 ]]
  fails curl -m 2 "$(ours get pod preview -o 'jsonpath={.status.podIP}'):8080"
  ours exec preview -- postern prove --preview --proxy "$(proxy_address):3128" "${targets[@]/#listed./shared.}" \
    --closed "$router:8081" --no-dns 10.96.0.10:53
  ours delete pod preview --grace-period 1 --wait=false
}

# In a namespace with no policy, so that the fence alone is at work.
sidecar() {
  sed 's/example.com/listed.example.test/; s|image: localhost/workload|&:1|' "$conf/kubernetes/sidecar.yaml" | kubectl create -f -
  kubectl wait --for condition=Ready pod/application --timeout 300s
  kubectl exec application -c application -- postern prove --proxy 127.0.0.1:3128 "${targets[@]}"
  # With the Pod's search domains, and without the proxy variables.
  kubectl exec application -c application -- sh -ec 'grep "^search .*svc" /etc/resolv.conf
    curl -sf --noproxy "*" listed.example.test
    if curl -s --noproxy "*" unlisted-beside.example.test; then exit 1; fi'
  (($(arrivals 'dns unlisted-beside') == 0))
  kubectl logs application -c proxy | grep '"method":"DNS"' | tee refused
  grep '"host":"unlisted-beside.example.test"' refused
  fails grep svc refused
  kubectl exec -i application -c proxy -- postern probe <<<'dial 203.0.113.10:8080' | grep -x 200
  kubectl delete pod application --grace-period 1 --wait=false
}

worker() {
  local its=(kubectl --namespace postern-worker) address
  "${its[@]}" create secret generic postern-worker-token --from-literal "token=$(openssl rand -hex 16)"
  "${its[@]}" create secret tls postern-worker-tls --cert server.crt --key server.key
  render worker/proxy-only | sed 's|registry.example.com/postern-worker@.*|localhost/postern-worker:0.1.0|' | kubectl apply -f -
  # shellcheck disable=SC2317  # It is called through eventually.
  has_probed() { "${its[@]}" logs deployment/postern-worker -c supervisor 2>&1 | grep NO_GO; }
  eventually 240 has_probed
  address=$("${its[@]}" get pod -o 'jsonpath={.items[0].status.podIP}')
  eventually 30 curl -sk -m 20 "https://$address:8443/health" -o health.json
  # This image has no Chromium. All else that a sandbox needs works in the Pod.
  /usr/bin/python3 -c 'import json
it = json.load(open("health.json"))
print(it)
assert it["status"] == "NO_GO" and it["checks"]["adrCosign"]["status"] != "GO"
lacking = [reason for reason in it["noGoReasons"] if reason.startswith("hostPrimitives")]
assert len(lacking) == 1 and "chromium" in lacking[0]'
}
