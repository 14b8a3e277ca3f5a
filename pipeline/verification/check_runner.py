"""Set a repository up and run its checks, each tree in a fresh sandbox, with no pull request."""

import asyncio
import math
from collections.abc import Callable, Collection, Hashable, Sequence
from contextlib import AsyncExitStack, aclosing
from dataclasses import dataclass, field, replace
from typing import Protocol

import msgspec

from pipeline.engine.config import Timeouts
from pipeline.environment import causes
from pipeline.errors import Unavailable
from pipeline.facts import LocalCheck
from pipeline.hashing import digest
from pipeline.ports.git import Repository
from pipeline.ports.sandbox import LOST, Sandbox, Sandboxes, SetUp, SetUpFailed, Source
from pipeline.profile.model import Profile
from pipeline.verification.blame import compare
from pipeline.verification.commands import run_command, run_tests
from pipeline.verification.nearby import NarrowedStep
from pipeline.verification.results import CommandResult, PlannedCheck

LATEST = "latest/"  # Begins the name of a result that any attempt may reuse.
REGISTRY_WAITS = 4
HOOKS_VERSION = 4  # An environment holds the hook that makes Python's runners report.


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
    lock: Callable[[Hashable], asyncio.Lock] = lambda name: asyncio.Lock()  # No work is done twice.

    @property
    def plan_id(self) -> str:
        """Covers all that set-up is given, but for the tree."""
        profile = self.profile
        plan = (profile.setup, profile.packages, profile.env, profile.by_model)
        return digest(HOOKS_VERSION, self.owner, plan)

    async def environment_id(self, tree: str) -> str:
        files = await self.repo.blobs(tree) if self.profile.setup else None
        return f"{self.owner}-{digest(self.plan_id, files)}"

    async def environment(self, tree: str) -> str:
        """Set `tree` up, with a network, or raise `SetUpFailed`. Its id covers all that it sees."""
        id = await self.environment_id(tree)
        await self.install(id, tree)
        return id

    async def install(self, id: str, tree: str) -> list[str] | None:
        """Build the environment unless it exists. A sandbox that is lost gets a second try.

        Returns the files that a new one rests on: None if it existed, or if they are not known.
        """
        async with self.lock(id):
            while not await self.sandboxes.has(id):
                self.need(self.timeouts.set_up)
                try:
                    return await self.sandboxes.set_up(self._set_up_of(id, tree))
                except SetUpFailed as error:
                    await self._wait_for_registry(id, str(error))
                    if not await self._is_first_loss(id, str(error)):
                        raise
        return None

    def _set_up_of(self, id: str, tree: str) -> SetUp:
        return SetUp(
            id,
            self.name,
            Source.of(self.repo, tree),
            self.profile.setup,
            self.timeouts.set_up,
            packages=self.profile.packages,
            env=self.profile.env,
            by_model=self.profile.by_model,
        )

    async def _wait_for_registry(self, id: str, output: str) -> None:
        """Make a registry's time-out a wait, unless it has come too often to be passing."""
        if not self.cache or not causes.is_passing(output):
            return
        waits = await self.cache.get(f"waits/{id}") or b""
        if len(waits) < REGISTRY_WAITS:
            await self.cache.put(f"waits/{id}", waits + b".")
            raise Unavailable(
                "a package registry does not answer", retry_after=60 * 2 ** len(waits)
            )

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
        reuse: bool = False,
    ) -> list[CommandResult]:
        """Run the checks in order, in one sandbox. With `only`, just those test files need run.

        A result is kept for its `attempt`. With `reuse`, that of another attempt will do too.
        """
        files = None if only is None else tuple(sorted(only))
        preparation = (self.profile.services, self.profile.build)
        inputs = (tree, environment, preparation, self.timeouts.command, files)
        keys = [digest(inputs, check) for check in checks]
        async with AsyncExitStack() as held:
            # A build is run again for whatever follows it, so nobody waits for one.
            awaited = {key for key, (kind, _) in zip(keys, checks, strict=True) if kind != "build"}
            for key in sorted(awaited):
                await held.enter_async_context(self.lock(key))
            results = [await self._kept(key, attempt, reuse) for key in keys]
            while None in results:
                source = Source.of(self.repo, tree)
                sandbox = self.sandboxes.open(source, environment, b"", self.profile.services)
                async with aclosing(sandbox):
                    await self._fill_in(results, sandbox, checks, keys, attempt, files)
        return [result for result in results if result]

    async def _fill_in(
        self,
        results: list[CommandResult | None],
        sandbox: Sandbox,
        checks: Sequence[PlannedCheck],
        keys: list[str],
        attempt: object,
        only: tuple[str, ...] | None,
    ) -> None:
        """Run the checks that have no result. Stop if the sandbox dies with its builds."""
        for index, check in enumerate(checks):
            builds_for_later = check[0] == "build" and None in results[index + 1 :]
            if results[index] and not builds_for_later:
                continue
            result = await self._run(sandbox, check, only)
            if await self._is_first_loss(digest(keys[index], attempt), result.output):
                return
            await self._keep(keys[index], attempt, result)
            results[index] = result

    async def _run(
        self, sandbox: Sandbox, check: PlannedCheck, only: tuple[str, ...] | None
    ) -> CommandResult:
        kind, step = check
        if only is None and isinstance(step, NarrowedStep):
            only = step.files
        if kind == "test" and only == ():
            return CommandResult(0, tests={})
        seconds = min(step.seconds or math.inf, self.timeouts.command)
        self.need(seconds)
        if kind == "test":
            return await run_tests(sandbox, step, seconds, only)
        # A linter that fixes files must not hand the tests a tree which will never be pushed.
        return await run_command(sandbox, step, seconds, restore=kind != "build")

    async def _kept(self, key: str, attempt: object, reuse: bool) -> CommandResult | None:
        if not self.cache:
            return None
        stored = await self.cache.get(f"check/{digest(key, attempt)}")
        if stored:
            return msgspec.json.decode(stored, type=CommandResult)
        stored = await self.cache.get(LATEST + key) if reuse else None
        if stored:
            return replace(msgspec.json.decode(stored, type=CommandResult), is_reused=True)
        return None

    async def _keep(self, key: str, attempt: object, result: CommandResult) -> None:
        if not self.cache:
            return
        stored = msgspec.json.encode(result)
        if not result.output.startswith(LOST):
            await self.cache.put(LATEST + key, stored)
        await self.cache.put(f"check/{digest(key, attempt)}", stored)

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
