"""The pull-request port on GitHub."""

import logging
import re
from collections import deque
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import aiohttp

from app.git.clone import Clone, Remote
from app.git.plumbing import GitError
from app.github import parse, pictures, queries
from app.github.api import RepoApi, RequestRefused, raise_for_status
from app.github.checks import checks as checks_of
from app.github.comments import Display
from app.github.description import write_description
from app.github.nodes import RepositoryNode, RepositoryWithIssue
from app.github.opening import open_draft
from app.github.origin import GitHubOrigin, authorization
from app.github.registration import may_use_issues
from app.github.signing import push_signed
from app.github.snapshot import take_issue_snapshot, take_snapshot
from guardrails.budgets import Limits
from guardrails.guard import Approved
from guardrails.secrets import redact
from guardrails.trust import Network
from pipeline.errors import Blocked, Gone, Unavailable
from pipeline.facts import Candidate
from pipeline.ports.pull_request import NewPullRequest
from pipeline.ports.web import Download
from pipeline.run import Post
from pipeline.snapshot import CiCheck, Request, Snapshot

log = logging.getLogger(__name__)

T = TypeVar("T")

LOG_MEGABYTES = 64

_ANNOTATION = "{path}:{start_line}: {annotation_level}: {message}"
_BRANCH_MOVED = re.compile("stale info|cannot lock ref|incorrect old value")
_REFUSED = re.compile(
    r"remote rejected.*\((?!failure\)|Internal Server Error\))[^()]*\)|error: 403"
)


