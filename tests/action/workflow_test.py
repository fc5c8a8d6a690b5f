"""The YAML files, how the action gets its program, and the workflow from its first step to its last."""
import re
import shutil
import subprocess
import unittest

import yaml

from runner import CHECKOUT, POSTERN, Job, load

WORKFLOW = CHECKOUT / ".github/workflows/smoke.yml"

# A whole build takes too long for a test, and this machine's AppArmor is not ours to change.
STAND_INS = {"meson": ":", "ninja": f'cp {POSTERN} "$2/postern"', "apparmor_parser": ":", "sudo": 'exec "$@"'}


def make_runner(cache, restricts_namespaces):
    """A job with a /usr/local/bin of its own. The setting and the profile's folder are there for the installer alone."""
    job = Job(cache)
    for name in "stand-ins", "bin", "etc", "kernel":
        (job.home / name).mkdir()
    for name, body in STAND_INS.items():
        program = job.home / "stand-ins" / name
        program.write_text(f'#!/bin/sh\necho {name} "$@" >>{job.home}/calls\n{body}\n')
        program.chmod(0o755)
    (job.home / "calls").touch()
    (job.home / "etc/apparmor.d").mkdir()
    shutil.copy("/etc/os-release", job.home / "etc")
    (job.home / "kernel/apparmor_restrict_unprivileged_userns").write_text(f"{int(restricts_namespaces)}\n")
    job.variables["PATH"] = f"{job.home}/stand-ins:{job.variables['PATH']}"
    job.wrapper = ["unshare", "--user", "--map-current-user", "--mount", "--keep-caps", "sh", "-ec", f"""
        mount --bind {job.home}/bin /usr/local/bin
        if grep -q 'install" install' "$6"; then
          mount --bind {job.home}/etc /etc
          mount --bind {job.home}/kernel /proc/sys/kernel
        fi
        exec setpriv --inh-caps=-all --ambient-caps=-all "$@" """, "sh"]
    return job


def calls(job):
    return (job.home / "calls").read_text()


class Workflow(unittest.TestCase):
    def test_actionlint_finds_nothing(self):
        folder = shutil.copytree(CHECKOUT, Job().workspace / "checkout")
        subprocess.run(["git", "init", "--quiet", folder], check=True)
        # It reads an action's inputs but not its steps, so those are given to it as a workflow's.
        action = yaml.safe_load((folder / "action.yml").read_text())
        inputs = {name: {"type": "string", **about} for name, about in action["inputs"].items()}
        job = {"runs-on": "ubuntu-24.04", "steps": action["runs"]["steps"],
               "outputs": {name: about["value"] for name, about in action["outputs"].items()}}
        steps = folder / ".github/workflows/steps.yml"
        steps.write_text(yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}))

        def lint():
            return subprocess.run(["actionlint"], cwd=folder, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)

        linted = lint()
        self.assertEqual(linted.returncode, 0, linted.stdout)
        steps.write_text(steps.read_text().replace("inputs.allowlist", "inputs.misspelt"))
        self.assertIn("misspelt", lint().stdout)

    def test_no_expression_is_part_of_a_script(self):
        steps = load(CHECKOUT / "action.yml")["runs"]["steps"] + load(WORKFLOW)["jobs"]["egress"]["steps"]
        scripts = [step["run"] for step in steps if "run" in step]
        self.assertEqual((len(scripts), [script for script in scripts if "${{" in script]), (4, []))

    def test_the_workflow_builds_installs_and_makes_its_checks(self):
        workflow = load(WORKFLOW)
        self.assertEqual(workflow["on"], "pull_request")
        job = make_runner(Job().home, restricts_namespaces=True)
        self.assertEqual(job.run_steps(workflow["jobs"]["egress"]["steps"], {}, {}), 0, job.log)
        self.assertEqual(re.findall(r"^PASS: (\S+)", job.log, re.M), [f"P{n}" for n in range(5)] + [f"PP{n}" for n in range(6)])
        self.assertIn("11 passed, 0 failed", job.log)
        self.assertIn("The step succeeded", job.summary)
        self.assertIn("apparmor_parser --replace /etc/apparmor.d/postern", calls(job))
        self.assertEqual((job.home / "etc/apparmor.d/postern").read_text(), (CHECKOUT / "conf/apparmor/postern").read_text())

    def test_a_build_is_cached_until_its_source_changes(self):
        cache = Job().home
        folder = shutil.copytree(CHECKOUT, cache / "checkout")

        def builds():
            job = make_runner(cache, restricts_namespaces=False)
            self.assertEqual(job.run_action({"run": "exit 3"}, folder), 3, job.log)
            self.assertNotIn("apparmor", calls(job))
            return "ninja" in calls(job)

        self.assertEqual([builds(), builds()], [True, False])
        (folder / "new.cpp").touch()
        self.assertTrue(builds())

    def test_a_failed_build_runs_nothing(self):
        job = make_runner(Job().home, restricts_namespaces=False)
        (job.home / "stand-ins/ninja").write_text("#!/bin/sh\nexit 9\n")
        self.assertEqual(job.run_action({"run": "touch ran"}), 9, job.log)
        self.assertEqual(list(job.workspace.iterdir()), [])
