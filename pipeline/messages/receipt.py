"""The evidence behind a READY, for one commit."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from guardrails.verdict import ChangedTest
from pipeline.facts import Criterion, Evidence, LocalCheck, Proof, Receipt
from pipeline.run import Run
from pipeline.text.markdown import code, escape_markdown

ROWS = 30


def sections(run: Run, receipt: Receipt) -> Iterator[str]:
    yield f"#### Receipt for {receipt.commit}"
    yield listed("Acceptance criteria", map(_evidence, receipt.evidence), numbered=True)
    checks = [
        _local_check(check) for check in (run.verification.checks if run.verification else ())
    ]
    yield listed(
        "Checks", [*checks, *(f"{code(name)} in CI: {result}" for name, result in receipt.ci)]
    )
    yield (
        listed("Existing tests that changed", _changed_tests(receipt.changed_tests))
        or "No existing test changed."
    )
    yield listed(
        "Guard findings that a person allowed",
        (escape_markdown(line, 400) for line in receipt.allowed),
    )
    yield listed("Not verified", (escape_markdown(line, 400) for line in receipt.unverified))


def criterion(item: Criterion) -> str:
    return escape_markdown(item.text, 500) + (
        f" *(from {escape_markdown(item.credit)})*" if item.credit else ""
    )


def listed(title: str, items: Iterable[str], numbered: bool = False) -> str:
    rows = [f"{f'{number}.' if numbered else '-'} {item}" for number, item in enumerate(items, 1)]
    if len(rows) > ROWS and not numbered:
        rows[ROWS:] = [f"- and {len(rows) - ROWS} more"]
    return "\n".join([f"**{title}**", "", *rows]) if rows else ""


def _evidence(item: Evidence) -> str:
    names, one = _names(item.names), len(item.names) == 1
    passing = f"Test: {names} passes now" if one else f"Tests: {names} pass now"
    proof = {
        Proof.TEST: f"{passing}, and {'fails' if one else 'fail'} without the change.",
        Proof.NEW_TEST: f"{passing}, and cannot be loaded without the change.",
        Proof.CI: f"CI: {names} passed.",
        Proof.READING: f"The reviewer's reading only: {escape_markdown(item.note, 400)}",
    }
    hung = f"{passing}, and without the change {'its' if one else 'their'} run does not finish."
    return f"{criterion(item.criterion)}<br>{hung if item.hangs else proof[item.proof]}"


def _changed_tests(tests: Iterable[ChangedTest]) -> Iterator[str]:
    """Tests of one file that changed in one way share a line."""
    groups = defaultdict(list)
    for test in tests:
        change = (
            test.change.replace(f"::{test.name}", "").replace(test.name, "It")
            if test.name
            else test.change
        )
        groups[test.path, change].append(test.name)
    for (path, change), names in groups.items():
        several = f"{len(names)} in {code(path) if path else 'other files'} ({_names(names)})"
        which = code(f"{path}::{names[0]}") if path and len(names) == 1 else several
        yield f"{which}: {escape_markdown(change, 200)}"


def _names(names: Sequence[str]) -> str:
    return ", ".join(map(code, names[:3])) + (
        f" and {len(names) - 3} more" if len(names) > 3 else ""
    )


def _local_check(check: LocalCheck) -> str:
    count = (
        f" ({check.tests_passed} test{'s' * (check.tests_passed > 1)} passed)"
        if check.tests_passed
        else ""
    )
    source = ". The model proposed this command" if check.proposed else ""
    return f"{code(check.command)} in the sandbox: {check.status}{count}{source}"
