"""Run one of the repository's checks, and gather the reports that it wrote."""

import json
import math
import os
import re
import shutil
import sys
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from . import MB, JsonReply
from .pace import Pace
from .shell import Shell
from .tree import WorkTree

REPORT_LIMIT = 30 * MB


def check(
    tree: WorkTree,
    shell: Shell,
    command: str,
    cwd: str,
    seconds: float,
    env: dict[str, str],
    files: dict[str, str] | None = None,
    junit: str = "",
    restore: bool = False,
    patience: float = math.inf,
) -> JsonReply:
    """Run the command, and reply with its status, its output and its reports.

    `files` are written to the folder of reports first. New JUnit files in the tree whose paths
    match the pattern `junit` are reports too. With `restore`, tracked files are put back after.
    The command is stopped once a test has run for `patience` seconds.
    """
    shell.start_services()
    folder = shell.layout.root / "reports"  # Python's startup hook knows this path.
    folder.mkdir(exist_ok=True)
    watch = _ProgressWatch(folder, patience, seconds)
    try:
        _write_programs(folder, files or {})
        old_junit = _junit_files(tree, junit)
        result = shell.run(command, cwd, seconds, _filled_in(env, folder, shell), watch=watch.look)
        took = time.time() - watch.began
        new_junit = [file for file, _ in _junit_files(tree, junit) - old_junit]
        reports = _read_reports(folder, new_junit)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    if restore:
        tree.restore()
    return result._asdict() | {
        "reports": reports,
        "root": str(tree.work),
        "seconds": took,
        "stalled": watch.has_stalled,
        "out_of_time": watch.is_too_slow or (bool(result.stopped) and took >= seconds),
    }


class _ProgressWatch:
    """Follows the runners' reports, to stop a run that there is no use in waiting for."""

    def __init__(self, folder: Path, patience: float, seconds: float) -> None:
        self._folder = folder
        self._patience = patience
        self._seconds = seconds
        self.began = time.time()
        self._next_look = self.began
        self._paces: defaultdict[Path, Pace] = defaultdict(lambda: Pace(seconds, self.began))
        self.has_stalled = False
        self.is_too_slow = False

    def look(self) -> str:
        """The reason to stop the command, if there is one."""
        now = time.time()
        if now < self._next_look:
            return ""
        self._next_look = now + min(self._patience / 10, self._seconds / 50)
        for report in self._folder.glob("*.cases"):
            if Path("/proc", report.stem).exists():
                with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
                    self._read(report, now)
        if self.has_stalled:
            return f"Stopped as one test took over {self._patience:.0f} s."
        if self.is_too_slow:
            return f"Stopped early, as it would far exceed the time limit of {self._seconds:.0f} s."
        return ""

    def _read(self, report: Path, now: float) -> None:
        planned = 0
        latest = {}
        for line in map(json.loads, report.read_bytes().splitlines()):
            if line["outcome"] == "planned":
                planned += line["count"]
            else:
                latest[line.get("name"), line.get("file"), line.get("title")] = line["outcome"]
        quiet_seconds = now - report.stat().st_mtime
        if "started" in latest.values() and quiet_seconds > self._patience:
            self.has_stalled = True
        if planned and self._paces[report].is_too_slow(now, len(latest), planned, quiet_seconds):
            self.is_too_slow = True


def _write_programs(folder: Path, files: dict[str, str]) -> None:
    for name, content in files.items():
        file = folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content.replace("{python}", sys.executable))
        file.chmod(0o755)


def _filled_in(env: dict[str, str], reports: Path, shell: Shell) -> dict[str, str]:
    """The variables, with `{reports}` filled in, and each one's own name with its usual value."""
    filled = {}
    for name, value in env.items():
        usual = shell.layout.env.get(name, "")
        filled[name] = (
            value.replace("{reports}", str(reports)).replace(f"{{{name}}}", usual).strip(" :")
        )
    return filled


def _read_reports(folder: Path, others: list[Path]) -> dict[str, str]:
    reports = {}
    for file in [*folder.iterdir(), *others]:
        if file.is_file() and file.stat().st_size < REPORT_LIMIT:
            name = str(file).removeprefix(f"{folder}/")
            reports[name] = file.read_text(errors="replace")
    return reports


def _junit_files(tree: WorkTree, pattern: str) -> set[tuple[Path, int]]:
    """The untracked JUnit files whose paths match, each with the time of its last change."""
    if not pattern:
        return set()
    listing = tree.git("ls-files", "-oz", "-x", "node_modules", "--", "*.xml")
    found = set()
    for path in os.fsdecode(listing).split("\0"):
        file = tree.work / path
        if path and re.search(pattern, path) and _is_junit(file):
            found.add((file, file.stat().st_mtime_ns))
    return found


def _is_junit(file: Path) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        return b"<testsuite" in stream.read(8000)
