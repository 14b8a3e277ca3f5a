"""One pull request's runs of the checks, for one tree under one plan."""

import asyncio
import math
import re
from collections.abc import Callable, Collection, Coroutine, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from pipeline.errors import Blocked
from pipeline.hashing import digest
from pipeline.ports.sandbox import SetUpFailed
from pipeline.profile.detect import is_manifest
from pipeline.profile.model import Profile, RepoStep
from pipeline.repo_settings import PATH
from pipeline.stages.context import Context
from pipeline.verification.check_runner import LATEST, CheckRunner
from pipeline.verification.installs import INSTALLS_KEPT, Install, describe
from pipeline.verification.nearby import NarrowedStep, nearby_tests
from pipeline.verification.results import CommandResult, PlannedCheck
from pipeline.verification.sides import changed_on_test_side

SHARED_DAYS = 7
TOO_LONG_DAYS = 1  # A busy machine can make a suite look too long, and trying again costs little.

_PROSE = re.compile(r"(?i)\.(md|markdown|rst|adoc)$")


def tests_among(planned: Sequence[PlannedCheck]) -> list[PlannedCheck]:
    """The test commands, with the builds that come before them."""
    if not any(kind == "test" for kind, _ in planned):
        return []
    return [(kind, step) for kind, step in planned if kind in ("build", "test")]


def _needs_every_check(tests: Sequence[RepoStep], changed: list[str]) -> bool:
    """Whether some changed code is outside the paths of all test commands, or none is concerned."""
    if not tests:
        return False
    unclaimed = [path for path in changed if not any(step.concerns([path]) for step in tests)]
    return unclaimed == changed or not all(map(_PROSE.search, unclaimed))


@dataclass(frozen=True)
class _SharedResults:
    """The run's cache, with each check's latest result also kept for the whole repository."""

    context: Context

    async def get(self, name: str) -> bytes | None:
        own = await self.context.get(name)
        if own is None and name.startswith(LATEST):
            return await self.context.get_shared(name)
        return own

    async def put(self, name: str, value: bytes) -> None:
        await self.context.put(name, value)
        if name.startswith(LATEST):
            await self.context.put_shared(name, value, SHARED_DAYS)


@dataclass(frozen=True)
class _MomentaryResults:
    """The run's cache, for results that show only how the machine is now. None is reused later."""

    context: Context

    async def get(self, name: str) -> bytes | None:
        return await self.context.get(name)

    async def put(self, name: str, value: bytes) -> None:
        if not name.startswith(LATEST):
            await self.context.put(name, value)


