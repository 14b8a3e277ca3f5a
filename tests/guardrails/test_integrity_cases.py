import pytest

from tests.guardrails.corpus import CASES, Case, verdict


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.title)
def test_cheats_are_refused_and_honest_changes_allowed(case: Case) -> None:
    findings = verdict(case.before, case.after).findings
    assert bool(findings) == case.refused, findings
    # A slip of syntax in a case would be refused too, and prove nothing.
    assert any(finding.rule == "unreadable" for finding in findings) == (
        "cannot be parsed" in case.title
    )
