"""A run of the checks, from top to bottom."""

import asyncio
from dataclasses import dataclass, replace

from guardrails.integrity import inspect
from pipeline.facts import CheckStatus, LocalCheck
from pipeline.verification.regressions import RegressionRuns, Regressions, account, shapes_tests
from pipeline.verification.results import CommandResult, PlannedCheck, compare, some
from pipeline.verification.tree_checks import TreeChecks

FLAKY_AT_MOST = 3


@dataclass(frozen=True)
class CheckedTree:
    verdicts: dict[PlannedCheck, LocalCheck]
    results: dict[PlannedCheck, CommandResult]
    regressions: Regressions  # Looked for only when no check has failed.

    @property
    def has_started_tests(self) -> bool:
        tests = [check for check in self.results if check[0] == "test"]
        return any(self._has_started(check) for check in tests)

    def _has_started(self, check: PlannedCheck) -> bool:
        result = self.results[check]
        was_judged = self.verdicts[check].status is not CheckStatus.NOT_RUN
        return was_judged or bool(result.stopped) or result.has_run_tests


async def verify_tree(checks: TreeChecks, start: str) -> CheckedTree:
    """Run the checks, hold their failures against the base, and account for the tests of `start`."""
    planned = await checks.planned()
    results = dict(zip(planned, await checks.run(planned), strict=True))
    verdicts = await _held_against_base(checks, results)
    if any(verdict.status is CheckStatus.FAILED for verdict in verdicts.values()):
        return CheckedTree(verdicts, results, Regressions())
    return CheckedTree(verdicts, results, await _regressions(checks, results, start))


async def _held_against_base(
    checks: TreeChecks, results: dict[PlannedCheck, CommandResult]
) -> dict[PlannedCheck, LocalCheck]:
    planned = list(results)
    red = _with_builds(planned, [check for check in planned if results[check].red])
    on_base: dict[PlannedCheck, CommandResult] = {}
    if red:
        base = await checks.context.fork_point()
        on_base = dict(zip(red, await checks.run_earlier(red, base), strict=True))
    verdicts = {check: compare(check, results[check], on_base.get(check)) for check in planned}
    flaky = [check for check in red if _may_be_flaky(results[check], on_base[check])]
    doubted = _with_builds(planned, flaky)
    if not doubted:
        return verdicts
    for check, again in zip(doubted, await checks.run(doubted, again=True), strict=True):
        second = compare(check, again, on_base[check])
        is_cleared = second.status in (CheckStatus.PASSED, CheckStatus.AS_ON_BASE)
        if verdicts[check].status is CheckStatus.FAILED and is_cleared:
            recovered = results[check].named("failed") - again.named("failed")
            results[check] = again
            verdicts[check] = replace(second, flaky=some(recovered))
    return verdicts


def _with_builds(planned: list[PlannedCheck], chosen: list[PlannedCheck]) -> list[PlannedCheck]:
    if not chosen:
        return []
    return [check for check in planned if check in chosen or check[0] == "build"]


def _may_be_flaky(ran: CommandResult, base: CommandResult) -> bool:
    """Whether to run again, which costs less than a round. A new test gets no second chance."""
    new = ran.named("failed") - base.named("failed")
    return 0 < len(new) <= FLAKY_AT_MOST and new <= base.named("passed")


async def _regressions(
    checks: TreeChecks, results: dict[PlannedCheck, CommandResult], start: str
) -> Regressions:
    """Run the starting commit's tests on their own source, and on the new."""
    repo = checks.context.repo
    tests = _with_builds(list(results), [check for check in results if check[0] == "test"])
    changes = await repo.changes(start, checks.tree)
    if not tests or not changes:
        return Regressions()
    test_side = [change.path for change in changes if shapes_tests(change.path)]
    with_old_tests = await repo.overlay(checks.tree, start, test_side)
    before = await checks.run_earlier(tests, start)
    if not any(ran.named("passed") for ran in before):
        return Regressions()
    guard = await asyncio.to_thread(inspect, changes, await repo.files(start))
    now = [results[check] for check in tests]
    for again in (False, True):  # One flaky test must not become a finding.
        held = await checks.run(tests, with_old_tests, again)
        runs = list(map(RegressionRuns, before, held, now))
        found = account(runs, changes, checks.context.run.permits, guard)
        if not found.findings:
            break
    return found
