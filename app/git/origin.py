"""Where a clone gets the parts of a checkout that its own commits only point at."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from app.git.bare import Remote
from app.git.lfs import Pointer


class NotFetched(Exception):
    """A submodule or a large file cannot be had. The message says why, for a person."""


class Origin(Protocol):
    @property
    def url(self) -> str:
        """The repository's own address, from which a submodule's relative one starts."""

    async def submodule(self, path: str, url: str) -> Remote:
        """How to fetch that submodule, or `NotFetched` if Frankie may not."""

    async def download(self, pointers: Sequence[Pointer], git_directory: Path) -> None:
        """Put in its `place` the content of each LFS pointer for which the origin has any."""
