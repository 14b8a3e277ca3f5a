"""Stage 4: Frankie, not the model, runs the checks, holds failures against the base, and accounts for the tests."""

import asyncio
from dataclasses import replace
from functools import partial

from guardrails.guard import Approved
from guardrails.integrity import inspect
from pipeline.actions import GuardRefused, Verified, Verify
from pipeline.errors import Blocked
from pipeline.facts import CheckStatus, LocalCheck, Verification
from pipeline.ports.sandbox import SetUpFailed
from pipeline.profile.detect import is_manifest
from pipeline.stages.commands import PROPOSED, find_commands, test_files
from pipeline.stages.context import Context
from pipeline.stages.environment import Bench, bench_for
from pipeline.stages.guard import judge_candidate, starts
from pipeline.verification.regressions import Account, Runs, account, shapes_tests
from pipeline.verification.results import CommandResult, PlannedCheck, compare, some

NO_COMMAND = LocalCheck(
    "test", "the tests", CheckStatus.NOT_RUN, "There are test files, but no command that runs them."
)


async def verify(action: Verify, context: Context) -> Verified | GuardRefused:
    candidate = context.run.work.candidate
    if candidate and not isinstance(
        findings := await judge_candidate(context, candidate), Approved
    ):
        return GuardRefused(findings)
    tree = (candidate or context.run.head).tree
    try:
        bench = await bench_for(context, tree)
    except SetUpFailed as error:
        if not any(map(is_manifest, await context.repo.changed_paths(context.snapshot.head, tree))):
            raise Blocked(f"Setting up the repository failed.\n{error}") from error
        return Verified(
            Verification(tree, (LocalCheck("setup", "set-up", CheckStatus.FAILED, str(error)),))
        )
    verification, results = await _verification(bench)
    trouble = _why_no_test_ran(verification, results)
    if trouble and await find_commands(
        context, tree, trouble, partial(bench.trouble_with, needs_tests=True)
    ):
        return await verify(action, context)
    if verification.failures:
        return Verified(verification)
    tests = await _account(bench, results)
    if candidate and tests.findings:
        return GuardRefused(tests.findings)
    return Verified(
        replace(verification, changed_tests=(*tests.lost, *tests.listed), findings=tests.allowed)
    )


async def _verification(bench: Bench) -> tuple[Verification, dict[PlannedCheck, CommandResult]]:
    checks = await bench.checks()
    results = dict(zip(checks, await bench.run(checks), strict=True))
    on_base: dict[PlannedCheck, CommandResult] = {}
    if red := _with_builds(checks, [check for check in checks if results[check].red]):
        on_base = dict(
            zip(red, await bench.run_earlier(red, await bench.context.fork_point()), strict=True)
        )
    judged = {check: compare(check, results[check], on_base.get(check)) for check in checks}
    if doubted := _with_builds(checks, [c for c in red if _may_be_flaky(results[c], on_base[c])]):
        for check, again in zip(doubted, await bench.run(doubted, again=True), strict=True):
            second, first = compare(check, again, on_base[check]), results[check].named("failed")
            if judged[check].status is CheckStatus.FAILED and second.status in (
                CheckStatus.PASSED,
                CheckStatus.AS_ON_BASE,
            ):
                results[check] = again
                judged[check] = replace(second, flaky=some(first - again.named("failed")))
    listed = [replace(one, proposed=check[1].source == PROPOSED) for check, one in judged.items()]
    lacks_command = not bench.profile.test and await test_files(bench.context, bench.tree)
    return Verification(bench.tree, (*listed, *[NO_COMMAND] * bool(lacks_command))), results


def _with_builds(checks: list[PlannedCheck], chosen: list[PlannedCheck]) -> list[PlannedCheck]:
    return [check for check in checks if check in chosen or check[0] == "build"] if chosen else []


def _may_be_flaky(ran: CommandResult, base: CommandResult) -> bool:
    """A second run costs less than a round of work. A test that the change brings gets no second chance."""
    new = ran.named("failed") - base.named("failed")
    return bool(new) and len(new) <= 3 and new <= base.named("passed")


def _why_no_test_ran(verification: Verification, results: dict[PlannedCheck, CommandResult]) -> str:
    tests = [check for check in verification.checks if check.kind == "test"]
    got_going = any(
        ran.stopped or ran.has_run_tests for (kind, _), ran in results.items() if kind == "test"
    )
    if got_going or any(check.status is not CheckStatus.NOT_RUN for check in tests):
        return ""
    return "\n".join(f"$ {check.command}\n{check.detail}" for check in tests)


async def _account(bench: Bench, results: dict[PlannedCheck, CommandResult]) -> Account:
    """Run the starting commit's tests on their own source, and on the new."""
    context, repo = bench.context, bench.context.repo
    start = (
        (await starts(context, candidate))[-1]
        if (candidate := context.run.work.candidate)
        else context.run.work.origin
    )
    checks = _with_builds(list(results), [check for check in results if check[0] == "test"])
    if not checks or not (changes := await repo.changes(start, bench.tree)):
        return Account()
    held = await repo.overlay(
        bench.tree, start, [change.path for change in changes if shapes_tests(change.path)]
    )
    before = await bench.run_earlier(checks, start)
    if not any(ran.named("passed") for ran in before):
        return Account()
    guard = await asyncio.to_thread(inspect, changes, await repo.files(start))
    for again in (False, True):  # One flaky test must not become a finding.
        later = zip(
            before,
            await bench.run(checks, held, again),
            (results[check] for check in checks),
            strict=True,
        )
        tests = account([Runs(*three) for three in later], changes, context.run.permits, guard)
        if not tests.findings:
            break
    return tests
