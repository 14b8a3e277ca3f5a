"""The durable home of runs. A write that takes a lease raises `LeaseLost` after a newer claim."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from pipeline.facts import Lesson
from pipeline.run import Run, State
from pipeline.snapshot import Request


class RunKey(NamedTuple):
    repo_id: int
    number: int


@dataclass(frozen=True)
class Address:
    """Where to find a pull request. The name can go out of date; the key cannot."""

    key: RunKey
    installation: int
    repo: str

    def __str__(self) -> str:
        return f"{self.repo}#{self.key.number}"


@dataclass(frozen=True)
class Signal:
    address: Address
    delivery: str = ""  # A signal with a delivery id is taken once.
    request: Request | None = None
    creates: bool = False  # Whether it can be the first news of a run.


@dataclass(frozen=True)
class Lease:
    key: RunKey
    epoch: int


@dataclass(frozen=True)
class Row:
    """A run at a glance."""

    address: Address
    state: State
    closed: bool
    awaiting: str
    mark: str
    spent: float
    due_at: float | None
    updated_at: float


@dataclass(frozen=True)
class Claim:
    lease: Lease
    address: Address
    run: Run
    signals: int
    attempts: int  # Claims since the last release, this one included.
    spent: float
    waited: float = 0  # Seconds for which the run was due, and no step took it.


@dataclass(frozen=True)
class AuditEntry:
    at: float
    actor: str
    event: str
    detail: str
    state: State
    before: str
    after: str
    round: int
    model: str
    cost: float


class Store(Protocol):
    async def signal(self, signal: Signal, now: float) -> bool:
        """Keep the request, add one to `signals` and make the run due, in one durable write.

        Write nothing, and return False, for a repeated delivery, or if there is no run and the
        signal creates none.
        """

    async def at_commit(self, repo_id: int, commit: str) -> list[Address]:
        """The runs whose saved head is `commit`."""

    async def due(self, now: float) -> list[RunKey]:
        """The runs that could be claimed now, those that have waited longest first."""

    async def claim(self, key: RunKey, now: float, until: float) -> Claim | None:
        """Take a due run whose lease is free or has run out. It stays due until it is released."""

    async def renew(self, lease: Lease, until: float) -> None: ...

    async def signals(self, key: RunKey) -> int: ...

    async def requests(self, key: RunKey) -> list[Request]: ...

    async def save(
        self, lease: Lease, run: Run, now: float, audit: Sequence[AuditEntry] = ()
    ) -> None: ...

    async def release(self, lease: Lease, seen: int, due_at: float | None) -> bool:
        """Free the lease. If `signals` is still `seen`, sleep until `due_at` and return True.

        Otherwise the run stays due.
        """

    async def charge(
        self,
        lease: Lease,
        day: str,
        dollars: float,
        caps: tuple[float, float] | None = None,
        reserved: float = 0,
    ) -> float:
        """Add to the run's and the day's spend, and return the run's.

        With `caps` (the run's, the day's), raise `RunCapReached` or `DailyCapReached` in place
        of passing one. `reserved` is the part of `dollars` that is only set aside for a model call,
        or given back after it. It counts against the caps, but is not in `Row.spent` unless the
        lease ends before it is given back.
        """

    async def append(self, lease: Lease, process: str, index: int, entry: bytes) -> None: ...

    async def journal(self, key: RunKey, process: str) -> list[bytes]: ...

    async def processes(self, key: RunKey) -> list[str]:
        """The ids of the run's journals."""

    async def put(self, lease: Lease, name: str, value: bytes) -> None: ...

    async def get(self, key: RunKey, name: str) -> bytes | None: ...

    async def put_shared(self, lease: Lease, name: str, value: bytes, until: float) -> None:
        """Keep a value for all the runs of the lease's repository, for at most a year.

        The last write wins. Nothing that was made from one pull request's code belongs here.
        """

    async def get_shared(self, repo_id: int, name: str, now: float) -> bytes | None:
        """The repository's value, unless its time has run out."""

    async def rows(self, repo_id: int | None = None) -> list[Row]: ...

    async def run(self, key: RunKey) -> Run | None: ...

    async def audit(self, key: RunKey) -> list[AuditEntry]: ...

    async def lessons(self, repo_id: int) -> list[Lesson]: ...

    async def save_lesson(self, repo_id: int, lesson: Lesson) -> None:
        """Keep it until it is deleted, in place of any with its id."""

    async def delete_lesson(self, repo_id: int, id: str) -> None: ...

    async def swept_at(self) -> float | None:
        """When the last whole sweep began."""

    async def unswept(self) -> dict[str, float]:
        """The places that refused that sweep, and the time from which each is unread."""

    async def mark_swept(self, at: float, unswept: Mapping[str, float]) -> None: ...
