"""Try a plan on the default branch. Nothing of a pull request is in it."""

import msgspec

from pipeline.environment.health import PlanTrial, PlanTrouble, trial_of
from pipeline.hashing import digest
from pipeline.ports.sandbox import PackagesFailed, SetUpFailed
from pipeline.profile.model import Profile
from pipeline.stages.context import Context
from pipeline.verification.results import PlannedCheck
from pipeline.verification.tree_checks import TreeChecks, tests_among


async def try_on_default_branch(context: Context, plan: Profile) -> PlanTrial:
    """Install the plan from nothing and run all its checks. The result is kept for this run."""
    return await _kept_trial(context, plan, plan.checks(), None)


async def try_tests(context: Context, plan: Profile, files: list[str] | None = None) -> PlanTrial:
    """The same with only the tests, or only some of their files."""
    return await _kept_trial(context, plan, tests_among(plan.checks()), files)


async def _kept_trial(
    context: Context, plan: Profile, checks: list[PlannedCheck], files: list[str] | None
) -> PlanTrial:
    name = f"trial/{digest(plan, checks, files, _scope(context))}"
    kept = await context.get(name)
    if kept:
        trial = msgspec.json.decode(kept, type=PlanTrial)
        # A step on another machine has the result, but must install again.
        if not trial.environment or await context.services.sandboxes.has(trial.environment):
            return trial
    trial = await _trial(context, plan, checks, files)
    seen = {*await tests_seen(context), *trial.tests}
    await context.put(f"seen/{_scope(context)}", msgspec.json.encode(sorted(seen)))
    await context.put(name, msgspec.json.encode(trial))
    return trial


async def tests_seen(context: Context) -> list[str]:
    """The tests that have run under any plan that this run has tried."""
    stored = await context.get(f"seen/{_scope(context)}")
    return msgspec.json.decode(stored or b"[]", type=list[str])


async def _trial(
    context: Context, plan: Profile, checks: list[PlannedCheck], files: list[str] | None
) -> PlanTrial:
    commit = context.snapshot.default_head
    runner = TreeChecks(context, plan, commit).runner
    try:
        environment = await runner.environment(commit)
    except PackagesFailed as error:
        return PlanTrial(plan, PlanTrouble.PACKAGES, str(error))
    except SetUpFailed as error:
        return PlanTrial(plan, PlanTrouble.SET_UP, str(error), failed_step=_step_of(plan, error))
    # The attempt is that of a run on the base, so that either spares the other.
    attempt = (context.run.budget.number, False)
    results = await runner.run(commit, environment, checks, attempt, only=files)
    return trial_of(plan, environment, list(zip(checks, results, strict=True)))


def _step_of(plan: Profile, error: SetUpFailed) -> int | None:
    for index, step in enumerate(plan.setup):
        if str(error).startswith(f"$ {step.command}\n"):
            return index
    return None


def _scope(context: Context) -> str:
    return digest(context.snapshot.default_head, context.run.budget.number)
