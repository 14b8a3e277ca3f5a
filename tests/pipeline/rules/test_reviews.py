from dataclasses import replace

import pytest

from pipeline import actions as do
from pipeline.facts import Blame, Criterion, Evidence, Problem, Proof, Receipt
from pipeline.rules.absorb import absorb
from pipeline.rules.decide import decide
from pipeline.rules.record import record
from pipeline.run import State
from pipeline.run.head import OneOffChecks
from pipeline.snapshot import CiResult
from tests.pipeline.rules.builders import (
    NOW,
    building,
    check,
    diagnosis,
    ready,
    snapshot,
    with_head,
)

UNREVIEWED = with_head(building(), receipt=None)
SHOWN = Problem("It hides an error.", command="python show.py", output="No error.")
CONCERN = Problem("It may be slow.")


def reviewed(run, *problems, commit="head"):
    run = replace(run, work=replace(run.work, tasks=()), head=run.head.without_receipt())
    return record(run, do.Reviewed(Receipt(commit, ()), problems=problems), NOW)


def test_the_review_does_not_wait_for_ci_and_ready_does():
    pending = snapshot(checks=(check(CiResult.PENDING),))
    assert decide(UNREVIEWED, pending, NOW) == do.SelfVerify()
    assert isinstance(decide(reviewed(UNREVIEWED), pending, NOW), do.Sleep)


def test_a_problem_that_a_command_shows_goes_back_as_often_as_it_is_there():
    run = reviewed(UNREVIEWED, SHOWN)
    run = reviewed(run, *run.reviews.problems)
    assert run.head.receipt is None
    assert "python show.py" in run.work.tasks[0].text
    assert reviewed(run, replace(SHOWN, resolution="Its command now passes.")).head.receipt


def test_a_problem_without_a_command_goes_back_once():
    run = reviewed(UNREVIEWED, CONCERN)
    assert CONCERN.text in run.work.tasks[0].text
    run = reviewed(run, *run.reviews.problems)
    assert run.head.receipt and not run.work.tasks


def test_ever_new_concerns_do_not_keep_the_builder_busy():
    run = reviewed(reviewed(UNREVIEWED, Problem("One.")), Problem("Two."))
    assert reviewed(run, Problem("Three.")).head.receipt


def test_a_concern_is_no_reason_to_stop_over_someone_elses_commit():
    assert reviewed(with_head(UNREVIEWED, hands_off=True), CONCERN).head.receipt


def test_what_a_review_of_an_earlier_commit_found_is_kept():
    run = reviewed(UNREVIEWED, SHOWN, commit="old")
    assert (run.reviews.problems, run.work.tasks) == ((SHOWN,), ())


def test_new_tests_that_are_skipped_go_back_to_the_builder():
    names = frozenset(["test_later"])
    assert record(UNREVIEWED, do.NewTestsSkipped("old", names), NOW) == UNREVIEWED
    run = record(UNREVIEWED, do.NewTestsSkipped("head", names), NOW)
    assert "test_later" in run.work.tasks[0].text
    assert run.reviews.skipped_tests == names


def test_the_receipt_follows_ci_until_the_run_ends():
    run = with_head(building(), diagnoses=(diagnosis(Blame.BASE, "audit"),))
    pr = snapshot(checks=(check(), check(CiResult.FAILED, "audit")))
    assert absorb(run, pr, NOW).head.receipt.ci == (
        ("test", "passed"),
        ("audit", "red, as on the base"),
    )
    later = snapshot(checks=(check(), check(CiResult.PENDING, "labels")))
    assert absorb(ready(), later, NOW).head.receipt.ci == (("test", "passed"),)


def test_the_receipt_says_what_ci_and_the_bots_did_not():
    run = building(one_offs=OneOffChecks(checks=frozenset(["welcome"])))
    doubts = absorb(run, snapshot(checks=(), bots=("linter",)), NOW).head.receipt.ci_doubts
    assert [doubt.split()[:3] for doubt in doubts] == [
        ["No", "CI", "ran"],
        ["`welcome`", "ran", "on"],
        ["The", "listed", "bot"],
    ]


@pytest.mark.parametrize(
    ("cited", "proof", "names"),
    [
        ((Proof.CI, "docs"), Proof.CI, ("docs (3.12)",)),
        ((Proof.CI, "deploy"), Proof.READING, ()),
        ((Proof.CI, "made up"), Proof.READING, ()),
        ((Proof.TEST, "test_one"), Proof.TEST, ("test_one",)),
    ],
)
def test_a_cited_job_is_evidence_only_once_it_has_passed(cited, proof, names):
    evidence = Evidence(Criterion("It builds."), True, cited[0], "See.", cited[1:])
    ci = (("docs (3.12)", "passed"), ("deploy", "skipped"))
    run = with_head(building(), receipt=Receipt("head", (evidence,), ci=ci))
    [settled] = record(run, do.End(State.READY), NOW).head.receipt.evidence
    assert (settled.proof, settled.names) == (proof, names)


def test_a_run_can_end_without_a_receipt_to_check():
    assert record(UNREVIEWED, do.End(State.READY), NOW).head.receipt is None
