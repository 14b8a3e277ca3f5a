"""What a caller gives the engine."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from pipeline.engine.config import Models, Timeouts
from pipeline.engine.journal import Process, Status
from pipeline.engine.library import Library
from pipeline.engine.meter import Meter
from pipeline.engine.tools import Tool
from pipeline.ports.clock import Deadline
from pipeline.ports.model import Block
from pipeline.ports.sandbox import Sandbox
from pipeline.ports.store import Lease, Store


class Watcher:
    """Is told of the work as it goes, that of sub-workers too. This one ignores it all."""

    def text(self, process: Process, text: str) -> None: ...

    def calling(self, process: Process, call: Block) -> None: ...

    def notice(self, text: str) -> None: ...

    async def planned(self, process: Process) -> None: ...


@dataclass(frozen=True)
class Engine:
    store: Store
    lease: Lease
    meter: Meter
    deadline: Deadline
    library: Library
    models: Models
    timeouts: Timeouts
    watcher: Watcher = field(default_factory=Watcher)


@dataclass(frozen=True)
class Job:
    """`inbox`, `skills` and `halt` are read before each turn, so a caller can steer, pause or stop running work."""

    id: str  # The same id resumes the same process.
    recipe: str
    task: str
    open_sandbox: Callable[[bytes], Sandbox]
    patch: bytes = b""
    tools: Sequence[Tool] = ()  # The caller's own, such as its verdicts.
    inbox: Mapping[str, str] = field(default_factory=dict)
    skills: Sequence[str] = ()
    defaults: Sequence[str] = ("tool_result_read",)  # A stage that only judges gets no more.
    overview: str = ""  # Of the workspace. It follows the task, and each sub-worker's.
    parent: str = "stage"  # With none, the process is a primary.
    depth: int = 0
    halt: Callable[[], Status | None] = lambda: None  # SUSPENDED to pause, CLOSED to stop.
    wake_patch: bytes | None = (
        None  # The workspace as it is now, for a process that new input wakes.
    )
