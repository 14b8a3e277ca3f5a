"""What a stage is given."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from pipeline.actions import Outcome
from pipeline.engine.meter import Meter
from pipeline.facts import Candidate
from pipeline.hashing import digest
from pipeline.kept_diff import KeptDiff, keep_diff
from pipeline.ports.clock import Deadline
from pipeline.ports.git import Repository
from pipeline.ports.pull_request import PullRequest
from pipeline.ports.sandbox import Sandbox, Source
from pipeline.ports.store import Claim
from pipeline.profile.model import Profile
from pipeline.run import Run
from pipeline.services import Services
from pipeline.snapshot import Snapshot


@dataclass
class PlanInUse:
    """Filled in when a stage prepares a tree, as the repository may have a kept plan."""

    profile: Profile | None = None


@dataclass(frozen=True)
class Context:
    run: Run
    snapshot: Snapshot
    claim: Claim
    pr: PullRequest
    services: Services
    meter: Meter
    deadline: Deadline
    # For progress that should be saved and shown before the stage ends.
    report: Callable[[Outcome], Awaitable[None]]
    plan_in_use: PlanInUse = field(default_factory=PlanInUse)

    @property
    def plan(self) -> Profile:
        return self.plan_in_use.profile or self.run.profile

    @property
    def repo(self) -> Repository:
        return self.pr.repository

    async def fork_point(self) -> str:
        """Where the pull request's own changes begin."""
        candidate = self.run.work.candidate
        if candidate and candidate.merging:
            return candidate.merging
        return await self.repo.merge_base(self.snapshot.base, self.snapshot.head)

    def sandbox(self, tree: str, environment: str | None = None, patch: bytes = b"") -> Sandbox:
        services = self.plan.services if environment else ()
        return self.services.sandboxes.open(
            Source.of(self.repo, tree), environment, patch, services
        )

    async def put(self, name: str, value: bytes) -> None:
        await self.services.store.put(self.claim.lease, name, value)

    async def get(self, name: str) -> bytes | None:
        return await self.services.store.get(self.claim.lease.key, name)

    async def put_shared(self, name: str, value: bytes, days: int = 30) -> None:
        """Keep a value for every run of this repository, for `days` (at most 365) from now."""
        until = self.services.clock.now() + min(days, 365) * 86_400
        await self.services.store.put_shared(self.claim.lease, name, value, until)

    async def get_shared(self, name: str) -> bytes | None:
        repo_id = self.claim.lease.key.repo_id
        return await self.services.store.get_shared(repo_id, name, self.services.clock.now())

    async def keep_patch(self, patch: bytes) -> str:
        """Store the patch, and return the name that `get` knows it by."""
        name = f"patch/{digest(patch)}"
        await self.put(name, patch)
        return name

    async def keep_diff(self, tree: str) -> None:
        """Store the pull request's whole diff with `tree` as its head, for the dashboard."""
        base = await self.fork_point()
        diff = KeptDiff(self.snapshot.branch, base, await self.repo.diff(base, tree))
        await keep_diff(self.services.store, self.claim.lease, tree, diff)

    async def start_tree(self, candidate: Candidate) -> tuple[str, list[str]]:
        """The tree that the candidate's patch applies to, and its conflicted files."""
        if candidate.merging:
            return await self.repo.merge(candidate.parent, candidate.merging)
        return candidate.parent, []

    async def restore(self, candidate: Candidate) -> bytes:
        """Return the candidate's patch, and make its tree in this clone, which may lack it."""
        patch = await self.get(candidate.patch) or b""
        start, _ = await self.start_tree(candidate)
        if await self.repo.apply(start, patch) != candidate.tree:
            raise ValueError("The stored patch does not give the candidate's tree.")
        return patch
