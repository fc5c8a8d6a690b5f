"""What both releases are asked, in a copy of the stored files. Each function yields names and answers."""

import glob
import hashlib
import io
import json
import os
import re
import shutil
import subprocess
import tarfile

import jsonschema
from store import NAMED_RUNS, NAMED_SERVICE, write
from support import api, curl, eventually, json_lines, postern, read, server, service, shell_run, succeeds

ANY = "*"
# Of these only the fields count, since their values depend on the moment or the machine.
VARYING = {"runId", "durationMs", "time", "message", "url", "client", "bytesUp", "bytesDown", "bytes", "size", "namespaces",
           "hostUserId", "maxProcesses", "cgroup", "quota", "hashes", "seccomp", "degraded", "degradedReasons", "proxy",
           "noGoReasons", "hostPrimitives", "productionCutoverGate"}
# Of these even the fields do.
UNSTEADY = {"landlock", "primitives"}

LISTS = "--allowlist lists/allowlist.txt --presets lists/presets --allow flag.test"
TIERS = "--allow-private 10.0.0.0/24 --add-private 198.51.100.0/25 --add-floor 198.51.100.200 --default-ports 80,443 --dns 192.0.2.1"
RELAY = ("--audit-format json --upload-budget 1G --download-budget 1G --max-head 32K --head-timeout 1m --connect-timeout 1m"
         " --idle-timeout 5m --keep-alive-timeout 5m --threads 2 --max-connections 100 --max-client-connections 50")
LIMITS = "--timeout 10m --memory 1G --pids 500"
PARENT = "--parent http://127.0.0.1:3128 --parent-resolves"
# These need another runtime, or what not every machine has. Each is taken, and then the command is refused for its image.
OF_OTHER_MACHINES = ("--image image --kubeconfig absent --namespace name --signing-key grants/test.key --postern-image image"
                     " --pod-template absent --proxy 127.0.0.1:3128 --cluster-dns 192.0.2.1 --start-timeout 1m"
                     " --cgroup absent --runsc absent --cpus 1 --io 10M --disk 1G")


def host_flags():
    with open("/usr/bin/bwrap", "rb") as program:
        return f"--runtime bwrap --bwrap /usr/bin/bwrap --bwrap-sha256 {hashlib.sha256(program.read()).hexdigest()}"


def steady(value, varies=False):
    if isinstance(value, dict):
        return {key: ANY if key in UNSTEADY else steady(inner, varies or key in VARYING) for key, inner in value.items()}
    if varies:
        return ANY
    return [steady(inner) for inner in value] if isinstance(value, list) else value.hex() if isinstance(value, bytes) else value


def ending(ran):
    return [ran.returncode, ran.stdout]


def verdicts(ran):
    """Without the advice in parentheses, which is for people."""
    return [ran.returncode, *(line.split(" (")[0] for line in ran.stdout.splitlines())]


def fits(schema, records):
    validator = jsonschema.Draft202012Validator(json.loads(read(f"/srv/conf/schemas/{schema}.schema.json")))
    return [[error.message for error in validator.iter_errors(record)] for record in records]


