"""What is measured of a proxy. Each function gives one round's figures, by row and column."""
import os
import subprocess
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

import servers
from servers import Server

Figures = dict[tuple[str, str], float]
CONTENDERS: dict[str, Callable[[Path], AbstractContextManager[Server]]] = {
    "Postern": servers.postern, "Squid": servers.squid, "Traffic Server": servers.traffic_server, "Relay": servers.relay}
IDLE_TUNNELS = 4000


def start_load(kind: str, clients: int, seconds: int, is_relay: bool = False) -> subprocess.Popen[str]:
    command = ["taskset", "--cpu-list", str(servers.LOAD_CORE), "load", kind, "relay" if is_relay else "proxy",
               f"127.0.0.1:{servers.PORT}", servers.HOST, str(clients), str(seconds)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def result_of(load: subprocess.Popen[str]) -> tuple[int, float, float]:
    """What it got done, and its 99th percentile and longest wait in milliseconds."""
    assert load.stdout
    words = load.stdout.readline().split()
    if not words:
        raise SystemExit("bench: the load failed")
    return int(words[0]), int(words[1]) / 1000, int(words[2]) / 1000


def per_cpu_second(server: Server, kind: str, clients: int, seconds: int, is_relay: bool = False) -> tuple[float, float]:
    before = server.cpu_seconds()
    with start_load(kind, clients, seconds, is_relay) as load:
        done, p99, _ = result_of(load)
    return done / (server.cpu_seconds() - before), p99


def await_proxy(is_relay: bool = False) -> None:
    servers.wait_until(lambda: servers.listens("127.0.0.1", servers.PORT), "the proxy")
    with start_load("tunnels", 1, 1, is_relay) as load:
        result_of(load)


def measure_proxy(work: Path, name: str, seconds: int) -> Figures:
    is_relay = name == "Relay"
    with CONTENDERS[name](work) as server:
        await_proxy(is_relay)
        before = server.kibibytes()  # First, since no proxy gives back all that a load has made it take.
        with start_load("idle", IDLE_TUNNELS, 60, is_relay) as load:
            held = result_of(load)[0]
            time.sleep(0.5)
            idle = (server.kibibytes() - before) / held
        time.sleep(0.5)
        tunnels, tunnels_p99 = per_cpu_second(server, "tunnels", 64, seconds, is_relay)
        requests, requests_p99 = per_cpu_second(server, "requests", 64, seconds, is_relay)
        moved = per_cpu_second(server, "bulk", 4, seconds, is_relay)[0]
    return {("Tunnels per CPU-second", name): tunnels, ("Keep-alive requests per CPU-second", name): requests,
            ("GiB through tunnels per CPU-second", name): moved / 2**30, ("Resident KiB per idle tunnel", name): idle,
            ("p99 of a tunnel, ms", name): tunnels_p99, ("p99 of a request, ms", name): requests_p99}


def many_rules(count: int) -> str:
    return "\n".join(servers.RULES + [f".host-{number}.team-{number % 997}.example.net" for number in range(count - len(servers.RULES))])


def measure_list(work: Path, count: int, seconds: int) -> Figures:
    column, rules, fresh = f"{count:,} rules", work / "list", work / "list.new"
    text = many_rules(count)
    rules.write_text(text)
    fresh.write_text(text + "\nadded.example.net")
    time.sleep(0.5)  # The proxy lets a file that has just changed settle.
    began = time.monotonic()
    with servers.postern(work, rules) as server:
        servers.await_message(work, "listening")
        loaded, peak = time.monotonic() - began, server.kibibytes("VmHWM")
        await_proxy()
        requests = per_cpu_second(server, "requests", 64, seconds)[0]
        with start_load("requests", 64, 10) as load:
            time.sleep(0.3)
            os.replace(fresh, rules)
            longest = result_of(load)[2]
        if b"reloaded" not in (work / "messages").read_bytes():
            raise SystemExit("bench: the list was not reloaded under load")
    return {("Start, ms", column): loaded * 1000, ("Peak resident MB at start", column): peak * 1024 / 1e6,
            ("Keep-alive requests per CPU-second", column): requests, ("Longest request across a reload, ms", column): longest}
