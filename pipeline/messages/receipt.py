"""The evidence behind a READY, for one commit."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from guardrails.verdict import ChangedTest
from pipeline.facts import (
    RED_ON_BASE,
    BeforeAndAfter,
    Criterion,
    Evidence,
    LocalCheck,
    Proof,
    Receipt,
)
from pipeline.run import Run
from pipeline.text.markdown import code, escape_markdown, fenced

ROWS = 30
EXPECTATIONS = 100
ROOM = 52_000  # Of the comment's 60,000 characters.
WIDTHS = (800, 400, 200, 100, 50)

_BY_A_MODEL = "A model judged each criterion. Frankie ran the tests that are cited."


def sections(run: Run, receipt: Receipt) -> list[str]:
    """What is red or doubtful comes first. If room is short, lines shrink and none is dropped."""
    for width in WIDTHS:
        parts = [part for part in _sections(run, receipt, width) if part]
        if sum(map(len, parts)) <= ROOM:
            break
    return parts


def criterion(item: Criterion, width: int = 500) -> str:
    credit = f" *(from {escape_markdown(item.credit)})*" if item.credit else ""
    return escape_markdown(item.text, width) + credit


def listed(title: str, items: Iterable[str], numbered: bool = False) -> str:
    """A list that may be cut, unless it is numbered. Empty if it has no items."""
    rows = list(items)
    if numbered:
        return _section(title, [f"{number}. {row}" for number, row in enumerate(rows, 1)])
    return _whole_list(title, _cut(rows, ROWS))


def _sections(run: Run, receipt: Receipt, width: int) -> Iterator[str]:
    def escaped(lines: Iterable[str]) -> list[str]:
        return [escape_markdown(line, width) for line in dict.fromkeys(lines)]

    yield f"#### Receipt for {receipt.commit}"
    yield escape_markdown(receipt.summary, 1500)
    yield _whole_list("Risks and deploy steps", escaped(receipt.risks))

    red = [_ci_check(name, result) for name, result in receipt.ci if result == RED_ON_BASE]
    yield _whole_list("Red", red)
    yield _whole_list("The reviewer's concerns", escaped(receipt.concerns))
    yield _whole_list("Guard findings that a person allowed", escaped(receipt.allowed))
    yield _whole_list("Not verified", escaped([*receipt.unverified, *receipt.ci_doubts]))
    yield _changed_tests(receipt.changed_tests, width)

    if receipt.pictures:
        yield _before_and_after(receipt.pictures)

    criteria = [_evidence(item, width) for item in receipt.evidence]
    yield listed("Acceptance criteria", criteria, numbered=True)
    yield f"<sub>{_BY_A_MODEL}</sub>"
    yield _whole_list("The reviewer's remarks", escaped(receipt.remarks))
    yield listed("Checks", [*_checks(run, receipt), *escaped(receipt.examination)])
    if not receipt.changed_tests:
        yield "No existing test changed."


def _before_and_after(pictures: BeforeAndAfter) -> str:
    heading = f"**Before and after:** {escape_markdown(pictures.caption, 200)}"
    if not pictures.after_url:
        return f"{heading} (the pictures are in the dashboard)"
    row = f"| ![Before]({pictures.before_url}) | ![After]({pictures.after_url}) |"
    return "\n".join([heading, "", "| Base | Head |", "|---|---|", row])


def _evidence(item: Evidence, width: int) -> str:
    names = _names(item.names, count=3 if width > 200 else 1)
    if len(item.names) == 1:
        test, passes, fails, lacks = "test", "passes", "fails", "it only lacks"
    else:
        test, passes, fails, lacks = "tests", "pass", "fail", "they only lack"
    examiners = f"The examiner's {test} {names} {passes}"
    builders = f"The builder's {test} {names} {passes} now"
    note = escape_markdown(item.note, width)
    command = "A command of the reviewer's passes"
    proofs = {
        Proof.EXAM: f"{examiners} now, and {fails} without the change.",
        Proof.TEST: f"{builders}, and {fails} without the change.",
        Proof.NEW_TEST: f"{builders}. Without the change {lacks} a name, which shows little.",
        Proof.COMMAND: f"{command} now, and fails without the change: {note}",
        Proof.KEPT_EXAM: f"{examiners} with and without the change.",
        Proof.KEPT_TEST: f"The existing {test} {names} still {passes}.",
        Proof.KEPT_COMMAND: f"{command} with and without the change: {note}",
        Proof.CI: f"CI: {names} passed.",
        Proof.READING: f"The reviewer's reading only: {note}",
    }
    proof = proofs[item.proof]
    if item.hangs:
        proof = f"{builders}, and without the change the run does not finish."
    return f"{criterion(item.criterion, width)}<br>{proof}"


def _changed_tests(tests: Sequence[ChangedTest], width: int) -> str:
    """First each test whose lines are known, old and new. Of the rest, like ones share a row."""
    rewritten = [test for test in tests if test.before or test.after]
    rows = [_old_and_new(test, width) for test in rewritten[:EXPECTATIONS]]
    others = [test for test in tests if test not in rewritten[:EXPECTATIONS]]
    return _whole_list("Existing tests that changed", [*rows, *_cut(_grouped(others), ROWS)])


def _old_and_new(test: ChangedTest, width: int) -> str:
    old = [f"- {line}" for line in test.before.splitlines()]
    new = [f"+ {line}" for line in test.after.splitlines()]
    block = fenced("\n".join([*old, *new]), 2 * width)
    indented = "\n".join(f"  {line}" for line in block.split("\n"))
    return f"{code(f'{test.path}::{test.name}')}: {escape_markdown(test.change, 200)}\n{indented}"


def _grouped(tests: Iterable[ChangedTest]) -> list[str]:
    groups = defaultdict(list)
    for test in tests:
        change = test.change
        if test.name:
            change = change.replace(f"::{test.name}", "").replace(test.name, "It")
        groups[test.path, change].append(test.name)
    rows = []
    for (path, change), names in groups.items():
        if path and len(names) == 1:
            which = code(f"{path}::{names[0]}")
        else:
            which = f"{len(names)} in {code(path) if path else 'other files'} ({_names(names)})"
        rows.append(f"{which}: {escape_markdown(change, 200)}")
    return rows


def _checks(run: Run, receipt: Receipt) -> Iterator[str]:
    """CI's checks that ended alike share a row, once there are many."""
    yield from map(_local_check, run.verification.checks if run.verification else ())
    by_result = defaultdict(list)
    for name, result in receipt.ci:
        if result != RED_ON_BASE:
            by_result[result].append(name)
    for result, names in by_result.items():
        if len(names) > 5:
            yield f"{_names(names)} in CI: {result}"
        else:
            yield from (_ci_check(name, result) for name in names)


def _ci_check(name: str, result: str) -> str:
    return f"{code(name)} in CI: {result}"


def _local_check(check: LocalCheck) -> str:
    row = f"{code(check.command)} in the sandbox: {check.status}"
    if check.tests_passed:
        tests = "test" if check.tests_passed == 1 else "tests"
        row += f" ({check.tests_passed} {tests} passed)"
    if check.proposed:
        row += ". The model proposed this command"
    return row


def _names(names: Sequence[str], count: int = 3) -> str:
    shown = ", ".join(map(code, names[:count]))
    return f"{shown} and {len(names) - count} more" if len(names) > count else shown


def _cut(rows: list[str], count: int) -> list[str]:
    return [*rows[:count], f"and {len(rows) - count} more"] if len(rows) > count else rows


def _whole_list(title: str, rows: Iterable[str]) -> str:
    return _section(title, [f"- {row}" for row in rows])


def _section(title: str, lines: list[str]) -> str:
    return "\n".join([f"**{title}**", "", *lines]) if lines else ""
