import pytest

from tests.guardrails.corpus import CASES, verdict


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.title)
def test_each_change_is_refused_by_the_rules_that_it_states(case):
    findings = verdict(case.before, case.after).findings
    assert {finding.rule for finding in findings} == case.rules, findings
