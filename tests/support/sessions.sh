# What the Docker and Kubernetes suites ask of a session.
# shellcheck shell=bash disable=SC2016

# session_job FLAG...: the flags name the supervisor's runtime and image.
session_job() {
  local -x SANDBOX_WORKER_TOKEN=0123456789abcdef0123456789abcdef
  local folder session server
  folder=$(mktemp -d "$WORK/session-XXXXXX")
  api() { curl -sS --fail-with-body -H "Authorization: Bearer $SANDBOX_WORKER_TOKEN" "127.0.0.1:8701$1" "${@:2}"; }
  in_session() {
    jq -n --arg session "$session" --arg line "$1" \
      "{capability: \"exec_argv\", \$session, argv: [\"/sandbox/bin/sh\", \"-c\", \$line], ${2:-}}" | api /v1/runs -d @-
  }
  prints() { [[ $(in_session "$2" "${3:-}" | tee /dev/stderr | jq -r .stdout) == "$1" ]]; }
  mkdir "$folder/programs" && ln -s /bin/sh "$folder/programs/sh"
  postern supervisor "$@" --profile dev --state "$folder/state" --socket "$folder/socket" --executables "$folder/programs" &
  postern worker --socket "$folder/socket" --listen 127.0.0.1:8701 --e2b-listen 127.0.0.1:8702 &
  eventually 60 api /v1/sessions
  curl -sS -H "X-API-Key: $SANDBOX_WORKER_TOKEN" 127.0.0.1:8702/v2/sandboxes -d '{"allow_internet_access": true}' >whole.json
  api "/v1/sessions/$(jq -r .sandboxID whole.json)" -X DELETE | jq -e '.allow == ["*:*"]'
  session=$(api /v1/sessions -d '{"network": "proxy-only", "allow": ["listed.example.test"], "env": {"A": "b"}}' | tee /dev/stderr | jq -r .id)

  prints b 'curl -s listed.example.test >/tmp/index.html; echo $A >/dev/stdout'
  server=$(in_session 'exec httpd -fv -h /tmp -p 127.0.0.1:8000' 'detach: true' | jq -r .runId)
  eventually 60 prints 'hello from listed.example.test' 'curl -s localhost:8000'
  prints 403 'curl -so /dev/null -w "%{http_code}" unlisted.example.test'
  prints $'7 33\r' 'stty size' 'terminal: {rows: 7, columns: 33}'
  prints 300000 'wc -c' 'stdin: ("x" * 300000)'
  [[ $(in_session 'seq 200000' | jq -j .stdout | cksum) == "$(seq 200000 | cksum)" ]]
  [[ $(in_session '(setsid sleep 1001 &); sleep 1002' 'limits: {timeoutMs: 3000}' | jq -r .outcome) == timeout ]]
  eventually 60 prints '' 'cat /proc/[0-9]*/cmdline 2>/dev/null | tr "\0" "\n" | grep -x "100[0-9]"'
  curl -sf --retry 3 "$(api "/v1/sessions/$session/ports" -d '{"port": 8000}' | jq -r .url)" | grep 'hello from listed'
  fails api "/v1/sessions/$session/ports" -d '{"port": 3128}' -o /dev/null
  api "/v1/runs/$server/output" | grep 'response:200'

  [[ $(api "/v1/sessions/$session" -X DELETE | tee /dev/stderr | jq -r '.endReason + .error.code') == deleted ]]
  [[ $(api "/v1/runs/$server/output?follow=true" | tail -n 1 | jq -r .error.code) == session_ended ]]
  eventually 120 nothing_is_left
}
