"""Run git, and read trees and their differences. No name or path passes through a shell."""

import asyncio
import os
import posixpath
import re
import signal
import subprocess
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import PIPE
from typing import NamedTuple

from guardrails.verdict import FileChange

FILE = b"100644"
SYMLINK = b"120000"
GITLINK = b"160000"
ABSENT = b"000000"

SECONDS = 300

_MOST_LINKS = 8  # In a row. More is taken for a loop.
_NO_ROOM = re.compile(
    rb"No space left on device|Out of diskspace|Disk quota exceeded|Out of memory"
)

# Threads start as they are needed. The event loop's own pool is small, and every HTTP request
# needs it, so a few slow fetches there would stop all traffic.
_waiting = ThreadPoolExecutor(1024, "git")


class GitError(Exception):
    pass


class BrokenOff(GitError):
    """The machine failed git, so this says nothing about what it was given."""


@dataclass
class GitProcess:
    """One run of git, which can be waited for or awaited."""

    folder: Path
    arguments: Sequence[str]
    stdin: bytes = b""
    env: Mapping[str, str] | None = None
    ok: tuple[int, ...] = (0,)
    seconds: float | None = SECONDS

    _process: subprocess.Popen[bytes] | None = field(default=None, init=False)
    _stopped: bool = field(default=False, init=False)
    _starting: threading.Lock = field(default_factory=threading.Lock, init=False)

    def run(self) -> bytes:
        """Its output. This blocks."""
        with self._start() as process:
            try:
                output, errors = process.communicate(self.stdin, self.seconds)
            except subprocess.TimeoutExpired as error:
                raise BrokenOff(f"{self._name} took more than {self.seconds:g} s") from error
            finally:
                self._stop()
        if process.returncode < 0:
            raise BrokenOff(f"{self._name} was killed by signal {-process.returncode}")
        if process.returncode not in self.ok:
            kind = BrokenOff if _NO_ROOM.search(errors) else GitError
            raise kind((errors + output).decode(errors="replace").strip())
        return output

    async def run_async(self) -> bytes:
        """Its output. Cancelling this ends git and its children, and waits until they are gone."""
        running = asyncio.get_running_loop().run_in_executor(_waiting, self.run)
        try:
            return await asyncio.shield(running)
        except asyncio.CancelledError:
            self._stop()
            await asyncio.gather(running, return_exceptions=True)
            raise

    @property
    def _name(self) -> str:
        return f"git {self.arguments[0]}"

    def _start(self) -> subprocess.Popen[bytes]:
        command = ["git", "-C", str(self.folder), "--literal-pathspecs", "--no-replace-objects"]
        with self._starting:
            if self._stopped:
                raise BrokenOff(f"{self._name} was cancelled")
            self._process = subprocess.Popen(
                [*command, *self.arguments],
                stdin=PIPE,
                stdout=PIPE,
                stderr=PIPE,
                env=self.env,
                start_new_session=True,
            )
            return self._process

    def _stop(self) -> None:
        """With SIGTERM and not SIGKILL, so that git removes its lock files."""
        with self._starting, suppress(ProcessLookupError):
            self._stopped = True
            if self._process and self._process.returncode is None:
                os.killpg(self._process.pid, signal.SIGTERM)


def git(
    folder: Path,
    *arguments: str,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    ok: tuple[int, ...] = (0,),
    seconds: float = SECONDS,
) -> bytes:
    """Run git and return its output, for code that is not on an event loop."""
    return GitProcess(folder, arguments, stdin, env, ok, seconds).run()


def size_in_report(report: str) -> int:
    """The bytes of all objects, from what `git count-objects -v` printed."""
    kilobytes = re.findall(r"(?m)^size(?:-pack)?: (\d+)", report)
    return sum(map(int, kilobytes)) * 1024


def decode_path(raw: bytes) -> str:
    r"""A path as text that can be stored and sent. A byte that is not UTF-8 is written `\xe9`."""
    return raw.decode(errors="backslashreplace")


def encode_path(path: str) -> bytes:
    """The inverse of `decode_path`."""
    plain = path.encode()
    raw = re.sub(rb"\\x([89a-f][0-9a-f])", lambda byte: bytes([int(byte[1], 16)]), plain)
    return raw if decode_path(raw) == path else plain


def split_paths(output: bytes) -> list[str]:
    """The paths in what git printed with `-z`."""
    return [decode_path(raw) for raw in output.split(b"\0") if raw]


def join_paths(paths: Iterable[str]) -> bytes:
    """The paths, for git to read with `-z`."""
    return b"".join(encode_path(path) + b"\0" for path in paths)


