"""What a look at the pull request does to the run."""

from dataclasses import replace

import pytest

from guardrails.verdict import Finding
from pipeline.facts import Blame, Cause, CheckStatus, FeedbackStatus, Task
from pipeline.messages import stops
from pipeline.rules.absorb import absorb, overtakes
from pipeline.run import HandoffReason, State
from pipeline.snapshot import CiResult
from tests.pipeline.rules.builders import (
    BOT,
    CANDIDATE,
    EARLIER,
    NOW,
    READER,
    building,
    check,
    command,
    comment,
    diagnosis,
    feedback,
    ready,
    snapshot,
    stopped,
    thread,
    verified,
    with_budget,
    with_head,
)
from tests.runs import changed

PUSHED = {"head": "theirs", "head_tree": "their-tree"}


def look(run, **changes):
    return absorb(run, snapshot(**changes), NOW)


def test_a_second_look_at_the_same_facts_changes_nothing():
    busy = {
        "requests": (command("/frankie rename it"),),
        "threads": (thread(comment("inline:1")),),
        **PUSHED,
    }
    once = look(ready(), **busy)
    assert look(once, **busy) == once


def test_a_persons_push_voids_the_receipt_and_renews_the_budgets():
    run = look(with_budget(ready(), pushes=4), **PUSHED)
    assert (run.state, run.head.receipt, run.budget.pushes) == (State.BUILDING, None, 0)
    assert (run.head.hands_off, run.head.expected) == (True, {"test"})


def test_a_bots_push_renews_nothing_and_does_not_end_needs_human():
    assert look(with_budget(ready(), pushes=4), head_by_bot=True, **PUSHED).budget.pushes == 4
    assert (
        look(stopped(HandoffReason.BUDGET), head_by_bot=True, **PUSHED).state is State.NEEDS_HUMAN
    )


def test_the_head_from_before_its_own_push_is_lag_at_first_and_a_rewind_later():
    run = with_head(building(), commit="pushed", previous="head", since=NOW - 5)
    assert look(run).head.commit == "pushed"
    assert absorb(run, snapshot(), NOW + 60).head.foreign


def test_a_push_that_outlived_its_worker_is_recognised_and_its_reply_owed():
    run = building(candidate=CANDIDATE, items=(feedback(FeedbackStatus.FIXING),))
    run = look(run, head="pushed", head_tree=CANDIDATE.tree, head_by_bot=True)
    assert (run.work.candidate, run.head.foreign) == (None, False)
    assert [post.body for post in run.outbox.posts] == ["Fixed in pushed."]


def test_a_person_who_applies_the_whole_offered_change_sets_frankie_going():
    run = look(
        stopped(HandoffReason.BLOCKED, candidate=CANDIDATE), head="theirs", head_tree=CANDIDATE.tree
    )
    assert (run.state, run.work.candidate) == (State.BUILDING, None)


def test_a_new_base_branch_voids_what_was_verified():
    run = look(ready(), base_branch="release")
    assert (run.state, run.verification, run.head.receipt) == (State.BUILDING, None, None)


def test_a_job_that_leaves_the_queue_is_news():
    queued = absorb(
        building(), snapshot(checks=(check(CiResult.PENDING, phase="queued"),)), EARLIER
    )
    assert look(queued, checks=(check(CiResult.PENDING, phase="running"),)).head.news_at == NOW


@pytest.mark.parametrize(
    ("required", "state"), [((), State.BUILDING), (("audit",), State.NEEDS_HUMAN)]
)
def test_ci_recovers_beside_a_check_that_is_red_on_the_base_unless_that_is_required(
    required, state
):
    run = with_head(stopped(HandoffReason.CI), diagnoses=(diagnosis(Blame.BASE, "audit"),))
    assert (
        look(
            run, checks=(check(), check(CiResult.FAILED, "audit")), required=frozenset(required)
        ).state
        is state
    )


def test_green_ci_does_not_undo_a_stop_that_had_another_cause():
    assert (
        look(stopped(HandoffReason.GUARD), checks=(check(id="again"),)).state is State.NEEDS_HUMAN
    )


