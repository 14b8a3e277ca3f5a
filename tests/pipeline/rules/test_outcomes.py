"""What the outcomes of reading the spec, building and waiting do to the run."""

from dataclasses import replace

import pytest

from pipeline import actions
from pipeline.facts import (
    Blame,
    Cause,
    CheckStatus,
    Criterion,
    Evidence,
    FeedbackStatus,
    Proof,
    Receipt,
    Spec,
    SpecReview,
    Task,
)
from pipeline.profile.model import Profile
from pipeline.rules.decide import decide
from pipeline.rules.record import record
from pipeline.run import Follower, HandoffReason, Post, Stage, State
from tests.pipeline.rules.builders import (
    CANDIDATE,
    EARLIER,
    NOW,
    building,
    diagnosis,
    feedback,
    ready,
    snapshot,
    stopped,
    verified,
    with_head,
)

SPEC_TASK = Task("spec", Cause.SPEC, "spec only")
TO_FIX = feedback(FeedbackStatus.TO_FIX)
FIXING = feedback(FeedbackStatus.FIXING)


def after(run, *outcomes):
    for outcome in outcomes:
        run = record(run, outcome, NOW)
    return run


def implemented(candidate=CANDIDATE, tasks=(), replies=(), hand_off=""):
    return actions.Implemented(candidate, "Done.", frozenset(tasks), replies, hand_off)


def test_an_outcome_without_a_rule_is_an_error():
    with pytest.raises(TypeError, match="No rule records"):
        after(building(), object())


@pytest.mark.parametrize(
    ("text", "before", "kept"),
    [
        ("Add double.", {}, True),
        ("Add triple.", {}, False),
        ("Add double.", {"review": SpecReview(gaps=("?",))}, False),
        ("Add double.", {"review": None}, False),
    ],
)
def test_reading_the_spec_again_keeps_the_work_only_if_that_text_has_passed(text, before, kept):
    run = building(comprehended=False, candidate=CANDIDATE, items=(feedback(),), **before)
    run = after(run, actions.Comprehended(Spec(text, ""), Profile(), frozenset(["inline:1"])))
    remains = (run.spec.review, run.work.candidate, run.head.receipt, run.feedback.items)
    assert [bool(part) for part in remains] == [kept] * 4
    assert (run.spec.comprehended, run.verification) == (True, None)


@pytest.mark.parametrize(("gaps", "tasks"), [((), (SPEC_TASK,)), (("?",), ())])
def test_a_spec_without_gaps_is_the_builders_task(gaps, tasks):
    assert after(building(), actions.SpecReviewed(SpecReview(gaps=gaps))).work.tasks == tasks


def test_gaps_end_the_run_with_the_questions():
    run = building(review=SpecReview(gaps=("Twice what?",)))
    ended = after(run, decide(run, snapshot(), NOW))
    assert (ended.state, "Twice what?" in ended.outbox.posts[0].body) == (
        State.SPEC_INCOMPLETE,
        True,
    )


def test_a_round_hands_its_tasks_to_the_candidate_and_uses_up_a_skill_given_once():
    run = building(tasks=(SPEC_TASK,), skills=("sql --once", "css"))
    run = after(run, actions.Planned(("Write it.",)), implemented(tasks=["spec"]))
    assert (run.work.tasks, run.work.candidate.tasks) == ((), (SPEC_TASK,))
    assert (run.orders.skills, run.work.plan, run.work.round) == (("css",), (), 1)


def test_a_request_that_the_builder_declines_is_answered_at_once():
    declined = replace(TO_FIX, status=FeedbackStatus.DECLINED, reply="It is right.")
    run = after(building(items=(TO_FIX,)), implemented(None, replies=(declined,)))
    assert ([post.body for post in run.outbox.posts], run.budget.local_retries) == (
        ["Not changed.\n\nIt is right."],
        0,
    )


def test_a_reply_to_a_request_that_was_withdrawn_meanwhile_is_not_posted():
    declined = replace(TO_FIX, status=FeedbackStatus.DECLINED)
    assert after(building(), implemented(replies=(declined,))).outbox.posts == ()


def test_a_fix_that_a_later_round_undoes_is_owed_again():
    run = after(building(candidate=CANDIDATE, items=(FIXING,)), implemented(None))
    assert (run.feedback.to_fix, run.budget.local_retries) == ((TO_FIX,), 1)


def test_a_builder_that_gives_up_leaves_its_change():
    run = after(building(), implemented(hand_off="Which database?"))
    assert (run.lifecycle.handoff.text, run.work.candidate) == ("Which database?", CANDIDATE)


@pytest.mark.parametrize(("status", "retries"), [(CheckStatus.PASSED, 0), (CheckStatus.FAILED, 1)])
def test_a_failed_local_check_goes_back_to_the_builder(status, retries):
    run = after(building(candidate=CANDIDATE), actions.Verified(verified(CANDIDATE.tree, status)))
    assert (len(run.work.tasks), run.budget.local_retries) == (retries, retries)


