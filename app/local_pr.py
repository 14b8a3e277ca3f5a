"""The pull-request port on a local branch, for `frankie build`."""

import asyncio
import hashlib
import re
import shutil
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import git

from app.git.bare import FRANKIE, Remote
from app.git.clone import Clone
from app.git.lfs import Pointer
from app.git.origin import NotFetched
from app.git.plumbing import GitError
from guardrails.budgets import Limits
from guardrails.guard import Approved
from pipeline import repo_settings
from pipeline.errors import Blocked, UserError
from pipeline.facts import Candidate
from pipeline.ports.pull_request import NewPullRequest, Survey
from pipeline.ports.store import Address, RunKey
from pipeline.ports.web import Download
from pipeline.run import Post
from pipeline.snapshot import CiCheck, Document, Request, Snapshot


class LocalPullRequest:
    """The spec is its description. Its branch starts at the current commit, with the first push.

    The working tree is never touched. The same spec on the same commit is the same pull request,
    so a run resumes.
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
        repo_id = _number(str(self.repo.common_dir))
        number = _number(start.hexsha + spec.text)
        name = Path(self.repo.working_dir).name
        self.address = Address(RunKey(repo_id, number), 0, f"local/{name}")
        self.branch = f"frankie/{_slug(spec.name)}-{number:06x}"
        self.repository = Clone(clones / f"local-{repo_id}.git")
        self._origin = _LocalOrigin(self.repo)
        self._remote = Remote(self._origin.url)
        self._on_show = on_show
        self._start = Snapshot(
            head=start.hexsha,
            head_tree=start.tree.hexsha,
            branch=self.branch,
            base=start.hexsha,
            base_branch="base",
            default_head=start.hexsha,
            documents=(spec,),
            limits=replace(_settings_at(start).lower(limits), person_quiet_seconds=0),
            runs_ci=False,
            takes_comments=False,
            may_edit_workflows=True,
        )

    def pull_request(self, address: Address) -> "LocalPullRequest":
        return self

    async def survey(
        self, since: float, now: float, unread: Mapping[str, float]
    ) -> AsyncIterator[Survey]:
        nothing_to_sweep: list[Survey] = []
        for survey in nothing_to_sweep:
            yield survey

    async def look(self, stored: Sequence[Request]) -> Snapshot:
        is_pushed = self.branch in self.repo.heads
        tip = self.repo.commit(self.branch if is_pushed else self._start.head)
        return replace(
            self._start, head=tip.hexsha, head_tree=tip.tree.hexsha, requests=tuple(stored)
        )

    async def fetch(self, snapshot: Snapshot) -> None:
        number = self.address.key.number
        commits = {f"{number}/head": snapshot.head, f"{number}/base": snapshot.base}
        await self.repository.fetch(self._remote, commits)
        self.repository = self.repository.for_pull_request(snapshot, self._origin)

    async def author(self) -> tuple[str, str]:
        return FRANKIE

    async def show(self, snapshot: Snapshot, label: str | None, sticky: str | None) -> None:
        self._on_show(sticky or "")

    async def post(self, snapshot: Snapshot, post: Post) -> None:
        """A notice only calls attention to the status, which the terminal is showing already."""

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

    async def upload(self, url: str, max_bytes: int) -> Download | None:
        return None

    async def publish(self, files: Mapping[str, bytes]) -> Mapping[str, str]:
        """A local branch has nowhere to show pictures but the dashboard."""
        return {}

    async def pusher(self, snapshot: Snapshot) -> str:
        """Git does not record who moved a local branch."""
        return ""

    async def open_draft(self, snapshot: Snapshot, draft: NewPullRequest) -> int:
        raise Blocked("A local build has no issues.")

    async def describe(self, section: str, title: str) -> None:
        pass

    async def base_checks(self, snapshot: Snapshot) -> Sequence[CiCheck]:
        return ()

    async def log(self, check: CiCheck) -> bytes:
        return b""

    async def rerun(self, checks: Sequence[CiCheck]) -> None:
        """A local branch has no CI."""


class _LocalOrigin:
    """Submodules and LFS files come from the person's own checkout, and never from a network."""

    def __init__(self, repo: git.Repo) -> None:
        self.url = str(repo.common_dir)
        self._root = Path(repo.working_dir)

    async def submodule(self, path: str, url: str) -> Remote:
        if not (self._root / path / ".git").exists():
            raise NotFetched("it is not checked out here; run `git submodule update --init`")
        return Remote(str(self._root / path))

    async def download(self, pointers: Sequence[Pointer], git_directory: Path) -> None:
        await asyncio.to_thread(self._copy, pointers, git_directory)

    def _copy(self, pointers: Sequence[Pointer], git_directory: Path) -> None:
        for pointer in pointers:
            content = Path(self.url, pointer.place)
            if content.exists():
                file = git_directory / pointer.place
                file.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(content, file.with_suffix(".part")).rename(file)


def _settings_at(commit: git.Commit) -> repo_settings.RepoSettings:
    try:
        file = commit.tree / repo_settings.PATH
    except KeyError:
        return repo_settings.read_repo_settings(None)
    return repo_settings.read_repo_settings(file.data_stream.read())


def _slug(file_name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", Path(file_name).stem.lower()).strip("-")


def _number(text: str) -> int:
    return int(hashlib.sha256(text.encode()).hexdigest()[:8], 16)
