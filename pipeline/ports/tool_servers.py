"""Tools that the operator has granted to a repository. They run outside the sandbox."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class RemoteTool:
    name: str
    description: str
    schema: dict[str, Any]
    read_only: bool
    seconds: float
    call: Callable[
        [dict[str, Any]], Awaitable[tuple[str, bool]]
    ]  # The result, and whether it is an error.


# Takes `owner/name`. The servers run until the context ends.
ToolServers = Callable[[str], AbstractAsyncContextManager[Sequence[RemoteTool]]]


def no_servers(repo: str) -> AbstractAsyncContextManager[Sequence[RemoteTool]]:
    return nullcontext(())
