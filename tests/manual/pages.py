"""Reads the README and the manual. Each check prints the faults that it finds, and fails if there is one.

    pages.py split FOLDER    writes each code block to FOLDER/PAGE/LINE.LANGUAGE
    pages.py links           each relative link and anchor resolves, and the README links to each page
    pages.py flags           each command and flag that a page names exists
"""
import functools
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

TOP = Path(__file__).resolve().parents[2]
README = TOP / "README.md"
PAGES = [README, *sorted(TOP.glob("docs/*.md"))]
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z0-9-]*")
# `postern` where it is a command, and not a folder, a namespace or a user. Its words end at the workload's command.
CALL = re.compile(r"""(?:^|[;|&(]|\$ |-- |\}"|\)")\s*postern +([a-z][^\n;|&#]*?)(?= -- |[\n;|&#]|$)""", re.M)
OTHER_PROGRAMS_FLAGS = {
    "a placeholder": "--name",
    "apparmor_parser": "--replace",
    "bwrap": "--unshare-all",
    "claude": "--dangerously-skip-permissions",
    "codex": "--dangerously-bypass-approvals-and-sandbox",
    "cosign": "--insecure-ignore-tlog --signature --type",
    "curl": "--cacert --fail-with-body --retry --retry-connrefused --retry-delay",
    "docker": "--detach --rm --security-opt",
    "dpkg-buildpackage": "--build --no-sign",
    "git": "--remote --shared",
    "http.server": "--bind",
    "jq": "--arg",
    "kubectl": "--cert --dry-run --for --from-file --kustomize --server-side",
    "meson": "--test-args",
    "pacman": "--needed",
    "sandbox-init": "--connect",
    "setpriv": "--ambient-caps --clear-groups --inh-caps --regid --reuid",
    "systemctl": "--now",
    "systemd-tmpfiles": "--create",
    "tools/bench": "--beside --rounds --seconds",
}


@functools.cache
def tokens(page):
    """Each token of the page, with the line that its paragraph, row or block begins on."""
    found, line = [], 0
    for token in MarkdownIt("commonmark").enable("table").parse(page.read_text()):
        line = token.map[0] + 1 if token.map else line
        found += [(line, each) for each in (token, *(token.children or []))]
    return found


def anchors(page):
    """As GitHub makes them."""
    found = set()
    for (_, opening), (_, heading) in zip(tokens(page), tokens(page)[1:]):
        if opening.type == "heading_open":
            text = "".join(part.content for part in heading.children)
            found.add(re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-"))
    return found


@functools.cache
def help_of(*command):
    answer = subprocess.run(["postern", *command, "--help"], capture_output=True, text=True)
    return answer.stdout if answer.returncode == 0 else ""


def actions_of(command):
    """Such as `keygen`, for `grant`."""
    return re.findall(rf"^(?:Usage:)? +postern {command} ([a-z]+)\b", help_of(command), re.M)


def flags_of(*command):
    return {"--help", *re.findall(r"^  (--[a-z0-9-]+)", help_of(*command), re.M)}


def split(folder):
    for page in PAGES:
        for line, token in tokens(page):
            if token.type in ("fence", "code_block"):
                block = Path(folder, page.name, f"{line}.{token.info or 'text'}")
                block.parent.mkdir(parents=True, exist_ok=True)
                block.write_text(token.content)
    return []


def links():
    unlisted = set(PAGES) - {README}
    for page in PAGES:
        for line, token in tokens(page):
            link = token.attrs.get("href") or token.attrs.get("src")
            if not link or (parts := urlsplit(link)).scheme:
                continue
            target = (page.parent / unquote(parts.path)).resolve() if parts.path else page
            if not target.exists() or not target.is_relative_to(TOP):
                yield f"{page.name}:{line}: {link} leads to no file"
            elif parts.fragment and parts.fragment not in anchors(target):
                yield f"{page.name}:{line}: {link} leads to no heading"
            if page == README:
                unlisted.discard(target)
    yield from (f"README.md has no link to {page.name}" for page in sorted(unlisted))


def faults_of_call(words, commands):
    command = words[:1]
    if words[0] not in commands:
        yield f"there is no `postern {words[0]}`"
        return
    if actions_of(words[0]) and len(words) > 1 and not FLAG.match(words[1]):
        command = words[:2]
        if words[1] not in actions_of(words[0]):
            yield f"there is no `postern {' '.join(command)}`"
    for flag in sorted(set(FLAG.findall(" ".join(words))) - flags_of(*command)):
        yield f"`postern {' '.join(command)}` has no {flag}"


def flags():
    commands = re.findall(r"^  ([a-z]+) ", help_of(), re.M)
    known = {"--version", *" ".join(OTHER_PROGRAMS_FLAGS.values()).split()}
    for command in commands:
        known.update(flags_of(command), *(flags_of(command, action) for action in actions_of(command)))
    for page in PAGES:
        for line, token in tokens(page):
            if token.type not in ("text", "code_inline", "fence", "code_block"):
                continue
            faults = [f"no command has {flag}" for flag in sorted(set(FLAG.findall(token.content)) - known)]
            if token.type != "text":
                for call in CALL.findall(token.content.replace("\\\n", " ")):
                    faults += faults_of_call(call.split(), commands)
            yield from (f"{page.name}:{line}: {fault}" for fault in faults)


sys.exit("\n".join({"split": split, "links": links, "flags": flags}[sys.argv[1]](*sys.argv[2:])) or 0)
