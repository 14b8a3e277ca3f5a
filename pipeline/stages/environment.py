"""The installed dependencies that a tree needs, and the workbench on which a pull request's checks run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from pipeline.ports.sandbox import SetUpFailed
from pipeline.profile.detect import is_manifest
from pipeline.profile.model import Profile
from pipeline.stages.commands import find_commands, profile_for
from pipeline.stages.context import Context
from pipeline.verification.check_runner import CheckRunner
from pipeline.verification.results import CommandResult, PlannedCheck, shown

_PROSE = re.compile(r"(?i)\.(md|markdown|rst|adoc)$")


@dataclass(frozen=True)
class Bench:
    """One pull request's use of the workbench, for one tree that is on trial."""

    context: Context
    profile: Profile
    tree: str

    @property
    def workbench(self) -> CheckRunner:
        context, services, address = self.context, self.context.services, self.context.claim.address
        owner = "-".join(map(str, address.key[:1] if services.shares_environments else address.key))
        need = context.deadline.need
        return CheckRunner(
            services.sandboxes,
            context.repo,
            address.repo,
            self.profile,
            services.timeouts,
            owner,
            context,
            need,
        )

    async def environment(self) -> str:
        """Set-up has a network, so of the model's work it sees only the manifests, which the guard must have passed."""
        repo, origin = self.context.repo, self.context.run.work.origin
        manifests = [
            path for path in await repo.changed_paths(origin, self.tree) if is_manifest(path)
        ]
        return await self._set_up(await repo.overlay(origin, self.tree, manifests))

    async def checks(self) -> list[PlannedCheck]:
        """A change outside every test's paths, to a shared file say, could break any of them."""
        changed = await self.context.repo.changed_paths(await self.context.fork_point(), self.tree)
        all_tests = not any(step.concerns(changed) for step in self.profile.test)
        forced = ("build", "test") if all_tests and self.profile.test else ()
        return [
            (kind, step)
            for kind, step in self.profile.checks()
            if kind in forced or step.concerns(changed)
        ]

    async def run(
        self, checks: Sequence[PlannedCheck], tree: str = "", again: bool = False
    ) -> list[CommandResult]:
        """On the tree, or on another that is made from it. Each round's results are new."""
        run = self.context.run
        attempt = (run.budget.number, run.work.generation, again)
        return await self.workbench.run(
            tree or self.tree, await self.environment(), checks, attempt
        )

    async def run_earlier(self, checks: Sequence[PlannedCheck], tree: str) -> list[CommandResult]:
        """On a tree from before the work, with its own dependencies: new ones could break it, and excuse the change."""
        try:
            environment = await self._set_up(tree)
        except SetUpFailed:
            environment = await self.environment()
        return await self.workbench.run(
            await self._sans_spec(tree), environment, checks, self.context.run.budget.number
        )

    async def trouble_with(self, profile: Profile, needs_tests: bool) -> str:
        """Try a proposal. It works if a runner reports tests that ran, whether or not they pass."""
        trial = replace(self, profile=profile)
        try:
            await trial.environment()
        except SetUpFailed as error:
            return str(error)
        added = [step for step in profile.test if step not in self.profile.test]
        if not added and not needs_tests:
            return ""
        checks = [check for check in await trial.checks() if check[0] in ("build", "test")]
        tests = {
            step: ran
            for (kind, step), ran in zip(checks, await trial.run(checks), strict=True)
            if kind == "test"
        }
        idle = {step: ran for step, ran in tests.items() if not ran.has_run_tests}
        if len(idle) < len(tests) and not idle.keys() & added:
            return ""
        return "\n".join(
            [
                "No test ran.",
                *(f"$ {shown(step)}\n{ran.output[-3000:]}" for step, ran in idle.items()),
            ]
        )

    async def _set_up(self, tree: str) -> str:
        return await self.workbench.environment(await self._sans_spec(tree))

    async def _sans_spec(self, tree: str) -> str:
        """A tree that adds only prose to the base is the base, whose environment other pull requests share."""
        base = await self.context.fork_point()
        return (
            base
            if all(map(_PROSE.search, await self.context.repo.changed_paths(base, tree)))
            else tree
        )


async def bench_for(context: Context, tree: str) -> Bench:
    """With its environment built. If the commands are at fault for a failed set-up, others are tried."""
    bench = Bench(context, await profile_for(context, tree), tree)
    try:
        await bench.environment()
    except SetUpFailed as error:
        # Test commands that were only guessed from the new tree may have counted on the set-up that failed.
        prove = partial(
            bench.trouble_with, needs_tests=bench.profile.test != context.run.profile.test
        )
        if await _is_own_fault(bench) or not await find_commands(context, tree, str(error), prove):
            raise
        return await bench_for(context, tree)
    return bench


async def environment_for(context: Context, tree: str) -> str:
    return await (await bench_for(context, tree)).environment()


async def _is_own_fault(bench: Bench) -> bool:
    """Whether a failed set-up is owed to manifests that Frankie changed, under commands that were there before."""
    context = bench.context
    changed = await context.repo.changed_paths(context.snapshot.head, bench.tree)
    return bool(context.run.profile.setup) and any(map(is_manifest, changed))
