"""What is measured of a proxy. Each function gives one round's figures, by row and column."""
import contextlib
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import servers
from servers import Server

Figures = dict[tuple[str, str], float]
Starter = Callable[[Path, int], contextlib.AbstractContextManager[Server]]
CONTENDERS: dict[str, Starter] = {
    "Postern": servers.postern, "Squid": servers.squid, "Traffic Server": servers.traffic_server, "Relay": servers.relay}
RELAYS = ("Relay", "nginx")  # A client speaks to these as it would to the origin.
IDLE_TUNNELS = 4000
TURN = 0.5  # Seconds. A shared machine's speed drifts, so the programs that are compared take turns of this length.


@dataclass
class Contender:
    server: Server
    port: int = servers.PORT
    is_relay: bool = False


@dataclass
class Turn:
    done: int
    cpu_seconds: float
    p99: float = 0


def start_load(kind: str, clients: int, seconds: float, port: int = servers.PORT, is_relay: bool = False) -> subprocess.Popen[str]:
    command = ["taskset", "--cpu-list", str(servers.LOAD_CORE), "load", kind, "relay" if is_relay else "proxy",
               f"127.0.0.1:{port}", servers.HOST, str(clients), str(round(seconds * 1000))]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def result_of(load: subprocess.Popen[str]) -> tuple[int, float, float]:
    """What it got done, and its 99th percentile and longest wait in milliseconds."""
    assert load.stdout
    words = load.stdout.readline().split()
    if not words:
        raise SystemExit("bench: the load failed")
    return int(words[0]), int(words[1]) / 1000, int(words[2]) / 1000


def take_turn(contender: Contender, kind: str, clients: int, seconds: float = TURN) -> Turn:
    before = contender.server.cpu_seconds()
    with start_load(kind, clients, seconds, contender.port, contender.is_relay) as load:
        if kind.startswith("tls:") and load.stdout:
            load.stdout.readline()  # The load opens its connections first, so that no handshake is counted.
            before = contender.server.cpu_seconds()
        done, p99, _ = result_of(load)
        return Turn(done, contender.server.cpu_seconds() - before, p99)


def in_turns(seconds: int, steps: Mapping[str, Callable[[], Turn]]) -> Iterator[tuple[str, float, float]]:
    """The name of each, what it got done per CPU-second, and the median of its 99th percentiles."""
    rounds = [[step() for step in steps.values()] for _ in range(round(seconds / TURN))]
    for name, turns in zip(steps, zip(*rounds)):
        yield name, sum(turn.done for turn in turns) / sum(turn.cpu_seconds for turn in turns), statistics.median(turn.p99 for turn in turns)


@contextlib.contextmanager
def side_by_side(work: Path, starters: Mapping[str, Starter]) -> Iterator[dict[str, Contender]]:
    with contextlib.ExitStack() as running:
        contenders = {}
        for port, (name, start) in enumerate(starters.items(), servers.PORT):
            contenders[name] = Contender(running.enter_context(start(work, port)), port, name in RELAYS)
            servers.wait_until(partial(servers.listens, "127.0.0.1", port), name)
        yield contenders


def warm_up(contender: Contender) -> None:
    servers.wait_until(partial(servers.listens, "127.0.0.1", contender.port), "the proxy")
    take_turn(contender, "tunnels", 1)


def kibibytes_per_idle_tunnel(contender: Contender) -> float:
    warm_up(contender)
    before = contender.server.kibibytes()
    with start_load("idle", IDLE_TUNNELS, 60, contender.port, contender.is_relay) as load:
        held = result_of(load)[0]
        time.sleep(0.5)
        return (contender.server.kibibytes() - before) / held


def measure_proxies(work: Path, names: list[str], seconds: int) -> Figures:
    figures: Figures = {}
    with side_by_side(work, {name: CONTENDERS[name] for name in names}) as contenders:
        # First, since no proxy gives back all that a load has made it take.
        idle = {("Resident KiB per idle tunnel", name): kibibytes_per_idle_tunnel(each) for name, each in contenders.items()}
        time.sleep(0.5)
        for row, kind, clients, unit in (("Tunnels", "tunnels", 64, 1), ("Keep-alive requests", "requests", 64, 1), ("GiB through tunnels", "bulk", 4, 2**30)):
            for name, rate, p99 in in_turns(seconds, {name: partial(take_turn, each, kind, clients) for name, each in contenders.items()}):
                figures[f"{row} per CPU-second", name] = rate / unit
                if kind != "bulk":
                    figures[f"p99 of {kind}, ms", name] = p99
    return figures | idle


def many_rules(count: int) -> str:
    return "\n".join(servers.RULES + [f".host-{number}.team-{number % 997}.example.net" for number in range(count - len(servers.RULES))])


def measure_list(work: Path, count: int, seconds: int) -> Figures:
    column, rules, fresh = f"{count:,} rules", work / "list", work / "list.new"
    text = many_rules(count)
    rules.write_text(text)
    fresh.write_text(text + "\nadded.example.net")
    time.sleep(0.5)  # The proxy lets a file that has just changed settle.
    began = time.monotonic()
    with servers.postern(work, rules=rules) as server:
        servers.await_message(work, "listening")
        loaded, peak = time.monotonic() - began, server.kibibytes("VmHWM")
        warm_up(Contender(server))
        turn = take_turn(Contender(server), "requests", 64, seconds)
        with start_load("requests", 64, 10) as load:
            time.sleep(0.3)
            os.replace(fresh, rules)
            longest = result_of(load)[2]
        if b"reloaded" not in (work / "messages").read_bytes():
            raise SystemExit("bench: the list was not reloaded under load")
    return {("Start, ms", column): loaded * 1000, ("Peak resident MB at start", column): peak * 1024 / 1e6,
            ("Keep-alive requests per CPU-second", column): turn.done / turn.cpu_seconds, ("Longest request across a reload, ms", column): longest}
