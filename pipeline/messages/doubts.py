"""The receipt's sentences on what was not shown. They are plain text, escaped when it is shown."""

from collections.abc import Collection, Iterable, Iterator

from guardrails.verdict import Verdict
from pipeline.facts import CheckStatus, Problem, Verification
from pipeline.run import Run
from pipeline.run.examination import Examination

NAMED = 10


def about_checks(verification: Verification) -> Iterator[str]:
    for check in verification.checks:
        if check.status is not CheckStatus.PASSED:
            reason = check.detail.partition("\n")[0]
            yield f"`{check.command}`: {check.status}. {reason}"
        elif check.kind == "test" and check.tests_passed is None:
            yield f"`{check.command}` gave no report of its tests: only its exit status is known."
        if check.flaky:
            yield f"These failed once, and passed when run again: {check.flaky}"
    if not any(check.kind == "test" for check in verification.checks):
        yield "No test command is known for this repository, so no test ran here."


def about_tests(
    any_fails_without: bool,
    skipped: Collection[str],
    passing_anyway: Collection[str],
    unrun_files: Collection[str],
) -> Iterator[str]:
    if not any_fails_without:
        yield "No test fails without the change."
    if skipped:
        yield f"These new tests are skipped or expected to fail: {_some(skipped)}"
    if passing_anyway:
        yield f"These new tests pass without the change too: {_some(passing_anyway, 3)}"
    if unrun_files:
        yield f"No test ran here from {_some(unrun_files)}."


def about_files(untouched: Collection[str], guard: Verdict) -> Iterator[str]:
    if untouched:
        yield f"No check that ran here is known to touch {_some(untouched)}."
    if guard.unread:
        yield (
            f"The guard cannot read the language of {_some(guard.unread)}, "
            "and applied only its file-level rules."
        )
    yield from guard.loosened[:NAMED]
    if len(guard.loosened) > NAMED:
        yield f"Checks see less in {len(guard.loosened) - NAMED} more such ways."


def about_review(run: Run, diff_was_cut: bool) -> Iterator[str]:
    for criterion in run.head.unmet:
        yield f"An earlier review of this same commit found a criterion unmet: {criterion}"
    if diff_was_cut:
        yield "The diff was too long to give the reviewer whole."


def about_examination(run: Run, is_on: bool) -> Iterator[str]:
    examination = run.examination
    exam = examination.exam
    if not is_on or not exam:
        yield "The examiner is turned off, so no test was written apart from the change."
        return
    if exam.failure:
        kept = " Its earlier tests were run." if exam.files else ""
        yield f"The examiner failed: {exam.failure.rstrip('.')}.{kept}"
    elif not exam.files:
        yield "The examiner wrote no tests."
    if examination.result and examination.result.unknown:
        yield f"The examiner's tests show nothing, as {examination.result.unknown}."
    untestable = {one.criterion: one.untestable for one in exam.coverage if not one.tests}
    for number, criterion in enumerate(run.spec.criteria, 1):
        if untestable.get(criterion.text):
            yield f"No test can show criterion {number}: {untestable[criterion.text]}"
    for point in exam.unclear:
        yield f"The examiner found the spec unclear, and left this untested: {point}"
    for ruling in examination.rulings:
        if ruling.dropped:
            yield f"The examiner's test `{ruling.test}` was disputed and dropped: {ruling.reason}"
    for name in examination.not_replaced:
        yield f"The builder was shown `{name}`, and the examiner wrote no fresh test in its place."


def of_examination(examination: Examination) -> Iterator[str]:
    """What the examiner's tests showed. These are no doubts, but are worded beside them."""
    passed = examination.result.passed if examination.result else ()
    if passed:
        new = sum(not test.passes_on_base for test in passed)
        yield (
            f"Tests written from the spec, by a model that never saw the change: {len(passed)} "
            f"passed, and {new} of them failed without it. They are not part of the pull request."
        )
    caught = [name for name in examination.shown if name not in examination.dropped]
    if caught:
        yield f"These failed on an earlier version, and were shown to the builder: {_some(caught)}"


def concerns(problems: Iterable[Problem]) -> Iterator[str]:
    for problem in problems:
        if problem.withdrawn:
            yield f"A review withdrew this ({problem.resolution}), though it recurs: {problem.text}"
        elif problem.criterion and not problem.resolution:
            yield f"An earlier review said this, and the last did not answer it: {problem.text}"
        elif not problem.resolution:
            yield problem.text


def _some(names: Collection[str], count: int = NAMED) -> str:
    listed = ", ".join(sorted(names)[:count])
    return f"{listed} and {len(names) - count} more" if len(names) > count else listed
