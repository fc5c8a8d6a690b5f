"""As much of GitHub's runner as action.yml and the workflow use. It fails on whatever it does not know."""
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import yaml

CHECKOUT = Path(__file__).parents[2]
POSTERN = shutil.which("postern")
COMMAND_FILES = ["GITHUB_STEP_SUMMARY", "GITHUB_OUTPUT", "GITHUB_ENV", "GITHUB_PATH", "GITHUB_STATE"]


def load(path):
    return yaml.load(path.read_text(), yaml.BaseLoader)


def evaluate(expression, context):
    """Names, quoted text, ==, !=, && and ||."""
    if "||" in expression:
        return next(filter(None, (evaluate(part, context) for part in expression.split("||"))), "")
    if "&&" in expression:
        return all(evaluate(part, context) for part in expression.split("&&"))
    if compared := re.fullmatch(r"(.*)([=!])=(.*)", expression):
        return (evaluate(compared[1], context) == evaluate(compared[3], context)) == (compared[2] == "=")
    word = expression.strip()
    if word.startswith("'"):
        return word[1:-1]
    return context.get(word, "") if word.startswith("steps.") else context[word]


def expand(text, context):
    return re.sub(r"\$\{\{(.*?)\}\}", lambda found: evaluate(found[1], context), text)


def obeyed_commands(output):
    """The names of the workflow commands in it, in both syntaxes, apart from those that stop-commands covers."""
    names, token = [], None
    for line in re.split(r"\r\n|\r|\n", output):
        found = re.match(r"\s*::([\w-]+)[^:]*::(.*)", line) or re.search(r"##\[([\w-]+)[^]]*\](.*)", line)
        if found and token:
            token = None if found[1] == token else token
        elif found and found[1] == "stop-commands":
            token = found[2]
        elif found:
            names.append(found[1])
    assert token is None, "the step has left workflow commands stopped"
    return names


class Job:
    """The folders of one job, and what its steps have produced. `cache` is a folder that outlasts it."""

    def __init__(self, cache=None):
        self.home = Path(tempfile.mkdtemp(dir=Path.home()))
        self.workspace, self.temp = self.home / "workspace", self.home / "_temp"
        for folder in self.workspace, self.temp:
            folder.mkdir()
        self.cache = cache
        self.wrapper = []  # A command that each script is run under.
        self.variables = {**os.environ, "GITHUB_WORKSPACE": str(self.workspace), "RUNNER_TEMP": str(self.temp)}
        self.on_line = lambda line, process: None
        self.log = self.summary = self.other_files = ""
        self.commands = []
        self.outputs = {}

    def run_script(self, script, variables):
        files = Path(tempfile.mkdtemp(prefix="_runner_file_commands", dir=self.temp))
        for name in COMMAND_FILES:
            (files / name).touch()
        (files / "script").write_text(script)
        with tempfile.TemporaryFile("w+") as errors, subprocess.Popen(
                [*self.wrapper, "/bin/bash", "--noprofile", "--norc", "-eo", "pipefail", files / "script"],
                cwd=self.workspace, env={**self.variables, **variables, **{name: str(files / name) for name in COMMAND_FILES}},
                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors, text=True) as process:
            output = ""
            for line in process.stdout:
                output += line
                self.on_line(line, process)
            status = process.wait()
            errors.seek(0)
            said = errors.read()
        # The two streams are read apart, so a command on standard error may come at any time.
        self.commands += obeyed_commands(output) + obeyed_commands(said)
        self.log += output + said
        self.summary += (files / "GITHUB_STEP_SUMMARY").read_text()
        self.other_files += "".join((files / name).read_text() for name in COMMAND_FILES[2:])
        return status, dict(line.split("=", 1) for line in (files / "GITHUB_OUTPUT").read_text().splitlines())

    def use_cache(self, uses, key, path):
        kept = self.cache / key
        if uses == "actions/cache/save@v4":
            shutil.copytree(path, kept)
            return {}
        assert uses == "actions/cache/restore@v4", uses
        if kept.exists():
            shutil.copytree(kept, path, dirs_exist_ok=True)
        return {"cache-hit": "true"} if kept.exists() else {}

    def run_steps(self, steps, context, variables):
        for step in steps:
            assert set(step) <= {"name", "id", "if", "uses", "with", "run", "shell", "env"}, step
            if not evaluate(step.get("if", "'always'"), context):
                continue
            given = {name: expand(value, context) for name, value in step.get("with", {}).items()}
            status, outputs = 0, {}
            if "run" in step:
                assert step["shell"] == "bash"
                own = {name: expand(value, context) for name, value in step.get("env", {}).items()}
                status, outputs = self.run_script(expand(step["run"], context), {**variables, **own})
            elif step["uses"] == "actions/checkout@v4":
                shutil.copytree(CHECKOUT, self.workspace, dirs_exist_ok=True)
            elif step["uses"] == "./":
                status = self.run_action(given, self.workspace)
            else:
                outputs = self.use_cache(step["uses"], **given)
            context.update({f"steps.{step.get('id')}.outputs.{name}": value for name, value in outputs.items()})
            if status != 0:
                return status
        return 0

    def run_action(self, inputs, folder=CHECKOUT):
        action = load(folder / "action.yml")
        assert set(inputs) <= set(action["inputs"]), inputs
        context = {f"inputs.{name}": inputs.get(name, about.get("default", "")) for name, about in action["inputs"].items()}
        status = self.run_steps(action["runs"]["steps"], context, {"GITHUB_ACTION_PATH": str(folder)})
        self.outputs = {name: expand(about["value"], context) for name, about in action["outputs"].items()}
        return status

    def step(self, run, folder=CHECKOUT, **inputs):
        """The action, with the program under test."""
        return self.run_action({"run": run, "postern": POSTERN, **{name.replace("_", "-"): value for name, value in inputs.items()}},
                               folder)
