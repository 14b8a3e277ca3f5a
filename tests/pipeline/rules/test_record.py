"""What each outcome does to the run."""

from dataclasses import replace

import pytest

from guardrails.verdict import Finding
from pipeline import actions as did
from pipeline.facts import (
    Blame,
    Cause,
    CheckStatus,
    Criterion,
    Evidence,
    FeedbackStatus,
    Proof,
    Receipt,
    Task,
)
from pipeline.rules.record import record
from pipeline.run import Handoff, HandoffReason, Stage, State
from tests.pipeline.rules.builders import (
    CANDIDATE,
    NOW,
    building,
    diagnosis,
    feedback,
    ready,
    stopped,
    verified,
    with_budget,
)
from tests.runs import changed


def triaged(run, *items):
    run = changed(run, items=(*run.feedback.items, *(replace(item, status=None) for item in items)))
    return record(run, did.Triaged(items), NOW)


@pytest.mark.parametrize(
    "late",
    [
        did.Verified(verified("old-tree", CheckStatus.FAILED)),
        did.Diagnosed("old", (diagnosis(Blame.OURS),)),
        did.Reviewed(Receipt("old", ())),
    ],
)
def test_facts_about_an_older_head_are_dropped(late):
    assert record(building(), late, NOW) == building()


def test_jobs_that_fail_alike_are_one_task_that_names_them_all():
    found = tuple(diagnosis(Blame.OURS, name, fingerprint=name[0]) for name in ("a1", "a2", "b1"))
    run = record(building(), did.Diagnosed("head", (*found, diagnosis(Blame.FLAKY, "c"))), NOW)
    assert [task.text.partition(".")[0] for task in run.work.tasks] == [
        "Red in CI: `a1`, `a2`",
        "Red in CI: `b1`",
    ]


@pytest.mark.parametrize(("by_bot", "used"), [(False, (0, 0)), (True, (3, 1))])
def test_a_persons_request_renews_the_budgets_and_a_bots_spends_them(by_bot, used):
    run = triaged(with_budget(ready(), pushes=3), feedback(FeedbackStatus.TO_FIX, by_bot=by_bot))
    assert (run.state, (run.budget.pushes, run.budget.bot_rounds)) == (State.BUILDING, used)


def test_an_answer_leaves_ready_alone_and_thanks_get_no_reply():
    run = triaged(
        ready(),
        feedback(FeedbackStatus.ANSWERED, reply="Yes."),
        feedback(FeedbackStatus.NOTED, "inline:2"),
    )
    assert (run.state, [post.body for post in run.outbox.posts]) == (State.READY, ["Yes."])


@pytest.mark.parametrize(
    ("later", "still_owed"),
    [
        ({"status": FeedbackStatus.NOTED}, 1),
        ({"status": FeedbackStatus.DECLINED}, 0),
        ({"status": FeedbackStatus.DECLINED, "by_bot": True}, 1),
    ],
    ids=["thanks", "withdrawn", "a bot"],
)
def test_a_request_in_a_thread_stands_until_a_person_overrules_it(later, still_owed):
    run = triaged(
        building(items=(feedback(FeedbackStatus.TO_FIX),)), feedback(id="inline:2", **later)
    )
    assert len(run.feedback.to_fix) == still_owed


def test_an_unrelated_request_does_not_dismiss_an_escalation():
    run = triaged(
        building(items=(feedback(FeedbackStatus.ESCALATED),)),
        feedback(FeedbackStatus.TO_FIX, "inline:2", thread="other"),
    )
    assert len(run.feedback.escalated) == 1


def test_a_fix_gets_its_reply_only_with_the_push():
    fixed = did.Implemented(
        CANDIDATE,
        "",
        frozenset(),
        (feedback(FeedbackStatus.FIXING, reply="Done in commit 1a2b3c4d."),),
    )
    run = record(building(items=(feedback(FeedbackStatus.TO_FIX),)), fixed, NOW)
    assert run.outbox.posts == ()
    [post] = record(run, did.Pushed("c0ffee1234"), NOW).outbox.posts
    assert post.body == "Fixed in c0ffee1234.\n\nDone in commit c0ffee1."


def test_a_suggestion_that_no_longer_fits_goes_to_a_worker():
    run = building(
        items=(
            feedback(FeedbackStatus.TO_FIX, exact=True),
            feedback(FeedbackStatus.TO_FIX, "inline:2", exact=True),
        )
    )
    run = record(run, did.Suggested(CANDIDATE, frozenset(["inline:1"])), NOW)
    assert [(item.status, item.exact) for item in run.feedback.items] == [
        (FeedbackStatus.FIXING, True),
        (FeedbackStatus.TO_FIX, False),
    ]


def test_a_change_that_cannot_be_carried_is_owed_again():
    spec = Task("spec", Cause.SPEC, "spec only")
    run = building(
        candidate=replace(CANDIDATE, tasks=(spec,)), items=(feedback(FeedbackStatus.FIXING),)
    )
    run = record(run, did.CandidateUpdated(None), NOW)
    assert (run.work.candidate, run.work.tasks, run.feedback.items) == (
        None,
        (spec,),
        (feedback(FeedbackStatus.TO_FIX),),
    )


def test_a_finding_goes_to_a_worker_once_and_then_to_a_person():
    refused = did.GuardRefused((Finding("skip", "test_a.py", 1, "test_a", "It is skipped.", ""),))
    once = record(building(candidate=CANDIDATE), refused, NOW)
    twice = record(once, refused, NOW)
    assert (once.state, twice.lifecycle.handoff.why, twice.work.candidate) == (
        State.BUILDING,
        HandoffReason.GUARD,
        CANDIDATE,
    )


def test_an_unmet_criterion_goes_back_to_stage_3():
    unmet = Evidence(Criterion("It doubles."), False, Proof.READING, "It adds.")
    run = record(building(), did.Reviewed(Receipt("head", (unmet,))), NOW)
    assert ([task.cause for task in run.work.tasks], run.budget.local_retries) == (
        [Cause.CRITERION],
        1,
    )


def test_delays_grow_to_a_quarter_of_an_hour_and_never_end_the_run():
    run, waits = building(), []
    for _ in range(9):
        run = record(run, did.Delayed("an outage"), NOW)
        waits.append(run.backoff.not_before - NOW)
    assert (waits, run.state) == ([10, 20, 40, 80, 160, 320, 640, 900, 900], State.BUILDING)


def test_the_third_crash_in_a_row_needs_a_person():
    run, states = building(), []
    for _ in range(3):
        states.append((run := record(run, did.Crashed("KeyError"), NOW)).state)
    assert states == [State.BUILDING, State.BUILDING, State.NEEDS_HUMAN]


def test_the_same_stop_is_not_announced_twice():
    assert (
        record(
            stopped(HandoffReason.CI),
            did.End(State.NEEDS_HUMAN, Handoff(HandoffReason.CI, "Stopped.")),
            NOW,
        ).outbox.posts
        == ()
    )


def test_waiting_for_ci_shows_as_watching_even_if_nothing_was_pushed():
    assert (
        record(building(stage=Stage.VERIFY), did.Sleep(NOW + 60, "CI"), NOW).lifecycle.stage
        is Stage.WATCH
    )


def test_a_slow_fetch_is_shown_until_it_ends():
    run = record(building(), did.Fetching(), NOW)

    assert "fetch" in run.backoff.awaiting
    assert record(run, did.Fetching(is_done=True), NOW) == building()
