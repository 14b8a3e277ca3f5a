"""The simulated GitHub, served on loopback."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import aiohttp

from evals.simulator.github import rest
from evals.simulator.github.state import GitHubState
from evals.simulator.listening import listening


class SimulatedGitHub(GitHubState):
    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with (
            listening(rest.application(self)) as self.url,
            aiohttp.ClientSession() as self.session,
        ):
            try:
                yield
            finally:
                for task in self.tasks:
                    task.cancel()
                await asyncio.gather(*self.tasks, return_exceptions=True)
