"""Run git, and read trees and their differences."""

import os
import re
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path
from subprocess import PIPE
from typing import IO

from guardrails.verdict import FileChange

GITLINK = b"160000"
ABSENT = b"000000"
_NO_ROOM = re.compile(
    rb"No space left on device|Out of diskspace|Disk quota exceeded|Out of memory"
)


class GitError(Exception):
    pass


class BrokenOff(GitError):
    """The machine failed git, so this says nothing about what it was given."""


def git(
    folder: Path,
    *arguments: str,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    ok: tuple[int, ...] = (0,),
    seconds: float = 300,
    into: IO[bytes] | None = None,
) -> bytes:
    command = ["git", "-C", str(folder), "--literal-pathspecs", "--no-replace-objects", *arguments]
    try:
        done = subprocess.run(
            command, input=stdin, stdout=into or PIPE, stderr=PIPE, env=env, timeout=seconds
        )
    except subprocess.TimeoutExpired as error:
        raise BrokenOff(f"git {arguments[0]} took more than {seconds:g} s") from error
    said = done.stdout or b""
    if done.returncode < 0:
        raise BrokenOff(f"git {arguments[0]} was killed by signal {-done.returncode}")
    if done.returncode not in ok:
        kind = BrokenOff if _NO_ROOM.search(done.stderr) else GitError
        raise kind((done.stderr + said).decode(errors="replace").strip())
    return said


def entries(folder: Path, tree: str) -> dict[str, tuple[bytes, str]]:
    """The mode and object id of each path."""
    rows = (
        row.split(b"\t", 1)
        for row in git(folder, "ls-tree", "-rz", "--full-tree", tree).split(b"\0")
        if row
    )
    return {os.fsdecode(path): (about[:6], about.split()[2].decode()) for about, path in rows}


def read_blobs(folder: Path, ids: list[str]) -> dict[str, bytes]:
    stream = git(folder, "cat-file", "--batch", stdin="".join(f"{id}\n" for id in ids).encode())
    blobs, start = {}, 0
    for id in ids:
        body = stream.index(b"\n", start) + 1
        end = body + int(stream[start:body].split()[2])
        blobs[id], start = stream[body:end], end + 1
    return blobs


def read_changes(folder: Path, before: str, after: str) -> list[FileChange]:
    fields = git(folder, "diff-tree", "-r", "-z", "--no-renames", before, after, "--").split(b"\0")[
        :-1
    ]
    sides = {}
    for about, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old, new, _ = about[1:].split()
        pairs = ((old_mode, old), (new_mode, new))
        sides[os.fsdecode(path)] = [
            "" if mode in (ABSENT, GITLINK) else id.decode() for mode, id in pairs
        ]
    blobs = read_blobs(folder, list({id for ids in sides.values() for id in ids if id}))
    return [FileChange(path, blobs.get(old), blobs.get(new)) for path, (old, new) in sides.items()]


class TreeFiles(Mapping[str, bytes]):
    """A tree's files, each read when it is first asked for."""

    def __init__(self, folder: Path, tree: str) -> None:
        self._folder = folder
        self._ids = {
            path: id for path, (mode, id) in entries(folder, tree).items() if mode != GITLINK
        }
        self._read: dict[str, bytes] = {}

    def __getitem__(self, path: str) -> bytes:
        if (id := self._ids[path]) not in self._read:
            self._read |= read_blobs(self._folder, [id])
        return self._read[id]

    def __contains__(self, path: object) -> bool:
        return path in self._ids

    def __iter__(self) -> Iterator[str]:
        return iter(self._ids)

    def __len__(self) -> int:
        return len(self._ids)
