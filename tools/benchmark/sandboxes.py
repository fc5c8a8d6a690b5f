"""How long a whole proxy-only run of `true` takes, beside bare bubblewrap."""
import http.client
import json
import os
import shutil
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import servers
from proxies import Figures

BARE = "bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev /bin/true".split()
COLD = f"postern run --allow {servers.HOST} -- /bin/true".split()
TOKEN = "0123456789abcdef0123456789abcdef"
PAUSE = 0.03  # Between runs, as between an agent's tool calls. The kernel and Postern tidy up then.


def spawn(command: list[str]) -> None:
    quiet = [(os.POSIX_SPAWN_OPEN, number, os.devnull, os.O_RDWR, 0) for number in range(3)]
    process = os.posix_spawn(shutil.which(command[0]) or command[0], command, os.environ, file_actions=quiet)
    if os.waitpid(process, 0)[1] != 0:
        raise SystemExit(f"bench: `{' '.join(command)}` failed")


def post(worker: http.client.HTTPConnection, *argv: str, detach: bool = False) -> None:
    job = {"capability": "exec_argv", "argv": argv, "network": "proxy-only", "allow": [servers.HOST], "detach": detach}
    worker.request("POST", "/v1/runs", json.dumps(job), {"Authorization": "Bearer " + TOKEN, "Content-Type": "application/json"})
    answer = worker.getresponse().read()
    if (b'"running"' if detach else b'"exitCode":0') not in answer:
        raise SystemExit(f"bench: the worker said {answer!r}")


def milliseconds(steps: list[Callable[[], None]], times: int, pause: float = PAUSE) -> list[float]:
    """The median of each step. They take turns."""
    taken: list[list[float]] = [[] for _ in steps]
    for _ in range(times):
        for step, its in zip(steps, taken):
            time.sleep(pause)
            began = time.perf_counter()
            step()
            its.append((time.perf_counter() - began) * 1000)
    return [statistics.median(its) for its in taken]


def measure_sandboxes(work: Path) -> Figures:
    figures: Figures = {}

    def compare(row: str, step: Callable[[], None], times: int = 21, pause: float = PAUSE) -> None:
        figures[row, "Postern, ms"], figures[row, "Bare bubblewrap, ms"] = milliseconds([step, lambda: spawn(BARE)], times, pause)
        figures[row, "Ratio"] = figures[row, "Postern, ms"] / figures[row, "Bare bubblewrap, ms"]

    compare("`postern run`, cold", lambda: spawn(COLD), 51)
    folder = servers.scratch(work)
    (folder / "programs").mkdir()
    (folder / "programs/sleep").symlink_to("/bin/sleep")
    supervisor = f"postern supervisor --profile dev --state {folder}/state --socket {folder}/socket --executables {folder}/programs"
    with servers.started(work, supervisor.split(), None):
        servers.wait_until(lambda: b"GO" in (work / "messages").read_bytes(), "the supervisor's probes")
        with servers.started(work, f"postern worker --socket {folder}/socket --listen 127.0.0.1:8080".split(), None, SANDBOX_WORKER_TOKEN=TOKEN):
            servers.wait_until(lambda: servers.listens("127.0.0.1", 8080), "the worker")
            worker = http.client.HTTPConnection("127.0.0.1", 8080)

            def run() -> None:
                post(worker, "/sandbox/bin/true")

            compare("Through the worker, around the 10th run", run)
            compare("Through the worker, with no pause between runs", run, 969, 0)
            time.sleep(1)
            compare("Through the worker, around the 1,000th run", run)
            for _ in range(200):
                post(worker, "/sandbox/bin/sleep", "60", detach=True)
            time.sleep(1)
            compare("Through the worker, with 200 sandboxes alive", run)
    return figures
