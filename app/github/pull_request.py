"""The pull-request port on GitHub."""

import base64
import logging
import re
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import aiohttp

from app.git.clone import Clone, Remote
from app.git.plumbing import GitError
from app.github import looking, queries, reading
from app.github.api import Refused, RepoApi
from app.github.labels import create_labels
from app.github.signing import push_signed
from app.github.twins import twins
from guardrails.budgets import Limits
from guardrails.guard import Approved
from guardrails.secrets import redact
from pipeline.errors import Blocked, Unavailable
from pipeline.facts import Candidate
from pipeline.run import LABELS, Post
from pipeline.snapshot import Check, Request, Snapshot, Thread

log = logging.getLogger(__name__)

T = TypeVar("T")

STICKY = "<!-- frankie:sticky -->\n"
LOG_MEGABYTES = 64

_BRANCH_MOVED = re.compile("stale info|cannot lock ref|incorrect old value")
_REFUSED = re.compile(r"remote rejected.*\((?!failure\)|Internal Server Error\))[^()]*\)|error: 403")


class GitHubPullRequest:
    def __init__(self, api: RepoApi, number: int, clone: Clone, limits: Limits) -> None:
        self._api, self._number, self.repository, self._limits = api, number, clone, limits
        self._repo: Any = None
        self._fetched: dict[str, str] = {}
        # What the pull request shows, from the last look and this object's own writes since.
        self._labels: set[str] = set()
        self._sticky: tuple[str, str] | None = None  # Its id and body.
        self._twins: list[str] = []

    async def look(self, stored: Sequence[Request]) -> Snapshot:
        self._repo = await queries.look(self._api, self._number)
        self._api.name = self._repo["nameWithOwner"]
        snapshot = await looking.snapshot(self._api, self._repo, stored, self._limits)
        self._labels = {label for label in snapshot.labels if label.upper() in LABELS}
        own = (comment for comment in snapshot.own_comments() if comment.body.startswith(STICKY.strip()))
        # A read can lag behind the comment's creation. If it was deleted instead, the next edit finds that out.
        self._sticky = next(((_number(c.id), c.body) for c in own), self._sticky and (self._sticky[0], ""))
        self._twins = list(twins(snapshot))
        return snapshot

    async def fetch(self, snapshot: Snapshot) -> None:
        commits = {f"{self._number}/head": snapshot.head, f"{self._number}/base": snapshot.base}
        if (commits := commits | {"default": snapshot.default_head}) != self._fetched:
            await self._with_remote(lambda remote: self.repository.fetch(remote, commits))
            self._fetched = commits

    async def show(self, snapshot: Snapshot, label: str | None, sticky: str | None) -> None:
        if label and label not in map(str.upper, self._labels):
            await create_labels(self._api, self._repo, [label])
            await self._api.post(f"issues/{self._number}/labels", {"labels": [label]})
            self._labels.add(label)
        if sticky:
            await self._show_sticky(STICKY + sticky)
        for other in [other for other in self._labels if other.upper() != label]:
            await self._api.delete(f"issues/{self._number}/labels/{{name}}", name=other)
            self._labels.discard(other)
        while self._twins:
            await self._api.delete(self._twins.pop())

    async def _show_sticky(self, body: str) -> None:
        if self._sticky:
            id, shown = self._sticky
            try:
                if shown != body:
                    await self._api.patch(f"issues/comments/{id}", {"body": body})
                self._sticky = id, body
                return
            except Refused as error:
                if error.status != 404:
                    raise
        self._sticky = str((await self._api.post(f"issues/{self._number}/comments", {"body": body}))["id"]), body

    async def post(self, snapshot: Snapshot, post: Post) -> None:
        if post.react_to:
            with suppress(Refused):  # The comment may be deleted already. A repeated reaction changes nothing.
                place = "pulls" if post.react_to.startswith("inline:") else "issues"
                await self._api.post(f"{place}/comments/{_number(post.react_to)}/reactions", {"content": post.body})
            return
        marker = f"<!-- frankie:{post.id} -->"
        thread = next((thread for thread in snapshot.threads if thread.id == post.thread), None)
        if not any(comment.body.startswith(marker) for comment in snapshot.own_comments()):
            await self._say(f"{marker}\n{post.body}", thread)
        if thread and post.resolve and not thread.resolved:
            await self._api.graphql(queries.RESOLVE, optional=("resolveReviewThread",), thread=thread.id)

    async def _say(self, body: str, thread: Thread | None) -> None:
        """A post that GitHub will never take must not hold up the run behind it."""
        places = [f"pulls/{self._number}/comments/{_number(thread.comments[0].id)}/replies"] if thread else []
        for place in (*places, f"issues/{self._number}/comments"):
            try:
                await self._api.post(place, {"body": body})
                return
            except Refused as error:
                if "too quickly" in str(error):
                    raise Unavailable("GitHub's rate limit", 60) from error
                is_locked = error.status == 403 and "is locked" in str(error)
                if error.status != 422 and not is_locked and not (error.status == 404 and place in places):
                    raise
                log.warning("A comment on %s#%s was refused: %s", self._api.name, self._number, error)

    async def push(self, snapshot: Snapshot, candidate: Candidate, approved: Approved) -> str:
        if snapshot.signed_commits:
            clone = self.repository.folder
            return await push_signed(self._api, self._repo["id"], clone, snapshot.branch, candidate, approved)
        author = await self._author()
        return await self._with_remote(
            lambda remote: self.repository.push(remote, snapshot.branch, candidate, approved, author)
        )

    async def base_checks(self, snapshot: Snapshot) -> Sequence[Check]:
        return reading.checks(await queries.commit_checks(self._api, snapshot.base))

    async def log(self, check: Check) -> bytes:
        notes = [check.summary]
        if check.id.startswith("run:"):
            found = await self._api.get(f"check-runs/{_number(check.id)}/annotations?per_page=50")
            notes += [f"{a['path']}:{a['start_line']}: {a['annotation_level']}: {a['message']}" for a in found]
        return (await self._job_log(check.job) if check.job else b"") + "\n".join(["", *notes]).encode()

    async def rerun(self, checks: Sequence[Check]) -> None:
        for run in {check.workflow_run for check in checks}:
            try:
                await self._api.post(f"actions/runs/{run}/rerun-failed-jobs", {})
            except Refused as error:
                if "already running" not in str(error):
                    raise

    async def _job_log(self, job: int) -> bytes:
        """Streamed, and cut to its end. The redirect leaves GitHub's API, and aiohttp drops the token there."""
        github, grant = self._api.github, await self._api.grant()
        url, headers = (
            f"{github.url}/repos/{self._api.name}/actions/jobs/{job}/logs",
            {"authorization": f"token {grant.token}"},
        )
        pieces: deque[bytes] = deque()
        size = 0
        try:
            async with github.session.get(url, headers=headers, timeout=aiohttp.ClientTimeout(120)) as response:
                if response.status in (404, 410):
                    return b"(The log is gone.)"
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

    async def _author(self) -> tuple[str, str]:
        login = f"{await self._api.github.slug()}[bot]"

        async def fetch() -> Any:
            return await self._api.call(lambda client, _: client.getitem("users/{login}", {"login": login}))

        user = await self._api.github.remember("bot", 86_400, fetch)
        return login, f"{user['id']}+{login}@users.noreply.github.com"

    async def _with_remote(self, use: Callable[[Remote], Awaitable[T]], retry: bool = True) -> T:
        token = (await self._api.grant()).token
        credentials = base64.b64encode(f"x-access-token:{token}".encode()).decode()
        try:
            return await use(Remote(f"{self._repo['url']}.git", f"Basic {credentials}"))
        except GitError as error:
            said = redact(str(error))
        if retry and ("Authentication failed" in said or "could not read Username" in said):
            self._api.drop_grant()
            return await self._with_remote(use, retry=False)
        if _BRANCH_MOVED.search(said):
            raise Unavailable("the branch moved")
        if _REFUSED.search(said):
            raise Blocked(f"GitHub refused the push.\n{said}")
        log.warning("git failed: %s", said)
        raise Unavailable("git cannot reach GitHub")


def _number(id: str) -> str:
    return id.partition(":")[2]
