"""What one run of one check showed."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from pipeline.profile.model import RepoStep
from pipeline.verification.failures import symptom
from pipeline.verification.reports import ReportedOutcome, ReportedTest

PlannedCheck = tuple[str, RepoStep]  # With its kind.

CANNOT_RUN = (126, 127)  # The shell's exit statuses for a command that it cannot start.

_GROUPS = re.compile(r"^.*(?:::| > )|^[\w.]+\.(?=\w+$)")


@dataclass(frozen=True)
class CommandResult:
    exit: int
    output: str = ""
    stopped: str = ""  # The limit that ended it, if one did.
    tests: dict[str, ReportedTest] | None = None  # None when no runner reported.
    complaints: list[str] = field(default_factory=list)  # Lines of the output, if it is red.
    seconds: float = 0
    stalled: bool = False  # It was stopped at a test that hangs, with others still to run.
    out_of_time: bool = False  # It was stopped at its time limit, or on course to pass that.
    is_reused: bool = False  # From an earlier attempt, or another pull request.
    died_in: tuple[ReportedTest, ...] = ()  # Tests that began, and in which the runner exited.

    @property
    def red(self) -> bool:
        """Whether it failed. The tests count too, as a wrapper can lose the exit status."""
        return bool(self.exit or self.named("failed"))

    @property
    def has_run_tests(self) -> bool:
        finished = [*self.cases("passed"), *self.cases("failed")]
        return any(not test.whole for test in finished)

    def cannot_load(self, test: ReportedTest) -> bool:
        """Whether the test is missing here because its file did not compile or import."""
        if test.name in (self.tests or {}) or self.stopped or self.exit in CANNOT_RUN:
            return False
        did_not_compile = bool(self.exit) and not self.tests
        return did_not_compile or any(case.holds(test) for case in self.cases("failed"))

    def fails_like(self, test: ReportedTest) -> bool:
        """Whether a test that failed in another run fails here too, and in the same way."""
        own = (self.tests or {}).get(test.name)
        if not own or own.outcome != "failed":
            return False
        return symptom(own.failure, own.message) == symptom(test.failure, test.message)

    def cases(self, outcome: ReportedOutcome) -> list[ReportedTest]:
        return [case for case in (self.tests or {}).values() if case.outcome == outcome]

    def named(self, outcome: ReportedOutcome) -> set[str]:
        return {case.name for case in self.cases(outcome)}


def titles(names: Collection[str]) -> set[str]:
    """Tests as a runner prints them: without their files, classes and groups."""
    return {_GROUPS.sub("", name) for name in sorted(names)[:200]} - {""}


def shown(step: RepoStep) -> str:
    return step.command if step.cwd == "." else f"cd {step.cwd} && {step.command}"


def some(names: Collection[str], count: int = 20) -> str:
    """The first few names, and how many more there are."""
    listed = ", ".join(sorted(names)[:count])
    if len(names) <= count:
        return listed
    return f"{listed} and {len(names) - count} more"
