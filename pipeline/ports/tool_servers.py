"""Tools that the operator has granted to a repository. They run outside the sandbox."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, Protocol


@dataclass(frozen=True)
class RemoteTool:
    name: str
    description: str
    schema: dict[str, Any]
    read_only: bool
    seconds: float
    # It returns the result, and whether that is an error.
    call: Callable[[dict[str, Any]], Awaitable[tuple[str, bool]]]


class ToolServers(Protocol):
    def __call__(
        self, repo: str, read_only: bool = False
    ) -> AbstractAsyncContextManager[Sequence[RemoteTool]]:
        """The tools granted to `owner/name`. Their servers run until the context ends."""


def no_servers(
    repo: str, read_only: bool = False
) -> AbstractAsyncContextManager[Sequence[RemoteTool]]:
    return nullcontext(())
