"""Choose the plan for a tree, and install what it needs."""

from dataclasses import replace
from functools import partial

from pipeline.environment.commands import find_commands, profile_for
from pipeline.environment.first_dependencies import with_first_installs
from pipeline.ports.sandbox import SetUpFailed
from pipeline.profile.detect import is_manifest
from pipeline.profile.model import Profile
from pipeline.stages.context import Context
from pipeline.verification.results import shown
from pipeline.verification.tree_checks import TreeChecks


async def prepare(context: Context, tree: str) -> TreeChecks:
    """The tree's checks, with their environment built, or raise `SetUpFailed`.

    If the commands are at fault for a failed set-up, others are tried.
    """
    profile = await with_first_installs(context, await profile_for(context, tree), tree)
    checks = TreeChecks(context, profile, tree)
    try:
        await checks.environment()
    except SetUpFailed as error:
        if await _is_own_fault(checks):
            raise
        # Test commands that were only guessed may have counted on the set-up that failed.
        are_guessed = checks.profile.test != context.run.profile.test
        prove = partial(trouble_with, checks, needs_tests=are_guessed)
        if not await find_commands(context, tree, str(error), prove):
            raise
        return await prepare(context, tree)
    return checks


async def environment_for(context: Context, tree: str) -> str:
    checks = await prepare(context, tree)
    return await checks.environment()


async def find_test_commands(checks: TreeChecks, trouble: str) -> bool:
    """Look for a plan under which tests run, as none did. Return whether one was found."""
    prove = partial(trouble_with, checks, needs_tests=True)
    return await find_commands(checks.context, checks.tree, trouble, prove)


async def trouble_with(checks: TreeChecks, profile: Profile, needs_tests: bool) -> str:
    """What goes wrong under a proposed plan. Nothing does if tests run, even ones that fail."""
    trial = replace(checks, profile=profile)
    try:
        await trial.environment()
    except SetUpFailed as error:
        return str(error)
    added = [step for step in profile.test if step not in checks.profile.test]
    if not added and not needs_tests:
        return ""
    planned = await trial.planned_tests()
    results = zip(planned, await trial.run(planned), strict=True)
    tests = {step: ran for (kind, step), ran in results if kind == "test"}
    idle = {step: ran for step, ran in tests.items() if not ran.has_run_tests}
    if len(idle) < len(tests) and not idle.keys() & added:
        return ""
    outputs = [f"$ {shown(step)}\n{ran.output[-3000:]}" for step, ran in idle.items()]
    return "\n".join(["No test ran.", *outputs])


async def _is_own_fault(checks: TreeChecks) -> bool:
    """Whether Frankie has changed a manifest, under set-up commands that were there before."""
    context = checks.context
    changed = await context.repo.changed_paths(context.snapshot.head, checks.tree)
    return bool(context.run.profile.setup) and any(map(is_manifest, changed))
