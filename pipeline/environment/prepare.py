"""Choose the plan for a tree, and install what it needs."""

from collections.abc import Mapping

from pipeline.environment import plans
from pipeline.environment.changed_manifests import (
    with_first_installs,
    with_moved_installs,
    with_upgraded_pnpm,
)
from pipeline.environment.first_tests import with_first_tests
from pipeline.environment.health import PlanTrouble, trouble_in
from pipeline.environment.install_scripts import defer_failed_scripts, with_deferred_scripts
from pipeline.environment.search import find_better_plan
from pipeline.ports.sandbox import PackagesFailed, SetUpFailed
from pipeline.profile.detect import is_manifest
from pipeline.profile.model import Profile
from pipeline.stages.context import Context
from pipeline.verification.nearby import NarrowedStep
from pipeline.verification.results import CommandResult, PlannedCheck
from pipeline.verification.tree_checks import TreeChecks


async def plan_for(context: Context, tree: str) -> Profile:
    """The repository's plan, with what the tree's first tests and changed manifests need."""
    plan = await plans.repository_plan(context)
    context.plan_in_use.profile = plan
    plan = await with_first_tests(context, plan, tree)
    plan = await with_moved_installs(context, plan, tree)
    plan = await with_upgraded_pnpm(context, plan, tree)
    plan = await with_first_installs(context, plan, tree)
    return await with_deferred_scripts(context, plan, tree)


async def prepare(context: Context, tree: str) -> TreeChecks:
    """The tree's checks, with their environment built, or raise `SetUpFailed`.

    If the plan is at fault for a failed set-up, a better one is looked for.
    """
    checks = TreeChecks(context, await plan_for(context, tree), tree)
    try:
        await checks.environment()
    except SetUpFailed as error:
        if not await _has_fixed_set_up(checks, error):
            raise
        return await prepare(context, tree)
    return checks


async def environment_for(context: Context, tree: str) -> str:
    checks = await prepare(context, tree)
    return await checks.environment()


async def replan_after(
    checks: TreeChecks,
    results: Mapping[PlannedCheck, CommandResult],
    blames_red_check: bool = False,
) -> bool:
    """Look for a better plan if these results cast doubt on this one. Returns whether one is kept.

    The results only raise the question. The default branch alone answers it.
    """
    context = checks.context
    whole = [
        (check, ran) for check, ran in results.items() if not isinstance(check[1], NarrowedStep)
    ]
    trouble = trouble_in(whole)
    if not checks.profile.test and await plans.test_files(context, checks.tree):
        trouble = PlanTrouble.NO_TESTS
    if not trouble and not blames_red_check:
        return False
    if await plan_for(context, checks.tree) != checks.profile:  # Found while these ran.
        return True
    if trouble and await find_better_plan(context, trouble):
        return True
    return blames_red_check and await find_better_plan(context, PlanTrouble.RED_CHECK)


async def _has_fixed_set_up(checks: TreeChecks, error: SetUpFailed) -> bool:
    if await _has_changed_a_manifest(checks):
        return await defer_failed_scripts(checks, error)
    trouble = PlanTrouble.PACKAGES if isinstance(error, PackagesFailed) else PlanTrouble.SET_UP
    return await find_better_plan(checks.context, trouble)


async def _has_changed_a_manifest(checks: TreeChecks) -> bool:
    """Whether Frankie has, under set-up commands that were there before."""
    context = checks.context
    changed = await context.repo.changed_paths(context.snapshot.head, checks.tree)
    return bool(context.plan.setup) and any(map(is_manifest, changed))
