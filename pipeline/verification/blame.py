"""What a check's result means beside the same check's on the base. Only what ran is blamed."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from pipeline.ci_log import excerpt
from pipeline.facts import CheckStatus, LocalCheck
from pipeline.verification.complaints import new_complaints
from pipeline.verification.failures import FailureKind, lacks, missing_tool
from pipeline.verification.nearby import NarrowedStep
from pipeline.verification.reports import ReportedTest
from pipeline.verification.results import (
    CANNOT_RUN,
    CommandResult,
    PlannedCheck,
    shown,
    some,
    titles,
)

FAILURE_EXCERPT = 8192
OTHER_EXCERPT = 1500
COMPLAINTS_NAMED = 20

_NOTHING_RAN = re.compile(
    r"(?im)^(Ran 0 tests|No tests (found|to run)|0 (examples|runs|passing)\b)"
)
_MISSING_MODULE = re.compile(r"No module named|Cannot find (module|package)|cannot load such file")


@dataclass(frozen=True)
class Circumstances:
    """What else is known of a red check. The runs here are made only when it would be blamed."""

    changed_source: frozenset[str] = frozenset()
    changed_tests: frozenset[str] = frozenset()
    without: CommandResult | None = None  # The new tests on the base's source.
    again: CommandResult | None = None  # Another run on the change.
    base_again: CommandResult | None = None  # One on the base, made with or just after that.


class _Judgement(NamedTuple):
    status: CheckStatus
    reason: str = ""  # Its first line goes on the receipt.
    needs_ci: bool = False


def compare(
    check: PlannedCheck,
    ran: CommandResult,
    base: CommandResult | None,
    circumstances: Circumstances | None = None,
) -> LocalCheck:
    """Judge a result. With no `base`, nothing excuses a failure."""
    kind, step = check
    if not ran.red:
        judged = _judge_green(kind, ran)
    elif base is None:
        judged = _Judgement(CheckStatus.FAILED, _failure_alone(ran))
    else:
        judged = _judge_red(kind, ran, base, circumstances or Circumstances())

    detail = judged.reason
    if judged.status is not CheckStatus.PASSED:
        size = FAILURE_EXCERPT if judged.status is CheckStatus.FAILED else OTHER_EXCERPT
        failing = ran.named("failed") - (base.named("failed") if base else set())
        detail += "\n" + excerpt([ran.output.encode()], size, titles(failing))
    passed = None if ran.tests is None else len(ran.named("passed"))
    if isinstance(step, NarrowedStep) and judged.status is not CheckStatus.FAILED:
        if judged.status is CheckStatus.AS_ON_BASE:  # The new status no longer says so.
            detail = f"It fails as on the base. {detail}"
        status = CheckStatus.PARTLY_RUN if passed else CheckStatus.NOT_RUN
        judged = _Judgement(status, needs_ci=True)
        detail = f"{step.describe()} {detail}"
    return LocalCheck(
        kind, shown(step), judged.status, detail.strip(), passed, needs_ci=judged.needs_ci
    )


def new_failures(ran: CommandResult, base: CommandResult) -> list[ReportedTest]:
    """The tests that fail, and did not on the base.

    A case that is named after a time or a random value has another name in each run. It stands
    for a failing case of the same test that is gone.
    """
    known = base.tests or {}
    gone = [test for test in base.cases("failed") if test.name not in (ran.tests or {})]
    vacancies = Counter(_without_values(test.name) for test in gone)
    failed_on_base = base.named("failed")
    new = []
    for test in ran.cases("failed"):
        general_name = _without_values(test.name)
        if test.name not in known and vacancies[general_name]:
            vacancies[general_name] -= 1
        elif test.name not in failed_on_base:
            new.append(test)
    return new


def blamed_tests(ran: CommandResult, base: CommandResult, circumstances: Circumstances) -> set[str]:
    """The failing tests that nothing excuses."""
    new = new_failures(ran, base)
    reached = {test.name for test in new if not _is_old_and_unreached(test, base, circumstances)}
    not_started = _not_started(ran, base, circumstances)
    unsteady = unsteady_tests(ran, base, circumstances)
    return reached - not_started.keys() - unsteady.keys()


def unsteady_tests(
    ran: CommandResult, base: CommandResult, circumstances: Circumstances
) -> dict[str, str]:
    """The failing tests that passed on the base but which a second run excuses, each with how.

    A test that the change brings gets no second chance.
    """
    passed_on_base = base.named("passed")
    passed_once = circumstances.again.named("passed") if circumstances.again else set()
    base_again = circumstances.base_again
    found = {}
    for test in ran.cases("failed"):
        if test.name not in passed_on_base:
            continue
        if test.name in passed_once:
            found[test.name] = "failed in only one of two runs"
        elif base_again and base_again.fails_like(test):
            found[test.name] = "passed on the base earlier but now fail there in the same way"
    return found


def _without_values(name: str) -> str:
    return re.sub(r"\[.*\]$|\b[\da-f-]*\d[\da-f:.-]{5,}\b", "", name)


def _judge_green(kind: str, ran: CommandResult) -> _Judgement:
    if ran.tests is None:
        has_run_nothing = bool(_NOTHING_RAN.search(ran.output))
    else:
        has_run_nothing = not ran.named("passed")
    if kind == "test" and has_run_nothing:
        return _Judgement(CheckStatus.NOT_RUN, "No test ran.")
    return _Judgement(CheckStatus.PASSED)


def _failure_alone(ran: CommandResult) -> str:
    failed = ran.named("failed")
    return f"{ran.stopped} These fail: {some(failed)}".strip() if failed else ran.stopped


def _judge_red(
    kind: str, ran: CommandResult, base: CommandResult, circumstances: Circumstances
) -> _Judgement:
    blamed = blamed_tests(ran, base, circumstances)
    if blamed:
        reason = f"{ran.stopped} These fail, and do not on the base: {some(blamed)}".strip()
        return _Judgement(CheckStatus.FAILED, reason + _already_failing(ran, base))

    base_again = circumstances.base_again or base
    if (ran.stopped and base.stopped) or (ran.out_of_time and base_again.out_of_time):
        return _Judgement(CheckStatus.NOT_RUN, ran.stopped, needs_ci=kind == "test")
    if ran.stopped:
        return _Judgement(CheckStatus.FAILED, ran.stopped)
    if not ran.named("failed") and not base.red:
        return _Judgement(CheckStatus.FAILED)
    not_started = _not_started(ran, base, circumstances)
    unsteady = unsteady_tests(ran, base, circumstances)
    unseen = _cut_short(ran, base, not_started) - unsteady.keys()
    if unseen:
        reason = f"It fails on the base too, but there these run and pass: {some(unseen)}"
        return _Judgement(CheckStatus.FAILED, reason)
    if ran.named("failed"):
        left_to_ci = {name: f"were not run, {reason}" for name, reason in not_started.items()}
        has_new = bool(new_failures(ran, base))
        return _judge_excused_tests(kind, ran, left_to_ci | unsteady, has_new)
    return _judge_output(kind, ran, base, circumstances)


def _is_old_and_unreached(
    test: ReportedTest, base: CommandResult, circumstances: Circumstances
) -> bool:
    """Whether the base's run was stopped before this test, which may fail there too."""
    if not base.stopped or test.name in (base.tests or {}):
        return False
    if not test.file:  # It could be in any of the change's test files.
        return not circumstances.changed_tests
    return test.file not in circumstances.changed_tests


