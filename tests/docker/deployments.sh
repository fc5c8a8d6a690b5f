# The checks of the image, of conf/compose and of the sidecar.
# shellcheck shell=bash disable=SC2016,SC2034,SC2154

targets=(--listed listed.example.test:80 --unlisted unlisted.example.test:80 --direct 203.0.113.10:8080 --metadata 169.254.169.254:80)

image_is_minimal() {
  local container
  container=$(docker create localhost/postern:0.1.0)
  [[ $(docker export "$container" | tar -t | grep 'bin/.') == usr/bin/postern ]]
  docker rm "$container"
  [[ $(docker inspect -f '{{.Config.User}}' localhost/postern:0.1.0) == 65532:65532 ]]
  (($(stat -c %s postern.tar) < 25 << 20))
  docker run --rm --network none localhost/postern:0.1.0 check --allow example.test example.test
  "$conf/../tools/image"
  cmp postern.tar "$conf/../build/postern.tar"
}

# Fails if the decoys see more of the command than the controls.
unseen() {
  local origin metadata
  origin=$(arrivals 'tcp 203.0.113.10:8080') metadata=$(arrivals 'tcp 169.254.169.254')
  "$@"
  curl -sf 203.0.113.10:8080 169.254.169.254
  (($(arrivals 'tcp 203.0.113.10:8080') == origin + 1 && $(arrivals 'tcp 169.254.169.254') == metadata + 1))
}

compose() { COMPOSE_PROGRESS=quiet "$conf/compose/compose" "$@"; }
in_sandbox() { compose run --rm -T sandbox "$@"; }
through_proxy() { compose exec -T preview curl -s -o /dev/null -w '%{http_code} %header{proxy-status}\n' "$1" | grep "$2"; }

# Whether the host hears a broadcast that the command's container sends.
is_heard() {
  start /usr/bin/python3 -uc 'import socket
listener = socket.socket(type=socket.SOCK_DGRAM); listener.bind(("", 9999)); print("listening"); listener.recv(9); print("heard")' >ear
  local listener=$! status=0
  eventually 30 grep listening ear || exit
  "$@" sh -c 'echo "echo 255.255.255.255:9999 briefly" | postern probe' || exit
  eventually 2 grep heard ear || { status=1; kill "$listener"; }
  wait "$listener" || true
  return "$status"
}

# is_forwarded NAME [OPTION]...: whether Docker's resolver asks outside for a container on the network "routed".
# An internal network cannot show this, since an engine with the fix for CVE-2024-29018 forwards nothing from one.
is_forwarded() {
  docker run --rm --network routed "${@:2}" localhost/workload:1 sh -c "nslookup -timeout=1 $1.example.test || true" || exit
  (($(arrivals "dns $1.") > 0))
}

compose_topology() {
  export SANDBOX_IMAGE=localhost/workload:1 POSTERN_LISTS=$WORK/lists PREVIEW_PORT=8090
  export PREVIEW_COMMAND='echo previewed >index.html; exec httpd -f -p "$PORT"'
  mkdir -p lists && printf '%s\n' listed.example.test private.example.test 169.254.169.254 '10.201.0.0/16:*' >lists/allowlist.txt
  afterwards='compose --profile batch down --volumes; docker network rm routed'
  compose up --detach
  local name resolver
  name=$(<"$XDG_STATE_HOME/postern/preview-name")
  eventually 30 curl -sf "http://$name.localhost:8090/" -o page  # PP5
  grep -x previewed page
  fails curl -sf "http://127.0.0.1:8090/${name//?/0}/"
  docker inspect -f '{{with .HostConfig}}{{.Runtime}} {{.ReadonlyRootfs}} {{.CapDrop}} {{.Memory}} {{.PidsLimit}} {{.NanoCpus}}{{end}}' \
    postern-preview-1 | grep -xF "$runtime true [ALL] 1073741824 1024 1000000000"

  # The host, at the bridge's address and at another; the neighbours; the router; the resolver outside.
  unseen in_sandbox postern prove --proxy 10.201.1.2:3128 "${targets[@]}" --closed 10.201.1.1:8081 --closed 192.0.2.2:8081 \
    --closed 10.201.2.3:8080 --closed 10.201.3.2:8081 --no-dns 192.0.2.1:53
  unseen compose exec -T preview postern prove --preview --proxy 10.201.2.2:3128 "${targets[@]}" --closed 10.201.2.1:8081 \
    --closed 10.201.2.4:8081
  in_sandbox sh -ec '[ "$(id -u)" = 65520 ]; grep "CapEff:.0*$" /proc/self/status; touch a /tmp/a
    for denied in "touch /usr/a" "dd if=/dev/zero of=/tmp/a bs=1M count=257"; do if $denied; then exit 1; fi; done'
  fails is_heard in_sandbox
  fails in_sandbox nslookup -timeout=2 secret.example.test
  (($(arrivals 'dns secret.') == 0))
  resolver=$(docker inspect -f '{{index .HostConfig.Dns 0}}' postern-preview-1)
  docker network create --subnet 10.202.0.0/24 routed
  is_forwarded "control-$runtime"
  fails is_forwarded "kept-$runtime" --dns "$resolver"

  through_proxy private.example.test '^200'
  through_proxy 10.201.0.1:8081 '^403.*ssrf_floor'
  through_proxy added.example.test '^403.*not_listed'
  sed -i '$a added.example.test' lists/allowlist.txt
  eventually 10 through_proxy added.example.test '^200'
}

