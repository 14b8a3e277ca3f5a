"""Which tests can stand as evidence: those that pass with the change, and do not without it."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from guardrails.integrity.paths import is_test_file
from pipeline.background import together
from pipeline.verification.failures import FailureKind
from pipeline.verification.regressions import own_name
from pipeline.verification.reports import ReportedTest
from pipeline.verification.results import CommandResult, PlannedCheck
from pipeline.verification.sides import changed_on_test_side
from pipeline.verification.tree_checks import TreeChecks

PATIENCE = 10  # Times as long as with the change.
LEAST_SECONDS = 60


@dataclass(frozen=True)
class EvidenceRuns:
    """Three runs of one test command."""

    base: CommandResult
    without: CommandResult  # The new tests on the base's source.
    now: CommandResult
    changed_files: Collection[str] = ()

    def failing(self) -> set[str]:
        return self.now.named("passed") & self.without.named("failed")

    def lacking_names(self) -> set[str]:
        """Those of `failing` that fail only for a missing name, which is weaker evidence."""
        weak = (FailureKind.MISSING_NAME, FailureKind.SET_UP)
        failed = self.without.cases("failed")
        return self.failing() & {test.name for test in failed if test.failure in weak}

    def newly_skipped(self) -> list[ReportedTest]:
        """The tests that the base does not have, and that are skipped or expected to fail."""
        known = {own_name(name) for name in self.base.named("skipped")}
        new = [
            test for test in self.now.cases("skipped") if test.name not in (self.base.tests or ())
        ]
        return [test for test in new if own_name(test.name) not in known]

    def unloadable(self) -> set[str]:
        """The new tests that never get to run without the change, which is weaker evidence.

        An old test in the same file proves nothing by that.
        """
        return {test.name for test in self.new_tests() if self.without.cannot_load(test)}

    def unfinished(self) -> set[str]:
        """The new tests that a run without the change never got to the end of.

        That is weaker too, as it is not known which of them hangs.
        """
        if not self.without.stopped or self.base.stopped or self.now.stopped:
            return set()
        return {test.name for test in self.new_tests()} - set(self.without.tests or ())

    def passing_anyway(self) -> set[str]:
        return {test.name for test in self.new_tests()} & self.without.named("passed")

    def new_tests(self) -> list[ReportedTest]:
        """The tests that pass now and did not on the base, but for those that only moved."""
        old = self.base.named("passed")
        moved = {own_name(name) for name in old - self.now.named("passed")}
        unknown = [test for test in self.now.cases("passed") if test.name not in old]
        if self.base.stopped:  # It never got to some old tests.
            unknown = [test for test in unknown if test.file in self.changed_files]
        return [test for test in unknown if own_name(test.name) not in moved]


@dataclass(frozen=True)
class Tried:
    """What the pull request's own tests show."""

    failing: frozenset[str]
    unloadable: frozenset[str]
    unfinished: frozenset[str]
    passing_anyway: frozenset[str]
    files: frozenset[str]  # Those from which a test ran. Empty unless each runner tells.
    places: Mapping[str, str]  # The file of each test that passes.
    lacking_names: frozenset[str] = frozenset()
    still_passing: frozenset[str] = frozenset()  # They pass on the base too.
    skipped: Mapping[str, str] = field(default_factory=dict)  # New ones, each with its file.

    @property
    def proven(self) -> list[str]:
        """The tests that can be cited, the stronger evidence first."""
        weaker = self.lacking_names | self.unloadable | self.unfinished
        return [*sorted(self.failing - weaker), *sorted(weaker)]

    def idle_since(self, origin: Mapping[str, bytes], head: Mapping[str, bytes]) -> frozenset[str]:
        """The tests that pass anyway and were written after `origin`, as `path::name`."""
        idle = set()
        for test in self.passing_anyway:
            path = self.places[test]
            name = own_name(test)
            if name.encode() in head.get(path, b"") and name.encode() not in origin.get(path, b""):
                idle.add(f"{path}::{name}")
        return frozenset(idle)


async def gather_evidence(checks: TreeChecks, base: str) -> Tried:
    """Run the tree's tests again, with all but the tests put back as on `base`."""
    planned = await checks.planned_tests()
    before, now = await together(checks.run_earlier(planned, base), checks.run(planned))
    test_side = await changed_on_test_side(checks.context.repo, base, checks.tree)
    without = before
    if test_side:
        files = _files_to_try(test_side, before, now)
        limited = list(map(bounded, planned, now))
        without = await checks.run(limited, await checks.without_change(base), only=files)
    runs = zip(before, without, now, strict=True)
    return sort_out([EvidenceRuns(*three, changed_files=test_side) for three in runs])


def _files_to_try(
    test_side: list[str], before: list[CommandResult], now: list[CommandResult]
) -> set[str] | None:
    """The files with new and changed tests, or None for all, if only fixtures have changed."""
    files = set(filter(is_test_file, test_side))
    for old, new in zip(before, now, strict=True):
        passed = old.named("passed")
        files.update(test.file for test in new.cases("passed") if test.name not in passed)
    return files or None


def bounded(check: PlannedCheck, now: CommandResult) -> PlannedCheck:
    """The check with a shorter time limit, to run without the change.

    If the bug is a hang, the whole limit would only be waited out.
    """
    kind, step = check
    if kind != "test" or not now.seconds:
        return check
    seconds = max(LEAST_SECONDS, math.ceil(PATIENCE * now.seconds))
    return kind, replace(step, seconds=min(seconds, step.seconds or seconds))


def sort_out(commands: Sequence[EvidenceRuns]) -> Tried:
    failing: set[str] = set()
    unloadable: set[str] = set()
    unfinished: set[str] = set()
    passing_anyway: set[str] = set()
    files: set[str] = set()
    places: dict[str, str] = {}
    lacking_names: set[str] = set()
    still_passing: set[str] = set()
    skipped: dict[str, str] = {}
    for runs in commands:
        lacking_names |= runs.lacking_names()
        still_passing |= runs.base.named("passed") & runs.now.named("passed")
        skipped.update((test.name, test.file) for test in runs.newly_skipped())
        failing |= runs.failing()
        unloadable |= runs.unloadable()
        unfinished |= runs.unfinished()
        passing_anyway |= runs.passing_anyway()
        passed = runs.now.cases("passed")
        files.update(test.file for test in (*passed, *runs.now.cases("failed")))
        places.update((test.name, test.file) for test in passed)
    return Tried(
        frozenset(failing),
        frozenset(unloadable),
        frozenset(unfinished),
        frozenset(passing_anyway),
        frozenset(() if "" in files else files),
        places,
        frozenset(lacking_names),
        frozenset(still_passing),
        skipped,
    )
