"""Where repository code and the model's commands run. All that comes back is untrusted."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Protocol, Self

from pipeline.ports.git import Repository
from pipeline.profile.model import RepoStep

# An answer's `error`.
LOST = "The sandbox died or hung. It has been put back as it was before this call."


@dataclass(frozen=True)
class Source:
    tree: str
    bundle: Callable[[Path], Awaitable[None]]  # Writes it to that file.

    @classmethod
    def of(cls, repo: Repository, tree: str) -> Self:
        return cls(tree, partial(repo.bundle, tree))


@dataclass(frozen=True)
class SetUp:
    id: str  # Derived from the inputs.
    repo: str  # Decides which registry credentials it gets.
    source: Source
    steps: tuple[RepoStep, ...]
    seconds: float
    packages: tuple[str, ...] = ()  # Conda specs. A program of the machine that fits will do.
    env: Mapping[str, str] = field(default_factory=dict)  # For the steps, and all later commands.
    by_model: bool = False  # Then it gets no registry credentials, unless the operator says so.


class SetUpFailed(Exception):
    """The message holds the command and the end of its output."""


class PackagesFailed(SetUpFailed):
    """The plan's `packages` could not be installed, so none of its steps has run."""


class Sandbox(Protocol):
    """An offline copy of one tree. It starts at the first call."""

    patch: bytes  # All changes to the tree, as of the last call.

    async def call(self, operation: str, **arguments: Any) -> dict[str, Any]:
        """Run one of the executor's operations. Cancelling the call kills what it started."""

    async def aclose(self) -> None: ...


class Sandboxes(Protocol):
    async def has(self, environment: str) -> bool: ...

    async def set_up(self, plan: SetUp) -> list[str] | None:
        """Build the environment `plan.id`, with a network.

        Returns the tree's files that it rests on, if that is known. What set-up only builds from
        other files, each sandbox builds again for its own tree.
        """

    def open(
        self,
        source: Source,
        environment: str | None,
        patch: bytes = b"",
        services: tuple[RepoStep, ...] = (),
    ) -> Sandbox:
        """A fresh sandbox. Nothing done in it changes the environment."""
