"""Whether ten times the work takes more than ten times the time or the memory."""
import contextlib
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import proxies
import servers
from proxies import Figures
from servers import Server

Cost = dict[str, float]


@contextlib.contextmanager
def ready_proxy(work: Path, *flags: str) -> Iterator[Server]:
    time.sleep(0.5)  # The proxy lets a file that has just changed settle.
    with servers.started(work, ["postern", "proxy", "--audit", "/dev/null", *flags], servers.PROXY_CORE) as server:
        servers.await_message(work, "listening")
        yield server


def cost_so_far(server: Server) -> Cost:
    return {"CPU ms": server.cpu_seconds() * 1000, "peak KiB": server.kibibytes("VmHWM")}


def rules(work: Path, count: int) -> Cost:
    (work / "list").write_text(proxies.many_rules(count))
    with ready_proxy(work, "--allowlist", f"{work}/list") as server:
        return cost_so_far(server)


def grants(work: Path, count: int) -> Cost:
    folder = servers.scratch(work)
    for number in range(count):
        (folder / f"10.0.{number // 256}.{number % 256}.txt").write_text(proxies.many_rules(10))
    with ready_proxy(work, "--grants", str(folder)) as server:
        cost = cost_so_far(server)
        time.sleep(2)
        return cost | {"CPU ms a second at rest": (server.cpu_seconds() * 1000 - cost["CPU ms"]) / 2}


def tunnels(work: Path, count: int) -> Cost:
    with ready_proxy(work, "--allow", servers.HOST) as server, proxies.start_load("idle", count, 60) as load:
        proxies.result_of(load)
        return cost_so_far(server)


def files(work: Path, count: int) -> Cost:
    folder = servers.scratch(work)
    for number in range(count):
        if number % 20 == 0:
            (leaf := folder / f"{number // 1000}/{number}").mkdir(parents=True)
        (leaf / str(number)).touch()
    began = time.monotonic()
    command = ["postern", "run", "--workspace", str(folder), "--", "sh", "-c", "echo; cat"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
        if not run.stdout or not run.stdout.read(1):
            raise SystemExit("bench: a run with a workspace did not start")
        cost = {"ms to start": (time.monotonic() - began) * 1000, "peak KiB": Server(run).kibibytes("VmHWM")}
    shutil.rmtree(folder)
    return cost


SUBJECTS: list[tuple[str, Callable[[Path, int], Cost], int]] = [
    ("rules", rules, 100_000), ("grant files", grants, 1000), ("open tunnels", tunnels, 400), ("workspace files", files, 10_000)]


def measure_growth(work: Path) -> Figures:
    figures: Figures = {}
    for name, measure, count in SUBJECTS:
        small, large = measure(work, count), measure(work, count * 10)
        for unit in small:
            row = f"{count:,} {name}: {unit}"
            figures |= {(row, "That many"): small[unit], (row, "Ten times as many"): large[unit], (row, "Ratio"): large[unit] / small[unit]}
    return figures
