"""Has the old program write each kind of file that it kept, and lists what it offered. It works in the current folder."""

import glob
import json
import os
import re
import shutil
import subprocess

from support import api, curl, postern, read, server, service, shell_run, succeeds

ALLOWLIST = r"""# Every kind of rule.
example.test
.tree.test
!barred.tree.test
*.wild.test
ports.test:22,8000-8100
any.test:*
203.0.113.10:8080
198.51.100.0/24
[2001:db8::1]:8443
~pr-[0-9]+\.preview\.test
bücher.test
@team
!@retired
"""

# Each is posted again later, and must then be known as the same request.
NAMED_RUNS = [
    shell_run("echo ran >>count; exit 3", id="exited", workspace="job"),
    shell_run("curl -s example.test >page; curl -s denied.test; mkdir -p bin empty; echo true >bin/tool; chmod 755 bin/tool; ln -s page link",
              id="proxied", workspace="job", cwd=".", stdin="input", network="proxy-only", allow=["example.test"],
              env={"A": "b"}, secrets={"B": "made for the test"},
              limits={"timeoutMs": 600000, "memoryBytes": 200000000, "pids": 100}),
    shell_run("sleep 600", id="timed-out", limits={"timeoutMs": 100}),
    {"capability": "artifact_write", "id": "written", "workspace": "job", "path": "a/b", "content": "AP8=", "encoding": "base64"},
    {"capability": "artifact_read", "id": "read", "workspace": "job", "path": "a/b"},
    {"capability": "browser_action", "id": "browsed", "actions": [{"type": "evaluate", "expression": "1"}]},
]
NAMED_SERVICE = {"id": "site", "argv": ["/sandbox/bin/python3", "-m", "http.server", "3000"], "port": 3000}


def write(path, text, encoding="utf-8"):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with open(path, "w", encoding=encoding, newline="") as file:
        file.write(text)


def mark_as_test_key(path):
    write(path, "This key was made for a test, is public, and protects nothing.\n" + read(path))


def store_configuration():
    for path in ("allowlist.txt", "proxy.toml", "supervisor.toml", "worker.toml", "presets/*"):
        for found in glob.glob(path, root_dir="/srv/conf"):
            write(f"conf/{found}", read(f"/srv/conf/{found}"))
    write("lists/allowlist.txt", ALLOWLIST)
    write("lists/utf-16.txt", "wide.test\r\n\r\n# A comment\r\n", "utf-16")
    write("lists/presets/team.txt", "team.test\nretired.test\n@github\n")
    write("lists/presets/retired.txt", "retired.test\n")
    succeeds("run --learn lists/learned.txt -- curl -s learned.test learned.test:8080 https://tls.example.test")


def store_grants():
    write("grants/by-address/127.0.0.2.txt", "mine.test\n")
    succeeds("grant keygen grants/test.key")
    mark_as_test_key("grants/test.key")
    sign = "grant sign --key grants/test.key --allow granted.test"
    write("grants/plain.token", succeeds(f"{sign} --run plain --ttl 87600h"))
    write("grants/bound.token", succeeds(f"{sign} --run bound --ttl 87600h --client 127.0.0.2 --budget 2G --allow @pypi"))
    write("grants/expired.token", succeeds(f"{sign} --run expired --ttl 1s"))


def store_logs():
    os.mkdir("logs")
    for kind in ("json", "squid"):
        with server(f"proxy --allow example.test --audit logs/audit.{kind} --audit-format {kind}"):
            for url in ("http://example.test", "https://example.test", "http://denied.test"):
                curl("-x", "127.0.0.1:3128", url)
    postern("run --id exited --allow example.test --evidence logs/exited.result -- curl -sf example.test denied.test")
    postern("run --id refused --ro /absent --evidence logs/refused.result -- true")


def store_gate():
    write("gate/decision.md", "# Made for a test\n\nDecision: approve hostile-code execution\n")
    os.mkdir("approvers")
    for approver in ("first", "second"):
        succeeds(f"gate keygen approvers/{approver}.key")
        mark_as_test_key(f"approvers/{approver}.key")
        write(f"gate/signatures/{approver}.sig", succeeds(f"gate approve --key approvers/{approver}.key gate/decision.md"))
        write(f"gate/approvers/{approver}.key.pub", read(f"approvers/{approver}.key.pub"))
    postern("smoke hostile --record --gate gate --state state")
    mark_as_test_key("gate/recorder.key")


def store_state():
    with service():
        for request in NAMED_RUNS:
            assert (answer := api("POST", "/v1/runs", request))[0] == 200, answer
        assert api("POST", "/v1/services", NAMED_SERVICE)[0] == 200
        assert api("DELETE", "/v1/services/site")[0] == 200
        assert api("PUT", "/v1/workspaces/job/files/uploaded", b"text\n")[0] == 200
        assert api("POST", "/v1/runs", shell_run("sleep 600", id="lost", detach=True))[0] == 202
        while not os.path.exists("state/records/lost"):
            api("GET", "/v1/runs/lost")
        shutil.copytree("state/records", "records")  # As a crash would leave them.
    # Git would keep neither owners nor empty folders.
    subprocess.run("tar -czf workspaces.tar.gz --numeric-owner --sort=name -C state workspaces".split(), check=True)
    for folder in ("state", "programs"):
        shutil.rmtree(folder)


def store():
    for step in (store_configuration, store_grants, store_logs, store_gate, store_state):
        step()
    if os.path.exists("socket"):
        os.remove("socket")


def list_offered():
    """Its commands, flags, routes and the fields of its requests, in the words of `support.used`."""
    names = re.findall(r"^  (\w+) ", succeeds("--help"), re.M)
    for name in ("grant", "gate"):
        names.remove(name)
        names += re.findall(rf"postern ({name} \w+)", succeeds(f"{name} --help"))
    offered = set(names)
    for name in names:
        offered.update(f"{name} {flag}" for flag in re.findall(r"^ +(--[\w-]+)", succeeds(f"{name} --help"), re.M) if flag != "--help")
    document = json.loads(read("/srv/conf/openapi.json"))
    for path, methods in document["paths"].items():
        offered.update(f"{method.upper()} {re.sub('{[a-z]+}', '{}', path)}" for method in methods if method != "parameters")
    for schema in ("RunRequest", "ServiceRequest", "Limits", "Action"):
        offered.update(f"field {name}" for name in document["components"]["schemas"][schema]["properties"])
    return sorted(offered)
