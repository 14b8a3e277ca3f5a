"""What one run of one check showed, and what that means beside the same check's run on the base."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from pipeline.ci_log import excerpt
from pipeline.facts import CheckStatus, LocalCheck
from pipeline.profile.model import RepoStep
from pipeline.verification.reports import ReportedOutcome, ReportedTest

PlannedCheck = tuple[str, RepoStep]  # With its kind.

CANNOT_RUN = (126, 127)

_COMPLAINT = re.compile(
    r"(?i)error|fail|warn|would reformat|:\d+[:)]|^[A-Z]+\d{3,} |^[\w./-]+\.\w+$"
)
_TOTAL_OR_QUOTE = re.compile(
    r"(?i)\b\d+ (error|problem|warning|file|fail|offense|issue)|^[\s>\d]*[|│]"
)
_INCIDENTAL = re.compile(r"/tmp/\S+|0x[0-9a-f]+|[\d\s]+")
_GROUPS = re.compile(r"^.*(?:::| > )|^[\w.]+\.(?=\w+$)")
_NOTHING_RAN = re.compile(
    r"(?im)^(Ran 0 tests|No tests (found|to run)|0 (examples|runs|passing)\b)"
)


@dataclass(frozen=True)
class CommandResult:
    exit: int
    output: str = ""
    stopped: str = ""  # The limit that ended it, if one did.
    tests: dict[str, ReportedTest] | None = None  # None when no runner reported.
    complaints: dict[str, int] = field(default_factory=dict)
    seconds: float = 0
    stalled: bool = False  # It was stopped at a test that hangs, with others still to run.

    @property
    def red(self) -> bool:
        """A wrapper can lose the runner's exit status."""
        return bool(self.exit or self.named("failed"))

    @property
    def has_run_tests(self) -> bool:
        return any(
            test.outcome != "skipped" and not test.whole for test in (self.tests or {}).values()
        )

    def cannot_load(self, test: ReportedTest) -> bool:
        if test.name in (self.tests or {}) or self.stopped or self.exit in CANNOT_RUN:
            return False
        did_not_compile = bool(self.exit) and not self.tests
        return did_not_compile or any(case.holds(test) for case in self.cases("failed"))

    def cases(self, outcome: ReportedOutcome) -> list[ReportedTest]:
        return [case for case in (self.tests or {}).values() if case.outcome == outcome]

    def named(self, outcome: ReportedOutcome) -> set[str]:
        return {case.name for case in self.cases(outcome)}


def complaints(output: str) -> dict[str, int]:
    """Without their numbers, since an edit moves the lines below it, and without totals, which a fix changes too."""
    lines = (
        line
        for line in output.splitlines()
        if _COMPLAINT.search(line) and not _TOTAL_OR_QUOTE.search(line)
    )
    return dict(Counter(_INCIDENTAL.sub("", line)[:300] for line in lines))


def compare(check: PlannedCheck, ran: CommandResult, base: CommandResult | None) -> LocalCheck:
    kind, step = check
    status, detail = _beside_base(kind, ran, base) if ran.red else _green(kind, ran)
    if status is not CheckStatus.PASSED:
        failing = ran.named("failed") - (base.named("failed") if base else set())
        told = excerpt(
            [ran.output.encode()], 8192 if status is CheckStatus.FAILED else 1500, titles(failing)
        )
        detail = f"{detail}\n{told}".strip()
    return LocalCheck(
        kind, shown(step), status, detail, None if ran.tests is None else len(ran.named("passed"))
    )


def titles(names: Collection[str]) -> set[str]:
    """As a runner prints its tests: without their files, classes and groups."""
    return {_GROUPS.sub("", name) for name in sorted(names)[:200]} - {""}


def shown(step: RepoStep) -> str:
    return step.command if step.cwd == "." else f"cd {step.cwd} && {step.command}"


def some(names: Collection[str], count: int = 20) -> str:
    return ", ".join(sorted(names)[:count]) + (
        f" and {len(names) - count} more" if len(names) > count else ""
    )


def _green(kind: str, ran: CommandResult) -> tuple[CheckStatus, str]:
    nothing = _NOTHING_RAN.search(ran.output) if ran.tests is None else not ran.named("passed")
    return (
        (CheckStatus.NOT_RUN, "No test ran.")
        if kind == "test" and nothing
        else (CheckStatus.PASSED, "")
    )


def _beside_base(
    kind: str, ran: CommandResult, base: CommandResult | None
) -> tuple[CheckStatus, str]:
    failed = ran.named("failed")
    if base and (
        (ran.stopped and base.stopped) or (ran.exit in CANNOT_RUN and base.exit in CANNOT_RUN)
    ):
        return CheckStatus.NOT_RUN, ran.stopped or "The command cannot be run here."
    if new := failed - (base.named("failed") if base else set()):
        return (
            CheckStatus.FAILED,
            f"{ran.stopped} These fail, and do not on the base: {some(new)}".strip(),
        )
    if base is None or not base.red or ran.stopped or ran.exit in CANNOT_RUN:
        return CheckStatus.FAILED, ran.stopped
    if unseen := _cut_short(ran, base):
        return (
            CheckStatus.FAILED,
            f"It fails on the base too, but there these run and pass: {some(unseen)}",
        )
    if not failed and Counter(ran.complaints) - Counter(base.complaints):
        return CheckStatus.FAILED, "It fails on the base too, but with fewer complaints."
    if kind == "test" and not ran.named("passed"):
        return CheckStatus.NOT_RUN, "It fails on the base in the same way, and no test passes."
    return CheckStatus.AS_ON_BASE, some(failed)


def _cut_short(ran: CommandResult, base: CommandResult) -> set[str]:
    """A run that dies half-way names no new failure."""
    return (
        base.named("passed")
        if not ran.named("passed") or (ran.exit and not ran.named("failed"))
        else set()
    )
