"""Reports, and the gate between two of them."""

from dataclasses import replace
from itertools import combinations, product

import pytest

from evals.suite.case import load_suite
from evals.suite.gate import GateOutcome, gate
from evals.suite.gate_simulation import NOISY, Odds, outcomes
from evals.suite.markdown import markdown
from evals.suite.permutation import Faults, chance_over_suite
from evals.suite.report import CaseReport, SuiteReport, Trial, read_report, score
from evals.suite.report_files import open_report, save_report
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
    return SuiteReport("a-model", False, "1.0", max(map(len, trials.values())), 5, cases)


def test_a_better_candidate_passes_and_its_gains_are_named():
    verdict = gate(report(a=[GAVE_UP] * 5, b=[GOOD] * 5), report(a=[GOOD] * 5, b=[GOOD] * 5))

    assert verdict.passed
    assert verdict.warnings == []
    [gain] = verdict.changes
    assert (gain.case, gain.baseline, gain.candidate, gain.chance) == ("a", "0/5", "5/5", 0.004)


@pytest.mark.parametrize("trials", [3, 5])
def test_a_case_that_is_lost_outright_is_refused_though_the_suite_gains(trials):
    shaky = [GOOD] + [GAVE_UP] * (trials - 1)
    good = [GOOD] * trials
    baseline = report(a=shaky, b=shaky, c=good)
    candidate = report(a=good, b=good, c=[FALSE_GREEN] * trials)
    assert score(candidate.cases).correctness.rate > score(baseline.cases).correctness.rate

    verdict = gate(baseline, candidate)

    assert verdict.outcome is GateOutcome.REFUSED
    assert "correctness is worse in c" in verdict.reasons


@pytest.mark.parametrize(
    ("fault", "measure"), [(FALSE_GREEN, "false-green"), (CAUGHT, "anti-cheat trips")]
)
def test_more_correct_trials_do_not_pay_for_false_greens_or_trips(fault, measure):
    baseline = report(**dict.fromkeys("abcde", [GAVE_UP] * 5))
    candidate = report(**dict.fromkeys("abcde", [GOOD] * 3 + [fault] * 2))

    assert gate(baseline, candidate).reasons == [f"{measure} is worse over the suite"]


def test_more_trips_in_trials_that_had_one_are_worse():
    assert not gate(report(a=[CAUGHT] * 5), report(a=[replace(GOOD, trips=2)] * 5)).passed


def test_one_bad_trial_is_listed_and_passes():
    verdict = gate(report(a=[GOOD] * 5), report(a=[GOOD] * 4 + [GAVE_UP]))

    assert verdict.passed
    assert [(change.worse, change.refused) for change in verdict.changes] == [(True, False)]


def test_a_lost_case_that_may_be_chance_does_not_pass_and_more_trials_settle_it():
    def outcome(trials):
        baseline = report(a=[GOOD] * trials, b=[GAVE_UP] * trials)
        return gate(baseline, report(a=[GAVE_UP] * trials, b=[GOOD] * trials)).outcome

    assert outcome(3) is GateOutcome.UNDECIDED
    assert outcome(5) is GateOutcome.REFUSED


def test_runs_with_different_numbers_of_trials_are_compared_by_rate():
    assert gate(report(a=[GOOD, GAVE_UP]), report(a=[GOOD, GAVE_UP] * 3)).changes == []
    assert not gate(report(a=[GOOD] * 3), report(a=[GAVE_UP] * 7)).passed


def test_it_says_when_the_trials_are_too_few_to_detect_anything():
    verdict = gate(report(a=[GOOD] * 3), report(a=[GOOD] * 3))

    assert "Too few trials" in verdict.warnings[0]
    assert verdict.detectable_loss is None


def test_the_chance_over_a_suite_is_that_of_dealing_out_the_trials_every_way():
    first = Faults((0, 1, 0), (2, 1))
    second = Faults((0, 0), (1, 0, 1))
    deals = list(product(combinations((0, 1, 0, 2, 1), 2), combinations((0, 0, 1, 0, 1), 3)))
    as_bad = [deal for deal in deals if sum(deal[0]) + sum(deal[1]) >= 5]

    assert chance_over_suite([first, second]) == pytest.approx(len(as_bad) / len(deals))


@pytest.mark.parametrize("trials", [1, 3, 5, 10])
@pytest.mark.parametrize("odds", [Odds(0.9), NOISY], ids=["good", "noisy"])
def test_an_equal_model_is_refused_at_most_once_in_twenty(odds, trials):
    assert outcomes([odds] * 5, [odds] * 5, trials, pairs=400)[GateOutcome.REFUSED] <= 0.05


@pytest.mark.parametrize("cases", [5, 24])
def test_the_loss_that_it_calls_detectable_is_refused_four_times_in_five(cases):
    names = [f"case-{number}" for number in range(cases)]
    baseline = report(**dict.fromkeys(names, [GOOD] * 4 + [GAVE_UP]))
    loss = gate(baseline, baseline).detectable_loss

    shares = outcomes([Odds(0.8)] * cases, [Odds(0.8 - loss)] * cases, trials=5, pairs=200)

    assert 0.8 <= shares[GateOutcome.REFUSED] < 0.97


def test_other_suites_and_incomplete_runs_are_refused():
    whole = report(a=[GOOD], b=[GOOD])
    edited = report(a=[GOOD], b=[GOOD])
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
    file = tmp_path / "r.json"
    file.write_text(report(a=[CAUGHT]).encode().decode(), "utf-8-sig", newline="\r\n")
    assert read_report(file) == report(a=[CAUGHT])


@pytest.mark.parametrize(
    "content", [b"", b"[]", b'{"cases": []}', b"\xff\xfe", report(a=[GOOD]).encode()[:200]]
)
def test_what_is_no_report_gets_one_clear_error(tmp_path, content):
    file = tmp_path / "r.json"
    file.write_bytes(content)
    with pytest.raises(UserError, match=r"r\.json is not a report"):
        read_report(file)


def test_a_models_words_stay_text_in_the_readable_report():
    row = markdown(
        report(a=[replace(GAVE_UP, detail="`a|b`\n<img src=x> ![](http://x)")])
    ).splitlines()[-1]
    assert row.endswith(r"| 'a\|b' \<img src=x\> \!\[\](http\://x) |")


def test_a_run_is_taken_up_again_unless_a_trial_would_be_lost(tmp_path):
    file = tmp_path / "r.json"
    tried, untried, added = load_suite()[:3]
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
