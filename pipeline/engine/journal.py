"""A process is its journal: entries are only ever appended, and its state is read from them."""

from enum import StrEnum
from typing import Any, Self

import msgspec

from pipeline.ports.model import Block, Message, Usage
from pipeline.ports.store import Lease, Store


class Stop(StrEnum):
    NATURAL = "natural"
    TERMINATE = "terminate"
    INTERRUPT = "interrupt"
    WALL_CLOCK = "wall clock"
    STUCK = "stuck"
    COLLAPSE = "collapse"


class Status(StrEnum):
    RUNNING = "RUNNING"
    IDLE = "IDLE"
    SUSPENDED = "SUSPENDED"
    BLOCKED = "BLOCKED"
    CLOSED = "CLOSED"


class Verdict(msgspec.Struct, frozen=True):
    tool: str
    content: dict[str, Any]


class _Entry(msgspec.Struct, frozen=True, tag=True, omit_defaults=True):
    at: float


class Started(_Entry, frozen=True):
    """Begins a fresh history. What it fixes never changes within that history."""

    recipe: str
    model: str
    effort: str
    max_tokens: int
    system: str
    tools: list[dict[str, Any]]
    task: str
    patch: bytes = b""


class Told(_Entry, frozen=True):
    messages: dict[str, str]  # By id, so that each is delivered once.


class Replied(_Entry, frozen=True):
    content: list[Block]  # Empty for a reply that had to be dropped.
    usage: Usage
    cost: float


class Answered(_Entry, frozen=True):
    """Tool results, with the workspace that they left."""

    results: list[Block]
    patch: bytes | None = None  # None if it is unchanged.
    verdict: Verdict | None = None


class Stopped(_Entry, frozen=True):
    stop: Stop
    status: Status
    text: str = ""


Entry = Started | Told | Replied | Answered | Stopped

_decode = msgspec.json.Decoder(Entry).decode


class Process:
    start: Started
    last: Entry

    def __init__(self, id: str, entries: list[bytes]) -> None:
        self.id, self.length, self.cost = id, 0, 0.0
        self.messages: list[Message] = []
        self.heard: set[str] = set()
        self.patch = b""
        self.verdict: Verdict | None = None
        for entry in entries:
            self.apply(_decode(entry))

    @property
    def stopped(self) -> Stopped | None:
        return self.last if isinstance(self.last, Stopped) else None

    @property
    def open_calls(self) -> list[Block]:
        """The calls of the latest reply that have no result yet."""
        recent = [block for message in self.messages[-2:] for block in message["content"]]
        answered = {block["tool_use_id"] for block in recent if block["type"] == "tool_result"}
        return [block for block in recent if block["type"] == "tool_use" and block["id"] not in answered]

    def apply(self, entry: Entry) -> None:
        self.length, self.last = self.length + 1, entry
        match entry:
            case Started():
                self.start, self.patch, self.messages, self.heard = entry, entry.patch, [], set()
                self._add("user", [_text(entry.task)])
            case Told():
                self.heard |= entry.messages.keys()
                self._add("user", [_text(message) for message in entry.messages.values()])
            case Replied():
                self.cost += entry.cost
                self._add("assistant", entry.content)
            case Answered():
                self.patch = self.patch if entry.patch is None else entry.patch
                self.verdict = entry.verdict or self.verdict
                self._add("user", entry.results)

    def _add(self, role: str, blocks: list[Block]) -> None:
        if self.messages and self.messages[-1]["role"] == role:
            self.messages[-1] = {"role": role, "content": [*self.messages[-1]["content"], *blocks]}
        elif blocks:
            self.messages.append({"role": role, "content": blocks})


class Journal:
    """Writes a process's entries, under the lease of the run that owns it."""

    def __init__(self, store: Store, lease: Lease, process: Process) -> None:
        self._store, self._lease, self.process = store, lease, process

    @classmethod
    async def open(cls, store: Store, lease: Lease, id: str) -> Self:
        return cls(store, lease, Process(id, await store.journal(lease.key, id)))

    async def write(self, entry: Entry) -> None:
        await self._store.append(self._lease, self.process.id, self.process.length, msgspec.json.encode(entry))
        self.process.apply(entry)


def _text(text: str) -> Block:
    return {"type": "text", "text": text}
