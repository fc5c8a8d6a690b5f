"""Transparent connections beside CONNECT, from the same sandbox, and what they add to a cold start."""
import shutil
import subprocess
from functools import partial
from pathlib import Path

import sandboxes
import servers
from proxies import TURN, Figures, Turn, in_turns

# For each line that it reads, it runs one load.
DRIVER = """stub=$(getent hosts {host}); stub=${{stub%% *}}; echo ready
while read -r kind way clients; do
  if [ $way = CONNECT ]; then set proxy ${{http_proxy#http://}}; else set relay $stub:80; fi
  {load} $kind $1 $2 {host} $clients {milliseconds}
done"""


def proxy_of(run: subprocess.Popen[str]) -> Path:
    children = [child for task in Path(f"/proc/{run.pid}/task").iterdir() for child in (task / "children").read_text().split()]
    return next(Path("/proc", child) for child in children if b"proxy" in Path("/proc", child, "cmdline").read_bytes())


def cpu_seconds(process: Path) -> float:
    return sum(int((task / "schedstat").read_text().split()[0]) for task in (process / "task").iterdir()) / 1e9


def take_turn(run: subprocess.Popen[str], proxy: Path, order: str) -> Turn:
    assert run.stdin and run.stdout
    before = cpu_seconds(proxy)
    print(order, file=run.stdin, flush=True)
    return Turn(int(run.stdout.readline().split()[0]), cpu_seconds(proxy) - before)


def measure_transparent(work: Path, seconds: int) -> Figures:
    figures: Figures = {}
    load = shutil.copy(shutil.which("load") or "load", servers.scratch(work))
    script = DRIVER.format(host=servers.HOST, load=load, milliseconds=round(TURN * 1000))
    command = ["postern", "run", "--threads", "1", "--ro", str(load), "--allow", servers.HOST, "--", "sh", "-ec", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as run:
        assert run.stdout
        if not run.stdout.readline():
            raise SystemExit("bench: the sandbox did not start")
        proxy = proxy_of(run)
        for row, kind, clients, unit in (("Connections per CPU-second", "tunnels", 64, 1), ("GiB per CPU-second", "bulk", 4, 2**30)):
            steps = {way: partial(take_turn, run, proxy, f"{kind} {way} {clients}") for way in ("Transparent", "CONNECT")}
            figures |= {(row, way): rate / unit for way, rate, _ in in_turns(seconds, steps)}
    without = sandboxes.COLD[:2] + ["--transparent", "off"] + sandboxes.COLD[2:]
    # A run pays for some of the tidying up after the one before, so each kind follows each kind.
    starts = sandboxes.milliseconds([partial(sandboxes.spawn, each) for each in (sandboxes.COLD, without, without, sandboxes.COLD)], 51)
    figures["A cold run, ms", "Transparent"] = (starts[0] + starts[3]) / 2
    figures["A cold run, ms", "CONNECT"] = (starts[1] + starts[2]) / 2
    return figures
