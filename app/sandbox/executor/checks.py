"""Run one of the repository's checks, and gather the reports that it wrote."""

import os
import re
import sys
import tempfile
from pathlib import Path

from . import MB, JsonReply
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
) -> JsonReply:
    """Run the command, and reply with its status, its output and its reports.

    `files` are written to the folder of reports first. New JUnit files in the tree whose paths
    match the pattern `junit` are reports too. With `restore`, tracked files are put back after.
    """
    shell.start_services()
    with tempfile.TemporaryDirectory(dir=shell.layout.tmp, ignore_cleanup_errors=True) as folder:
        _write_programs(Path(folder), files or {})
        old_junit = _junit_files(tree, junit)
        result = shell.run(command, cwd, seconds, _filled_in(env, folder, shell))
        new_junit = [file for file, _ in _junit_files(tree, junit) - old_junit]
        reports = _read_reports(folder, new_junit)
    if restore:
        tree.git("checkout-index", "-afq")
    return result._asdict() | {"reports": reports, "root": str(tree.work)}


def _write_programs(folder: Path, files: dict[str, str]) -> None:
    for name, content in files.items():
        file = folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content.replace("{python}", sys.executable))
        file.chmod(0o755)


def _filled_in(env: dict[str, str], reports: str, shell: Shell) -> dict[str, str]:
    """The variables, with the placeholders for what only the sandbox knows filled in."""
    path = shell.layout.env["PATH"]
    return {
        name: value.replace("{reports}", reports).replace("{PATH}", path)
        for name, value in env.items()
    }


def _read_reports(folder: str, others: list[Path]) -> dict[str, str]:
    reports = {}
    for file in [*Path(folder).iterdir(), *others]:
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
