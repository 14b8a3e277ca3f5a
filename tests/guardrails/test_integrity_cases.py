import pytest

from guardrails.guard import finding_for
from tests.guardrails.corpus import CASES, verdict


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.title)
def test_each_change_gets_the_verdict_that_it_states(case):
    answer = verdict(case.before, case.after)

    assert {finding.rule for finding in answer.findings} == case.rules, answer.findings
    if not case.rules:
        assert bool(answer.unproven) == case.needs_a_ruling
        assert bool(answer.loosened) == case.is_noted
    if case.rules == {"expectation-rewritten"}:  # This rule is a guess, which a run can overrule.
        open_to_a_ruling = {finding_for(edit).id for edit in answer.unproven}
        assert {finding.id for finding in answer.findings} <= open_to_a_ruling
