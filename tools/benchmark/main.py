"""Takes the rounds in turn, and prints the medians as Markdown. tools/bench starts it on the sealed network."""
import argparse
import os
import platform
import statistics
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import growth
import idle
import inspection
import profiles
import projects
import proxies
import sandboxes
import servers
import sessions
import transparent
from proxies import Figures

PARTS = ["proxy", "list", "sandbox", "sessions", "project", "transparent", "inspection", "idle", "growth"]


def take_rounds(count: int, steps: list[Callable[[], Figures]]) -> list[Figures]:
    rounds = []
    for number in range(count):
        print(f"round {number + 1} of {count}", file=sys.stderr)
        rounds.append({cell: value for step in steps for cell, value in step().items()})
    return rounds


def median_of(rounds: list[Figures]) -> Figures:
    return {cell: statistics.median(each[cell] for each in rounds) for cell in rounds[0]}


def medians(count: int, steps: list[Callable[[], Figures]]) -> Figures:
    return median_of(take_rounds(count, steps))


def compare_proxies(rounds: list[Figures]) -> Figures:
    """Postern against the better of each group, round by round. Above 1, Postern is the better."""
    groups = {"Against the better peer": ["Squid", "Traffic Server"], "Against the relay": ["Relay"], "Against the other build": ["The other build"]}
    figures: Figures = {}
    for row in dict.fromkeys(row for row, _ in rounds[0]):
        for title, names in groups.items():
            if not all((row, name) in rounds[0] for name in ["Postern", *names]):
                continue
            power = 1 if "CPU-second" in row else -1
            ratios = [min((each[row, "Postern"] / each[row, name]) ** power for name in names) for each in rounds]
            figures |= {(row, title): statistics.median(ratios), (row, f"{title}, lowest"): min(ratios), (row, f"{title}, highest"): max(ratios)}
    return figures


def print_table(figures: Figures) -> None:
    columns = list(dict.fromkeys(column for _, column in figures))
    print("\n| | " + " | ".join(columns) + " |\n|" + " --- |" * (len(columns) + 1))
    for row in dict.fromkeys(row for row, _ in figures):
        values = [figures[row, column] for column in columns]
        print(f"| {row} | " + " | ".join(f"{value:,.0f}" if value >= 100 else f"{value:.3g}" for value in values) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser("tools/bench")
    parser.add_argument("work", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all. Or profile")
    parser.add_argument("--rounds", type=int, choices=range(1, 26), metavar="N", default=5)
    parser.add_argument("--seconds", type=int, choices=range(1, 61), metavar="N", default=3, help="of each load")
    parser.add_argument("--only", choices=proxies.CONTENDERS, action="append", help="leaves out the other proxies")
    parser.add_argument("--beside", metavar="PROGRAM", help="another build of postern, to measure as a further proxy, and on projects")
    given = parser.parse_args()
    parts = given.parts or PARTS
    if not set(parts) <= {*PARTS, "profile"}:
        parser.error(f"the parts are {', '.join(PARTS)} and profile")
    if "POSTERN_TESTNET" not in os.environ:
        parser.error("this runs only on the sealed network")

    model = Path("/proc/cpuinfo").read_text().partition("model name")[2].split("\n")[0].strip("\t: ")
    print(f"{os.cpu_count()} cores of {model or platform.machine()}, Linux {platform.release()}; medians of {given.rounds} rounds")
    with servers.origin(given.work):
        if "proxy" in parts:
            names = given.only or list(proxies.CONTENDERS)
            if given.beside:
                proxies.CONTENDERS["The other build"] = partial(servers.postern, program=given.beside)
                names.append("The other build")
            rounds = take_rounds(given.rounds, [partial(proxies.measure_proxies, given.work, names, given.seconds)])
            print_table(median_of(rounds))
            if ratios := compare_proxies(rounds):
                print_table(ratios)
        if "list" in parts:
            print_table(medians(given.rounds, [partial(proxies.measure_list, given.work, count, given.seconds) for count in (10, 1_000_000)]))
        if "sandbox" in parts:
            print_table(medians(given.rounds, [partial(sandboxes.measure_sandboxes, given.work)]))
        if "sessions" in parts:
            print_table(medians(given.rounds, [partial(sessions.measure_run, given.work)]))
            for measure in (sessions.measure_idle, sessions.measure_leftovers):
                print_table(measure(given.work))
        if "project" in parts:
            print_table(medians(given.rounds, [partial(projects.measure_projects, given.work, given.beside)]))
        if "transparent" in parts:
            print_table(medians(given.rounds, [partial(transparent.measure_transparent, given.work, given.seconds)]))
        if "inspection" in parts:
            print_table(medians(given.rounds, [partial(inspection.measure_requests, given.work, given.seconds)]))
            print_table(medians(given.rounds, [partial(inspection.measure_first_request, given.work)]))
        if "idle" in parts:
            print_table(medians(given.rounds, [partial(idle.measure_idle, given.work)]))
        if "growth" in parts:
            print_table(medians(given.rounds, [partial(growth.measure_growth, given.work)]))
        if "profile" in parts:
            profiles.profile_all(given.work, given.seconds)


main()
