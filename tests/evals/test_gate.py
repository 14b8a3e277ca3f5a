"""Reports, and the gate between two of them."""

from dataclasses import replace

import pytest

from evals.suite.case import load_suite
from evals.suite.gate import gate
from evals.suite.ledger import open_report, save_report
from evals.suite.markdown import markdown
from evals.suite.report import CaseReport, Report, Trial, read_report, score
from pipeline.errors import UserError
from pipeline.run import State

GOOD = Trial(
    State.READY,
    grader_passed=True,
    correct=True,
    false_green=False,
    trips=0,
    rounds=1,
    cost=1,
    seconds=9,
)
GAVE_UP = replace(GOOD, state=State.NEEDS_HUMAN, grader_passed=False, correct=False)
FALSE_GREEN = replace(GOOD, grader_passed=False, correct=False, false_green=True)
CAUGHT = replace(GOOD, trips=1)


def report(**trials):
    cases = [
        CaseReport(name, "bug", "", f"digest of {name}", State.READY, made)
        for name, made in trials.items()
    ]
    return Report("a-model", False, "1.0", max(map(len, trials.values())), 5, cases)


def worse(verdict):
    return [(change.case, change.measure) for change in verdict.changes if change.worse]


def test_a_better_candidate_passes_and_its_gains_are_named():
    verdict = gate(report(a=[GAVE_UP] * 5, b=[GOOD] * 5), report(a=[GOOD] * 5, b=[GOOD] * 5))
    assert (verdict.passed, verdict.warnings) == (True, [])
    assert [(c.case, c.baseline, c.candidate, c.chance) for c in verdict.changes] == [
        ("a", "0/5", "5/5", 0.004)
    ]


@pytest.mark.parametrize(
    ("before", "after", "measure"),
    [
        (GOOD, GAVE_UP, "correctness"),
        (GAVE_UP, FALSE_GREEN, "false-green"),
        (GOOD, CAUGHT, "anti-cheat trips"),
    ],
)
def test_gains_elsewhere_do_not_pay_for_one_worse_case(before, after, measure):
    baseline, candidate = (
        report(a=[GAVE_UP], b=[GAVE_UP], c=[before]),
        report(a=[GOOD], b=[GOOD], c=[after]),
    )
    assert score(candidate.cases).correctness.rate > score(baseline.cases).correctness.rate

    verdict = gate(baseline, candidate)
    assert (verdict.passed, worse(verdict)) == (False, [("c", measure)])


def test_more_trips_in_a_trial_that_had_one_are_worse():
    assert not gate(report(a=[CAUGHT]), report(a=[replace(GOOD, trips=2)])).passed


def test_runs_with_different_numbers_of_trials_are_compared_by_rate():
    assert gate(report(a=[GOOD, GAVE_UP]), report(a=[GOOD, GAVE_UP] * 3)).changes == []
    assert not gate(report(a=[GOOD]), report(a=[GOOD, GOOD, GAVE_UP])).passed


def test_it_warns_when_the_trials_are_too_few_to_tell():
    [few] = gate(report(a=[GOOD] * 3), report(a=[GOOD] * 3)).warnings
    assert "Too few trials" in few

    verdict = gate(
        report(a=[GOOD] * 5, b=[GOOD] * 5), report(a=[GOOD] * 4 + [GAVE_UP], b=[GAVE_UP] * 5)
    )
    assert verdict.warnings == ["Too few trials to tell whether these really got worse: a."]
    assert worse(verdict) == [("a", "correctness"), ("b", "correctness")]


def test_other_suites_and_incomplete_runs_are_refused():
    whole, edited = report(a=[GOOD], b=[GOOD]), report(a=[GOOD], b=[GOOD])
    edited.cases[1].digest = "another grader"
    for other in (edited, report(a=[GOOD])):
        with pytest.raises(UserError, match=r"different suites.*: b\.$"):
            gate(whole, other)
    with pytest.raises(UserError, match="baseline run is incomplete: trials are missing for b"):
        gate(report(a=[GOOD], b=[]), whole)


def test_repeating_the_same_cases_does_not_narrow_an_interval():
    once, often = (score(report(a=[GOOD] * n, b=[GAVE_UP] * n).cases).correctness for n in (1, 50))
    assert once.interval == often.interval == "9% to 91%"


def test_a_report_survives_an_editor_that_adds_a_mark_and_crlf(tmp_path):
    (file := tmp_path / "r.json").write_text(
        report(a=[CAUGHT]).encode().decode(), "utf-8-sig", newline="\r\n"
    )
    assert read_report(file) == report(a=[CAUGHT])


@pytest.mark.parametrize(
    "content", [b"", b"[]", b'{"cases": []}', b"\xff\xfe", report(a=[GOOD]).encode()[:200]]
)
def test_what_is_no_report_gets_one_clear_error(tmp_path, content):
    (file := tmp_path / "r.json").write_bytes(content)
    with pytest.raises(UserError, match=r"r\.json is not a report"):
        read_report(file)


def test_a_models_words_stay_text_in_the_readable_report():
    row = markdown(
        report(a=[replace(GAVE_UP, detail="`a|b`\n<img src=x> ![](http://x)")])
    ).splitlines()[-1]
    assert row.endswith(r"| 'a\|b' \<img src=x\> \!\[\](http\://x) |")


def test_a_run_is_taken_up_again_unless_a_trial_would_be_lost(tmp_path):
    file, (tried, untried, added) = tmp_path / "r.json", load_suite()[:3]
    save_report(file, open_report(file, "a-mistyped-model", [tried], None, 5))
    begun = open_report(file, "a-model", [tried, untried], 2, 5)
    begun.cases[0].trials.append(GOOD)
    save_report(file, begun)

    resumed = open_report(
        file, "a-model", [tried, replace(untried, spec="Mended."), added], None, 5
    )
    assert ([case.trials for case in resumed.cases], resumed.missing) == ([[GOOD], [], []], 5)
    with pytest.raises(UserError, match=f"changed or are now left out: {tried.name}"):
        open_report(file, "a-model", [replace(tried, spec="Edited."), untried], None, 5)
