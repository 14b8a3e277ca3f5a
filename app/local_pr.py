"""The pull-request port on a local branch, for `frankie build`."""

import asyncio
import hashlib
import re
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import replace
from pathlib import Path

import git

from app.git.clone import Clone, Remote
from app.git.plumbing import GitError
from guardrails.budgets import Limits
from guardrails.guard import Approved
from pipeline import repo_settings
from pipeline.errors import Blocked, UserError
from pipeline.facts import Candidate
from pipeline.ports.pull_request import Survey
from pipeline.ports.store import Address, RunKey
from pipeline.run import Post
from pipeline.snapshot import CiCheck, Document, Request, Snapshot


class LocalPullRequest:
    """The spec is its description. Its branch starts from the current commit, and appears with the first push.

    The working tree is never touched. The same spec on the same commit is the same pull request, so a run resumes.
    """

    def __init__(
        self,
        folder: Path,
        spec: Document,
        clones: Path,
        limits: Limits,
        on_show: Callable[[str], None],
    ) -> None:
        try:
            self.repo = git.Repo(folder, search_parent_directories=True)
            start = self.repo.head.commit
        except (git.InvalidGitRepositoryError, git.NoSuchPathError, ValueError) as error:
            raise UserError(
                f"{folder} is not a git repository with a commit. Name one with --repo."
            ) from error
        place, work = _number(str(self.repo.common_dir)), _number(start.hexsha + spec.text)
        self.address = Address(RunKey(place, work), 0, f"local/{Path(self.repo.working_dir).name}")
        self.branch = f"frankie/{re.sub(r'[^a-z0-9]+', '-', Path(spec.name).stem.lower()).strip('-')}-{work:06x}"
        self.repository = Clone(clones / f"local-{place}.git")
        self._remote, self._on_show = Remote(str(self.repo.common_dir)), on_show
        config = next(
            (item for item in start.tree.traverse(depth=2) if item.path == repo_settings.PATH),  # type: ignore[union-attr]
            None,
        )
        settings = repo_settings.read_repo_settings(
            config.data_stream.read() if isinstance(config, git.Blob) else None
        )
        self._start = Snapshot(
            head=start.hexsha,
            head_tree=start.tree.hexsha,
            branch=self.branch,
            base=start.hexsha,
            base_branch="HEAD",
            default_head=start.hexsha,
            documents=(spec,),
            limits=replace(settings.lower(limits), person_quiet_seconds=0),
            runs_ci=False,
            takes_comments=False,
            may_edit_workflows=True,
        )

    def pull_request(self, address: Address) -> "LocalPullRequest":
        return self

    async def survey(self, since: float, now: float) -> AsyncIterator[Survey]:
        nothing_to_sweep: list[Survey] = []
        for survey in nothing_to_sweep:
            yield survey

    async def look(self, stored: Sequence[Request]) -> Snapshot:
        tip = self.repo.commit(self.branch if self.branch in self.repo.heads else self._start.head)
        return replace(
            self._start, head=tip.hexsha, head_tree=tip.tree.hexsha, requests=tuple(stored)
        )

    async def fetch(self, snapshot: Snapshot) -> None:
        number = self.address.key.number
        await self.repository.fetch(
            self._remote, {f"{number}/head": snapshot.head, f"{number}/base": snapshot.base}
        )

    async def show(self, snapshot: Snapshot, label: str | None, sticky: str | None) -> None:
        self._on_show(sticky or "")

    async def post(self, snapshot: Snapshot, post: Post) -> None:
        """A notice only calls attention to the sticky comment, which the terminal is showing already."""

    async def warn(self, label: str | None, post: Post) -> None:
        """Nothing refuses a look at a local branch."""

    async def push(self, snapshot: Snapshot, candidate: Candidate, approved: Approved) -> str:
        if self.branch not in self.repo.heads:
            await asyncio.to_thread(self.repo.git.branch, self.branch, candidate.parent)
        try:
            return await self.repository.push(self._remote, self.branch, candidate, approved)
        except GitError as error:
            raise Blocked(
                f"The branch {self.branch} cannot be updated. Is it checked out?\n{error}"
            ) from error

    async def base_checks(self, snapshot: Snapshot) -> Sequence[CiCheck]:
        return ()

    async def log(self, check: CiCheck) -> bytes:
        return b""

    async def rerun(self, checks: Sequence[CiCheck]) -> None:
        """A local branch has no CI."""


def _number(text: str) -> int:
    return int(hashlib.sha256(text.encode()).hexdigest()[:8], 16)
