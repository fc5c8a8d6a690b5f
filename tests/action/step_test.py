"""A step under the action: its status, its summary, and what it cannot do to the runner."""
import json
import os
import re
import shutil
import signal
import subprocess
import unittest
from pathlib import Path

from runner import CHECKOUT, POSTERN, Job, obeyed_commands


def arrivals(text):
    return Path(os.environ["POSTERN_TESTNET"], "arrivals").read_text().count(text)


class Step(unittest.TestCase):
    def setUp(self):
        self.job = Job()

    def exits(self, status, run, **inputs):
        self.assertEqual(self.job.step(run, **inputs), status, self.job.log)

    def is_not_run(self, message, **inputs):
        self.job.log = self.job.summary = ""
        self.exits(125, "touch ran", **inputs)
        self.assertIn(message, self.job.log)
        self.assertRegex(self.job.summary, "was not run|status 125")
        self.assertFalse((self.job.workspace / "ran").exists())

    def test_summary_has_the_allowed_and_the_refused_request(self):
        (self.job.workspace / "list").write_text("idle.example.test\n")
        self.exits(0, "curl -fsS http://wanted.example.test >page\ncurl -fsS http://other.example.test || true",
                   allow="# The origin.\r\n\r\n  wanted.example.test \r\n", allowlist="list")
        self.assertEqual((self.job.workspace / "page").read_text(), "hello from wanted.example.test\n")
        self.assertEqual((arrivals("GET wanted.example.test"), arrivals("other.example.test")), (1, 0))
        for piece in ["**The step succeeded.**", "| `wanted.example.test:80` | 1 |", "| `other.example.test:80` | 1 | `not_listed` |",
                      "```text\nother.example.test\n```", "| `idle.example.test` | `list:1` |"]:
            self.assertIn(piece, self.job.summary)
        self.assertEqual(json.loads(Path(self.job.outputs["result"]).read_text())["outcome"], "exited")
        self.assertEqual(len(Path(self.job.outputs["audit-log"]).read_text().splitlines()), 2)

    def test_a_failed_step_keeps_its_status_and_has_a_summary(self):
        self.exits(22, "curl -fsS http://other.example.test | cat\ntouch went-on")
        self.assertIn("failed with status 22", self.job.summary)
        self.assertIn("`other.example.test:80`", self.job.summary)
        self.assertFalse((self.job.workspace / "went-on").exists())

    def test_a_refusal_or_a_deadline_can_fail_the_step(self):
        self.exits(125, "curl -s http://other.example.test", fail_on_refusal="true")
        self.assertIn("request_refused", self.job.log)
        self.exits(124, "sleep 600", options="--timeout=200ms")

    def test_a_cancelled_step_ends_the_workload_and_has_a_summary(self):
        self.job.on_line = lambda line, process: line == "waiting\n" and process.send_signal(signal.SIGINT)
        self.exits(143, "curl -so /dev/null http://other.example.test; echo waiting; exec sleep 600")
        self.assertIn("`other.example.test:80`", self.job.summary)
        self.assertEqual(json.loads(Path(self.job.outputs["result"]).read_text())["outcome"], "cancelled")

    def test_only_named_variables_enter(self):
        self.job.variables.update(NAMED="two\nlines", ACTIONS_RUNTIME_TOKEN="private")
        self.exits(0, "env -0 >seen", env="NAMED")
        seen = dict(each.split("=", 1) for each in (self.job.workspace / "seen").read_text().split("\0") if each)
        self.assertEqual((seen["NAMED"], seen["CI"]), ("two\nlines", "true"))
        self.assertEqual([name for name in seen if re.match("GITHUB|ACTIONS|RUNNER|POSTERN_ACTION", name)], [])

    def test_inputs_stay_data(self):
        planted = self.job.home / "planted"
        text = f"\"'; touch {planted}; $(touch {planted}) `touch {planted}`\n::error::injected"
        for name in "allow", "allowlist", "config", "env", "options", "fail_on_refusal", "postern":
            self.is_not_run("ostern", **{name: text})
        self.assertEqual(self.job.commands, ["error"] * 4)  # The action's own.
        self.assertNotIn("injected", self.job.summary)
        self.exits(0, f"touch {planted}")  # The sandbox has a /var/tmp of its own.
        self.assertFalse(planted.exists())

    def test_without_a_sandbox_nothing_runs(self):
        self.is_not_run("proxy_only_unavailable", options="--bwrap=/bin/false")
        self.is_not_run('"postern" must be the path', postern="/missing/postern")
        self.is_not_run('input "options"', options="--\ntouch")
        self.is_not_run('input "options"', options="--help")
        self.is_not_run("more than once", options="--audit=/dev/null")
        self.assertEqual(self.job.step(" \n"), 125)
        self.exits(0, "touch ran")
        self.assertTrue((self.job.workspace / "ran").exists())

    def test_the_workload_cannot_write_command_files_or_the_audit_log(self):
        script = f"""shopt -s nullglob
            for file in {self.job.temp}/*/* {self.job.workspace}/control; do echo FORGED=1 >>"$file" || true; done"""
        self.exits(0, script)
        self.assertEqual((self.job.workspace / "control").read_text(), "FORGED=1\n")
        self.assertNotIn("FORGED", self.job.summary + self.job.other_files + Path(self.job.outputs["audit-log"]).read_text())

    def test_a_share_that_shows_them_is_refused(self):
        self.is_not_run("must stay the runner's", options=f"--rw={self.job.temp}")
        (self.job.home / "ci.toml").write_text('rw = ["_temp"]\n')
        self.is_not_run("must stay the runner's", config=str(self.job.home / "ci.toml"))

    def test_workflow_commands_in_its_output_are_not_obeyed(self):
        lines = "::set-output name=a::b\n  ::add-mask::x\nsaid ##[error]forged\n"
        self.assertEqual(obeyed_commands(lines), ["set-output", "add-mask", "error"])
        (self.job.workspace / "lines").write_text(lines)
        self.exits(0, "cat lines; cat lines >&2; cat /proc/[0-9]*/{environ,cmdline} >seen 2>&1 || true; printf unfinished")
        self.assertEqual((self.job.log.count(lines), self.job.commands), (2, []))
        token = re.search("::stop-commands::(.{32,})", self.job.log)[1]
        self.assertNotIn(token.encode(), (self.job.workspace / "seen").read_bytes())
        self.exits(0, "true")
        self.assertEqual(self.job.log.count(token), 2)

    def test_nothing_that_the_workload_leaves_runs_afterwards(self):
        planted = self.job.home / "planted"
        self.job.variables["PATH"] = f"{self.job.workspace}/bin:{os.environ['PATH']}"
        self.exits(0, f"mkdir bin; printf '#!/bin/sh\\n: >{planted}' >bin/cat; chmod +x bin/cat")
        self.assertFalse(planted.exists())
        subprocess.run(["cat"], env=self.job.variables, check=True)
        self.assertTrue(planted.exists())
        self.is_not_run("could replace", postern=shutil.copy(POSTERN, self.job.workspace))

    def test_an_action_or_a_list_in_the_workspace_cannot_be_changed(self):
        folder = shutil.copytree(CHECKOUT, self.job.workspace / "vendor/postern")
        (self.job.workspace / "ci").mkdir()
        (self.job.workspace / "ci/list").write_text("idle.example.test\n")
        attempts = ["echo >>vendor/postern/tools/action/run", "mv vendor/postern vendor/old", "mv vendor old",
                    "echo forged.test >ci/list", "mv ci moved", "touch vendor/control"]
        self.exits(0, "\n".join(f"if {attempt}; then echo {index} >>worked; fi" for index, attempt in enumerate(attempts)),
                   folder=folder, allowlist="ci/list")
        self.assertEqual((self.job.workspace / "worked").read_text(), "5\n")
        self.assertIn("`idle.example.test`", self.job.summary)

    def test_a_path_stays_text_in_the_rendered_summary(self):
        paths = ["/<img/src=x>", "/a`|b\\|`[c](http://d.test)", "/www.e.test/@f/**g**"]
        (self.job.workspace / "paths").write_text("\n".join(paths) + "\n")
        self.exits(0, 'while read -r path; do curl -gs -X PUT -o /dev/null "https://example.test$path"; done <paths',
                   allow="GET example.test", options="--audit-paths")
        page = subprocess.run(["cmark-gfm", "--unsafe", "-e", "table", "-e", "autolink", "-e", "strikethrough"],
                              input=self.job.summary, text=True, capture_output=True, check=True).stdout
        self.assertLessEqual(set(re.findall(r"<(\w+)", page)),
                             {"p", "strong", "h2", "h3", "table", "thead", "tbody", "tr", "th", "td", "code", "pre"})
        self.assertEqual(page.count("<strong>"), 1)
        self.assertEqual(len(re.findall("<td><code>PUT example.test:443/[^<]*</code></td>\n<td[^>]*>1</td>", page)), 3, page)
