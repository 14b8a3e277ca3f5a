"""What a caller gives the engine."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from guardrails.budgets import Limits
from pipeline.engine.config import Models, Timeouts
from pipeline.engine.journal import Attachment, Process, Status
from pipeline.engine.library import Library
from pipeline.engine.meter import Meter
from pipeline.engine.tools import Tool
from pipeline.engine.workspace import OpenSandbox
from pipeline.ports.clock import Deadline
from pipeline.ports.model import Block
from pipeline.ports.store import Lease, Store


class Watcher:
    """Is told of the work as it goes, that of sub-workers too. This one ignores it all."""

    def text(self, process: Process, text: str) -> None: ...

    def calling(self, process: Process, call: Block) -> None: ...

    def notice(self, text: str) -> None: ...

    async def planned(self, process: Process) -> None: ...


@dataclass(frozen=True)
class Engine:
    """What all the jobs of one step share."""

    store: Store
    lease: Lease
    meter: Meter
    deadline: Deadline
    library: Library
    models: Models
    timeouts: Timeouts
    watcher: Watcher = field(default_factory=Watcher)
    limits: Limits = field(default_factory=Limits)


@dataclass(frozen=True)
class Job:
    """One task for one process.

    `inbox`, `skills` and `halt` are read before each turn, so a caller can steer, pause or stop
    work that is running.
    """

    id: str  # The same id resumes the same process.
    recipe: str
    task: str
    open_sandbox: OpenSandbox
    patch: bytes = b""
    tools: Sequence[Tool] = ()  # The caller's own, such as its verdicts.
    inbox: Mapping[str, str] = field(default_factory=dict)
    skills: Sequence[str] = ()
    defaults: Sequence[str] = ("tool_result_read",)  # A stage that only judges gets no more.
    overview: str = ""  # Of the workspace. It follows the task, and each sub-worker's.
    parent: str = "stage"  # With none, the process is a primary.
    depth: int = 0
    max_dollars: float = math.inf  # Once the process has cost this much, it makes no more calls.
    halt: Callable[[], Status | None] = lambda: None  # SUSPENDED to pause, CLOSED to stop.
    wake_patch: bytes | None = None  # The workspace as it is now, for when new input wakes it.
    attachments: Sequence[Attachment] = ()  # Each is shown once, like a message.
