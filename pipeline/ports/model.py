"""The model, in the terms of the Messages API."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from pipeline.errors import Unavailable

Block = dict[str, Any]
Message = dict[str, Any]

MALFORMED = "malformed_output"  # The stop reason of a reply that could not be parsed.


@dataclass(frozen=True)
class Prompt:
    model: str
    system: str
    tools: Sequence[dict[str, Any]]
    messages: Sequence[Message]
    max_tokens: int
    effort: str
    size: int = (
        0  # In bytes, if the caller has kept count. That spares the meter a walk of the history.
    )


@dataclass(frozen=True)
class Usage:
    input: int = 0  # Neither read from the cache nor written to it.
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    @property
    def total(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*(mine + vars(other)[kind] for kind, mine in vars(self).items()))


@dataclass(frozen=True)
class Completion:
    content: list[Block]
    stop_reason: str
    usage: Usage


OnText = Callable[[str], None] | None
OnStart = (
    Callable[[Usage], None] | None
)  # Told what the prompt is billed as, when the reply begins.


class PromptTooLong(Exception):
    pass


class TimedOut(Unavailable):
    """Frankie hung up on a reply, which is billed as far as it got."""


class Model(Protocol):
    async def complete(
        self, prompt: Prompt, on_text: OnText = None, on_start: OnStart = None
    ) -> Completion:
        """A whole reply, never a broken-off one; or `Unavailable`, `Blocked` or `PromptTooLong`."""

    def price(self, model: str, usage: Usage) -> float:
        """In dollars. A model with no known price raises `Blocked`."""
