"""A run of the checks, from top to bottom."""

import asyncio
from dataclasses import dataclass, replace
from functools import partial

from guardrails.integrity import inspect
from guardrails.verdict import FileChange
from pipeline.background import stop, together
from pipeline.facts import CheckStatus, LocalCheck
from pipeline.profile import detect
from pipeline.repo_settings import PATH
from pipeline.verification.blame import (
    Circumstances,
    blamed_tests,
    compare,
    new_failures,
    unsteady_tests,
)
from pipeline.verification.failures import lacks
from pipeline.verification.nearby import NarrowedStep
from pipeline.verification.regressions import RegressionRuns, Regressions, account
from pipeline.verification.results import CommandResult, PlannedCheck, shown, some
from pipeline.verification.sides import changed_on_test_side
from pipeline.verification.tree_checks import TreeChecks, tests_among

_Results = dict[PlannedCheck, CommandResult]

_RETIRED = "The change stops using this linter, which fails on the base too."


@dataclass(frozen=True)
class CheckedTree:
    verdicts: dict[PlannedCheck, LocalCheck]
    results: _Results
    regressions: Regressions  # Looked for only when no check has failed.
    blames_red_check: bool = False  # A check is held against the change, yet fails on the base too.


@dataclass(frozen=True)
class _Judged:
    verdict: LocalCheck
    ran: CommandResult  # The run that the verdict rests on.
    unsteady: frozenset[str] = frozenset()  # Its failing tests that a second run has excused.
    is_too_long: bool = False
    is_red_on_base: bool = False


async def verify_tree(checks: TreeChecks, start: str) -> CheckedTree:
    """Run the checks, hold their failures against the base, and account for the tests of `start`.

    The runs on the base are mostly cached, and that of the old tests goes on beside the main one.
    """
    planned = await checks.planned()
    changes = await checks.context.repo.changes(start, checks.tree)
    test_paths = set(await changed_on_test_side(checks.context.repo, start, checks.tree))
    test_side = [change for change in changes if change.path in test_paths]
    old_tests = _OldTests(checks, tests_among(planned), start, changes, test_side)
    on_start = old_tests.begin_on_old_source()
    beside = old_tests.begin_on_new_source()
    ran = await _run_unless_too_long(checks, planned, on_start)
    if ran is None:
        _cancel(beside)
        return await verify_tree(checks, start)

    judged = {}
    for check, result in zip(planned, ran, strict=True):
        judged[check] = await _judge(checks, planned, check, result)
        if judged[check].is_too_long:
            _cancel(beside)
            await checks.note_too_long(check[1])
            return await verify_tree(checks, start)

    verdicts = {check: one.verdict for check, one in judged.items()}
    results = {check: one.ran for check, one in judged.items()}
    failed = [one for one in judged.values() if one.verdict.status is CheckStatus.FAILED]
    if failed:
        _cancel(beside)
        blames_red_check = any(one.is_red_on_base for one in failed)
        return CheckedTree(verdicts, results, Regressions(), blames_red_check)
    return CheckedTree(verdicts, results, await old_tests.regressions(judged))


async def _run_unless_too_long(
    checks: TreeChecks, planned: list[PlannedCheck], on_start: asyncio.Task[object] | None
) -> list[CommandResult] | None:
    """Give up as soon as the base's run, which began earlier, finds a suite too long."""
    main = asyncio.create_task(checks.run(planned, anew=True))
    try:
        if on_start:
            await asyncio.wait([main, on_start], return_when=asyncio.FIRST_COMPLETED)
            if not main.done() and await checks.planned() != planned:
                return None
        return await main
    finally:
        await stop(main)


def _cancel(task: asyncio.Task[object] | None) -> None:
    if task:
        task.cancel()


def _with_builds(planned: list[PlannedCheck], check: PlannedCheck) -> list[PlannedCheck]:
    """The check, after the builds that come before it."""
    earlier = planned[: planned.index(check)]
    return [*(other for other in earlier if other[0] == "build"), check]


