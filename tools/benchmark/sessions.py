"""What a run in a session costs beside bare bubblewrap, what idle sessions cost, and what is left afterwards."""
import http.client
import json
import os
import statistics
import time
from functools import partial
from pathlib import Path

import servers
from proxies import Figures
from sandboxes import BARE, TOKEN, milliseconds, service, spawn

IDLE = 500


def call(worker: http.client.HTTPConnection, method: str, path: str, **fields: object) -> dict[str, object]:
    worker.request(method, path, json.dumps(fields) if fields else None, {"Authorization": "Bearer " + TOKEN})
    answer: dict[str, object] = json.load(worker.getresponse())
    if "error" in answer or answer.get("exitCode", 0) != 0:
        raise SystemExit(f"bench: the worker said {answer}")
    return answer


def open_session(worker: http.client.HTTPConnection) -> str:
    return str(call(worker, "POST", "/v1/sessions", network="proxy-only", allow=[servers.HOST])["id"])


def run_true(worker: http.client.HTTPConnection, session: str) -> None:
    call(worker, "POST", "/v1/runs", capability="exec_argv", argv=["/sandbox/bin/true"], session=session)


def family(process: int) -> list[int]:
    children = [int(child) for task in Path(f"/proc/{process}/task").iterdir() for child in (task / "children").read_text().split()]
    return [process] + [member for child in children for member in family(child)]


def posterns() -> list[int]:
    """The supervisor, the worker, and all that they have started."""
    own = [each for each in family(os.getpid()) if Path(f"/proc/{each}/cmdline").read_bytes().split(b"\0")[1:2] in ([b"supervisor"], [b"worker"])]
    return sorted({member for each in own for member in family(each)})


def kibibytes(file: str, *fields: str) -> int:
    return sum(int(line.split()[1]) for line in Path(file).read_text().splitlines() if line.split(":")[0] in fields)


def machine_megabytes() -> float:
    """All that the kernel cannot give back: processes, files in tmpfs, and its own objects."""
    return kibibytes("/proc/meminfo", "AnonPages", "Shmem", "Slab", "KernelStack", "PageTables", "Percpu") * 1024 / 1e6


def processor_milliseconds() -> float:
    return sum(time.clock_gettime((~each << 3) | 2) for each in posterns()) * 1000


def holdings() -> dict[str, float]:
    time.sleep(3)  # Results are kept for a second, and swept each second.
    processes = posterns()
    return {"Processes": len(processes),
            "Threads": sum(len(os.listdir(f"/proc/{each}/task")) for each in processes),
            "Descriptors": sum(len(os.listdir(f"/proc/{each}/fd")) for each in processes),
            "Memory, MB": sum(kibibytes(f"/proc/{each}/status", "RssAnon") for each in processes) * 1024 / 1e6}


def measure_run(work: Path) -> Figures:
    with service(work) as worker:
        run = partial(run_true, worker, open_session(worker))
        turns = [milliseconds([run], 100, 0) + milliseconds([partial(spawn, BARE)], 20, 0) for _ in range(10)]
    ours, theirs = statistics.median(turn[0] for turn in turns), statistics.median(turn[1] for turn in turns)
    row = "A run of `true` in a session, back to back"
    return {(row, "Postern, ms"): ours, (row, "Bare bubblewrap, ms"): theirs, (row, "Ratio"): ours / theirs}


def measure_idle(work: Path) -> Figures:
    figures: Figures = {}
    first = None
    with service(work, "--spares 0") as worker:
        for row, count in (("One idle session", 1), (f"{IDLE} more", IDLE)):
            for _ in range(count):
                run_true(worker, open_session(worker))
            time.sleep(3)
            megabytes, began = machine_megabytes(), processor_milliseconds()
            first = first or megabytes
            time.sleep(10)
            figures[row, "Processor time in 10 s, ms"] = processor_milliseconds() - began
            figures[row, "More memory for each, MB"] = (megabytes - first) / IDLE
    return figures


def measure_leftovers(work: Path) -> Figures:
    figures: Figures = {}
    with service(work, "--spares 0 --keep-results 1s") as worker:
        for row, count in (("After 10 sessions of 10 runs", 10), ("After 1,000 more", 1000), ("After another 1,000", 1000)):
            for _ in range(count):
                session = open_session(worker)
                for _ in range(10):
                    run_true(worker, session)
                call(worker, "DELETE", "/v1/sessions/" + session)
            figures |= {(row, column): value for column, value in holdings().items()}
    return figures
