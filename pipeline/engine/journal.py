"""A process is its journal: entries are only ever appended, and its state is read from them.

The names of the entry classes and of their fields are stored, so they must not change.
"""

from collections.abc import Iterable
from enum import StrEnum
from typing import Any, Self

import msgspec

from pipeline.engine import pictures
from pipeline.engine.pictures import Picture
from pipeline.engine.todo_list import TodoList
from pipeline.ports.model import Block, Message, Usage
from pipeline.ports.store import Lease, Store

PROCESSES_GONE = "processes gone"  # The key of the note that says so.

_MESSAGE_OVERHEAD = len('{"role":"assistant","content":},')


class Stop(StrEnum):
    NATURAL = "natural"
    TERMINATE = "terminate"
    INTERRUPT = "interrupt"
    WALL_CLOCK = "wall clock"
    STUCK = "stuck"
    DOLLARS = "dollars"
    COLLAPSE = "collapse"


class Status(StrEnum):
    RUNNING = "RUNNING"
    IDLE = "IDLE"
    SUSPENDED = "SUSPENDED"
    BLOCKED = "BLOCKED"
    CLOSED = "CLOSED"


class WorkerVerdict(msgspec.Struct, frozen=True):
    """The call with which a worker ended its work."""

    tool: str
    content: dict[str, Any]


class Attachment(msgspec.Struct, frozen=True):
    """A picture or a page that the task refers to, or the reason why it cannot be shown."""

    id: str
    text: str
    picture: Picture | None = None


class _AfterPause(msgspec.Struct, frozen=True, kw_only=True):
    paused: float = 0  # Of the seconds since the entry before, those in which nothing ran.


class _Entry(_AfterPause, frozen=True, tag=True, omit_defaults=True):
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
    compacted: bool = False  # The same worker goes on, so its limits do not start again.


class Told(_Entry, frozen=True):
    # From the inbox, by id. Each is delivered once, and every later history keeps it.
    messages: dict[str, str]
    notes: dict[str, str] = {}  # The engine's own, which last for this history.
    skills: tuple[str, ...] | None = None
    attachments: tuple[Attachment, ...] = ()  # Like messages, every later history keeps them.


class Replied(_Entry, frozen=True):
    content: list[Block]  # Empty for a reply that is no part of the history.
    usage: Usage
    cost: float
    stop_reason: str = ""


class Answered(_Entry, frozen=True):
    """Tool results, with the workspace and the plan that they left."""

    results: list[Block]
    patch: bytes | None = None  # None if it is unchanged.
    verdict: WorkerVerdict | None = None
    plan: TodoList | None = None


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


JournalEntry = Started | Told | Replied | Answered | HookBegan | HookEnded | Stopped | Woken

_decode = msgspec.json.Decoder(JournalEntry).decode