class TreeEntry(NamedTuple):
    mode: bytes
    id: str

    @property
    def is_blob(self) -> bool:
        return self.mode not in (ABSENT, GITLINK)

    @property
    def is_file(self) -> bool:
        return self.is_blob and self.mode != SYMLINK


NO_ENTRY = TreeEntry(ABSENT, "0" * 40)


def entries(folder: Path, tree: str) -> dict[str, TreeEntry]:
    """The mode and object id of each path."""
    listed = {}
    for row in git(folder, "ls-tree", "-rz", "--full-tree", tree).split(b"\0")[:-1]:
        about, _, path = row.partition(b"\t")
        mode, _, id = about.split()
        listed[decode_path(path)] = TreeEntry(mode, id.decode())
    return listed


def changed_entries(
    folder: Path, before: str, after: str
) -> dict[str, tuple[TreeEntry, TreeEntry]]:
    """The old and the new entry of each path that differs."""
    output = git(folder, "diff-tree", "-r", "-z", "--no-renames", before, after, "--")
    fields = output.split(b"\0")[:-1]
    changed = {}
    for about, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old_id, new_id, _ = about.removeprefix(b":").split()
        old = TreeEntry(old_mode, old_id.decode())
        new = TreeEntry(new_mode, new_id.decode())
        changed[decode_path(path)] = (old, new)
    return changed


def read_blobs(folder: Path, ids: list[str]) -> dict[str, bytes]:
    """The content of each blob, all read by one process."""
    if not ids:
        return {}
    stream = git(folder, "cat-file", "--batch", stdin="\n".join(ids).encode() + b"\n")
    blobs = {}
    header = 0
    for id in ids:
        start = stream.index(b"\n", header) + 1
        size = int(stream[header:start].split()[2])
        blobs[id] = stream[start : start + size]
        header = start + size + 1
    return blobs


def read_changes(folder: Path, before: str, after: str) -> list[FileChange]:
    """The old and the new content of each path that differs. A submodule has none."""
    changed = changed_entries(folder, before, after)
    ids: set[str] = set()
    for sides in changed.values():
        ids.update(side.id for side in sides if side.is_blob)
    blobs = read_blobs(folder, list(ids))
    return [
        FileChange(path, blobs.get(old.id), blobs.get(new.id))
        for path, (old, new) in changed.items()
    ]


class TreeFiles(Mapping[str, bytes]):
    """A tree's files, each read when it is first asked for.

    A symbolic link reads as the file that it leads to, and is left out if the tree has none.
    """

    def __init__(self, folder: Path, tree: str | Mapping[str, TreeEntry]) -> None:
        """`tree` is its name, or its `entries` if they are at hand."""
        self._folder = folder
        listed = entries(folder, tree) if isinstance(tree, str) else tree
        self._ids = {path: entry.id for path, entry in listed.items() if entry.is_file}
        links = {path: entry.id for path, entry in listed.items() if entry.mode == SYMLINK}
        self._read = read_blobs(folder, list(set(links.values())))
        self._targets = {path: decode_path(self._read[id]) for path, id in links.items()}
        self._add_links()

    def read_all(self, paths: Iterable[str]) -> dict[str, bytes]:
        """The content of those of the paths that are files, read by one process."""
        ids = {path: self._ids[path] for path in paths if path in self._ids}
        blobs = read_blobs(self._folder, list(set(ids.values())))
        return {path: blobs[id] for path, id in ids.items()}

    def __getitem__(self, path: str) -> bytes:
        id = self._ids[path]
        if id not in self._read:
            self._read |= read_blobs(self._folder, [id])
        return self._read[id]

    def __contains__(self, path: object) -> bool:
        return path in self._ids

    def __iter__(self) -> Iterator[str]:
        return iter(self._ids)

    def __len__(self) -> int:
        return len(self._ids)

    def _add_links(self) -> None:
        linked = {}
        for link in self._targets:
            target = self._resolve(link)
            if target in self._ids:
                linked[link] = self._ids[target]
            elif target and link.startswith("."):
                # Tools' folders are often links, as `.claude/skills` is. To follow other links
                # to folders would show a package twice.
                inside = (path for path in self._ids if path.startswith(f"{target}/"))
                linked |= {link + path.removeprefix(target): self._ids[path] for path in inside}
        if linked:
            self._ids = dict(sorted((self._ids | linked).items()))

    def _resolve(self, path: str) -> str:
        """The path with no link left in it, or nothing if its links go round in a loop."""
        for _ in range(_MOST_LINKS):
            link = path
            while link and link not in self._targets:
                link = link.rpartition("/")[0]
            if not link:
                return path
            target = posixpath.join(posixpath.dirname(link), self._targets[link])
            path = posixpath.normpath(target + path.removeprefix(link))
        return ""