def test_a_failed_check_is_not_taken_for_verified():
    run = building(verification=verified("tree", CheckStatus.FAILED))
    assert decide(run, snapshot(), NOW) == actions.Verify()


def test_a_push_that_a_look_has_already_taken_in_changes_nothing():
    assert after(building(), actions.Pushed("head")) == building()


def test_a_merge_with_conflicts_is_a_task_for_a_fresh_worker():
    conflict = Task("conflict", Cause.CONFLICT, "calc.py")
    work = after(building(), actions.CandidateUpdated(CANDIDATE, (conflict,))).work
    assert (work.candidate, work.tasks) == (CANDIDATE, (conflict,))
    assert work.generation > building().work.generation


def test_suggestions_that_all_fail_to_fit_leave_an_interrupted_worker_to_resume():
    run = building(items=(replace(TO_FIX, exact=True),))
    assert after(run, actions.Suggested(None, frozenset())).work == run.work


def test_a_flaky_check_is_no_task_and_is_rerun_once_asked():
    found = (diagnosis(Blame.FLAKY), diagnosis(Blame.FLAKY, "lint"))
    run = after(
        building(), actions.Diagnosed("head", found), actions.Restarted(frozenset(["test"]))
    )
    assert (run.work.tasks, run.budget.failures, run.head.rerunning) == ((), (), {"test"})


def test_what_is_posted_or_told_leaves_the_outbox():
    follower = Follower("U1", NOW)
    run = ready(posts=(Post("a"), Post("b")), followers=(follower,), refused_at=EARLIER)
    run = after(run, actions.Posted(frozenset("a")), actions.Shown((follower,)))
    assert (run.outbox.posts, run.outbox.followers, run.backoff.refused_at) == ((Post("b"),), (), 0)


@pytest.mark.parametrize(("run", "stage"), [(building(), Stage.PUSH), (ready(), Stage.COMPREHEND)])
def test_each_action_counts_and_a_working_run_shows_its_stage(run, stage):
    run = after(run, actions.Queued(), actions.Began(Stage.PUSH))
    assert (run.lifecycle.steps, run.lifecycle.stage, run.backoff.awaiting) == (1, stage, "")


@pytest.mark.parametrize(
    "changes",
    [
        {"candidate": CANDIDATE},
        {"tasks": (SPEC_TASK,)},
        {"review": None},
        {"paused": True},
        {"not_before": NOW + 1},
    ],
)
def test_any_other_wait_keeps_the_stage(changes):
    run = after(building(stage=Stage.VERIFY, **changes), actions.Sleep(NOW + 60, "something"))
    assert run.lifecycle.stage is Stage.VERIFY


@pytest.mark.parametrize(
    ("outcome", "skipped"),
    [
        (actions.Delayed("the daily cap", 500, stops_clock=True), 500),
        (actions.Delayed("an outage", 500), 0),
        (actions.Dequeued(500), 500),
        (actions.GitHubRefused("No."), 10),
    ],
)
def test_waits_that_are_not_the_runs_doing_stop_its_clock(outcome, skipped):
    assert after(building(), outcome).budget.began == EARLIER + skipped
    assert after(ready(), outcome).budget.began == EARLIER


def test_a_delayed_run_sleeps_and_says_why():
    action = decide(after(building(), actions.Delayed("an outage")), snapshot(), NOW)
    assert action == actions.Sleep(NOW + 10, "another try (an outage)")


def test_progress_ends_a_series_of_failures_and_bookkeeping_does_not():
    run = after(building(), actions.GitHubUnavailable("Down.", 60), actions.Began(Stage.PUSH))
    assert (run.backoff.outages, run.backoff.limited_until) == (1, NOW + 60)
    assert after(run, implemented()).backoff.outages == 0


def test_a_pull_request_that_vanishes_is_closed_and_matches_no_sweep():
    run = after(building(fingerprint="seen"), actions.Vanished())
    assert (run.lifecycle.closed, run.fingerprint) == (True, "")


@pytest.mark.parametrize(("why", "resumes"), [("DOLLARS", True), ("BLOCKED", False)])
def test_only_a_worker_that_ran_out_of_dollars_is_resumed(why, resumes):
    handoff = stopped(HandoffReason[why]).lifecycle.handoff
    run = after(building(), actions.End(State.NEEDS_HUMAN, handoff))
    assert (run.work.generation == building().work.generation) is resumes


def test_a_second_stop_for_another_reason_is_announced_and_feedback_is_then_ignored():
    handoff = stopped(HandoffReason.FAILED).lifecycle.handoff
    run = after(stopped(HandoffReason.CI), actions.End(State.NEEDS_HUMAN, handoff))
    assert (len(run.outbox.posts), run.lifecycle.ignores_feedback) == (1, True)


def test_a_review_that_finds_every_criterion_met_is_the_receipt():
    met = Evidence(Criterion("It doubles."), True, Proof.READING, "It does.")
    run = after(with_head(building(), receipt=None), actions.Reviewed(Receipt("head", (met,))))
    assert (run.head.receipt.evidence, run.work.tasks) == ((met,), ())
