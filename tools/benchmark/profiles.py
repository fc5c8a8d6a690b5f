"""Where the processor's time goes, from perf's samples of the whole machine. It needs root."""
import re
import subprocess
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path

import proxies
import sandboxes
import servers

SAMPLES_A_SECOND = 2000
RUNS = 200


def place_of(frames: list[str]) -> str:
    """The system call or other entry to the kernel that a sample is in. The innermost frame comes first."""
    for frame in reversed(frames):
        if call := re.search(r" __(?:x64|arm64|se|do)_sys_(\w+)", frame):
            return call[1]
        if "page_fault" in frame:
            return "page faults"
    return "rest of the kernel" if frames and frames[0].strip().startswith("ffff") else "user code"


def profile(work: Path, title: str, unit: str, programs: str, load: Callable[[], int]) -> None:
    """`load` says how many of the thing it did."""
    data = work / "perf.data"
    with subprocess.Popen(f"perf record -q -a -g -e cpu-clock -F {SAMPLES_A_SECOND} -o {data} -- cat".split(), stdin=subprocess.PIPE):
        time.sleep(1)
        count = load()
    samples = subprocess.run(f"perf script -i {data} -F comm,ip,sym".split(), capture_output=True, text=True, check=True).stdout
    places: dict[str, Counter[str]] = {}
    for sample in samples.split("\n\n"):
        name, *frames = sample.strip("\n").split("\n")
        if program := re.match(programs, name.strip()):
            places.setdefault(program[0], Counter())[place_of(frames)] += 1
    each = {"ms": 1e3, "µs": 1e6}[unit] / SAMPLES_A_SECOND / count
    print(f"\n| {title} | CPU {unit} | Most of it in |\n| --- | --- | --- |")
    for name, counts in sorted(places.items(), key=lambda entry: -entry[1].total()):
        most = ", ".join(f"{place} {number * each:.2g}" for place, number in counts.most_common(8))
        print(f"| {name} | {counts.total() * each:.3g} | {most} |", flush=True)


def tunnels(seconds: int) -> int:
    with proxies.start_load("tunnels", 64, seconds) as load:
        return proxies.result_of(load)[0]


def runs(run: Callable[[], None]) -> int:
    sandboxes.milliseconds([run], RUNS)
    return RUNS


def profile_all(work: Path, seconds: int) -> None:
    with servers.postern(work) as server:
        proxies.warm_up(proxies.Contender(server))
        profile(work, "A tunnel", "µs", "postern", partial(tunnels, seconds))
    of_runs = partial(profile, work, unit="ms", programs="postern|bwrap|init|true|kworker")
    of_runs("Bare bubblewrap", load=partial(runs, partial(sandboxes.spawn, sandboxes.BARE)))
    of_runs("A cold run", load=partial(runs, partial(sandboxes.spawn, sandboxes.COLD)))
    with sandboxes.service(work, "--spares 0") as worker:
        of_runs("The worker, with no spare", load=partial(runs, partial(sandboxes.post, worker, "/sandbox/bin/true")))
