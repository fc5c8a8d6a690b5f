# What is done with each code block of the README and the manual. TEXT picks blocks of the page by something that they have.
#
#   runs PAGE TEXT COMMANDS   The commands `follow` that one block or use its `text`, in a new project, and check the outcome.
#   run_by TEST PAGE TEXT     That other test takes the blocks from the page, and runs them.
#   cannot_run PAGE TEXT      The blocks need what this network lacks. Only their `postern` commands and flags are checked.
#
# shellcheck shell=bash disable=SC2016,SC2154,SC2317

key=sk-0123456789abcdefghijklmnopqrstuvwxyz

agent_is_confined() {
  said 'hello from api.anthropic.com'
  said '.env: Permission denied'
  grep work work.txt
}

key_stays_outside() {
  said 'my key is sk-.{36}$'
  fails said "$key"
  origins_saw "$key"
}

has_cgroups() { postern run --memory 512M --pids 256 -- true; }

# An ordinary user may have no cgroup. Then the limits must be refused, and the rest is run without them.
follow_with_limits() {
  if has_cgroups; then
    follow "$1"
  else
    exits 125 bash -c "$(text "$1")"
    grep limit_unavailable said
    follow "$1; s/--(memory|pids) [^ ]+//g"
  fi
}

readme_runs() {
  rm allow.txt
  OPENAI_API_KEY=$key follow
  said 'hello from example.com'
  [[ $(<allow.txt) == mirror.example.com:443 && $(said 'hello from mirror' | wc -l) == 2 && -s requests-1-py3-none-any.whl ]]
  key_stays_outside
}

start_asking_agent() {
  postern init
  touch curious
  follow_other agent.md '--review --ask' &
  agent=$!
  is_asking() { postern ps | grep asking; }
  eventually 60 is_asking
}

agent_waits_for_an_answer() {
  start_asking_agent
  postern allow fix docs.example.com
  wait "$agent"
  said 'hello from docs.example.com'
  [[ ! -e work.txt ]]
}

watch_shows_that() {
  start_asking_agent
  # The time of day and the seconds that are left differ from run to run.
  without_times() { sed -E 's/^[0-9:]{8} //; s/[0-9]+ s\b/N s/; s/\s+$//'; }
  answer() { eventually 60 grep -qs 'Allow docs' ~/screen && echo y; }
  answer | script -qfc "$(text 's/^\$ //p; d')" /dev/null >~/screen &
  wait "$agent"
  said 'hello from docs.example.com'
  diff <(text '/^\$ /d' | without_times) <(without_times <~/screen | head -n "$(text '/^\$ /d' | wc -l)")
}

review_is_applied() {
  postern run --project . --review --id fix -- sh -c 'echo work >work.txt'
  follow
  said '^\+work'
  grep work work.txt
}

project_file_counts() {
  text >postern.toml
  mkdir ~/.pyenv
  postern trust
  postern run --project . --id it -- sh -c "ls $HOME/.pyenv && ! cat .env && touch new"
  postern diff it --stat | grep new
  [[ ! -e new ]]
}

ci_job() {
  block=$(block_with ci.md 'fail-on-refusal = true') text >~/ci.toml
  follow 's|/etc/ci/postern.toml|~/ci.toml|'
  said 'hello from mirror'
  jq -e '.exitCode == 0' result.json
}

ci_file_counts() {
  text >~/ci.toml
  exits 125 postern run --config ~/ci.toml -- sh -c 'echo "CI is $CI"; curl -s example.org'
  grep 'CI is true' said
  grep request_refused said
}

commit_in_worktree() {
  git clone -q . ~/main
  git -C ~/main worktree add -q ~/linked
  git -C ~/main config user.name 'A. Tester'
  git -C ~/main config user.email tester@example.test
  cd ~/linked || return
  echo more >>allow.txt
  follow
  git -C ~/main log -1 linked | grep 'Fix the parser'
}

preview_serves() {
  follow &
  eventually 60 said '^http://'
  curl -sf "$(said '^http://')Makefile" | grep built
}

socks_is_used() {
  postern run --allow example.com --audit log -- sh -c "$(text)" | grep 'hello from example.com'
  grep '"method":"SOCKS5"' log
}

prints_what_is_shown() { diff <(text '/^\$ /d') <(bash -c "$(text 's/^\$ //p; d')" 2>&1); }

only_own_branches() {
  local remote=https://x:y@github.com/acme/app
  write_script agent "git push $remote HEAD:agent/one; git push $remote HEAD:other; curl -s -d up https://pypi.org; curl -s https://pypi.org"
  follow
  said request_not_listed
  said 'hello from pypi.org'
  fails origins_saw 'POST pypi.org'
  git -C "$scratch/served/acme/app" rev-parse agent/one
  fails git -C "$scratch/served/acme/app" rev-parse --verify other
}

push_with_credential() {
  GITHUB_TOKEN=$key follow
  origins_saw "Basic $(printf %s "x:$key" | base64 -w0)"
  git -C "$scratch/served/acme/app" rev-parse agent/fix
}

