"""A case's layers as commits in a scratch repository, out of the agent's reach."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from app.git.plumbing import git
from evals.simulator.github.bare import GIT_ENV
from evals.suite.case import Case, CaseFile


@dataclass(frozen=True)
class Trees:
    seed: str  # The default branch at the start. It has no parent.
    graded: str  # All the layers: the reference solution with the held-out tests.
    held_out: tuple[str, ...]


def commit_layers(folder: Path, case: Case) -> Trees:
    """Make the bare repository `folder`."""
    held_out = case.layer("grader")
    above = case.layer("main") | case.layer("pr") | case.layer("solution") | held_out
    stream = _commit("seed", case.layer("seed"), case.about.date)
    stream += _commit("graded", above, case.about.date, "seed", case.about.deleted)

    folder.mkdir(parents=True)
    git(folder, "init", "-q", "--bare", "--template=", env=GIT_ENV)
    git(folder, "fast-import", "--quiet", stdin=stream, env=GIT_ENV)
    seed, graded = git(folder, "rev-parse", "seed", "graded", env=GIT_ENV).decode().split()
    if case.about.tag:
        git(folder, "update-ref", f"refs/tags/{case.about.tag}", seed, env=GIT_ENV)
    return Trees(seed, graded, tuple(held_out))


def commit_on(folder: Path, parent: str, tree: str) -> str:
    """A commit of the tree. Only a commit has tags, from which a build may take its version."""
    identity = ("-c", "user.name=maintainer", "-c", "user.email=maintainer@localhost")
    made = git(folder, *identity, "commit-tree", "-p", parent, "-m", "Change", tree, env=GIT_ENV)
    return made.decode().strip()


def _commit(
    branch: str,
    files: dict[str, CaseFile],
    date: int,
    parent: str = "",
    deleted: Collection[str] = (),
) -> bytes:
    """One commit, as `git fast-import` reads it."""
    lines = [
        f"commit refs/heads/{branch}\n".encode(),
        f"committer maintainer <maintainer@localhost> {date} +0000\n".encode(),
        _data(b"Start the project"),
    ]
    if parent:
        lines.append(f"from refs/heads/{parent}\n".encode())
    for path in deleted:
        lines.append(b"D %s\n" % _quoted(path))
    for path, file in files.items():
        lines.append(b"M %s inline %s\n" % (file.mode.encode(), _quoted(path)))
        lines.append(_data(file.content))
    return b"".join(lines)


def _data(content: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(content), content)


def _quoted(path: str) -> bytes:
    return b'"%s"' % b"".join(b"\\%03o" % byte for byte in os.fsencode(path))