def _already_failing(ran: CommandResult, base: CommandResult) -> str:
    old = ran.named("failed") & base.named("failed")
    return f"\nThese already fail on the base, so leave them: {some(old)}" if old else ""


def _cut_short(ran: CommandResult, base: CommandResult, not_started: dict[str, str]) -> set[str]:
    """The tests that a run never got to. One that dies half-way names no new failure."""
    if not_started:  # A file that cannot load takes its old tests with it.
        whole = [test for test in ran.cases("failed") if test.whole]
        old = base.cases("passed")
        lost = {test.name for test in old if any(file.holds(test) for file in whole)}
        if lost:
            return lost
    has_died = bool(ran.exit) and not ran.named("failed")
    if has_died or not ran.named("passed"):
        return base.named("passed") - ran.named("passed")
    return set()


def _not_started(
    ran: CommandResult, base: CommandResult, circumstances: Circumstances
) -> dict[str, str]:
    """The failing tests that cannot run here, each with the reason. None has passed on the base."""
    passed_on_base = base.named("passed")
    base_failures = {test.name: test for test in base.cases("failed")}
    # Of thousands of failures, few differ.
    examples = {(test.message, test.raised_in): test for test in base_failures.values()}
    found = {}
    for test in ran.cases("failed"):
        if test.name in passed_on_base:
            continue
        if test.name in base_failures:
            reason = _old_obstacle(test, base_failures[test.name])
        else:
            reason = _new_obstacle(test, list(examples.values()), circumstances)
        if reason:
            found[test.name] = reason
    return found


def _old_obstacle(test: ReportedTest, on_base: ReportedTest) -> str:
    if test.failure is on_base.failure is FailureKind.HANG:
        return "as they hang here on the base too"
    return _for_want_of(_lacks(test) & _lacks(on_base))