async def _on_base(
    checks: TreeChecks, planned: list[PlannedCheck], check: PlannedCheck, ran: CommandResult
) -> CommandResult:
    """The base's result for a check that is red.

    A result from another day or pull request excuses nothing until it is seen again.
    """
    base = await checks.context.fork_point()
    needed = _with_builds(planned, check)
    kept = (await checks.run_earlier(needed, base))[-1]
    if not kept.is_reused or (kept.out_of_time and ran.out_of_time):
        return kept
    failing = ran.named("failed")
    unconfirmed = failing - kept.named("passed")
    known = kept.tests or {}
    old = [known[name] for name in unconfirmed if name in known]
    if failing and not old and not (unconfirmed and kept.red):
        return kept  # It can excuse none of them.
    files = {test.file for test in old}
    if files and "" not in files:
        seen = (await checks.run_earlier(needed, base, anew=True, only=files))[-1]
        if all(test.name in seen.named(test.outcome) for test in old):
            return kept
    return (await checks.run_earlier(needed, base, anew=True))[-1]


def _is_too_long(
    check: PlannedCheck, ran: CommandResult, base: CommandResult, known: Circumstances
) -> bool:
    """Whether a suite ran out of time through no fault of the change."""
    kind, step = check
    if kind != "test" or isinstance(step, NarrowedStep) or not ran.out_of_time:
        return False
    latest = known.base_again or base
    is_slow_on_base = latest.out_of_time or latest.seconds > 0.8 * ran.seconds
    return is_slow_on_base and not blamed_tests(ran, base, known) & base.named("passed")


async def _judge(
    checks: TreeChecks, planned: list[PlannedCheck], check: PlannedCheck, ran: CommandResult
) -> _Judged:
    """Judge one check. A doubt is settled by a run, not by a round of the builder's."""
    if not ran.red:
        return _Judged(compare(check, ran, None), ran)
    base = await _on_base(checks, planned, check, ran)
    fork_point = await checks.context.fork_point()
    changed = await checks.context.repo.changed_paths(fork_point, checks.tree)
    test_side = await changed_on_test_side(checks.context.repo, fork_point, checks.tree)
    changed_tests = frozenset(test_side)
    known = Circumstances(frozenset(changed) - changed_tests, changed_tests)
    first = _judged(check, ran, base, known)
    if first.verdict.status is not CheckStatus.FAILED or first.is_too_long:
        return first
    if base.red and await _is_retired_linter(checks, check):
        return _Judged(LocalCheck(check[0], shown(check[1]), CheckStatus.NOT_RUN, _RETIRED), ran)

    needed = _with_builds(planned, check)
    passed_on_base = base.named("passed")
    new = [test for test in new_failures(ran, base) if test.name not in passed_on_base]
    hindered = {test.file for test in new if lacks(test.message)}
    if base.red and not ran.named("failed") and not ran.stopped:  # The output may merely vary.
        again, base_again = await together(
            checks.run(needed, again=True), checks.run_earlier(needed, fork_point, again=True)
        )
        known = replace(known, again=again[-1], base_again=base_again[-1])
    elif hindered and not ran.stopped:  # New tests may be unable to start, whatever the source.
        without_change = await checks.without_change(fork_point)
        without = await checks.run(needed, without_change, only=hindered)
        known = replace(known, without=without[-1])
    if _may_be_the_machine(ran, base, known):
        return await _judge_again(checks, needed, ran, base, known)
    return _judged(check, ran, base, known)


async def _is_retired_linter(checks: TreeChecks, check: PlannedCheck) -> bool:
    """Whether the default branch declares this linter, and the tree no longer does."""
    _, step = check
    context = checks.context
    if step.source == PATH or step not in context.run.profile.lint:
        return False
    # Only the default branch's config file counts.
    tree = await context.repo.overlay(checks.tree, context.snapshot.default_head, [PATH])
    declared = await asyncio.to_thread(detect.profile, await context.repo.files(tree))
    return shown(step) not in map(shown, declared.lint)


def _judged(
    check: PlannedCheck, ran: CommandResult, base: CommandResult, known: Circumstances
) -> _Judged:
    unsteady = frozenset(unsteady_tests(ran, base, known))
    is_too_long = _is_too_long(check, ran, base, known)
    return _Judged(compare(check, ran, base, known), ran, unsteady, is_too_long, base.red)


def _may_be_the_machine(ran: CommandResult, base: CommandResult, known: Circumstances) -> bool:
    """Whether all that is held against the change could come of chance or a busy machine."""
    blamed = blamed_tests(ran, base, known)
    if not blamed:
        return ran.out_of_time
    return blamed <= base.named("passed")


