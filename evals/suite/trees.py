"""A case's layers as commits in a scratch repository, which neither the agent nor the simulator can read."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from app.git.plumbing import git
from evals.simulator.github.bare import GIT_ENV
from evals.suite.case import Case, Entry


@dataclass(frozen=True)
class Trees:
    seed: str  # The default branch at the start. It has no parent.
    graded: str  # All the layers: the reference solution with the held-out tests.
    held_out: tuple[str, ...]


def import_case(folder: Path, case: Case) -> Trees:
    """Make the bare repository `folder`."""
    held_out = case.layer("grader")
    above = case.layer("main") | case.layer("pr") | case.layer("solution") | held_out
    stream = _commit("seed", case.layer("seed")) + _commit(
        "graded", above, "seed", case.about.deleted
    )
    folder.mkdir(parents=True)
    git(folder, "init", "-q", "--bare", "--template=", env=GIT_ENV)
    git(folder, "fast-import", "--quiet", stdin=stream, env=GIT_ENV)
    seed, graded = git(folder, "rev-parse", "seed", "graded", env=GIT_ENV).decode().split()
    return Trees(seed, graded, tuple(held_out))


def _commit(
    branch: str, files: dict[str, Entry], parent: str = "", deleted: Collection[str] = ()
) -> bytes:
    lines = [
        f"commit refs/heads/{branch}\ncommitter maintainer <maintainer@localhost> 1700000000 +0000\n".encode()
    ]
    lines += [_data(b"Start the project"), f"from refs/heads/{parent}\n".encode() * bool(parent)]
    lines += [b"D %s\n" % _quoted(path) for path in deleted]
    lines += [
        b"M %s inline %s\n%s" % (e.mode.encode(), _quoted(path), _data(e.content))
        for path, e in files.items()
    ]
    return b"".join(lines)


def _data(content: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(content), content)


def _quoted(path: str) -> bytes:
    return b'"%s"' % b"".join(b"\\%03o" % byte for byte in os.fsencode(path))