def allowlists():
    targets = """example.test example.test:22 a.example.test tree.test a.b.tree.test barred.tree.test:80 wild.test a.wild.test
        ports.test:22 ports.test:8100 ports.test any.test:1 203.0.113.10:8080 203.0.113.10 198.51.100.1 198.51.100.199
        198.51.100.200 [2001:db8::1]:8443 pr-1.preview.test pr-x.preview.test xn--bcher-kva.test team.test retired.test
        api.github.com flag.test wide.test https://EXAMPLE.test./path 127.0.0.1"""
    yield "every kind of rule", verdicts(postern(f"check {LISTS} --allowlist lists/utf-16.txt {TIERS} {targets}"))
    yield "the sample list", verdicts(postern("check --allowlist conf/allowlist.txt example.com a.example.org admin.example.org git.example.com:22"))
    yield "resolving", verdicts(postern("check --resolve --allow .test example.test private.test loopback.test"))
    yield "a learned list", verdicts(postern("check --allowlist lists/learned.txt learned.test:80 learned.test:8080 tls.example.test other.test"))
    for path in sorted(glob.glob("conf/presets/*.txt")):
        hosts = [re.sub(r"^\*?\.", "a.", line) for line in read(path).splitlines() if line and not line.startswith("#")]
        yield path, [postern(f"check {rules}", *hosts).returncode for rules in (f"--allowlist {path}", f"--allow @{os.path.basename(path)[:-4]}")]
    learned = read("lists/learned.txt")
    succeeds("run --learn lists/learned.txt -- curl -s later.test")
    yield "learning more", [read("lists/learned.txt").startswith(learned), verdicts(postern("check --allowlist lists/learned.txt tls.example.test later.test:80"))]


def grants():
    tokens = {name: read(f"grants/{name}.token").strip() for name in ("plain", "bound", "expired")}
    tokens["new"] = succeeds(f"grant sign --key grants/test.key --run new --ttl 1h --client 127.0.0.1 --budget 1G {LISTS} --allow granted.test").strip()
    tokens["altered"] = tokens["plain"].replace("pg1.c", "pg1.d")
    for name in ("plain", "bound", "expired", "altered"):
        ran = postern("grant verify --grant-key grants/test.key.pub", tokens[name])
        yield f"verifying {name}", [ran.returncode, re.sub(r"\d+s\n", "\n", ran.stdout)]
    succeeds("grant keygen other.key")
    with server("proxy --grants grants/by-address --grant-key other.key.pub --grant-key grants/test.key.pub --require-grant"):
        for client in ("127.0.0.1", "127.0.0.2"):
            for name, token in tokens.items():
                yield f"{name} from {client}", curl("--interface", client, "-x", f"run:{token}@127.0.0.1:3128", "granted.test")[0]
            yield f"no token from {client}", curl("--interface", client, "-x", "127.0.0.1:3128", "mine.test")[0]


def logs():
    old = read("logs/audit.json")
    yield "the audit log", fits("audit", json_lines(old))
    yield "results", fits("result", [json.loads(read(path)) for path in sorted(glob.glob("logs/*.result"))])
    yield "Squid's format", [postern(f"check --allow {rule} --squid-log logs/audit.squid").returncode for rule in ("example.test", "other.test")]
    with server("proxy --allow example.test --audit logs/audit.json"):
        curl("-x", "127.0.0.1:3128", "denied.test")
    yield "appending", [read("logs/audit.json").startswith(old), steady(json_lines(read("logs/audit.json")[len(old):]))]


def proxies():
    with server("proxy --config conf/proxy.toml"):
        yield "the sample", [curl("-x", "127.0.0.1:3128", host)[0] for host in ("example.com", "admin.example.org")]
        with server(f"proxy --listen 127.0.0.1:3129 --allow .com {PARENT}"):
            yield "a parent", [curl("-x", "127.0.0.1:3129", f"https://{host}") for host in ("example.com", "other.com")]
        yield "a run's parent", ending(postern(f"run --allow example.com {PARENT} -- curl -s https://example.com"))
        proven = postern("prove --proxy 127.0.0.1:3128 --listed example.com --unlisted denied.test --direct 203.0.113.99:80"
                         " --metadata 203.0.113.99:81 --closed 203.0.113.10:80 --no-dns 192.0.2.1:53 --preview")
        yield "prove", [proven.returncode, re.findall(r"^\w+\W+PP\d", proven.stdout, re.M)]

    flags = f"{LISTS} {TIERS} {RELAY} --listen 127.0.0.1:3128 --admin 127.0.0.1:9090 --allow-client 127.0.0.1/32 --drain-timeout 1s"
    settings = dict(zip(flags.split()[::2], flags.split()[1::2]))
    write("all.toml", "keep-last-good = true\n" + "".join(f'{key[2:]} = "{value}"\n' for key, value in settings.items()))
    for name, line in (("flags", f"{flags} --keep-last-good"), ("keys", "--config all.toml")):
        with server(f"proxy {line}"):
            yield name, [curl("-x", "127.0.0.1:3128", "--interface", client, "team.test")[0] for client in ("127.0.0.1", "127.0.0.2")]
            yield f"health with {name}", [curl(f"127.0.0.1:9090/{path}")[0] for path in ("healthz", "readyz")]
            metrics = subprocess.run(["curl", "-s", "127.0.0.1:9090/metrics"], capture_output=True, text=True).stdout
    yield "metrics", dict(re.findall(r"^# TYPE (\w+) (\w+)", metrics, re.M))
    refused = postern("proxy --allow example.test --user no-such-user")
    yield "a user", [refused.returncode, "no-such-user" in refused.stderr]