def test_only_writers_and_listed_bots_give_feedback():
    comments = (comment("comment:1", by=READER), comment("comment:2", by=BOT), comment("comment:3"))
    assert [item.id for item in look(ready(), comments=comments).feedback.items] == ["comment:3"]
    assert len(look(ready(), comments=comments, bots=("linter",)).feedback.items) == 2


def test_an_edit_or_a_deletion_counts_until_the_comment_is_triaged():
    run = look(ready(), comments=(comment("comment:1", "Use tabs."),))
    [item] = look(run, comments=(comment("comment:1", "Use spaces."),)).feedback.items
    assert item.text.endswith("Use spaces.")
    assert look(run).feedback.items == ()


def test_a_comment_comes_with_the_exchange_before_it():
    answered = feedback(
        FeedbackStatus.ANSWERED, "comment:1", reply="It could be cached.", thread=""
    )
    comments = (comment("comment:1", "Is it slow?"), comment("comment:2", "Do that."))
    text = look(ready(items=(answered,)), comments=comments).feedback.items[-1].text
    assert text.index("Is it slow?") < text.index("It could be cached.") < text.index("Do that.")


@pytest.mark.parametrize(
    ("heard", "by_bot"), [((), False), ((feedback(FeedbackStatus.ANSWERED),), True)]
)
def test_a_bots_comment_in_a_persons_thread_is_the_bots_unless_the_person_is_unheard(heard, by_bot):
    threads = (thread(comment("inline:1"), comment("inline:2", by=BOT)),)
    item = look(ready(items=heard), threads=threads, bots=("linter",)).feedback.items[-1]
    assert (item.id, item.by_bot, item.bots_thread) == ("inline:2", by_bot, False)


def test_a_command_in_a_thread_does_not_hide_the_request_before_it():
    threads = (thread(comment("inline:1"), comment("inline:2", "/frankie status")),)
    run = look(ready(), threads=threads, requests=(command("/frankie status", id="inline:2"),))
    assert [item.id for item in run.feedback.items] == ["inline:1"]


@pytest.mark.parametrize("status", [FeedbackStatus.TO_FIX, FeedbackStatus.ESCALATED])
def test_resolving_a_thread_settles_what_was_open_in_it(status):
    run = look(
        building(items=(feedback(status),)), threads=(thread(comment("inline:1"), resolved=True),)
    )
    assert (run.feedback.with_status(status), run.outbox.posts) == ((), ())


@pytest.mark.parametrize("status", [FeedbackStatus.TO_FIX, FeedbackStatus.ESCALATED])
def test_opening_a_resolved_thread_again_brings_its_request_back(status):
    run = look(
        building(items=(feedback(status),)), threads=(thread(comment("inline:1"), resolved=True),)
    )
    [item] = look(run, threads=(thread(comment("inline:1")),)).feedback.untriaged
    assert item.text.endswith("writer: Please rename it.")


@pytest.mark.parametrize("order", ["/frankie resume", "/frankie budget 50", "/frankie status"])
@pytest.mark.parametrize(
    ("rest", "heard"), [("", []), ("\nAnd use integers.", ["And use integers."])]
)
def test_what_is_said_beside_any_other_command_is_feedback(order, rest, heard):
    run = look(
        ready(), comments=(comment("comment:9", order + rest),), requests=(command(order + rest),)
    )
    assert [item.text for item in run.feedback.untriaged] == [
        f"writer commented:\n{text}" for text in heard
    ]


def test_what_is_said_beside_a_command_in_a_thread_is_heard_once():
    body = "Use integers.\n/frankie resume"
    shown = {
        "threads": (thread(comment("inline:1", body)),),
        "requests": (command(body, id="inline:1"),),
    }
    run = look(ready(), **shown)
    [item] = run.feedback.untriaged
    assert (item.thread, "Use integers." in item.text) == ("thread", True)
    fixed = changed(run, items=(replace(item, status=FeedbackStatus.FIXED),))
    assert look(fixed, **shown).feedback.untriaged == ()


