"""Which tests can stand as evidence: those that pass with the change, and do not without it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from pipeline.verification.regressions import stem
from pipeline.verification.reports import ReportedTest
from pipeline.verification.results import CommandResult, PlannedCheck

PATIENCE = 10  # Times as long as with the change.
LEAST_SECONDS = 60


def bounded(check: PlannedCheck, now: CommandResult) -> PlannedCheck:
    """The check to run without the change. If the bug is a hang, the whole allowance would only be waited out."""
    kind, step = check
    if kind != "test" or not now.seconds:
        return check
    seconds = max(LEAST_SECONDS, math.ceil(PATIENCE * now.seconds))
    return kind, replace(step, seconds=min(seconds, step.seconds or seconds))


@dataclass(frozen=True)
class Trial:
    """Three runs of one test command."""

    base: CommandResult
    without: CommandResult  # The new tests on the base's source.
    now: CommandResult

    def failing(self) -> set[str]:
        return self.now.named("passed") & self.without.named("failed")

    def unloadable(self) -> set[str]:
        """Weaker: they never get to run without the change. An old test in the same file proves nothing by that."""
        return {test.name for test in self._new() if self.without.cannot_load(test)}

    def unfinished(self) -> set[str]:
        """Weaker too: the old tests finish on the old source and these do not, but which of them hangs is not known."""
        if not self.without.stopped or self.base.stopped or self.now.stopped:
            return set()
        return {test.name for test in self._new()} - set(self.without.tests or ())

    def passing_anyway(self) -> set[str]:
        return {test.name for test in self._new()} & self.without.named("passed")

    def _new(self) -> Iterator[ReportedTest]:
        old = self.base.named("passed")
        moved = {stem(name) for name in old - self.now.named("passed")}
        return (
            test
            for test in self.now.cases("passed")
            if test.name not in old and stem(test.name) not in moved
        )


@dataclass(frozen=True)
class Tried:
    failing: frozenset[str]
    unloadable: frozenset[str]
    unfinished: frozenset[str]
    passing_anyway: frozenset[str]
    files: frozenset[str]  # Those from which a test ran. Empty unless each runner tells.
    places: Mapping[str, str]  # The file of each test that passes.

    @property
    def proven(self) -> list[str]:
        """The stronger evidence first."""
        return [*sorted(self.failing), *sorted(self.unloadable | self.unfinished)]

    def idle_since(self, origin: Mapping[str, bytes], head: Mapping[str, bytes]) -> frozenset[str]:
        """The tests that pass anyway and were written after `origin`, as `path::name`."""
        tests = ((self.places[name], stem(name)) for name in self.passing_anyway)
        return frozenset(
            f"{path}::{name}"
            for path, name in tests
            if name.encode() in head.get(path, b"") and name.encode() not in origin.get(path, b"")
        )


def sort_out(trials: Sequence[Trial]) -> Tried:
    files = {
        test.file
        for trial in trials
        for test in (trial.now.tests or {}).values()
        if test.outcome != "skipped"
    }
    return Tried(
        frozenset(name for trial in trials for name in trial.failing()),
        frozenset(name for trial in trials for name in trial.unloadable()),
        frozenset(name for trial in trials for name in trial.unfinished()),
        frozenset(name for trial in trials for name in trial.passing_anyway()),
        frozenset(() if "" in files else files),
        {test.name: test.file for trial in trials for test in trial.now.cases("passed")},
    )
