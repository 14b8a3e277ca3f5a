"""The worker's bare clone. Nothing is ever checked out of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from guardrails.verdict import FileChange


@dataclass(frozen=True)
class Staged:
    tree: str
    # The paths that only a filter can store, each with the filter's name. They are in the tree raw.
    refused: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class CommitInfo:
    id: str
    parents: tuple[str, ...]
    author: str  # An address, as is the committer.
    committer: str
    message: str
    at: int = 0  # When it was committed, in seconds since 1970.


class Repository(Protocol):
    """A `tree` argument is the id of a tree or of a commit."""

    async def files(self, tree: str) -> Mapping[str, bytes]:
        """Each file's content is read when it is first asked for. Symbolic links are followed."""

    async def read(self, tree: str, paths: Sequence[str]) -> dict[str, bytes]:
        """The content of those of the paths that `files` has, all read at once."""

    async def blobs(self, tree: str) -> dict[str, str]:
        """The id of each path's content."""

    async def changed_paths(self, before: str, after: str) -> list[str]: ...

    async def changes(self, before: str, after: str) -> list[FileChange]: ...

    async def diff(self, before: str, after: str) -> str:
        """The difference, for a person or a model to read."""

    async def patch(self, before: str, after: str) -> bytes:
        """The difference, for `apply`."""

    async def apply(self, tree: str, patch: bytes) -> str | None:
        """The patched tree, or None if the patch, which is not trusted, does not apply."""

    async def carry(self, tree: str, patch: bytes) -> str | None:
        """As `apply`, for a patch made on another tree: what has changed around it is merged."""

    async def stage(self, before: str, after: str) -> Staged:
        """`after`, with the files that differ from `before` stored as `git add` would."""

    async def write(self, tree: str, files: Mapping[str, bytes]) -> str:
        """`tree`, with these files written. One that it has keeps its mode."""

    async def overlay(self, tree: str, source: str, paths: Sequence[str]) -> str:
        """`tree`, with `paths` as they are in `source`."""

    async def merge_base(self, one: str, other: str) -> str: ...

    async def merge(self, ours: str, theirs: str) -> tuple[str, list[str]]:
        """The merged tree, with markers in the conflicted files, and those files."""

    async def subjects(self, commit: str, count: int) -> list[str]: ...

    async def log(self, tip: str, count: int, since: str = "") -> list[CommitInfo]:
        """Up to `count` commits, newest first, but for the ancestors of `since`."""

    async def left_out(self, tree: str) -> list[str]:
        """A sentence on each submodule or LFS file that a sandbox of the tree will lack."""

    async def bundle(self, tree: str, file: Path) -> None:
        """Write what a sandbox of the tree is made from. It may not fit in memory.

        A commit comes with its ancestors and their tags, and nothing later. The pull request's
        head, and a tree from `merge`, come with the base branch too. Any other tree is put on top
        of the commit at which the pull request left its base.
        """
