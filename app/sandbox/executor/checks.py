"""Run one of the repository's checks, and gather the reports that it wrote."""

import os
import re
import sys
import tempfile
from pathlib import Path

from . import MB, Answer
from .shell import Shell
from .tree import Tree


def check(
    tree: Tree,
    shell: Shell,
    command: str,
    cwd: str,
    seconds: float,
    env: dict[str, str],
    files: dict[str, str] | None = None,
    junit: str = "",
    restore: bool = False,
) -> Answer:
    """`files` go in the folder of reports first. New JUnit files in the tree that match `junit` are reports too."""
    shell.start_services()
    with tempfile.TemporaryDirectory(dir=shell.place.tmp, ignore_cleanup_errors=True) as reports:
        for name, content in (files or {}).items():
            (file := Path(reports, name)).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(content.replace("{python}", sys.executable))
            file.chmod(0o755)
        old = _junit_files(tree, junit)
        env = {
            k: v.replace("{reports}", reports).replace("{PATH}", shell.place.env["PATH"])
            for k, v in env.items()
        }
        ran = shell.run(command, cwd, seconds, env)
        found = [*Path(reports).iterdir(), *(file for file, _ in _junit_files(tree, junit) - old)]
        kept = {
            str(f): f.read_text(errors="replace")
            for f in found
            if f.is_file() and f.stat().st_size < 30 * MB
        }
    if restore:
        tree.git("checkout-index", "-afq")
    named = {name.removeprefix(f"{reports}/"): text for name, text in kept.items()}
    return ran._asdict() | {"reports": named, "root": str(tree.work)}


def _junit_files(tree: Tree, pattern: str) -> set[tuple[Path, int]]:
    listing = tree.git("ls-files", "-oz", "-x", "node_modules", "--", "*.xml") if pattern else b""
    files = [
        tree.work / path
        for path in os.fsdecode(listing).split("\0")
        if path and re.search(pattern, path)
    ]
    return {
        (file, file.stat().st_mtime_ns)
        for file in files
        if file.is_file() and b"<testsuite" in _start(file)
    }


def _start(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(8000)