def test_what_is_said_before_a_command_is_its_instruction():
    body = "Use integers.\n\n/frankie"
    [item] = look(
        ready(), comments=(comment("comment:9", body),), requests=(command(body),)
    ).feedback.items
    assert (item.text, item.is_instruction) == (body, True)


@pytest.mark.parametrize(("why", "left"), [(HandoffReason.ESCALATED, 0), (HandoffReason.CI, 1)])
def test_a_restart_dismisses_an_escalation_only_if_that_was_the_stop(why, left):
    run = look(
        stopped(why, items=(feedback(FeedbackStatus.ESCALATED),)), requests=(command("/frankie"),)
    )
    assert len(run.feedback.escalated) == left


def test_allowing_a_finding_calls_off_the_round_that_would_undo_it():
    found = Finding("skip", "test_a.py", 1, "test_a", "It is skipped.", "")
    run = building(findings=(found,), tasks=(Task(found.id, Cause.GUARD, ""),))
    allowed = look(run, requests=(command(f"/frankie allow {found.id}"),))
    assert (allowed.orders.allowed, allowed.work.tasks) == ({found.id}, ())
    assert look(run, requests=(command("/frankie allow G-00000000"),)).orders.allowed == frozenset()


def test_commands_act_in_the_order_in_which_they_were_given():
    start, cancel = (
        command("/frankie"),
        replace(command("/frankie_cancel", id="comment:8"), at=NOW - 1),
    )
    assert look(building(), requests=(start, cancel)).state is State.BUILDING
    assert look(building(), requests=(replace(start, at=NOW - 2), cancel)).state is State.CANCELLED


def test_a_readers_command_gets_only_a_reaction():
    run = look(building(), requests=(command("/frankie_cancel", by=READER),))
    assert (run.state, [post.body for post in run.outbox.posts]) == (State.BUILDING, ["-1"])


@pytest.mark.parametrize(
    ("news", "stops"),
    [
        ({"base_branch": "release"}, True),
        ({"requests": (command("/frankie Use integers."),)}, True),
        ({"requests": (command("/frankie status"),)}, False),
        ({"comments": (comment("comment:1"),)}, False),
        (PUSHED, False),
    ],
)
def test_what_stops_the_work_in_hand(news, stops):
    assert overtakes(building(), look(building(), **news)) is stops


@pytest.mark.parametrize(("age", "kept"), [(0.5, ""), (60, "seen")])
def test_a_mark_that_a_change_in_the_same_second_would_share_is_not_kept(age, kept):
    assert absorb(ready(), snapshot(mark="seen", updated_at=NOW - age), NOW).fingerprint == kept


def test_deleting_the_last_comment_of_a_settled_thread_does_not_bring_back_the_first():
    run = ready(items=(feedback(FeedbackStatus.FIXED, "inline:2", at=EARLIER + 5),))
    assert look(run, threads=(thread(comment("inline:1")),)).feedback.untriaged == ()


@pytest.mark.parametrize(("attempt", "kept"), [("test", ""), ("again", "seen")])
def test_a_mark_that_a_rerun_would_share_by_failing_again_is_not_kept(attempt, kept):
    run = with_head(building(), diagnoses=(diagnosis(Blame.FLAKY, rerun=True),))
    assert look(run, mark="seen", checks=(check(CiResult.FAILED, id=attempt),)).fingerprint == kept


@pytest.mark.parametrize(
    ("job", "state"), [("labels", State.NEEDS_HUMAN), ("test", State.BUILDING)]
)
def test_only_a_test_job_ends_the_hand_over_for_tests_that_never_ran(job, state):
    run = building(verification=verified("tree", CheckStatus.NOT_RUN))
    run = changed(run, state=State.NEEDS_HUMAN, handoff=stops.tests_never_ran(run))
    assert look(run, checks=(check(name=job, id="new"),)).state is state


def test_a_skipped_job_of_a_one_off_workflow_is_not_said_to_have_run():
    checks = (
        check(name="welcome", workflow="Greet"),
        check(CiResult.SKIPPED, "assistant", workflow="Greet"),
    )
    assert look(building(workflows=frozenset(["Greet"])), checks=checks).one_offs.checks == {
        "welcome"
    }
