"""Every repository that the App is installed on."""

import logging
import time
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any

from app.git.clone import Clone
from app.github import queries, reading
from app.github.api import Client, GitHub, RepoApi
from app.github.labels import create_labels
from app.github.pull_request import GitHubPullRequest
from guardrails.budgets import Limits
from pipeline.commands import parse
from pipeline.errors import Blocked, Gone, Unavailable
from pipeline.ports.pull_request import Survey
from pipeline.ports.store import Address, RunKey, Signal
from pipeline.run import LABELS

log = logging.getLogger(__name__)


class GitHubHost:
    def __init__(self, github: GitHub, clones: Path, limits: Limits) -> None:
        self.github, self._folder, self._limits = github, clones, limits
        self._clones: dict[int, Clone] = {}

    def pull_request(self, address: Address) -> GitHubPullRequest:
        repo_id, number = address.key
        api = RepoApi(self.github, address.installation, repo_id)
        return GitHubPullRequest(api, number, self.clone(repo_id), self._limits)

    def clone(self, repo_id: int) -> Clone:
        return self._clones.setdefault(repo_id, Clone(self._folder / f"{repo_id}.git"))

    async def survey(self, since: float) -> AsyncIterator[Survey]:
        """One repository's trouble does not keep the others from being swept. It is raised at the end."""
        trouble = None
        async for installation in self.github.app.getiter("app/installations?per_page=100"):
            try:
                for repo in [] if installation["suspended_at"] else await self._repositories(installation["id"]):
                    try:
                        yield await self._survey(installation["id"], repo, since)
                    except (Blocked, Gone) as error:
                        log.warning("%s cannot be swept: %s", repo["full_name"], error)
            except (Unavailable, Blocked, Gone) as error:
                trouble = error
        if trouble:
            raise Unavailable(str(trouble))

    async def _repositories(self, installation: int) -> list[Any]:
        made = await self.github.mint(installation, permissions={"metadata": "read"})
        client = Client(self.github.session, self.github.url, oauth_token=made["token"])
        listing = client.getiter("installation/repositories?per_page=100", iterable_key="repositories")
        return [repo async for repo in listing if not repo["archived"]]

    async def _survey(self, installation: int, repo: Any, since: float) -> Survey:
        api = RepoApi(self.github, installation, repo["id"])
        api.name = repo["full_name"]
        marks, page = {}, {"hasNextPage": True, "endCursor": None}
        while page["hasNextPage"]:
            found = await api.graphql(queries.SURVEY, optional=("headRef",), labels=LABELS, after=page["endCursor"])
            page = found["repository"]["pullRequests"]["pageInfo"]
            for pr in found["repository"]["pullRequests"]["nodes"]:
                marks[Address(RunKey(repo["id"], pr["number"]), installation, api.name)] = reading.mark(pr)
        await create_labels(api, found["repository"], LABELS)
        stamp = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(since))
        comments = await api.get_all("issues/comments?per_page=100{&since}", since=stamp)
        return Survey(repo["id"], marks, list(_commands(comments, installation, repo)))


def _commands(comments: list[Any], installation: int, repo: Any) -> Iterator[Signal]:
    """The step reads the command itself, and who wrote it."""
    for comment in comments:
        by_person = (comment["user"] or {}).get("type") == "User"
        if by_person and "/pull/" in comment["html_url"] and parse(comment["body"] or ""):
            key = RunKey(repo["id"], int(comment["issue_url"].rpartition("/")[2]))
            yield Signal(Address(key, installation, repo["full_name"]), f"comment:{comment['id']}", creates=True)
