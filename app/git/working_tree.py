"""Read the repository of the person at the command line, through GitPython and their settings."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from app.git.plumbing import decode_path, size_in_report
from pipeline.errors import UserError

_NOT_SOURCE = {".git", "node_modules", "__pycache__", ".tox", ".nox"}
_HOSTED = re.compile(r"(?:\w+://[^/]+/|[^/]+:)([\w.-]+/[\w.-]+?)(?:\.git)?/?")


class WorkingTree(Mapping[str, bytes]):
    """A folder's files, but for those that git ignores. Each is read when it is asked for."""

    def __init__(self, root: Path) -> None:
        known = [
            path for path in files_known_to_git(root) if _NOT_SOURCE.isdisjoint(path.split("/"))
        ]
        self._files = {}
        for path in known or _walk(root):
            file = root / path
            if file.is_file():
                self._files[decode_path(os.fsencode(path))] = file

    def __getitem__(self, path: str) -> bytes:
        try:
            return self._files[path].read_bytes()
        except OSError as error:
            raise UserError(f"Cannot read {path}: {error.strerror}.") from error

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)


def repository_root(folder: Path) -> Path:
    root = _ask_git(folder, "rev-parse", "--show-toplevel")
    if not root:
        raise UserError(
            f"{folder} is not in a git repository. Name one with --repo, or run `git init`."
        )
    return Path(root)


def repo_name(root: Path) -> str:
    """`owner/name`, which chooses the operator's registry credentials for set-up."""
    hosted = _HOSTED.fullmatch(_ask_git(root, "config", "remote.origin.url").strip())
    if hosted:
        return hosted[1]
    folder = root.resolve().name.removesuffix(".git")
    name = re.sub(r"[^\w.-]", "-", folder).strip(".")
    return f"local/{name or 'project'}"


def head_commit(root: Path) -> str:
    """The commit that is checked out, or nothing if there is none yet."""
    return _ask_git(root, "rev-parse", "--verify", "--quiet", "HEAD")


def stored_bytes(root: Path) -> int:
    return size_in_report(_ask_git(root, "count-objects", "-v"))


def files_known_to_git(root: Path) -> list[str]:
    """The paths that are tracked or could be, as the disk spells them."""
    listing = _ask_git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    return listing.split("\0")[:-1]


def _ask_git(folder: Path, *arguments: str) -> str:
    """Git's answer, or nothing if there is no repository or no git."""
    try:
        import git  # It is slow to import, and fails to where git is not installed.
    except ImportError:
        return ""
    # The repository's settings could name any program as its file monitor.
    command = ["git", "-C", str(folder), "-c", "core.fsmonitor=false", *arguments]
    try:
        return os.fsdecode(git.Git().execute(command, stdout_as_string=False))
    except git.CommandError:
        return ""


def _walk(root: Path) -> Iterator[str]:
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if _holds_source(Path(folder, name))]
        for name in names:
            yield Path(folder, name).relative_to(root).as_posix()


def _holds_source(folder: Path) -> bool:
    return folder.name not in _NOT_SOURCE and not (folder / "pyvenv.cfg").exists()
