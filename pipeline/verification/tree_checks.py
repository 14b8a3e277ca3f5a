"""One pull request's runs of the checks, for one tree under one plan."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pipeline.ports.sandbox import SetUpFailed
from pipeline.profile.detect import is_manifest
from pipeline.profile.model import Profile
from pipeline.stages.context import Context
from pipeline.verification.check_runner import CheckRunner
from pipeline.verification.results import CommandResult, PlannedCheck

_PROSE = re.compile(r"(?i)\.(md|markdown|rst|adoc)$")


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
        concerns_a_test = any(step.concerns(changed) for step in self.profile.test)
        forced = ("build", "test") if self.profile.test and not concerns_a_test else ()
        every = self.profile.checks()
        return [(kind, step) for kind, step in every if kind in forced or step.concerns(changed)]

    async def planned_tests(self, changed: list[str] | None = None) -> list[PlannedCheck]:
        """The planned test commands, with the builds that come before them."""
        planned = await self.planned(changed)
        return [(kind, step) for kind, step in planned if kind in ("build", "test")]

    async def run(
        self,
        checks: Sequence[PlannedCheck],
        tree: str = "",
        again: bool = False,
        only: Collection[str] | None = None,
    ) -> list[CommandResult]:
        """Run on this tree, or on another that is made from it. `only` names test files."""
        run = self.context.run
        attempt = (run.budget.number, run.work.generation, again)
        environment = await self.environment()
        return await self.runner.run(tree or self.tree, environment, checks, attempt, only)

    async def run_earlier(self, checks: Sequence[PlannedCheck], tree: str) -> list[CommandResult]:
        """Run on a tree from before the work.

        It gets its own dependencies: new ones could break it, and so excuse the change.
        """
        try:
            environment = await self._set_up(tree)
        except SetUpFailed:
            environment = await self.environment()
        tree = await self._without_spec(tree)
        return await self.runner.run(tree, environment, checks, self.context.run.budget.number)

    async def _set_up(self, tree: str) -> str:
        return await self.runner.environment(await self._without_spec(tree))

    async def _without_spec(self, tree: str) -> str:
        """The base, if the tree adds only prose to it. Other pull requests share the base."""
        base = await self.context.fork_point()
        changed = await self.context.repo.changed_paths(base, tree)
        return base if all(map(_PROSE.search, changed)) else tree
