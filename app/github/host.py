"""Every repository that the App is installed on."""

from collections.abc import AsyncIterator, Collection, Mapping
from pathlib import Path

from app.git.clone import Clone
from app.github.api import GitHub, RepoApi
from app.github.poller import Surveyor
from app.github.pull_request import GitHubPullRequest
from guardrails.budgets import Limits
from guardrails.trust import Network
from pipeline.ports.pull_request import Survey
from pipeline.ports.store import Address


class GitHubHost:
    def __init__(
        self, github: GitHub, clones: Path, limits: Limits, allowed: Collection[Network] = ()
    ) -> None:
        self._allowed = allowed
        self.github = github
        self._folder = clones
        self._limits = limits
        self._clones: dict[int, Clone] = {}
        self._surveyor = Surveyor(github)

    def pull_request(self, address: Address) -> GitHubPullRequest:
        repo_id, number = address.key
        api = RepoApi(self.github, address.installation, repo_id)
        return GitHubPullRequest(api, number, self.clone(repo_id), self._limits, self._allowed)

    def clone(self, repo_id: int) -> Clone:
        return self._clones.setdefault(repo_id, Clone(self._folder / f"{repo_id}.git"))

    def survey(
        self, since: float, now: float, unread: Mapping[str, float]
    ) -> AsyncIterator[Survey]:
        return self._surveyor.survey(since, now, unread)
