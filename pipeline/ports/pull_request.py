"""All that Frankie may do to a pull request. Nothing here approves, merges or un-drafts one."""

from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from guardrails.guard import Approved
from pipeline.facts import Candidate
from pipeline.ports.git import Repository
from pipeline.ports.store import Address, Signal
from pipeline.ports.web import Download
from pipeline.run import Post
from pipeline.snapshot import CiCheck, Request, Snapshot


@dataclass(frozen=True)
class NewPullRequest:
    branch: str
    title: str
    body: str
    message: str  # Of the empty commit with which the branch begins.


class PullRequest(Protocol):
    """A pull request, or an issue that is to become one."""

    @property
    def repository(self) -> Repository: ...

    async def look(self, stored: Sequence[Request]) -> Snapshot:
        """Read the pull request. The `stored` requests join its own, with their authors' rights."""

    async def fetch(self, snapshot: Snapshot) -> None:
        """Bring the head, the base and the default branch into the repository."""

    async def show(self, snapshot: Snapshot, label: str | None, sticky: str | None) -> None:
        """Make `label` Frankie's only label and `sticky` its one sticky comment."""

    async def post(self, snapshot: Snapshot, post: Post) -> None:
        """Say it, unless the snapshot shows that it has been said."""

    async def warn(self, label: str | None, post: Post) -> None:
        """For when `look` is refused: say it once, and put on `label` if there is one."""

    async def author(self) -> tuple[str, str]:
        """The name and address under which Frankie commits."""

    async def push(self, snapshot: Snapshot, candidate: Candidate, approved: Approved) -> str:
        """Fast-forward the head branch from the candidate's parent, and return the new commit."""

    async def upload(self, url: str, max_bytes: int) -> Download | None:
        """A file that someone pasted into the host, or None if the address is not that of one."""

    async def publish(self, files: Mapping[str, bytes]) -> Mapping[str, str]:
        """Store pictures for the repository's readers, on no branch. Return their addresses."""

    async def pusher(self, snapshot: Snapshot) -> str:
        """The login that pushed the head, or nothing if the host does not say."""

    async def open_draft(self, snapshot: Snapshot, draft: NewPullRequest) -> int:
        """On an issue: open the draft unless its branch has had one, and return its number."""

    async def describe(self, section: str, title: str) -> None:
        """Set Frankie's section of the description, and any `title` unless a person has set one."""

    async def base_checks(self, snapshot: Snapshot) -> Sequence[CiCheck]: ...

    async def log(self, check: CiCheck) -> bytes:
        """All that the host can tell of a check's failure, up to a cap."""

    async def rerun(self, checks: Sequence[CiCheck]) -> None: ...


@dataclass(frozen=True)
class Survey:
    """One repository as the sweep sees it."""

    repo_id: int = 0
    marks: dict[Address, str] | None = (
        None  # Each open pull request with one of Frankie's labels, if they were read.
    )
    signals: Sequence[
        Signal
    ] = ()  # For news that no mark shows, such as a command where there is no label yet.
    refusal: str = ""  # What the host will not let Frankie do there.
    # For a place that could not be read, the time from which it is unread. The host names it.
    unread: Mapping[str, float] = field(default_factory=dict)


class Host(Protocol):
    def pull_request(self, address: Address) -> PullRequest: ...

    def survey(
        self, since: float, now: float, unread: Mapping[str, float]
    ) -> AsyncIterator[Survey]:
        """The news `since` then, and older news in places that the last sweep left `unread`."""
