"""Learn which files set-up rests on, and build the project again for a tree in which they differ.

Nothing is guessed from the commands. A file's access time shows that a step has read it. The last
steps, if they use no network and write only in the tree, are builds: they can be run again offline,
on code that must never have a network.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from .layout import Layout
from .shell import Shell, ShellResult
from .tree import WorkTree

BUILD_SECONDS = 240  # For all of a sandbox's builds.
LONGEST_BUILD_SECONDS = 100  # A longer step stays part of the install.

# An install that a cache in the home serves looks like a build, but no sandbox has that cache.
_INSTALLS = re.compile(r"\b(install|ci|sync|fetch|restore|(p?npm|bun) i)\b|\byarn *($|-|&)")
_SCRIPT_SOURCE = re.compile(r"\.([cm]?[jt]sx?|vue|svelte)$")
_RECORD = "builds.json"
_CACHE = ".frankie-build-cache"


class StepWatch:
    """Runs set-up's steps, and notes what each of them reads and does."""

    def __init__(self, tree: WorkTree, shell: Shell) -> None:
        self._tree = tree
        self._shell = shell
        self._blobs = _blobs(tree)
        self._steps: list[dict[str, Any]] = []
        self._project_builds: list[dict[str, Any]] = []
        # Git reads a file again unless it is older than the index, and seems untouched.
        tree.git("config", "core.trustctime", "false")
        self._mark_unread(list(self._blobs), modified=time.time() - 60)
        tree.git("update-index", "-q", "--refresh", ok=(0, 1))
        self._mark_unread(list(self._blobs))
        self._sees_reads = _records_reads(shell.layout.tmp)

    def run(self, step: dict[str, Any], seconds: float, env: dict[str, str]) -> ShellResult:
        layout = self._shell.layout
        marker = layout.tmp / ".step-began"
        marker.touch()
        time.sleep(0.011)  # File times move in ticks, and the step must not share the marker's.
        began = time.monotonic()
        connections = _connections()
        present = self._untracked()
        result = self._shell.run(step["command"], step["cwd"], seconds, env)
        if result.exit:
            return result

        inputs = self._files_read()
        self._mark_unread(inputs)
        is_offline = connections is not None and connections == _connections()
        is_quick = time.monotonic() - began < LONGEST_BUILD_SECONDS
        is_contained = is_offline and not _has_newer(layout.installed, marker)
        self._steps.append(
            {
                "command": step["command"],
                "cwd": step["cwd"],
                "inputs": inputs,
                "outputs": sorted(self._untracked() - present),
                "is_build": is_contained and is_quick and not _INSTALLS.search(step["command"]),
            }
        )
        return result

    def find_project_builds(self, seconds: float, env: dict[str, str]) -> None:
        """Note how to build again what a package manager built of the project as it installed."""
        read = set()
        for step in self._split()[0]:
            read.update(step["inputs"])
        if any(map(_SCRIPT_SOURCE.search, read)) and _has_prepare_script(self._tree.work):
            # Running it alone shows what it reads, and whether it can do without a network.
            result = self.run({"command": "npm run prepare", "cwd": "."}, seconds, env)
            trial = None if result.exit else self._steps.pop()
            if trial and trial["is_build"]:
                self._project_builds.append(trial)
        for command in _extension_builds(self._tree, self._shell.layout):
            # This fetches what the build needs into a cache that stays with the tree.
            if not self._shell.run(command, ".", seconds, env).exit:
                inputs = self._files_read()
                self._project_builds.append({"command": command, "cwd": ".", "inputs": inputs})

    def finish(self) -> list[str] | None:
        """Keep the builds with the environment. Returns the files that the rest of it rests on.

        Returns None on a file system that does not record reads.
        """
        if not self._sees_reads:
            return None
        installs, builds = self._split()
        builds = [*self._project_builds, *builds]
        if any(build["inputs"] for build in builds):
            record = {"blobs": self._blobs, "builds": builds}
            (self._shell.layout.installed / _RECORD).write_text(json.dumps(record))
        # What is read within a submodule cannot be seen here.
        inputs = {path for path in self._blobs if (self._tree.work / path / ".git").exists()}
        for step in installs:
            inputs.update(step["inputs"])
        return sorted(inputs)

    def _split(self) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
        """The installs, and the builds after them. An install may rest on any step before it."""
        count = len(self._steps)
        while count and self._steps[count - 1]["is_build"]:
            count -= 1
        return self._steps[:count], self._steps[count:]

    def _files_read(self) -> list[str]:
        read = []
        for path in self._blobs:
            try:
                was_read = (self._tree.work / path).lstat().st_atime > 0
            except OSError:
                was_read = True  # The step has moved or deleted it.
            if was_read:
                read.append(path)
        return read

    def _mark_unread(self, paths: list[str], modified: float | None = None) -> None:
        for path in paths:
            file = self._tree.work / path
            with suppress(OSError):
                mtime = int(modified * 1e9) if modified else file.lstat().st_mtime_ns
                os.utime(file, ns=(0, mtime), follow_symlinks=False)

    def _untracked(self) -> set[str]:
        listing = self._tree.git("ls-files", "-oz", "--directory")
        return set(filter(None, os.fsdecode(listing).split("\0")))