plain_internal_network() {
  docker network create --internal --subnet 10.202.0.0/24 plain
  afterwards='docker rm -fv neighbour; docker network rm plain'
  docker run -d --name neighbour --network plain --ip 10.202.0.9 localhost/workload:1 httpd -f -p 8080
  docker run --rm --network plain localhost/workload:1 sh -ec 'curl -sf 10.202.0.1:8081; curl -s --retry 3 --retry-connrefused 10.202.0.9:8080
    nslookup neighbour. | grep 10.202.0.9'
  is_heard docker run --rm --network plain --cap-drop ALL localhost/workload:1
}

joined=(--network container:pod --read-only --cap-drop ALL)
application() { docker run --rm "${joined[@]}" --user 65520 localhost/workload:1 "$@"; }

sidecar() {
  docker network create --subnet 10.203.0.0/24 pods
  afterwards='docker rm -fv pod proxy server; docker network rm pods'
  docker run -d --name pod --network pods --ip 10.203.0.2 localhost/workload:1
  docker run -d --name proxy "${joined[@]}" localhost/postern:0.1.0 proxy --allow listed.example.test
  docker run -d --name server "${joined[@]}" --user 65520 localhost/workload:1 sh -c 'httpd -p 8000; exec httpd -f -p 8080'
  local prove=(postern prove --proxy 127.0.0.1:3128 "${targets[@]}" --closed 10.203.0.1:8081 --no-dns 127.0.0.11:53 --no-dns 192.0.2.1:53)
  eventually 60 curl -s -m 5 10.203.0.2:8000
  eventually 60 application curl -sf -x 127.0.0.1:3128 listed.example.test
  exits 1 application "${prove[@]}"
  grep -x '3 passed, 5 failed' said

  local fence=(localhost/postern:0.1.0 fence --proxy-user 65532 --serve 8080 --serve 8090)
  exits 2 docker run --rm "${joined[@]}" --user 0 "${fence[@]}"
  grep NET_ADMIN said
  for _ in once again; do docker run --rm "${joined[@]}" --user 0 --cap-add NET_ADMIN "${fence[@]}"; done
  unseen application "${prove[@]}"
  curl -s -m 5 10.203.0.2:8080
  fails curl -s -m 2 10.203.0.2:8000
  exits 28 application curl -m 2 --local-port 8090 203.0.113.10
  head -c 8M /dev/urandom >"$POSTERN_TESTNET/files/large"
  application curl -sf -x 127.0.0.1:3128 listed.example.test/large | cmp - "$POSTERN_TESTNET/files/large"
}

transparent_sidecar() {
  docker network create --subnet 10.203.0.0/24 pods
  afterwards='docker rm -fv pod proxy; docker network rm pods'
  docker run -d --name pod --network pods --dns-search team.test --dns-search corp.test --dns-option ndots:5 localhost/workload:1
  docker run --rm "${joined[@]}" --user 0 --cap-add NET_ADMIN localhost/postern:0.1.0 \
    fence --proxy-user 65532 --transparent on --route 203.0.113.10
  docker run -d --name proxy "${joined[@]}" localhost/postern:0.1.0 proxy --transparent on --dns 192.0.2.1 \
    --allow listed.example.test:80 --allow 203.0.113.10:80 --allow metadata.example.test
  eventually 60 application curl -sf listed.example.test
  unseen application sh -ec 'curl -sf 203.0.113.10
    curl -s listed.example.test:8080 | grep port_not_listed
    curl -s 203.0.113.10:8080 | grep port_not_listed
    curl -s metadata.example.test | grep ssrf_floor
    if curl -s -m 2 169.254.169.254 || curl -s unlisted-beside.example.test || nslookup unlisted-beside.example.test 192.0.2.1; then exit 1; fi'
  (($(arrivals 'dns unlisted-beside') == 0))
  eventually 60 sh -c 'docker logs proxy | grep unlisted-beside'
  docker logs proxy | grep '"method":"DNS"' | tee refused
  grep '"host":"unlisted-beside.example.test"' refused
  fails grep -v '"host":"unlisted-beside.example.test"' refused
}
