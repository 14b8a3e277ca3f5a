"""The worker's bare clone. Nothing is ever checked out of it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

from guardrails.verdict import FileChange


class Repository(Protocol):
    """A `tree` argument is the id of a tree or of a commit."""

    async def files(self, tree: str) -> Mapping[str, bytes]:
        """Each file's content is read when it is first asked for."""

    async def blobs(self, tree: str) -> dict[str, str]:
        """The id of each path's content."""

    async def changed_paths(self, before: str, after: str) -> list[str]: ...

    async def changes(self, before: str, after: str) -> list[FileChange]: ...

    async def diff(self, before: str, after: str) -> str:
        """For reading."""

    async def patch(self, before: str, after: str) -> bytes:
        """For applying."""

    async def apply(self, tree: str, patch: bytes) -> str | None:
        """The patched tree, or None if the patch, which is not trusted, does not apply."""

    async def carry(self, tree: str, patch: bytes) -> str | None:
        """As `apply`, for a patch made on another tree: what `tree` has changed around it is merged."""

    async def write(self, tree: str, files: Mapping[str, bytes]) -> str:
        """`tree`, with these files written. One that it has keeps its mode."""

    async def overlay(self, tree: str, source: str, paths: Sequence[str]) -> str:
        """`tree`, with `paths` as they are in `source`."""

    async def merge_base(self, one: str, other: str) -> str: ...

    async def merge(self, ours: str, theirs: str) -> tuple[str, list[str]]:
        """The merged tree, with markers in the conflicted files, and those files."""

    async def subjects(self, commit: str, count: int) -> list[str]: ...

    async def bundle(self, tree: str, file: Path) -> None:
        """Write a git bundle of one commit that holds the tree and has no history. It may not fit in memory."""
