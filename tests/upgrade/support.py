"""Runs the program and calls its servers, and notes which flags, routes and fields that has used."""

import contextlib
import http.client
import json
import os
import re
import subprocess
import tempfile
import time

TOKEN = "a-token-for-the-tests"
ENVIRONMENT = {**os.environ, "SANDBOX_WORKER_TOKEN": TOKEN, "SECRET": "made for the test"}
used = set()


def command_line(line, more=()):
    """`line` is split at spaces."""
    words = line.split() + list(more)
    name = " ".join(words[:2]) if words[0] in ("grant", "gate") else words[0]
    own = words[: words.index("--")] if "--" in words else words
    used.update([name], (f"{name} {word}" for word in own if word.startswith("--")))
    return ["postern", *words]


def postern(line, *more, before=()):
    return subprocess.run([*before, *command_line(line, more)], env=ENVIRONMENT, stdin=subprocess.DEVNULL,
                          capture_output=True, text=True, timeout=300)


def succeeds(line, *more):
    ran = postern(line, *more)
    assert ran.returncode == 0, (line, ran.stdout, ran.stderr)
    return ran.stdout


def eventually(look):
    give_up = time.monotonic() + 120
    while not (found := look()):
        assert time.monotonic() < give_up, "it did not happen"
        time.sleep(0.01)
    return found


@contextlib.contextmanager
def server(line, *more, ready="listening on"):
    """Gives all that it has printed, once that holds `ready`."""
    with tempfile.NamedTemporaryFile("a") as log:
        process = subprocess.Popen(command_line(line, more), env=ENVIRONMENT, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            eventually(lambda: re.search(ready, read(log.name)) or process.poll() is not None)
            assert process.poll() is None, (line, read(log.name))
            yield read(log.name)
            assert process.poll() is None, (line, read(log.name))
        finally:
            process.terminate()
            process.wait(120)


def read(path):
    with open(path) as file:
        return file.read()


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def curl(*arguments):
    """The status, and the body's first line."""
    out = subprocess.run(["curl", "-s", "-w", "\n%{http_code}", *arguments], capture_output=True, text=True).stdout
    return [out.split("\n")[-1], out.split("\n")[0]]


def note_fields(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        used.add(f"field {key}")
        note_fields(inner)


def api(method, path, body=None, token=TOKEN):
    """The status and the body: as JSON if it is that, and otherwise as bytes."""
    route = re.sub(r"^(/v1/(runs|services|workspaces))/[^/]+", r"\1/{}", path.split("?")[0])
    used.add(f"{method} {re.sub(r'/files/.*', '/files/{}', route)}")
    note_fields(body)
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", 8080, timeout=300)) as connection:
        connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, {"Authorization": f"Bearer {token}"})
        response = connection.getresponse()
        content = response.read()
    parse = {"application/json": json.loads, "application/x-ndjson": json_lines}.get(response.getheader("Content-Type"), bytes)
    return [response.status, parse(content)]


def shell_run(script, **fields):
    return {"capability": "exec_argv", "argv": ["/sandbox/bin/sh", "-c", script], **fields}


@contextlib.contextmanager
def service(flags=""):
    """A supervisor and a worker, which has the configuration file that the first release shipped."""
    os.makedirs("programs", exist_ok=True)
    for name in ("sh", "python3"):
        if not os.path.lexists(f"programs/{name}"):
            os.symlink(f"/usr/bin/{name}", f"programs/{name}")
    with server("supervisor --profile dev --socket socket --state state --gate gate"
                f" --executables programs {flags}"):
        with server("worker --config conf/worker.toml --socket socket --preview-listen 127.0.0.1:8082"):
            yield