def _new_obstacle(
    test: ReportedTest, base_failures: list[ReportedTest], circumstances: Circumstances
) -> str:
    """Why a new test cannot run here, if something other than the change shows that it cannot.

    That is the same test on the old source, or an old test that fails in the same way. Code that
    the change brings does not get to excuse itself by raising a like error.
    """
    without = circumstances.without.tests if circumstances.without else None
    on_old_source = (without or {}).get(test.name)
    if on_old_source and _lacks(test) & _lacks(on_old_source):
        return _for_want_of(_lacks(test) & _lacks(on_old_source))
    for old in base_failures:
        if test.raised_in in circumstances.changed_source and test.raised_in != old.raised_in:
            continue
        if _lacks(test) & _lacks(old):
            return _for_want_of(_lacks(test) & _lacks(old))
        if test.message == old.message and _fails_before_its_subject(test, circumstances):
            return "as they fail to start like others on the base"
    return ""


def _lacks(test: ReportedTest) -> set[str]:
    """A failed assertion has run, whatever its message says."""
    return set() if test.failure is FailureKind.ASSERTION else lacks(test.message)


def _fails_before_its_subject(test: ReportedTest, circumstances: Circumstances) -> bool:
    if test.failure is FailureKind.MISSING_NAME:
        return bool(_MISSING_MODULE.search(test.message))
    if test.failure is FailureKind.ERROR:
        return bool(test.raised_in) and test.raised_in not in circumstances.changed_source
    return test.failure is FailureKind.SET_UP


def _for_want_of(lacking: set[str]) -> str:
    return f"for want of {' and '.join(sorted(lacking))}" if lacking else ""


def _judge_excused_tests(
    kind: str, ran: CommandResult, left_to_ci: dict[str, str], has_new: bool
) -> _Judgement:
    """Each failing test either fails on the base, or is left to CI with a word on what happened."""
    by_reason = defaultdict(list)
    for name, reason in left_to_ci.items():
        by_reason[reason].append(name)
    sentences = []
    as_on_base = ran.named("failed") - left_to_ci.keys()
    if as_on_base:
        sentences.append(some(as_on_base) + ("." if left_to_ci else ""))
    for reason, names in by_reason.items():
        sentences.append(f"These {reason}, and are left to CI: {some(names, 10)}.")

    status = CheckStatus.AS_ON_BASE if as_on_base else CheckStatus.PARTLY_RUN
    if kind == "test" and not ran.named("passed"):
        status = CheckStatus.NOT_RUN
        sentences.insert(0, "No test passes here.")
        if as_on_base:
            sentences.insert(1, "These fail on the base in the same way:")
    # A file that is not run at all may hold new tests, which no report names.
    lacks_a_file = any(test.whole for test in ran.cases("failed") if test.name in left_to_ci)
    return _Judgement(status, " ".join(sentences), needs_ci=has_new or lacks_a_file)


def _judge_output(
    kind: str, ran: CommandResult, base: CommandResult, circumstances: Circumstances
) -> _Judgement:
    """The check fails on both trees, and names no failing test."""
    tool = missing_tool(ran.output)
    cannot_start = ran.exit in CANNOT_RUN
    if (cannot_start and base.exit not in CANNOT_RUN) or (tool and not missing_tool(base.output)):
        return _Judgement(CheckStatus.FAILED, tool)
    lacking = _for_want_of(lacks(ran.output) & lacks(base.output))
    if lacking and kind == "test":  # Each new test adds a complaint, and none has run.
        reason = f"It cannot run here, {lacking}, and is left to CI."
        return _Judgement(CheckStatus.NOT_RUN, reason, needs_ci=True)

    runs = [run.complaints for run in (ran, circumstances.again) if run]
    base_runs = [run.complaints for run in (base, circumstances.base_again) if run]
    new = new_complaints(runs, base_runs)
    if new:
        lines = "\n".join(new[:COMPLAINTS_NAMED])
        reason = f"It fails on the base too, but these complaints are new:\n{lines}\n"
        return _Judgement(CheckStatus.FAILED, reason)
    if tool:
        return _Judgement(CheckStatus.NOT_RUN, f"A tool that it needs is missing here: {tool}")
    if cannot_start:
        return _Judgement(CheckStatus.NOT_RUN, "The command cannot be run here.")
    if lacking:
        return _Judgement(CheckStatus.NOT_RUN, f"It cannot run here, {lacking}.")
    if kind == "test" and not ran.named("passed"):
        reason = "It fails on the base in the same way, and no test passes."
        return _Judgement(CheckStatus.NOT_RUN, reason)
    return _Judgement(CheckStatus.AS_ON_BASE)
