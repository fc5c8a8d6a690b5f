"""How long a whole proxy-only run of `true` takes, beside bare bubblewrap."""
import contextlib
import http.client
import json
import os
import shutil
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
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


def post(worker: http.client.HTTPConnection, *argv: str, **fields: object) -> None:
    job: dict[str, object] = {"capability": "exec_argv", "argv": argv, "network": "proxy-only", "allow": [servers.HOST], **fields}
    worker.request("POST", "/v1/runs", json.dumps(job), {"Authorization": "Bearer " + TOKEN, "Content-Type": "application/json"})
    answer = worker.getresponse().read()
    if (b'"running"' if "detach" in fields else b'"exitCode":0') not in answer:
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


@contextlib.contextmanager
def service(work: Path, flags: str = "") -> Iterator[http.client.HTTPConnection]:
    folder = servers.scratch(work)
    (folder / "programs").mkdir()
    (folder / "programs/sleep").symlink_to("/bin/sleep")
    supervisor = f"postern supervisor --profile dev --state {folder}/state --socket {folder}/socket --executables {folder}/programs {flags}"
    with servers.started(work, supervisor.split(), None):
        servers.await_message(work, "GO")
        with servers.started(work, f"postern worker --socket {folder}/socket --listen 127.0.0.1:8080".split(), None, SANDBOX_WORKER_TOKEN=TOKEN):
            servers.wait_until(lambda: servers.listens("127.0.0.1", 8080), "the worker")
            with contextlib.closing(http.client.HTTPConnection("127.0.0.1", 8080)) as worker:
                yield worker


def measure_sandboxes(work: Path) -> Figures:
    figures: Figures = {}
    bare = partial(spawn, BARE)

    def record(row: str, ours: float, theirs: float) -> None:
        figures.update({(row, "Postern, ms"): ours, (row, "Bare bubblewrap, ms"): theirs, (row, "Ratio"): ours / theirs})

    def compare(row: str, step: Callable[[], None], times: int = 21) -> None:
        record(row, *milliseconds([step, bare], times))

    compare("`postern run`, cold", partial(spawn, COLD), 51)
    with service(work) as worker:
        run = partial(post, worker, "/sandbox/bin/true")
        compare("The worker, around its 10th run", run)
        record("The worker, with no pause between runs", *milliseconds([run], 969, 0), *milliseconds([bare], 200, 0))
        time.sleep(1)
        compare("The worker, around its 1,000th run", run)
        compare("The worker, with a named workspace", partial(run, workspace="kept"))
        for _ in range(200):
            post(worker, "/sandbox/bin/sleep", "60", detach=True)
        time.sleep(1)
        compare("The worker, with 200 sandboxes alive", run)
    with service(work, "--spares 0") as worker:
        compare("The worker, with no spare", partial(post, worker, "/sandbox/bin/true"), 51)
    return figures