def build_for_tree(tree: WorkTree, shell: Shell) -> str:
    """Run the builds whose inputs differ in this tree, and all later ones. Returns any failure."""
    file = shell.layout.installed / _RECORD
    if not file.is_file():
        return ""
    record = json.loads(file.read_text())
    blobs = _blobs(tree)
    builds = list(record["builds"])
    while builds and not _is_stale(builds[0]["inputs"], record["blobs"], blobs):
        del builds[0]
    for build in builds:  # As in set-up, a step finds nothing of what it made before.
        for output in build.get("outputs", ()):
            _remove_untracked(tree.work, output, blobs)
    deadline = time.monotonic() + BUILD_SECONDS
    for build in builds:
        result = shell.run(build["command"], build["cwd"], deadline - time.monotonic(), {})
        if result.exit:
            said = f"{result.output[-6000:]}\n{result.stopped}".strip()
            return f"Building the project failed.\n$ {build['command']}\n{said}"
    return ""


def _is_stale(inputs: list[str], built_from: dict[str, str], now: dict[str, str]) -> bool:
    """Whether an input has changed, or a file of its kind has come, which a glob may find."""
    if any(now.get(path) != built_from[path] for path in inputs):
        return True
    suffixes = {Path(path).suffix for path in inputs}
    return any(Path(path).suffix in suffixes for path in now.keys() - built_from.keys())


def _remove_untracked(work: Path, output: str, tracked: dict[str, str]) -> None:
    if any(path.startswith(output) for path in tracked):
        return
    path = work / output
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def _has_prepare_script(work: Path) -> bool:
    """Whether this is a Node project that installing builds."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        return "prepare" in json.loads((work / "package.json").read_bytes())["scripts"]
    return False


def _extension_builds(tree: WorkTree, layout: Layout) -> list[str]:
    """Commands that compile, in place, the extensions of the tree's editable Python projects."""
    compiled = tree.git("ls-files", "-o", "-x", "node_modules", "-x", "site-packages", "--", "*.so")
    if not compiled:
        return []
    commands = []
    for record in layout.installed.glob("venv/lib/*/site-packages/*.dist-info/direct_url.json"):
        url = json.loads(record.read_text())["url"]
        if f"{url}/".startswith(f"{layout.work.as_uri()}/"):
            options = f'--no-deps --reinstall --cache-dir {_CACHE} --target "$(mktemp -d)"'
            commands.append(f"uv pip install -q {options} -e {shlex.quote(url)}")
    return commands


def _blobs(tree: WorkTree) -> dict[str, str]:
    blobs = {}
    for entry in filter(None, os.fsdecode(tree.git("ls-files", "-sz")).split("\0")):
        about, _, path = entry.partition("\t")
        blobs[path] = about.split()[1]
    return blobs


def _records_reads(folder: Path) -> bool:
    probe = folder / ".read-probe"
    probe.write_text("probe")
    os.utime(probe, (0, time.time()))
    probe.read_text()
    return probe.stat().st_atime > 0


def _connections() -> int | None:
    """How many TCP connections have been opened from here, if the kernel tells."""
    with suppress(OSError, ValueError):
        lines = Path("/proc/net/snmp").read_text().splitlines()
        names, counts = [line.split() for line in lines if line.startswith("Tcp:")]
        return int(counts[names.index("ActiveOpens")])
    return None


def _has_newer(folder: Path, marker: Path) -> bool:
    search = ["find", str(folder), "-cnewer", str(marker), "-print", "-quit"]
    done = subprocess.run(search, capture_output=True)
    return bool(done.returncode or done.stdout)