def runs():
    for folder in ("work", "shown", "changed"):
        write(f"{folder}/file", f"{folder}\n")
    flags = (f"{LISTS} {TIERS} {RELAY} {LIMITS} {host_flags()} --network proxy-only --workspace work --ro shown --rw changed"
             " --git-writable --env A=b --secret SECRET --profile dev --state state --id named")
    script = f"cat file {os.getcwd()}/shown/file; echo $A $SECRET $PWD $HOME >{os.getcwd()}/changed/file; curl -s team.test; curl -sf denied.test"
    yield "all flags", ending(postern(f"run {flags} --evidence run.result --audit run.audit -- sh -c", script))
    yield "its file", read("changed/file")
    yield "its result", steady(json.loads(read("run.result")))
    yield "its audit log", steady([line for line in json_lines(read("run.audit")) if line["host"] in ("team.test", "denied.test") and line["event"] == "end"])
    yield "a full disk", postern("run --disk 1M -- dd if=/dev/zero of=a bs=1M count=2").returncode
    yield "endings", [postern(f"run {line}").returncode for line in ("--network off -- curl -s example.test", "--timeout 100ms -- sleep 600", "-- absent", "--ro /absent -- true")]
    with server(f"serve {flags} --evidence serve.result --audit serve.audit --learn serve.txt --port 3000 --ready-timeout 2m"
                " --listen 127.0.0.1:8083 -- python3 -m http.server 3000", ready=r"(?m)^http://\S+\n") as said:
        url = re.search(r"(?m)^http://\S+", said)[0]
        yield "serve", [re.sub("[0-9a-f]{32}", "NAME", url), curl(url + "file")]
    for line in ("run {} -- true", f"serve {{}} {PARENT} -- true", f"supervisor {{}} {PARENT} --socket socket --state state --gate gate"):
        refused = postern(line.format(OF_OTHER_MACHINES))
        yield f"other machines' flags of {line.split()[0]}", [refused.returncode, "runtime cannot honour" in refused.stderr]


def gate():
    host = f"{host_flags()} --state state --gate gate --chromium /usr/lib/chromium/chromium --runsc absent"
    yield "signing again", succeeds("gate approve --key approvers/first.key gate/decision.md") == read("gate/signatures/first.sig")
    (old,) = glob.glob("gate/artifacts/hostile-*.json")
    yield "its artifact", fits("smoke", [json.loads(read(old))])
    smoke = postern(f"smoke preview --record --json smoke.json --profile dev {host}")
    found = json.loads(read("smoke.json"))
    yield "a smoke", [smoke.returncode, dict.fromkeys(found, ANY), {check["id"]: dict.fromkeys(check, ANY) for check in found["checks"]}]
    # An artifact counts only for the programs that it has tried. Under the name for these, its signature is still read.
    current = glob.glob("gate/artifacts/preview-*.json")[0].replace("preview", "hostile")
    for suffix in ("", ".sig"):
        os.rename(old + suffix, current + suffix)
    for name in ("as stored", "edited"):
        status = postern(f"gate status {host}")
        yield name, [status.returncode, re.findall(r"^\w+: \w+", status.stdout, re.M), current in status.stdout, "has been edited" in status.stdout]
        for path in (current, "gate/decision.md"):
            write(path, read(path) + "\n.")
    yield "a new key", [postern("gate keygen new.key").returncode, os.path.exists("new.key.pub")]
    for line in ("gate status --gate gate", "smoke absent --no-skips"):
        yield line, postern(f"{line} --cgroup absent").returncode


