"""All that the routes can see: the repositories, and the switches that make GitHub misbehave."""

from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Middleware

from evals.simulator.clock import SkippingClock
from evals.simulator.github.bare import FileChanges
from evals.simulator.github.repo import Repo
from evals.simulator.github.site import GitHubSite


class GitHubState(GitHubSite):
    def __init__(self, folder: Path, clock: SkippingClock) -> None:
        super().__init__(folder, clock)
        self.repos: list[Repo] = []
        self.uploads: dict[str, bytes] = {}  # Pasted files, by id.
        self.pages: list[web.RouteDef] = []  # More routes, to be added before it runs.
        self.latency = 0.0
        self.intercept: Middleware | None = None
        self.limits_writes = False  # Whether the secondary limit on creating content applies.
        self.written_at: list[float] = []
        self.graphql_spent_until = 0.0  # The GraphQL quota is used up until then.

    def create_repo(self, name: str, files: FileChanges) -> Repo:
        repo = Repo(self, name)
        self.repos.append(repo)
        if files:
            repo.push("main", files, message="Start the project")
        return repo

    def repo_named(self, name: str) -> Repo | None:
        for repo in self.repos:
            if name in repo.names:
                return repo
        return None


HUB = web.AppKey("github", GitHubState)
