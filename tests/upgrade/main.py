"""`make` writes the fixtures with the program on the PATH, and `check` holds that program to them. `start` calls this."""

import json
import os
import shutil
import sys
import traceback

import support
from questions import ANY, TOPICS
from store import list_offered, store, write

FIXTURES = "/srv/test/fixtures"


def ask(topic):
    os.chdir(shutil.copytree(f"{FIXTURES}/stored", f"/srv/{topic.__name__}"))
    return json.loads(json.dumps(dict(topic())))


def differences(old, new, where):
    """A later release may add fields, and nothing else. Where a machine cannot measure something, that is null."""
    if old == ANY or (new is None and isinstance(old, dict) and set(map(str, old.values())) == {ANY}):
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old:
            yield from differences(old[key], new[key], f"{where}/{key}") if key in new else [f"{where}/{key} is gone"]
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new)):
            yield from differences(*pair, f"{where}/{index}")
    elif old != new:
        yield f"{where} was {json.dumps(old)}, and is {json.dumps(new)}"


def make():
    shutil.rmtree(FIXTURES, ignore_errors=True)
    os.mkdir("/srv/postern")
    os.chdir("/srv/postern")
    store()
    shutil.copytree("/srv/postern", f"{FIXTURES}/stored")
    write(f"{FIXTURES}/offered.txt", "\n".join(list_offered()) + "\n")
    for topic in TOPICS:
        lines = (f"{json.dumps(name)}: {json.dumps(answer)}" for name, answer in ask(topic).items())
        write(f"{FIXTURES}/answers/{topic.__name__}.json", "{\n" + ",\n".join(lines) + "\n}\n")


def check():
    problems = {}
    for topic in TOPICS:
        try:
            old = json.loads(support.read(f"{FIXTURES}/answers/{topic.__name__}.json"))
            problems[topic.__name__] = list(differences(old, ask(topic), topic.__name__))
        except Exception:
            problems[topic.__name__] = [traceback.format_exc()]
    offered = support.read(f"{FIXTURES}/offered.txt").splitlines()
    problems[f"all {len(offered)} commands, flags, routes and fields were used"] = [name for name in offered if name not in support.used]
    for title, found in problems.items():
        print("FAIL:" if found else "PASS:", title, *(f"\n  {line}" for line in found))
    failed = sum(map(bool, problems.values()))
    print(f"{len(problems) - failed} passed, {failed} failed")
    return failed != 0


sys.exit({"make": make, "check": check}[sys.argv[1]]())