def stored_state():
    os.mkdir("state", 0o700)
    shutil.copytree("records", "state/records", copy_function=shutil.copyfile)
    has_all_users = "4294967295" in read("/proc/self/uid_map")
    subprocess.run(["tar", "-xpf", "workspaces.tar.gz", "-C", "state", "--same-owner" if has_all_users else "--no-same-owner"], check=True)
    with service():
        for request in NAMED_RUNS:
            result = api("GET", f"/v1/runs/{request['id']}")
            yield f"the result of {request['id']}", result
            yield f"{request['id']} again", api("POST", "/v1/runs", request) == result
        yield "another request with such an id", steady(api("POST", "/v1/runs", shell_run("true", id="exited")))
        yield "an interrupted run", steady(api("GET", "/v1/runs/lost"))
        stopped = api("GET", "/v1/services/site")
        yield "a service", [stopped, api("POST", "/v1/services", NAMED_SERVICE) == stopped]
        status, archive = api("GET", "/v1/workspaces/job/files/?format=tar")
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            yield "a workspace", [status, sorted([each.name, oct(each.mode), each.linkname, files.extractfile(each).read().hex() if each.isfile() else ""] for each in files)]
        yield "its listing", steady(api("GET", "/v1/workspaces/job/files/"))
        yield "working in it", steady(api("POST", "/v1/runs", shell_run("echo more >>count && touch empty/a && bin/tool && cat count link", workspace="job")))
        yield "removing it", [api("DELETE", "/v1/workspaces/job"), os.listdir("state/workspaces")]


