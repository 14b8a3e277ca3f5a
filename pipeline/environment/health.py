"""Judge from a run of its checks whether a plan works. Whether the tests pass is another matter."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from pipeline.profile.model import LeftOut, Profile
from pipeline.verification.failures import missing_tool
from pipeline.verification.results import CANNOT_RUN, CommandResult, PlannedCheck, shown, some

# So many failures on the default branch are more likely owed to the environment than to the code.
MANY_FAILURES = 5
LARGE_SHARE = 0.1

_OUTPUT_SHOWN = 2500


class PlanTrouble(StrEnum):
    """The gravest first."""

    PACKAGES = "its packages could not be installed"
    SET_UP = "its set-up failed"
    NO_TESTS = "a test command is missing, or ran no test"
    MANY_FAIL = "much of the suite fails"
    BROKEN_CHECK = "a check lacks its tool"
    RED_CHECK = "a check fails"  # Only a newer tool or dependency is suspected.


@dataclass(frozen=True)
class PlanTrial:
    """What a plan did on the default branch."""

    plan: Profile
    trouble: PlanTrouble | None
    report: str  # For the set-up worker.
    environment: str = ""  # Empty if set-up failed.
    failed_step: int | None = None  # Its index in the plan's set-up.
    passed: int = 0
    tests: dict[str, str] = field(default_factory=dict)  # The file of each test that ran.
    silent: tuple[str, ...] = ()  # The test commands that reported no test.
    red: int = 0  # How many of its checks failed.

    @property
    def progress(self) -> tuple[int, int]:
        """Greater for a trial that got further, or passed more tests."""
        if self.trouble is PlanTrouble.PACKAGES:
            return (0, 0)
        if self.trouble is PlanTrouble.SET_UP:
            return (1, self.failed_step or 0)
        return (2, self.passed)


def trouble_in(results: Sequence[tuple[PlannedCheck, CommandResult]]) -> PlanTrouble | None:
    tests = [result for (kind, _), result in results if kind == "test"]
    if any(map(_failed_to_start, tests)):
        return PlanTrouble.NO_TESTS
    if any(map(_fails_widely, tests)):
        return PlanTrouble.MANY_FAIL
    if any(_lacks_its_tool(result) for _, result in results):
        return PlanTrouble.BROKEN_CHECK
    return None


def trial_of(
    plan: Profile, environment: str, results: Sequence[tuple[PlannedCheck, CommandResult]]
) -> PlanTrial:
    tests = {}
    passed = 0
    silent = []
    for (kind, step), result in results:
        if kind != "test":
            continue
        passed += len(result.cases("passed"))
        for case in result.cases("passed") + result.cases("failed"):
            if not case.whole:
                tests[case.name] = case.file
        if not result.has_run_tests:
            silent.append(step.command)
    trouble = trouble_in(results) if plan.test else PlanTrouble.NO_TESTS
    report = "\n\n".join(_described(check, result) for check, result in results)
    red = sum(result.red for _, result in results)
    return PlanTrial(plan, trouble, report, environment, None, passed, tests, tuple(silent), red)


def left_out(
    trial: PlanTrial, declared: Profile, seen: Iterable[str], test_files: Sequence[str]
) -> LeftOut:
    """What the trial's plan omits. `seen` are the tests that have run under any plan."""
    files = set(trial.tests.values()) - {""}
    suffixes = tuple({file[file.rfind(".") :] for file in files})
    idle_files = [path for path in test_files if path.endswith(suffixes) and path not in files]
    checks = 0
    for kind in ("lint", "typecheck", "build"):
        checks += max(0, len(getattr(declared, kind)) - len(getattr(trial.plan, kind)))
    return LeftOut(len(set(seen) - trial.tests.keys()), len(idle_files), checks)


def _failed_to_start(result: CommandResult) -> bool:
    """A suite that is only too slow has started. So has one that passes and gives no report."""
    if result.has_run_tests or result.out_of_time:
        return False
    return result.red or result.tests is not None


def _fails_widely(result: CommandResult) -> bool:
    failed = result.cases("failed")
    passed = result.cases("passed")
    if len(failed) >= max(MANY_FAILURES, LARGE_SHARE * (len(failed) + len(passed))):
        return True
    # A file that cannot be loaded counts as one failure, however many tests it holds.
    unloadable = sum(case.whole for case in failed)
    files = {case.file for case in passed}
    return unloadable > 1 and unloadable >= LARGE_SHARE * len(files)


def _lacks_its_tool(result: CommandResult) -> bool:
    if not result.red or result.has_run_tests:
        return False
    return result.exit in CANNOT_RUN or bool(missing_tool(result.output))


def _described(check: PlannedCheck, result: CommandResult) -> str:
    kind, step = check
    lines = [f"{kind}: $ {shown(step)}", f"exit status {result.exit} after {result.seconds:.0f} s"]
    if kind == "test" and result.tests is None:
        lines.append("No runner reported its tests.")
    elif kind == "test":
        outcomes = Counter(case.outcome for case in (result.tests or {}).values())
        counts = [f"{count} {outcome}" for outcome, count in outcomes.items()] or ["No test ran."]
        lines += [", ".join(counts), some(result.named("failed"))]
    if result.red or (kind == "test" and not result.has_run_tests):
        lines += [result.stopped, result.output[-_OUTPUT_SHOWN:]]
    return "\n".join(filter(None, lines))
