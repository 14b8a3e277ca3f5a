"""All that Frankie may do to a pull request. Nothing here opens, approves, merges or un-drafts one."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from guardrails.guard import Approved
from pipeline.facts import Candidate
from pipeline.ports.git import Repository
from pipeline.ports.store import Address, Signal
from pipeline.run import Post
from pipeline.snapshot import Check, Request, Snapshot


class PullRequest(Protocol):
    @property
    def repository(self) -> Repository: ...

    async def look(self, stored: Sequence[Request]) -> Snapshot:
        """`stored` are requests that came by other ways; they join the snapshot's, with their authors' rights."""

    async def fetch(self, snapshot: Snapshot) -> None:
        """Bring the head, the base and the default branch into the repository."""

    async def show(self, snapshot: Snapshot, label: str | None, sticky: str | None) -> None:
        """Make `label` Frankie's only label and `sticky` its one sticky comment."""

    async def post(self, snapshot: Snapshot, post: Post) -> None:
        """Say it, unless the snapshot shows that it has been said."""

    async def push(self, snapshot: Snapshot, candidate: Candidate, approved: Approved) -> str:
        """Fast-forward the head branch from the candidate's parent, and return the new commit."""

    async def base_checks(self, snapshot: Snapshot) -> Sequence[Check]: ...

    async def log(self, check: Check) -> bytes:
        """All that the host can tell of a check's failure, up to a cap."""

    async def rerun(self, checks: Sequence[Check]) -> None: ...


@dataclass(frozen=True)
class Survey:
    """One repository as the sweep sees it."""

    repo_id: int
    marks: dict[Address, str]  # Each open pull request that bears one of Frankie's labels.
    commands: list[Signal]  # Recent comments that hold a command.


class Host(Protocol):
    def pull_request(self, address: Address) -> PullRequest: ...

    def survey(self, since: float) -> AsyncIterator[Survey]: ...
