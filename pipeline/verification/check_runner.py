"""Set a repository up and run its checks, each tree in a fresh sandbox. It needs no pull request."""

import asyncio
import math
from collections.abc import Callable, Collection, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Protocol

import msgspec

from pipeline.engine.config import Timeouts
from pipeline.facts import LocalCheck
from pipeline.hashing import digest
from pipeline.ports.git import Repository
from pipeline.ports.sandbox import LOST, Sandbox, Sandboxes, SetUp, SetUpFailed, Source
from pipeline.profile.model import Profile
from pipeline.verification.commands import run_command, run_tests
from pipeline.verification.results import CommandResult, PlannedCheck, compare

HOOKS_VERSION = 2  # An environment holds the hook that makes Python's runners report.


class ResultCache(Protocol):
    """Keeps results by their inputs, so that the next step carries on where one ran out of time."""

    async def get(self, name: str) -> bytes | None: ...

    async def put(self, name: str, value: bytes) -> None: ...


@dataclass(frozen=True)
class CheckRunner:
    sandboxes: Sandboxes
    repo: Repository
    name: str  # `owner/name`, which decides the registry credentials that set-up gets.
    profile: Profile
    timeouts: Timeouts = field(default_factory=Timeouts)
    owner: str = "local"  # Environments are shared under one: a repository, or a pull request.
    cache: ResultCache | None = None
    need: Callable[[float], None] = lambda seconds: None  # Asked before each long operation.

    async def environment(self, tree: str) -> str:
        """Set `tree` up, with a network, or raise `SetUpFailed`. Its id covers all that it sees."""
        steps = self.profile.setup
        files = await self.repo.blobs(tree) if steps else None
        id = f"{self.owner}-{digest(HOOKS_VERSION, steps, files)}"
        if await self.sandboxes.has(id):
            return id
        self.need(self.timeouts.set_up)
        plan = SetUp(id, self.name, Source.of(self.repo, tree), steps, self.timeouts.set_up)
        try:
            await self.sandboxes.set_up(plan)
        except SetUpFailed as error:
            if not await self._is_first_loss(id, str(error)):
                raise
            return await self.environment(tree)
        return id

    async def try_out(self, tree: str) -> list[LocalCheck]:
        """Set up and run every check, with no base to excuse a failure."""
        checks = self.profile.checks()
        results = await self.run(tree, await self.environment(tree), checks)
        return [compare(check, ran, None) for check, ran in zip(checks, results, strict=True)]

    async def run(
        self,
        tree: str,
        environment: str,
        checks: Sequence[PlannedCheck],
        attempt: object = None,
        only: Collection[str] | None = None,
    ) -> list[CommandResult]:
        """Run the checks in order, in one sandbox. With `only`, just those test files need run.

        `attempt` tells a run that must be made anew from one whose kept result will do.
        """
        files = None if only is None else tuple(sorted(only))
        inputs = (tree, environment, self.profile.services, files, attempt)
        names = [f"check/{digest(inputs, check)}" for check in checks]
        kept = [await self._kept(name) for name in names]
        source = Source.of(self.repo, tree)
        sandbox = self.sandboxes.open(source, environment, b"", self.profile.services)
        results = []
        async with aclosing(sandbox):
            for index, check in enumerate(checks):
                result = kept[index]
                builds_for_later = check[0] == "build" and not all(kept[index + 1 :])
                if result is None or builds_for_later:
                    result = await self._run(sandbox, check, files)
                    if await self._is_first_loss(names[index], result.output):
                        break
                    await self._keep(names[index], result)
                results.append(result)
        if len(results) < len(checks):  # The builds were lost with the sandbox.
            return await self.run(tree, environment, checks, attempt, only)
        return results

    async def _run(
        self, sandbox: Sandbox, check: PlannedCheck, only: tuple[str, ...] | None
    ) -> CommandResult:
        kind, step = check
        seconds = min(step.seconds or math.inf, self.timeouts.command)
        self.need(seconds)
        if kind == "test":
            return await run_tests(sandbox, step, seconds, only)
        # A linter that fixes files must not hand the tests a tree which will never be pushed.
        return await run_command(sandbox, step, seconds, restore=kind != "build")

    async def _kept(self, name: str) -> CommandResult | None:
        stored = await self.cache.get(name) if self.cache else None
        return msgspec.json.decode(stored, type=CommandResult) if stored else None

    async def _keep(self, name: str, result: CommandResult) -> None:
        if self.cache:
            await self.cache.put(name, msgspec.json.encode(result))

    async def _is_first_loss(self, work: str, said: str) -> bool:
        """Whether the sandbox died for the first time at this work, which says nothing of the tree.

        The count is stored, as a hang can use up a step.
        """
        if not said.startswith(LOST) or not self.cache:
            return False
        if await self.cache.get(f"lost/{work}"):
            return False
        await self.cache.put(f"lost/{work}", b"once")
        return True