@dataclass(frozen=True)
class TreeChecks:
    context: Context
    profile: Profile
    tree: str

    @property
    def runner(self) -> CheckRunner:
        context = self.context
        services = context.services
        address = context.claim.address
        owner = str(address.key.repo_id)
        if not services.shares_environments:
            owner += f"-{address.key.number}"
        return CheckRunner(
            services.sandboxes,
            context.repo,
            address.repo,
            self.profile,
            services.timeouts,
            owner,
            cache=context,
            need=context.deadline.need,
            lock=services.background.lock,
        )

    async def environment(self) -> str:
        """Install what the tree needs, or raise `SetUpFailed`.

        Set-up has a network, so of the builder's work it sees only the manifests, which the guard
        must have passed.
        """
        repo = self.context.repo
        origin = self.context.run.work.origin
        changed = await repo.changed_paths(origin, self.tree)
        manifests = [path for path in changed if is_manifest(path)]
        return await self._set_up(await repo.overlay(origin, self.tree, manifests))

    async def planned(self, changed: list[str] | None = None) -> list[PlannedCheck]:
        """The checks that the paths concern: by default, those that the pull request changes.

        A change outside the paths of every test, to a shared file say, could break any of them.
        """
        if changed is None:
            base = await self.context.fork_point()
            changed = await self.context.repo.changed_paths(base, self.tree)
        needs_all = _needs_every_check(self.profile.test, changed)
        planned = []
        for kind, step in self.profile.checks():
            # Where people have given a linter its paths, they know what it reads.
            is_forced = needs_all and (kind in ("build", "test") or step.source != PATH)
            if not is_forced and not step.concerns(changed):
                continue
            fitted = await self._within_time(step, changed) if kind == "test" else step
            planned.append((kind, fitted))
        return planned

    async def planned_tests(self, changed: list[str] | None = None) -> list[PlannedCheck]:
        """The planned test commands, with the builds that come before them."""
        return tests_among(await self.planned(changed))

    async def note_too_long(self, step: RepoStep) -> None:
        """From now on, plan only the nearby tests of this command."""
        await self.context.put(self._too_long_in_window(step), b"yes")

    async def is_too_long(self, step: RepoStep) -> bool:
        """Whether this run has found the command too long, or another has on the default branch."""
        if await self.context.get(self._too_long_in_window(step)):
            return True
        return bool(await self.context.get_shared(self._too_long(step)))

    async def run(
        self,
        checks: Sequence[PlannedCheck],
        tree: str = "",
        again: bool = False,
        only: Collection[str] | None = None,
        anew: bool = False,
    ) -> list[CommandResult]:
        """Run on this tree, or on another that is made from it. `only` names test files.

        Any earlier result for the same tree will do, unless `anew` asks for one of this round, or
        `again` for a second one of this round.
        """
        run = self.context.run
        attempt = (run.budget.number, run.work.generation, again)
        environment = await self.environment()
        reuse = not (anew or again)
        return await self.runner.run(tree or self.tree, environment, checks, attempt, only, reuse)

    async def run_earlier(
        self,
        checks: Sequence[PlannedCheck],
        tree: str,
        again: bool = False,
        only: Collection[str] | None = None,
        anew: bool = False,
    ) -> list[CommandResult]:
        """As `run`, on a tree from before the work. `anew` is since a person last asked for work.

        It gets its own dependencies: new ones could break it, and so excuse the change.
        """
        runner = self.runner
        tree = await self._without_spec(tree)
        try:
            environment = await self._set_up(tree)
            is_shared = await self._may_share(tree)
        except SetUpFailed:
            environment = await self.environment()
            is_shared = False
        run = self.context.run
        if again:
            runner = replace(runner, cache=_MomentaryResults(self.context))
            this_round = (run.budget.number, run.work.generation, self.tree)
            return await runner.run(tree, environment, checks, this_round, only)
        if is_shared:
            runner = replace(runner, cache=_SharedResults(self.context))
        results = await runner.run(tree, environment, checks, run.budget.number, only, not anew)
        if only is None and tree == await self.context.fork_point():
            await self._learn_from_base(checks, results, is_shared)
        return results

    async def without_change(self, base: str) -> str:
        """The base, with the tests' side of this tree."""
        repo = self.context.repo
        test_side = await changed_on_test_side(repo, base, self.tree)
        return await repo.overlay(base, self.tree, test_side)

    def in_background(
        self, name: Hashable, work: Callable[[], Coroutine[Any, Any, Any]]
    ) -> asyncio.Task[Any]:
        return self.context.services.background.start(self.context.claim.lease, name, work)

    async def _may_share(self, tree: str) -> bool:
        """Whether the tree is a commit of the default branch, which no pull request has shaped."""
        context = self.context
        if not context.services.shares_environments or tree != await context.fork_point():
            return False
        if tree == context.snapshot.default_head:
            return True
        try:
            return await context.repo.merge_base(context.snapshot.default_head, tree) == tree
        except Blocked:  # They have no history in common.
            return False

    async def _learn_from_base(
        self, checks: Sequence[PlannedCheck], results: list[CommandResult], is_shared: bool
    ) -> None:
        """Note the suites that are too long. One that hangs may be fixed by the next commit."""
        for (kind, step), ran in zip(checks, results, strict=True):
            if kind != "test" or isinstance(step, NarrowedStep) or not ran.out_of_time:
                continue
            await self.note_too_long(step)
            if is_shared and ran.has_run_tests and not (ran.stalled or ran.is_reused):
                await self.context.put_shared(self._too_long(step), b"yes", TOO_LONG_DAYS)

    async def _within_time(self, step: RepoStep, changed: list[str]) -> RepoStep:
        """The test command, narrowed if its whole suite has proved too long."""
        if not await self.is_too_long(step):
            return step
        files = await self.context.repo.files(self.tree)
        nearby = await asyncio.to_thread(nearby_tests, changed, files)
        return NarrowedStep.of(step, nearby, self._time_limit(step) / 2)

    def _too_long(self, step: RepoStep) -> str:
        return f"too-long/{digest(step, self._time_limit(step))}"

    def _too_long_in_window(self, step: RepoStep) -> str:
        return f"{self._too_long(step)}-{self.context.run.budget.number}"

    def _time_limit(self, step: RepoStep) -> float:
        return min(step.seconds or math.inf, self.context.services.timeouts.command)

    async def _set_up(self, tree: str) -> str:
        """The base's environment if it fits the tree, or else one of the tree's own."""
        runner = self.runner
        repo = self.context.repo
        base = await self.context.fork_point()
        tree = await self._without_spec(tree)
        if tree == base:
            return await self._base_environment(base)
        own = await runner.environment_id(tree)
        changed = await repo.changed_paths(base, tree)
        if not any(map(is_manifest, changed)) and not await runner.sandboxes.has(own):
            with suppress(SetUpFailed):  # The pull request may be the one that fixes it.
                await self._base_environment(base)
                fitting = await self._fitting_environment(tree)
                if fitting:
                    return fitting
        return await runner.environment(tree)

    async def _base_environment(self, base: str) -> str:
        """Only a base's install is offered to other trees, so none gets a pull request's code."""
        runner = self.runner
        async with runner.lock(runner.plan_id):
            own = await runner.environment_id(base)
            if await runner.sandboxes.has(own):
                return own
            fitting = await self._fitting_environment(base)
            if fitting:
                return fitting
            read = await runner.install(own, base)
            if read is not None:
                install = describe(own, read, await self.context.repo.blobs(base))
                known = [install, *await self._installs()][:INSTALLS_KEPT]
                await self._keep_installs(known)
            return own

    async def _fitting_environment(self, tree: str) -> str | None:
        blobs = await self.context.repo.blobs(tree)
        for install in await self._installs():
            if install.fits(blobs) and await self.runner.sandboxes.has(install.environment):
                return install.environment
        return None

    async def _installs(self) -> list[Install]:
        """This plan's latest installs: the repository's, if the base is on the default branch."""
        context = self.context
        is_shared = await self._may_share(await context.fork_point())
        get = context.get_shared if is_shared else context.get
        stored = await get(f"installs/{self.runner.plan_id}")
        return msgspec.json.decode(stored or b"[]", type=list[Install])

    async def _keep_installs(self, installs: list[Install]) -> None:
        context = self.context
        is_shared = await self._may_share(await context.fork_point())
        put = context.put_shared if is_shared else context.put
        await put(f"installs/{self.runner.plan_id}", msgspec.json.encode(installs))

    async def _without_spec(self, tree: str) -> str:
        """The base, if the tree adds only prose to it. Other pull requests share the base."""
        base = await self.context.fork_point()
        changed = await self.context.repo.changed_paths(base, tree)
        return base if all(map(_PROSE.search, changed)) else tree