class GitHubPullRequest:
    _repo: RepositoryNode | RepositoryWithIssue  # From the last look.

    def __init__(
        self,
        api: RepoApi,
        number: int,
        clone: Clone,
        limits: Limits,
        allowed: Collection[Network] = (),
    ) -> None:
        """`allowed` are the private networks from which a submodule may come."""
        self.repository = clone
        self._clone = clone
        self._allowed = allowed
        self._api = api
        self._number = number
        self._limits = limits
        self._fetched: dict[str, str] = {}
        self._base_branch = ""
        self._is_issue = False
        self._display = Display(api, number)

    async def look(self, stored: Sequence[Request]) -> Snapshot:
        repo = await self._read()
        if repo.is_archived:
            raise Gone("The repository is archived, so nothing can be written to it.")
        self._repo = repo
        self._api.name = repo.name_with_owner
        if isinstance(repo, RepositoryNode):
            snapshot = await take_snapshot(self._api, repo, stored, self._limits)
            labels = repo.pull_request.labels
        else:
            snapshot = await take_issue_snapshot(self._api, repo, stored, self._limits)
            labels = repo.issue.labels
        self._display.note(repo, labels, list(snapshot.own_comments()))
        return snapshot

    async def _read(self) -> RepositoryNode | RepositoryWithIssue:
        """Issues and pull requests share their numbers, so what is not the one may be the other."""
        if not self._is_issue:
            with suppress(Gone):
                return await queries.look(self._api, self._number)
        repo = await queries.look_at_issue(self._api, self._number)
        self._is_issue = True
        if not may_use_issues((await self._api.grant()).permissions):
            self._api.drop_grant()  # It may have been granted since the token was made.
            if not may_use_issues((await self._api.grant()).permissions):
                raise Gone("It is an issue, and the App lacks the permission issues (write).")
        return repo

    async def open_draft(self, snapshot: Snapshot, draft: NewPullRequest) -> int:
        return await open_draft(self._api, snapshot, draft)

    async def describe(self, section: str, title: str) -> None:
        was_renamed = (
            isinstance(self._repo, RepositoryNode) and self._repo.pull_request.renames.nodes
        )
        await write_description(self._api, self._number, section, "" if was_renamed else title)

    async def fetch(self, snapshot: Snapshot) -> None:
        commits = {
            f"{self._number}/head": snapshot.head,
            f"{self._number}/base": snapshot.base,
            "default": snapshot.default_head,
        }
        if commits != self._fetched:
            await self._with_remote("fetch", lambda remote: self._clone.fetch(remote, commits))
        elif snapshot.base_branch == self._base_branch:
            return
        self._fetched = commits
        self._base_branch = snapshot.base_branch
        origin = GitHubOrigin(self._api, f"{self._repo.url}.git", self._allowed)
        self.repository = self._clone.for_pull_request(snapshot, origin)

    async def show(self, snapshot: Snapshot, label: str | None, sticky: str | None) -> None:
        await self._display.show(label, sticky)

    async def post(self, snapshot: Snapshot, post: Post) -> None:
        await self._display.post(snapshot, post)

    async def warn(self, label: str | None, post: Post) -> None:
        await self._display.warn(label, post)

    async def push(self, snapshot: Snapshot, candidate: Candidate, approved: Approved) -> str:
        if snapshot.signed_commits:
            clone = self.repository.folder
            return await push_signed(
                self._api, self._repo.id, clone, snapshot.branch, candidate, approved
            )
        author = await self.author()
        return await self._with_remote(
            "push",
            lambda remote: self._clone.push(remote, snapshot.branch, candidate, approved, author),
        )

    async def pusher(self, snapshot: Snapshot) -> str:
        """From the branch's activity, since anyone can write any name into a commit."""
        ref = f"refs/heads/{snapshot.branch}"
        try:
            pushes = await self._api.get("activity{?ref}", ref=ref)
        except (RequestRefused, Unavailable, Gone):  # A name for the log is not worth a wait.
            return ""
        for push in pushes:
            if push["after"] == snapshot.head and push["actor"]:
                return str(push["actor"]["login"])
        return ""

    async def upload(self, url: str, max_bytes: int) -> Download | None:
        return await pictures.read_upload(self._api, self._repo, url, max_bytes)

    async def publish(self, files: Mapping[str, bytes]) -> Mapping[str, str]:
        return await pictures.publish(self._api, self._repo.url, self._number, files)

    async def base_checks(self, snapshot: Snapshot) -> Sequence[CiCheck]:
        return checks_of(await queries.commit_checks(self._api, snapshot.base))

    async def log(self, check: CiCheck) -> bytes:
        notes = [check.summary]
        if check.id.startswith("run:"):
            found = await self._api.get(
                f"check-runs/{parse.number(check.id)}/annotations?per_page=50"
            )
            notes += [_ANNOTATION.format_map(annotation) for annotation in found]
        job_log = await self._job_log(check.job) if check.job else b""
        return job_log + "\n".join(["", *notes]).encode()

    async def rerun(self, checks: Sequence[CiCheck]) -> None:
        for run in {check.workflow_run for check in checks}:
            try:
                await self._api.post(f"actions/runs/{run}/rerun-failed-jobs", {})
            except RequestRefused as error:
                if "already running" not in str(error):
                    raise

    async def _job_log(self, job: int) -> bytes:
        """The end of a job's log. Its redirect leaves GitHub, and aiohttp drops the token there."""
        github = self._api.github
        grant = await self._api.grant()
        url = f"{github.url}/repos/{self._api.name}/actions/jobs/{job}/logs"
        headers = {"authorization": f"token {grant.token}"}
        pieces: deque[bytes] = deque()
        size = 0
        try:
            async with github.session.get(
                url, headers=headers, timeout=aiohttp.ClientTimeout(120)
            ) as response:
                if response.status in (404, 410):
                    return b"(The log is gone.)"
                if response.status == 403:
                    raise_for_status(response.status, response.headers, await response.read())
                response.raise_for_status()
                async for piece in response.content.iter_any():
                    pieces.append(piece)
                    size += len(piece)
                    while size > LOG_MEGABYTES << 20:
                        size -= len(pieces.popleft())
        except (aiohttp.ClientError, TimeoutError) as error:
            self._api.drop_grant()
            raise Unavailable("a CI log cannot be fetched") from error
        return b"".join(pieces)

    async def author(self) -> tuple[str, str]:
        """The name and address under which the App commits."""
        login = f"{await self._api.github.slug()}[bot]"

        async def fetch() -> Any:
            return await self._api.call(
                lambda client, _: client.getitem("users/{login}", {"login": login})
            )

        user = await self._api.github.remember("bot", 86_400, fetch)
        return login, f"{user['id']}+{login}@users.noreply.github.com"

    async def _with_remote(
        self, verb: str, use: Callable[[Remote], Awaitable[T]], retry: bool = True
    ) -> T:
        """Run a git operation with a fresh token, and translate git's errors."""
        remote = Remote(f"{self._repo.url}.git", await authorization(self._api))
        try:
            return await use(remote)
        except GitError as error:
            said = redact(str(error))
        if retry and ("Authentication failed" in said or "could not read Username" in said):
            self._api.drop_grant()
            return await self._with_remote(verb, use, retry=False)
        if _BRANCH_MOVED.search(said):
            raise Unavailable("the branch moved")
        if _REFUSED.search(said):
            raise Blocked(f"GitHub refused the {verb}.\n{said}")
        log.warning("git failed: %s", said)
        raise Unavailable("git cannot reach GitHub")
