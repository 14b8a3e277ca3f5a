"""A folder on disk as a mapping from path to content."""

import os
import re
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

from pipeline.errors import UserError

_NOT_SOURCE = {".git", "node_modules", "__pycache__", ".tox", ".nox"}


class WorkingTree(Mapping[str, bytes]):
    """Leaves out what git ignores. Files are read when they are asked for."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._paths = dict.fromkeys(
            path for path in _known_to_git(root) or _walk(root) if (root / path).is_file()
        )

    def __getitem__(self, path: str) -> bytes:
        if path not in self._paths:
            raise KeyError(path)
        try:
            return (self._root / path).read_bytes()
        except OSError as error:
            raise UserError(f"Cannot read {path}: {error.strerror}.") from error

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)


def repo_name(root: Path) -> str:
    """`owner/name`, which chooses the operator's registry credentials for set-up."""
    url = _ask_git(root, "config", "remote.origin.url").strip()
    hosted = re.fullmatch(r"(?:\w+://[^/]+/|[^/]+:)([\w.-]+/[\w.-]+?)(?:\.git)?/?", url)
    folder = re.sub(r"[^\w.-]", "-", root.resolve().name.removesuffix(".git")).strip(".")
    return hosted[1] if hosted else f"local/{folder or 'project'}"


def _known_to_git(root: Path) -> list[str]:
    listing = _ask_git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    return [path for path in listing.split("\0") if path and not _NOT_SOURCE & set(path.split("/"))]


def _ask_git(root: Path, *arguments: str) -> str:
    """Nothing outside a repository, or without git. A repository's settings could name a program as file monitor."""
    command = ["git", "-c", "core.fsmonitor=false", *arguments]
    try:
        return os.fsdecode(
            subprocess.run(command, cwd=root, capture_output=True, check=True).stdout
        )
    except (OSError, subprocess.CalledProcessError):
        return ""


def _walk(root: Path) -> Iterator[str]:
    for folder, folders, names in os.walk(root):
        folders[:] = [
            name
            for name in folders
            if name not in _NOT_SOURCE and not Path(folder, name, "pyvenv.cfg").exists()
        ]
        yield from (Path(folder, name).relative_to(root).as_posix() for name in names)
