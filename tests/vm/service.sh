# The shipped units in the guest, by the runbook.
# shellcheck shell=bash

# step N: the commands of that step of the runbook.
step() { awk -v step="## $1." '/^## / { ours = index($0, step) == 1 } /^```/ { code = !code; next } ours && code' /mnt/ext4/docs/runbook.md; }

follow() { (cd /mnt/ext4 && bash -ex <(step "$1")); }

api() { curl -sS -H "Authorization: Bearer $(cut -d= -f2 /etc/postern/worker.env)" "localhost:8080$1" "${@:2}"; }

run_true() { api /v1/runs -d '{"capability": "exec_argv", "argv": ["/sandbox/bin/true"]}'; }

await_health() {
  local deadline=$((SECONDS + 600))
  while ((SECONDS < deadline)); do
    if [[ $(api /health) == *"$1"* ]]; then return; fi
    sleep 1
  done
  api /health
  journalctl -n 30
  false
}

service_starts_closed() {
  follow 1
  [[ -z ${SANDBOX_RUNTIME:-} ]] || echo "runtime = \"$SANDBOX_RUNTIME\"" >>/etc/postern/supervisor.toml

  # A page for the browser, on an address of the guest's own.
  ip link set lo up
  ip address add 203.0.113.10/32 dev lo
  echo 'allow-private = "203.0.113.10"' >>/etc/postern/supervisor.toml
  mkdir /mnt/ext4/site
  echo page >/mnt/ext4/site/index.html
  systemd-run --quiet busybox httpd -f -p 203.0.113.10:80 -h /mnt/ext4/site
  systemctl restart postern-supervisor
  await_health '"hostPrimitives":{"status":"GO"'
  [[ $(run_true) == *'"no_go"'* ]]
}

runbook_leads_to_go() {
  follow 2
  [[ $(run_true) == *'"no_go"'* ]]
  follow 3 >/dev/ttyS0
  await_health '"productionReady":true'
  run_true >result.json
  holds result.json result 'it["exitCode"] == 0 and not it["evidence"]["degraded"]'
}
