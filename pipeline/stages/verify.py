"""Stage 4: Frankie, not the model, runs the checks. `pipeline.verification` does the work."""

from dataclasses import replace

from guardrails.guard import Approved
from pipeline.actions import GuardRefused, Verified, Verify
from pipeline.environment import causes
from pipeline.environment.dependencies import lockfile_checks
from pipeline.environment.lost_packages import packages_left_out
from pipeline.environment.plans import test_files
from pipeline.environment.prepare import prepare, replan_after
from pipeline.environment.worker import PROPOSED
from pipeline.errors import Blocked
from pipeline.examination.runs import begin_exam_run
from pipeline.facts import CheckStatus, LocalCheck, Verification
from pipeline.ports.sandbox import SetUpFailed
from pipeline.profile.detect import is_manifest
from pipeline.profile.model import Profile
from pipeline.stages.context import Context
from pipeline.stages.guard import judge_candidate, starts
from pipeline.verification.results import some
from pipeline.verification.tree_checks import TreeChecks
from pipeline.verification.verify_tree import CheckedTree, verify_tree

NO_TEST_COMMAND = LocalCheck(
    "test", "the tests", CheckStatus.NOT_RUN, "There are test files, but no command that runs them."
)


async def verify(action: Verify, context: Context) -> Verified | GuardRefused:
    candidate = context.run.work.candidate
    tree = context.run.head.tree
    start = context.run.work.origin
    if candidate:
        judged = await judge_candidate(context, candidate)
        if not isinstance(judged, Approved):
            return GuardRefused(judged)
        tree = candidate.tree
        start = (await starts(context, candidate))[-1]

    try:
        checks = await prepare(context, tree)
    except SetUpFailed as error:
        return await _failed_set_up(context, tree, error)
    await begin_exam_run(checks)
    checked = await verify_tree(checks, start)
    if await replan_after(checks, checked.results, checked.blames_red_check):
        return await verify(action, context)
    listed = await _listed(checks, checked)

    regressions = checked.regressions
    if candidate and regressions.findings:
        return GuardRefused(regressions.findings)
    changed_tests = (*regressions.lost, *regressions.listed)
    return Verified(Verification(tree, listed, changed_tests, regressions.allowed))


async def _failed_set_up(context: Context, tree: str, error: SetUpFailed) -> Verified:
    """A failed check if the builder has changed a manifest. Anything else stops for a person."""
    changed = await context.repo.changed_paths(context.snapshot.head, tree)
    if not any(map(is_manifest, changed)):
        raise Blocked(causes.explained(error)) from error
    failure = LocalCheck("setup", "set-up", CheckStatus.FAILED, str(error))
    return Verified(Verification(tree, (failure,)))


async def _listed(checks: TreeChecks, checked: CheckedTree) -> tuple[LocalCheck, ...]:
    listed = []
    for (_, step), verdict in checked.verdicts.items():
        listed.append(replace(verdict, proposed=step.source == PROPOSED))
    if not checks.profile.test and await test_files(checks.context, checks.tree):
        listed.append(NO_TEST_COMMAND)
    listed += _left_out(checks.profile)
    listed += await lockfile_checks(checks)
    return tuple(listed)


def _left_out(plan: Profile) -> list[LocalCheck]:
    """What the plan omits, as checks that were not run."""
    omitted = []
    packages = packages_left_out(plan)
    if packages:
        detail = f"These could not be fetched, and were left out: {some(packages)}"
        omitted.append(LocalCheck("plan", "dependencies", CheckStatus.NOT_RUN, detail))
    left_out = plan.left_out
    counts = {
        "tests that ran under other plans": left_out.tests,
        "test files": left_out.test_files,
        "other checks": left_out.checks,
    }
    told = [f"{what}: {count}" for what, count in counts.items() if count]
    if told:
        detail = f"The set-up worker's plan leaves out {'; '.join(told)}."
        omitted.append(LocalCheck("plan", "the rest", CheckStatus.NOT_RUN, detail))
    return omitted