class Process:
    """The state that a journal's entries add up to."""

    start: Started
    last: JournalEntry

    def __init__(self, id: str, entries: Iterable[bytes]) -> None:
        self.id = id
        self.length = 0  # The number of entries.
        self.turns = 0
        self.cost = 0.0
        self.usage = Usage()
        self.seconds_worked = 0.0  # On the current task, without pauses.

        self.messages: list[Message] = []  # The current history.
        self.size = 0  # Of the prompt in bytes, kept as it grows so that no turn walks the history.
        self.pictures = 0  # How many the history holds.
        self.picture_bytes = 0  # Their part of `size`.
        self.tokens = 0  # The model's own count at the latest reply.
        self.opening_tokens = 0  # And at the first reply of this history.
        self._recent: list[tuple[Message, Message]] = []  # Since the task began.

        self.inbox: dict[str, str] = {}
        self.attachments: dict[str, Attachment] = {}
        self.noted: set[str] = set()
        self.tools_used: set[str] = set()  # Since it last heard that its processes were gone.
        self.skills: tuple[str, ...] = ()
        self.patch = b""
        self.plan = TodoList()
        self.verdict: WorkerVerdict | None = None
        self.batch_saved = False  # Whether the open calls were left on purpose, not by a crash.

        self.hook_rounds = 0
        self.hook_running = False
        self.after_hook = False

        for entry in entries:
            self.apply(_decode(entry))

    @property
    def stopped(self) -> Stopped | None:
        if self.length and isinstance(self.last, Stopped):
            return self.last
        return None

    @property
    def status(self) -> Status:
        return self.stopped.status if self.stopped else Status.RUNNING

    @property
    def heard(self) -> set[str]:
        """The ids of the messages that have been delivered."""
        return set(self.inbox)

    @property
    def open_calls(self) -> list[Block]:
        """The calls of the latest reply that have no result yet."""
        blocks: list[Block] = []
        for message in self.messages[-2:]:
            blocks += message["content"]
        results = blocks_of_type("tool_result", blocks)
        answered = {result["tool_use_id"] for result in results}
        calls = blocks_of_type("tool_use", blocks)
        return [call for call in calls if call["id"] not in answered]

    @property
    def last_words(self) -> str:
        """The text of the model's latest reply."""
        for message in reversed(self.messages):
            if message["role"] == "assistant":
                return text_of(message["content"])
        return ""

    def recent_turns(self, count: int) -> list[tuple[Message, Message]]:
        """The latest replies that called tools, each with its results, oldest first."""
        return self._recent[-count:]

    def apply(self, entry: JournalEntry) -> None:
        if self.length and not self.stopped:
            self.seconds_worked += entry.at - self.last.at - entry.paused
        self.length += 1
        self.last = entry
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
                self.hook_rounds += 1
                self.hook_running = True
            case HookEnded():
                self._hook_ended(entry)
            case Woken():
                self._woken(entry)

    def _started(self, entry: Started) -> None:
        self.start = entry
        self.patch = entry.patch
        self.skills = entry.skills
        self.messages = []
        self.noted = set()
        self.pictures = 0
        self.picture_bytes = 0
        self.tokens = 0
        self.opening_tokens = 0
        self.size = len(msgspec.json.encode((entry.system, entry.tools)))
        self._tell([entry.task, *self.inbox.values(), entry.recap])
        self._attach(self.attachments.values())
        if not entry.compacted:
            self._reset_limits()

    def _told(self, entry: Told) -> None:
        self.inbox |= entry.messages
        self.noted |= entry.notes.keys()
        if entry.skills is not None:
            self.skills = entry.skills
        if entry.messages:
            self.after_hook = False
        self._tell([*entry.notes.values(), *entry.messages.values()])
        self._attach(entry.attachments)
        for attachment in entry.attachments:
            self.attachments[attachment.id] = attachment
        if PROCESSES_GONE in entry.notes:
            self.tools_used.clear()

    def _replied(self, entry: Replied) -> None:
        self.cost += entry.cost
        self.usage += entry.usage
        self.turns += 1
        self.tokens = entry.usage.total
        if not self.opening_tokens:
            self.opening_tokens = self.tokens
        self.batch_saved = False
        self._add("assistant", entry.content)
        for call in blocks_of_type("tool_use", entry.content):
            self.tools_used.add(call["name"])

    def _answered(self, entry: Answered) -> None:
        if entry.patch is not None:
            self.patch = entry.patch
        if entry.verdict:
            self.verdict = entry.verdict
        if entry.plan:
            self.plan = entry.plan
        self.batch_saved = True
        self._add("user", entry.results)
        if entry.results and not self.open_calls:
            reply, answer = self.messages[-2:]
            self._recent.append((reply, answer))

    def _hook_ended(self, entry: HookEnded) -> None:
        self.hook_running = False
        self.after_hook = True
        if entry.event:
            self.verdict = None
        self._tell([entry.event])

    def _woken(self, entry: Woken) -> None:
        if entry.patch is not None:
            self.patch = entry.patch
        if not entry.new_input:
            return
        self.verdict = None
        self.hook_running = False
        if not self.start.parent:  # A worker has one task, however often it is nudged.
            self._reset_limits()

    def _reset_limits(self) -> None:
        self.seconds_worked = 0
        self._recent.clear()

    def _tell(self, texts: list[str]) -> None:
        blocks = [text_block(text) for text in texts if text.strip()]
        self._add("user", blocks)

    def _attach(self, attachments: Iterable[Attachment]) -> None:
        for attachment in attachments:
            self._tell([attachment.text])
            if attachment.picture:
                self._add("user", [attachment.picture.block])

    def _add(self, role: str, blocks: list[Block]) -> None:
        """Append blocks to the history. Neighbours with the same role share one message."""
        self.size += len(msgspec.json.encode(blocks)) + _MESSAGE_OVERHEAD
        for image in pictures.images_in(blocks):
            self.pictures += 1
            self.picture_bytes += len(image["source"]["data"])
        if self.messages and self.messages[-1]["role"] == role:
            earlier = self.messages.pop()
            blocks = [*earlier["content"], *blocks]
        if blocks:
            self.messages.append({"role": role, "content": blocks})


class Journal:
    """Writes a process's entries, under the lease of the run that owns it."""

    def __init__(self, store: Store, lease: Lease, process: Process) -> None:
        self._store = store
        self._lease = lease
        self._paused = 0.0
        self.process = process
        self.in_doubt = False  # A write that was cancelled may yet land.

    @classmethod
    async def open(cls, store: Store, lease: Lease, id: str) -> Self:
        entries = await store.journal(lease.key, id)
        return cls(store, lease, Process(id, entries))

    def note_pause(self, seconds: float) -> None:
        """Have the next entry record a pause, which an outage or a crash could not write down."""
        self._paused = seconds

    async def write(self, entry: JournalEntry) -> None:
        if self._paused:
            entry = msgspec.structs.replace(entry, paused=self._paused)
        encoded = msgspec.json.encode(entry)
        self.in_doubt = True
        await self._store.append(self._lease, self.process.id, self.process.length, encoded)
        self.in_doubt = False
        self._paused = 0
        self.process.apply(entry)


def blocks_of_type(type: str, content: Iterable[Block]) -> list[Block]:
    return [block for block in content if block["type"] == type]


def text_block(text: str) -> Block:
    return {"type": "text", "text": text}


def text_of(content: list[Block]) -> str:
    texts = [block["text"] for block in blocks_of_type("text", content)]
    return "\n".join(texts).strip()