own_authority_inspects() {
  follow
  postern proxy --allow 'GET example.com' --inspect-cert authority.pem --inspect-key authority.key &
  local curl=(curl -s --proxy localhost:3128 --cacert authority.pem https://example.com)
  eventually 60 "${curl[@]}" --fail
  "${curl[@]}" -d up | grep request_not_listed
}

proxy_serves_its_clients() {
  follow 's|10.0.0.0/8|127.0.0.1|' &
  eventually 60 curl -sf localhost:9090/readyz
  curl -sf --proxy 127.0.0.1:3128 https://mirror.example.com
  curl -s --proxy 127.0.0.1:3128 http://example.com | grep not_listed
  curl -s --proxy "$origins_address:3128" http://pypi.org | grep client_not_allowed
}

start_shared_proxy() {
  touch shared.txt
  follow_other grants.md 'grant keygen'
  is_challenged() { curl -s --proxy localhost:3128 http://github.com | grep grant_required; }
  eventually 60 is_challenged
}

squid_log_is_judged() {
  served() { echo "1700000000.000 5 10.0.0.9 TCP_TUNNEL/200 512 CONNECT $1:443 - HIER_DIRECT/203.0.113.10 -" >>access.log; }
  echo .example.com >FILE
  served www.example.com
  follow
  served example.org
  exits 1 bash -e <(text)
  grep -e '--allow example.org' said
}

start_service() {
  follow_other service.md 'postern supervisor' "$@"
  has_started() { api /v1/runs --fail; }
  eventually 60 has_started
}

job_through_worker() {
  sed -i s/mirror.example.com/pypi.org/ Makefile
  git commit -qam 'Test against PyPI'
  start_service "s/postern supervisor/& --allow-private $origins_address/"
  follow
  said '"exitCode": ?0'
  said 'hello from pypi.org'
}

e2b_port_answers() {
  start_service 's/postern worker.*/& worker=$!/'
  kill "$worker"
  wait "$worker" || true
  follow
  eventually 60 curl -sf -H "X-API-Key: $E2B_API_KEY" "$E2B_API_URL/v2/sandboxes"
  curl -sf -H "X-API-Key: $E2B_API_KEY" "$E2B_API_URL/sandboxes" -d '{"templateID": "base"}' | jq -e .sandboxID
}

stated_files_are_compared() {
  postern grant keygen attest.key
  postern run --project . --review --id fix --attest run.att --attest-key attest.key -- sh -c 'echo work >work.txt'
  postern apply fix
  follow
  said 'work.txt: OK'
}

cannot_run README.md tools/demo  # .ci/run begins with it.
runs README.md 'postern init' 'follow; agent_is_confined'
runs README.md --learn readme_runs

cannot_run install.md 'sudo '
runs run.md COMMAND 'follow "s/\[OPTIONS\]//; s/COMMAND.../whoami/"; said ^sandbox'
runs run.md --memory 'follow_with_limits ""; said built'

runs agent.md 'postern init' 'cd; follow; agent_is_confined'
runs agent.md '--review --ask' agent_waits_for_an_answer
runs agent.md 'postern watch' watch_shows_that
runs agent.md 'postern apply' review_is_applied
runs projects.md 'postern init' 'follow "s/\[?DIR\]?/./; s/COMMAND.../claude/"; agent_is_confined'
runs projects.md 'review = true' project_file_counts
runs review.md 'postern apply' 'follow "s/[][]//g; s/COMMAND.../touch new/"; said "new file"; test -e new'
runs git.md '--rw ../main' commit_in_worktree
run_by tests/sdks/mcp.test.mjs mcp.md mcpServers
runs preview.md 'postern serve' preview_serves

runs ci.md 'postern run --config' ci_job
runs ci.md 'fail-on-refusal = true' ci_file_counts

runs rules.md 'postern check' 'cd "$top"; prints_what_is_shown'
runs requests.md git-push only_own_branches
runs requests.md 'openssl req' own_authority_inspects
runs credentials.md ANTHROPIC 'postern init; follow "s/=\.\.\./=$key/"; key_stays_outside'
runs credentials.md GITHUB_TOKEN push_with_credential
runs network.md psql 'follow "s/$/ || true/"; (($(said "hello from the database" | wc -l) == 2))'
runs network.md socks5h socks_is_used

runs attest.md 'grant keygen' 'follow; said "the log matches"'
runs attest.md sha256sum stated_files_are_compared
cannot_run attest.md cosign  # tests/attest has cosign check a statement.

runs gvisor.md runsc 'follow "s/runsc/& --evidence result/"; said "hello from example.com"; jq -e ".evidence.runtime == \"runsc\"" result'
cannot_run containers.md --image  # tests/docker and tests/kubernetes have the engines.
cannot_run host.md mkfs

runs service.md 'postern supervisor' 'start_service; api /health | grep NO_GO'
runs service.md /v1/workspaces job_through_worker
run_by tests/sdks/manual.test.mjs sessions.md /v1/sessions
runs e2b.md --e2b-listen e2b_port_answers
run_by tests/sdks/manual.test.mjs e2b.md Sandbox.create

cannot_run deploy.md dpkg-buildpackage  # tests/package builds and installs it.
cannot_run deploy.md compose            # tests/docker runs Compose,
cannot_run deploy.md 'postern prove'    # and proves that deployment.
run_by tests/vm/service.sh runbook.md /etc/postern/executables
run_by tests/vm/service.sh runbook.md /etc/postern/gate/decision.md
run_by tests/vm/service.sh runbook.md 'postern gate status'
run_by tests/vm/service.sh runbook.md SANDBOX_WORKER_URL
run_by tests/kubernetes/production cluster.md 'supervisors'
run_by tests/kubernetes/production cluster.md '${pods[@]}'
run_by tests/kubernetes/production cluster.md 'gate approve'
run_by tests/kubernetes/worker-gate node.md in_pod

runs proxy.md 'postern proxy' proxy_serves_its_clients
runs grants.md 'grant keygen' start_shared_proxy
runs grants.md 'grant sign' 'start_shared_proxy; follow; test -s app/Makefile; said build-17'
runs squid.md --squid-log squid_log_is_judged

runs report.md 'postern report' 'follow "s|/var/log/postern/audit.log|requests.log|"; said Reached; grep mirror.example.com report.html'

cannot_run ci.md 'runs-on:'  # tests/action runs the action.
cannot_run performance.md tools/bench
cannot_run architecture.md 'gateway namespace'  # A diagram.
