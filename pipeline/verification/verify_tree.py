"""A run of the checks, from top to bottom."""

import asyncio
from dataclasses import dataclass, replace

from guardrails.integrity import inspect
from guardrails.integrity.paths import is_test_file
from guardrails.verdict import FileChange
from pipeline.background import together
from pipeline.facts import CheckStatus, LocalCheck
from pipeline.verification.blame import Circumstances, compare, new_failures
from pipeline.verification.failures import lacks
from pipeline.verification.nearby import NarrowedStep, may_affect_other_tests
from pipeline.verification.regressions import RegressionRuns, Regressions, account
from pipeline.verification.results import CommandResult, PlannedCheck, some
from pipeline.verification.sides import changed_on_test_side
from pipeline.verification.tree_checks import TreeChecks, tests_among

FLAKY_AT_MOST = 3
QUICK_SUITE_SECONDS = 3  # Narrowing such a suite saves nothing that anyone would notice.

_Results = dict[PlannedCheck, CommandResult]


@dataclass(frozen=True)
class CheckedTree:
    verdicts: dict[PlannedCheck, LocalCheck]
    results: _Results
    regressions: Regressions  # Looked for only when no check has failed.


async def verify_tree(checks: TreeChecks, start: str) -> CheckedTree:
    """Run the checks, hold their failures against the base, and account for the tests of `start`.

    Only the first of these runs every time, and whole. The others are mostly cached or narrow, and
    go on beside it.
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
    results = dict(zip(planned, ran, strict=True))

    verdicts = {}
    for check in planned:
        base = await _on_base(checks, planned, check, results[check])
        if base and _is_too_long(check, results[check], base):
            _cancel(beside)
            await checks.note_too_long(check[1])
            return await verify_tree(checks, start)
        verdicts[check], results[check] = await _judge(checks, planned, check, results[check], base)

    if any(verdict.status is CheckStatus.FAILED for verdict in verdicts.values()):
        _cancel(beside)
        return CheckedTree(verdicts, results, Regressions())
    return CheckedTree(verdicts, results, await old_tests.regressions(results))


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
        main.cancel()
        await asyncio.gather(main, return_exceptions=True)


def _cancel(task: asyncio.Task[object] | None) -> None:
    if task:
        task.cancel()


def _with_builds(planned: list[PlannedCheck], check: PlannedCheck) -> list[PlannedCheck]:
    """The check, after the builds that come before it."""
    earlier = planned[: planned.index(check)]
    return [*(other for other in earlier if other[0] == "build"), check]


async def _on_base(
    checks: TreeChecks, planned: list[PlannedCheck], check: PlannedCheck, ran: CommandResult
) -> CommandResult | None:
    """The base's result for a check that is red.

    A result from another day or pull request neither excuses nor blames until it is seen again.
    """
    if not ran.red:
        return None
    base = await checks.context.fork_point()
    needed = _with_builds(planned, check)
    kept = (await checks.run_earlier(needed, base))[-1]
    if not kept.is_reused or (kept.out_of_time and ran.out_of_time):
        return kept
    known = kept.tests or {}
    old = [known[name] for name in ran.named("failed") if name in known]
    files = {test.file for test in old}
    if ran.named("failed") and not old and not kept.red:
        return kept  # Only new tests fail.
    if files and "" not in files:
        seen = (await checks.run_earlier(needed, base, anew=True, only=files))[-1]
        if all(test.name in seen.named(test.outcome) for test in old):
            return kept
    return (await checks.run_earlier(needed, base, anew=True))[-1]


def _is_too_long(check: PlannedCheck, ran: CommandResult, base: CommandResult) -> bool:
    """Whether a suite ran out of time through no fault of the change."""
    kind, step = check
    if kind != "test" or isinstance(step, NarrowedStep) or not ran.out_of_time:
        return False
    is_slow_on_base = base.out_of_time or base.seconds > 0.8 * ran.seconds
    return is_slow_on_base and not ran.named("failed") & base.named("passed")


async def _judge(
    checks: TreeChecks,
    planned: list[PlannedCheck],
    check: PlannedCheck,
    ran: CommandResult,
    base: CommandResult | None,
) -> tuple[LocalCheck, CommandResult]:
    """The verdict, and the run that it rests on. A doubt is settled by a run, not a round."""
    if base is None:
        return compare(check, ran, None), ran
    fork_point = await checks.context.fork_point()
    changed = await checks.context.repo.changed_paths(fork_point, checks.tree)
    test_side = await changed_on_test_side(checks.context.repo, fork_point, checks.tree)
    changed_tests = frozenset(test_side)
    known = Circumstances(frozenset(changed) - changed_tests, changed_tests)
    verdict = compare(check, ran, base, known)
    if verdict.status is not CheckStatus.FAILED or ran.stopped:
        return verdict, ran

    needed = _with_builds(planned, check)
    new = new_failures(ran, base)
    hindered = {test.file for test in new if lacks(test.message)}
    if base.red and not ran.named("failed"):  # The output may merely vary.
        again, base_again = await together(
            checks.run(needed, again=True), checks.run_earlier(needed, fork_point, again=True)
        )
        known = replace(known, again=again[-1], base_again=base_again[-1])
    elif 0 < len(new) <= FLAKY_AT_MOST and {test.name for test in new} <= base.named("passed"):
        # An old test may be flaky. One that the change brings gets no second chance.
        second = (await checks.run(needed, again=True))[-1]
        cleared = compare(check, second, base, known)
        if cleared.status not in (CheckStatus.FAILED, CheckStatus.NOT_RUN):
            recovered = ran.named("failed") - second.named("failed")
            return replace(cleared, flaky=some(recovered)), second
    elif hindered:  # New tests may be unable to start here, whatever the source.
        without_change = await checks.without_change(fork_point)
        without = await checks.run(needed, without_change, only=hindered)
        known = replace(known, without=without[-1])
    return compare(check, ran, base, known), ran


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
        if not self.planned or not self.changes or self._differing_files() == []:
            return None
        name = ("held", self.checks.tree, self.start, *self.planned)
        return self.checks.in_background(name, self._differing_on_new_source)

    async def regressions(self, results: _Results) -> Regressions:
        if not self.planned or not self.changes:
            return Regressions()
        before = await self._on_old_source()
        if not any(ran.named("passed") for ran in before):
            return Regressions()
        context = self.checks.context
        guard = await asyncio.to_thread(inspect, self.changes, await context.repo.files(self.start))
        now = [results[check] for check in self.planned]

        def accounted(before: list[CommandResult], held: list[CommandResult]) -> Regressions:
            runs = list(map(RegressionRuns, before, held, now))
            return account(runs, self.changes, context.run.permits, guard)

        found = accounted(before, await self._on_new_source(now))
        if not found.findings:
            return found
        # A finding must not rest on one flaky test, on a narrowed run, or on another day's result.
        before, held = await together(
            self.checks.run_earlier(self.planned, self.start, anew=True),
            self.checks.run(self.planned, await self._with_old_tests(), again=True),
        )
        return accounted(before, held)

    async def _on_old_source(self) -> list[CommandResult]:
        return await self.checks.run_earlier(self.planned, self.start)

    async def _on_new_source(self, now: list[CommandResult]) -> list[CommandResult]:
        """A test in a file that the change leaves alone has just run, and need not run again."""
        if not self.test_side:
            return now
        files = self._differing_files()
        if files is None or sum(ran.seconds for ran in now) < QUICK_SUITE_SECONDS:
            return await self.checks.run(self.planned, await self._with_old_tests())
        narrowed = await self._differing_on_new_source() if files else now
        changed = {change.path for change in self.test_side}
        merged = []
        for whole, part in zip(now, narrowed, strict=True):
            tests = whole.tests or {}
            untouched = {name: test for name, test in tests.items() if test.file not in changed}
            merged.append(replace(part, tests=untouched | (part.tests or {})))
        return merged

    async def _differing_on_new_source(self) -> list[CommandResult]:
        tree = await self._with_old_tests()
        return await self.checks.run(self.planned, tree, only=self._differing_files())

    def _differing_files(self) -> list[str] | None:
        """The old test files that the change edits or deletes, or None if any test may differ."""
        for change in self.test_side:
            if not is_test_file(change.path) or may_affect_other_tests(change):
                return None
        return [change.path for change in self.test_side if change.before is not None]

    async def _with_old_tests(self) -> str:
        paths = [change.path for change in self.test_side]
        return await self.checks.context.repo.overlay(self.checks.tree, self.start, paths)