def worker():
    write("ceiling.txt", ".test\n")
    write("shown/file", "shown\n")
    subprocess.run("openssl req -x509 -newkey ed25519 -nodes -subj /CN=localhost -keyout tls.key -out tls.pem".split(), capture_output=True, check=True)
    with service(f"{TIERS} {RELAY} {LIMITS} {host_flags()} --ro shown --ceiling ceiling.txt --presets lists/presets --audit service.audit"
                 " --max-runs 8 --max-queued 8 --spares 1 --queue-timeout 5m --max-workspaces 5 --max-output 1K --keep-results 1h"
                 " --chromium /usr/lib/chromium/chromium"):
        def post(**fields):
            return steady(api("POST", "/v1/runs", fields))

        yield "health", steady(api("GET", "/health"))
        yield "storing", api("PUT", "/v1/workspaces/w/files/a/index.html", b"<title>Page</title><input><button onclick='this.id=1'>Press</button>")
        yield "an archive", steady(api("PUT", "/v1/workspaces/w/files/b?format=tar", api("GET", "/v1/workspaces/w/files/a?format=tar")[1]))
        yield "fetching", steady(api("GET", "/v1/workspaces/w/files/b/index.html"))
        yield "a run", post(**shell_run(f"cat - {os.getcwd()}/shown/file; echo $A $B $PWD; curl -s example.test; head -c 1025 /dev/zero | tr '\\0' x >&2; printf '\\377'",
                                        workspace="w", cwd="a", stdin="input\n", network="proxy-only", allow=["example.test"],
                                        env={"A": "a"}, secrets={"B": "b"}, limits={"timeoutMs": 300000, "memoryBytes": 200000000, "pids": 100}))
        yield "a stream", post(**shell_run("echo a", stream=True))
        yield "writing", post(capability="artifact_write", workspace="w", path="c", content="AP8=", encoding="base64")
        yield "reading", post(capability="artifact_read", workspace="w", path="c")
        yield "a browser", post(capability="browser_action", workspace="w", actions=[
            {"type": "navigate", "url": "file:///workspace/a/index.html", "allowErrorStatus": True, "timeoutMs": 120000},
            {"type": "type", "selector": "input", "text": "typed"}, {"type": "click", "selector": "button"},
            {"type": "wait", "selector": "[id='1']", "ms": 1}, {"type": "text", "selector": "button"},
            {"type": "evaluate", "expression": "document.querySelector('input').value"},
            {"type": "screenshot", "path": "shot.png", "fullPage": True}])
        detached = api("POST", "/v1/runs", shell_run("touch up; sleep 600", id="long", workspace="w", detach=True))
        eventually(lambda: api("GET", "/v1/workspaces/w/files/up")[0] == 200)
        yield "detaching", [detached[0], sorted(detached[1]), api("GET", "/v1/runs/long"), steady(api("DELETE", "/v1/workspaces/w")), steady(api("DELETE", "/v1/runs/long"))]
        yield "refusals", [post(**request) for request in (
            {}, shell_run("true", limits={"diskBytes": 2**40, "cpus": 1}), shell_run("true", network="proxy-only", allow=["example.com"]),
            {"capability": "exec_argv", "argv": ["/bin/true"]})] + steady([api("GET", "/v1/runs/absent"), api("GET", "/v1/runs/long", token="wrong")])

        started = api("POST", "/v1/services", {**NAMED_SERVICE, "workspace": "w", "readyTimeoutMs": 120000})
        name = started[1]["url"].split("/")[3]
        yield "a service", steady([started, api("GET", "/v1/services/site"), curl(started[1]["url"] + "a/")])
        fixed = "a" * 32
        write("router.toml", f'route = ["{fixed}=203.0.113.10:80"]\n')
        with server("router --listen 127.0.0.1:8083 --socket socket"):
            yield "a router", curl(f"127.0.0.1:8083/{name}/a/")
        for flags in ("--config router.toml", f"--route {fixed}=203.0.113.10:80"):
            with server(f"router --listen 127.0.0.1:8083 {flags}"):
                yield f"a router with {flags}", curl(f"127.0.0.1:8083/{fixed}/")[0]
        with server("worker --socket socket --listen 127.0.0.1:8443 --tls-cert tls.pem --tls-key tls.key --preview-url https://*.preview.test --max-connections 10"):
            yield "TLS", curl("--cacert", "tls.pem", "https://localhost:8443/health")[0]
        yield "stopping it", steady(api("DELETE", "/v1/services/site"))[1]["state"]


def shipped_supervisor():
    with service("--config conf/supervisor.toml"):
        evidence = api("POST", "/v1/runs", shell_run("true"))[1]["evidence"]
        yield "its limits", [evidence["cgroup"]["memoryMaxBytes"], evidence["cgroup"]["pidsMax"], evidence["quota"]["workspace"]["maxBytes"]]


def host_tools():
    found = json.loads(postern(f"doctor --json {host_flags()} --state state --runsc absent").stdout)
    yield "doctor", dict.fromkeys(found, ANY)
    yield "a missing cgroup", postern("doctor --state state --cgroup absent").returncode
    yield "testnet", ending(postern("testnet -- curl -s example.test"))
    for flags in ("--proxy-user 1337 --serve 80 --whole-machine", "--bridges"):
        yield f"fence {flags}", postern(f"fence {flags}", before=["unshare", "--net"]).returncode


TOPICS = [allowlists, grants, logs, proxies, runs, gate, stored_state, worker, shipped_supervisor, host_tools]
