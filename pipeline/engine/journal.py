"""A process is its journal: entries are only ever appended, and its state is read from them."""

from collections import deque
from collections.abc import Iterable
from enum import StrEnum
from typing import Any, Self

import msgspec

from pipeline.engine.plan import Plan
from pipeline.ports.model import Block, Message, Usage
from pipeline.ports.store import Lease, Store

RECENT_TURNS = 12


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
    parent: str = ""
    skills: tuple[str, ...] = ()
    recap: str = ""  # What there is to know besides: the workspace, and the history before.
    compacted: bool = False  # The same worker goes on, so the safety nets do not start again.


class Told(_Entry, frozen=True):
    messages: dict[
        str, str
    ]  # From the inbox, by id. Each is delivered once, and every later history keeps it.
    notes: dict[str, str] = {}  # The engine's own, which last for this history.
    skills: tuple[str, ...] | None = None


class Replied(_Entry, frozen=True):
    content: list[Block]  # Empty for a reply that is no part of the history.
    usage: Usage
    cost: float
    stop_reason: str = ""


class Answered(_Entry, frozen=True):
    """Tool results, with the workspace and the plan that they left."""

    results: list[Block]
    patch: bytes | None = None  # None if it is unchanged.
    verdict: Verdict | None = None
    plan: Plan | None = None


class HookBegan(_Entry, frozen=True):
    pass


class HookEnded(_Entry, frozen=True):
    event: str = ""  # Empty if the worker need not hear of it.


class Stopped(_Entry, frozen=True):
    stop: Stop
    status: Status
    text: str = ""


class Woken(_Entry, frozen=True):
    new_input: bool
    patch: bytes | None = None  # The workspace, if someone else has changed it.


Entry = Started | Told | Replied | Answered | HookBegan | HookEnded | Stopped | Woken

_decode = msgspec.json.Decoder(Entry).decode


class Process:
    start: Started
    last: Entry

    def __init__(self, id: str, entries: Iterable[bytes]) -> None:
        self.id, self.length, self.cost, self.usage, self.turns = id, 0, 0.0, Usage(), 0
        self.messages: list[Message] = []  # The current history.
        self.size = 0  # Of the whole prompt, in bytes. Kept up as it grows, so that no turn walks the history.
        self.tokens = self.opening_tokens = (
            0  # The model's own counts, at the latest reply and at the first.
        )
        self.inbox: dict[str, str] = {}
        self.noted: set[str] = set()
        self.skills: tuple[str, ...] = ()
        self.patch, self.plan = b"", Plan()
        self.verdict: Verdict | None = None
        self.began = 0.0  # When the current task did.
        self.recent: deque[tuple[Message, Message]] = deque(
            maxlen=RECENT_TURNS
        )  # Replies, with their results.
        self.batch_saved = False  # Whether the open calls were left on purpose, and not by a crash.
        self.hook_rounds, self.hook_running, self.after_hook = 0, False, False
        for entry in entries:
            self.apply(_decode(entry))

    @property
    def stopped(self) -> Stopped | None:
        return self.last if self.length and isinstance(self.last, Stopped) else None

    @property
    def status(self) -> Status:
        return self.stopped.status if self.stopped else Status.RUNNING

    @property
    def heard(self) -> set[str]:
        return set(self.inbox)

    @property
    def open_calls(self) -> list[Block]:
        """The calls of the latest reply that have no result yet."""
        recent = [block for message in self.messages[-2:] for block in message["content"]]
        answered = {block["tool_use_id"] for block in recent if block["type"] == "tool_result"}
        return [
            block for block in recent if block["type"] == "tool_use" and block["id"] not in answered
        ]

    @property
    def last_words(self) -> str:
        replies = (message for message in reversed(self.messages) if message["role"] == "assistant")
        return next((text_of(reply["content"]) for reply in replies), "")

    def apply(self, entry: Entry) -> None:
        self.length, self.last = self.length + 1, entry
        match entry:
            case Started():
                self._started(entry)
            case Told():
                self._told(entry)
            case Replied():
                self._replied(entry)
            case Answered():
                self._answered(entry)
            case HookBegan():
                self.hook_rounds, self.hook_running = self.hook_rounds + 1, True
            case HookEnded():
                self.hook_running, self.after_hook = False, True
                self.verdict = None if entry.event else self.verdict
                self._say([entry.event])
            case Woken():
                self.patch = self.patch if entry.patch is None else entry.patch
                if entry.new_input:
                    self.verdict, self.hook_running = None, False
                if (
                    entry.new_input and not self.start.parent
                ):  # A worker has one task, however often it is nudged.
                    self._reset_nets(entry.at)

    def _started(self, entry: Started) -> None:
        self.start, self.patch, self.skills = entry, entry.patch, entry.skills
        self.messages, self.noted, self.tokens, self.opening_tokens = [], set(), 0, 0
        self.size = len(msgspec.json.encode((entry.system, entry.tools)))
        self._say([entry.task, *self.inbox.values(), entry.recap])
        if not entry.compacted:
            self._reset_nets(entry.at)

    def _told(self, entry: Told) -> None:
        self.inbox |= entry.messages
        self.noted |= entry.notes.keys()
        self.skills = self.skills if entry.skills is None else entry.skills
        self.after_hook = self.after_hook and not entry.messages
        self._say([*entry.notes.values(), *entry.messages.values()])

    def _replied(self, entry: Replied) -> None:
        self.cost, self.usage, self.turns = (
            self.cost + entry.cost,
            self.usage + entry.usage,
            self.turns + 1,
        )
        self.tokens, self.batch_saved = entry.usage.total, False
        self.opening_tokens = self.opening_tokens or self.tokens
        self._add("assistant", entry.content)

    def _answered(self, entry: Answered) -> None:
        self.patch = self.patch if entry.patch is None else entry.patch
        self.verdict, self.plan, self.batch_saved = (
            entry.verdict or self.verdict,
            entry.plan or self.plan,
            True,
        )
        self._add("user", entry.results)
        if entry.results and not self.open_calls:
            self.recent.append((self.messages[-2], self.messages[-1]))

    def _reset_nets(self, now: float) -> None:
        self.began = now
        self.recent.clear()

    def _say(self, texts: list[str]) -> None:
        self._add("user", [{"type": "text", "text": text} for text in texts if text.strip()])

    def _add(self, role: str, blocks: list[Block]) -> None:
        self.size += len(msgspec.json.encode(blocks)) + len('{"role":"assistant","content":},')
        if self.messages and self.messages[-1]["role"] == role:
            self.messages[-1] = {"role": role, "content": [*self.messages[-1]["content"], *blocks]}
        elif blocks:
            self.messages.append({"role": role, "content": blocks})


class Journal:
    """Writes a process's entries, under the lease of the run that owns it."""

    def __init__(self, store: Store, lease: Lease, process: Process) -> None:
        self._store, self._lease, self.process = store, lease, process
        self.in_doubt = False  # A write that was cancelled may yet land.

    @classmethod
    async def open(cls, store: Store, lease: Lease, id: str) -> Self:
        return cls(store, lease, Process(id, await store.journal(lease.key, id)))

    async def write(self, entry: Entry) -> None:
        self.in_doubt = True
        await self._store.append(
            self._lease, self.process.id, self.process.length, msgspec.json.encode(entry)
        )
        self.in_doubt = False
        self.process.apply(entry)


def text_of(content: list[Block]) -> str:
    return "\n".join(block["text"] for block in content if block["type"] == "text").strip()