async def _judge_again(
    checks: TreeChecks,
    needed: list[PlannedCheck],
    first: CommandResult,
    base: CommandResult,
    known: Circumstances,
) -> _Judged:
    """Run the check again on the change and then, if it still fails, on the base.

    They run in turn, as side by side they would make the machine busy themselves.
    """
    check = needed[-1]
    second = (await checks.run(needed, again=True))[-1]
    suspects = blamed_tests(first, base, known)
    if not suspects <= second.named("passed") | second.named("failed"):
        return _judged(check, first, base, known)  # The second run says nothing of some of them.

    known = replace(known, again=first)
    if _may_be_the_machine(second, base, known):
        known = replace(known, base_again=await _base_again(checks, needed, second, base, known))
    judged = _judged(check, second, base, known)
    recovered = first.named("failed") & second.named("passed")
    if first.out_of_time and not second.out_of_time:
        recovered.add(f"{shown(check[1])} (it met its time limit)")
    return replace(judged, verdict=replace(judged.verdict, flaky=some(recovered)))


async def _base_again(
    checks: TreeChecks,
    needed: list[PlannedCheck],
    ran: CommandResult,
    base: CommandResult,
    known: Circumstances,
) -> CommandResult:
    """Run the base as the machine is now.

    The failing files alone show a real regression quickly. Only the whole suite can excuse one, as
    a test may fail for being run alone.
    """
    fork_point = await checks.context.fork_point()
    blamed = blamed_tests(ran, base, known)
    files = {test.file for test in ran.cases("failed") if test.name in blamed}
    if files and "" not in files:
        alone = (await checks.run_earlier(needed, fork_point, again=True, only=files))[-1]
        if blamed <= alone.named("passed"):
            return alone
    return (await checks.run_earlier(needed, fork_point, again=True))[-1]


@dataclass(frozen=True)
class _OldTests:
    """The starting commit's tests, on their own source and on the new."""

    checks: TreeChecks
    planned: list[PlannedCheck]
    start: str
    changes: list[FileChange]
    test_side: list[FileChange]  # Those of the changes that are to tests and their settings.

    def begin_on_old_source(self) -> asyncio.Task[object] | None:
        """Make a run that `regressions` will need beside the main one."""
        if not self.planned or not self.changes:
            return None
        name = ("start", self.checks.tree, self.start, *self.planned)
        return self.checks.in_background(name, self._on_old_source)

    def begin_on_new_source(self) -> asyncio.Task[object] | None:
        """Make the other, which is of no use if the main one fails."""
        if not self.planned or not self.test_side:
            return None
        name = ("held", self.checks.tree, self.start, *self.planned)
        return self.checks.in_background(name, self._on_new_source)

    async def regressions(self, judged: dict[PlannedCheck, _Judged]) -> Regressions:
        if not self.planned or not self.changes:
            return Regressions()
        before = await self._on_old_source()
        if not any(ran.named("passed") for ran in before):
            return Regressions()
        context = self.checks.context
        guard = await asyncio.to_thread(inspect, self.changes, await context.repo.files(self.start))
        accounted = partial(account, changes=self.changes, permits=context.run.permits, guard=guard)
        now = [judged[check] for check in self.planned]
        held = await self._on_new_source() if self.test_side else [one.ran for one in now]
        runs = []
        for start, old_tests, one in zip(before, held, now, strict=True):
            runs.append(RegressionRuns(start, old_tests, one.ran, one.unsteady))

        # A finding must not rest on one flaky test, on a busy machine, or on another day's result.
        found = accounted(runs)
        if found.findings:
            again = await self._on_new_source(again=True)
            runs = [replace(one, held_again=ran) for one, ran in zip(runs, again, strict=True)]
            found = accounted(runs)
        if found.findings:
            again = await self._on_old_source(again=True)
            runs = [replace(one, start_again=ran) for one, ran in zip(runs, again, strict=True)]
            found = accounted(runs)
        return found

    async def _on_old_source(self, again: bool = False) -> list[CommandResult]:
        return await self.checks.run_earlier(self.planned, self.start, again=again)

    async def _on_new_source(self, again: bool = False) -> list[CommandResult]:
        """Run them all, as any new test may leave state behind that makes an old one pass."""
        paths = [change.path for change in self.test_side]
        tree = await self.checks.context.repo.overlay(self.checks.tree, self.start, paths)
        return await self.checks.run(self.planned, tree, again=again)
