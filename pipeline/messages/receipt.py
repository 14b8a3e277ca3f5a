"""The evidence behind a READY, for one commit."""

from collections.abc import Iterable, Iterator

from pipeline.facts import Criterion, Evidence, LocalCheck, Proof, Receipt
from pipeline.run import Run
from pipeline.text import code, inert

ROWS = 30


def sections(run: Run, receipt: Receipt) -> Iterator[str]:
    yield f"#### Receipt for {receipt.commit}"
    yield listed("Acceptance criteria", map(_evidence, receipt.evidence), numbered=True)
    checks = [_local_check(check) for check in (run.verification.checks if run.verification else ())]
    yield listed("Checks", [*checks, *(f"{code(name)} in CI: {result}" for name, result in receipt.ci)])
    changed = (f"{code(f'{test.path}::{test.name}')}: {inert(test.change, 200)}" for test in receipt.changed_tests)
    yield listed("Existing tests that changed", changed) or "No existing test changed."
    yield listed("Guard findings that a person allowed", sorted(run.allowed))
    yield listed("Not verified", (inert(line, 400) for line in receipt.unverified))


def criterion(item: Criterion) -> str:
    return inert(item.text, 500) + (f" *(from {inert(item.credit)})*" if item.credit else "")


def listed(title: str, items: Iterable[str], numbered: bool = False) -> str:
    rows = [f"{f'{number}.' if numbered else '-'} {item}" for number, item in enumerate(items, 1)]
    if len(rows) > ROWS and not numbered:
        rows[ROWS:] = [f"- and {len(rows) - ROWS} more"]
    return "\n".join([f"**{title}**", "", *rows]) if rows else ""


def _evidence(item: Evidence) -> str:
    names = ", ".join(map(code, item.names[:3]))
    proof = {
        Proof.TEST: f"Test: {names} passes now, and fails without the change.",
        Proof.CI: f"CI: {names} passed.",
        Proof.READING: f"The reviewer's reading only: {inert(item.note, 400)}",
    }
    return f"{criterion(item.criterion)}<br>{proof[item.proof]}"


def _local_check(check: LocalCheck) -> str:
    count = f" ({check.tests_passed} tests passed)" if check.tests_passed else ""
    return f"{code(check.command)} in the sandbox: {check.status}{count}"
