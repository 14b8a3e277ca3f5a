"""How comments become feedback, and when it is read."""

from dataclasses import replace

import pytest

from pipeline import actions
from pipeline.facts import FeedbackStatus
from pipeline.hashing import digest
from pipeline.rules.absorb import absorb
from pipeline.rules.decide import decide
from pipeline.rules.record import record
from pipeline.run import HandoffReason, State
from tests.pipeline.rules.builders import (
    BOT,
    CANDIDATE,
    NOW,
    READER,
    WRITER,
    building,
    comment,
    feedback,
    ready,
    snapshot,
    stopped,
    thread,
    with_budget,
    with_head,
)
from tests.runs import changed


def heard(run=None, **shown):
    return absorb(run or ready(), snapshot(bots=("linter",), **shown), NOW).feedback.untriaged


def triage(run, status=FeedbackStatus.ANSWERED):
    items = decide(run, snapshot(), NOW).items
    decided = tuple(replace(item, status=status) for item in items)
    return changed(record(run, actions.Triaged(decided), NOW), posts=())


@pytest.mark.parametrize(
    "run", [building(comprehended=False), building(state=State.CANCELLED)], ids=["new", "cancelled"]
)
def test_comments_are_no_feedback_to_a_run_that_will_read_them_with_the_spec(run):
    assert heard(run, comments=(comment("comment:1"),)) == ()


@pytest.mark.parametrize(
    ("changes", "place"),
    [
        ({}, "line 2:"),
        ({"start_line": 1}, "lines 1-2:"),
        ({"line": None}, "on the whole file"),
        ({"outdated": True}, "on code that has changed since"),
    ],
)
def test_a_thread_says_where_it_is(changes, place):
    [item] = heard(threads=(thread(comment("inline:1"), **changes),))
    assert place in item.text


def test_a_threads_transcript_has_frankies_replies_and_nothing_from_strangers():
    frankie = replace(BOT, login="frankie[bot]", is_frankie=True)
    comments = (comment("inline:1", "Mine.", frankie), comment("inline:2", "Hack.", READER))
    [item] = heard(threads=(thread(*comments, comment("inline:3")),))
    assert ("Mine." in item.text, "Hack." in item.text) == (True, False)


@pytest.mark.parametrize(("author", "bots_thread"), [(BOT, True), (WRITER, False)])
def test_frankie_resolves_only_a_bots_thread_and_only_with_a_fix(author, bots_thread):
    [item] = heard(threads=(thread(comment("inline:1", by=author)),))
    fixing = building(items=(replace(item, status=FeedbackStatus.FIXING),), candidate=CANDIDATE)
    [fixed] = record(fixing, actions.Pushed("c0ffee"), NOW).outbox.posts
    declined = actions.Triaged((replace(item, status=FeedbackStatus.DECLINED),))
    [refusal] = record(building(items=(item,)), declined, NOW).outbox.posts
    assert (fixed.resolve, refusal.resolve) == (bots_thread, False)


def test_an_approval_is_told_from_a_comment():
    [item] = heard(comments=(replace(comment("review:1"), approves=True),))
    assert item.text.startswith("writer approved the pull request")


def test_only_the_reply_to_an_earlier_comment_itself_is_its_context():
    other = feedback(FeedbackStatus.ANSWERED, "comment:7", reply="Unrelated.")
    silent = feedback(FeedbackStatus.NOTED, "comment:1")
    comments = (comment("comment:1"), comment("comment:2"))
    [item] = heard(ready(items=(other, silent)), comments=comments)
    assert "frankie:" not in item.text


@pytest.mark.parametrize(
    ("placeholder", "body", "read_again"),
    [(True, "Found a bug.", 1), (True, "Reviewing...", 0), (False, "Found a bug.", 0)],
)
def test_a_bots_placeholder_is_read_again_once_it_is_filled_in(placeholder, body, read_again):
    wording = digest("Reviewing...")
    item = feedback(FeedbackStatus.NOTED, "comment:1", wording=wording, placeholder=placeholder)
    comments = (comment("comment:1", body, BOT), comment("comment:2", by=READER))
    assert len(heard(ready(items=(item,)), comments=comments)) == read_again


def test_an_instruction_does_not_wait_for_the_rest_of_a_review():
    run = building(items=(feedback(at=NOW, is_instruction=True),), triages_in_a_row=5)
    assert isinstance(decide(run, snapshot(), NOW), actions.TriageFeedback)


def test_steady_comments_put_a_triage_off_for_a_minute_at_most():
    items = (feedback(at=NOW - 59), feedback(id="inline:2", at=NOW))
    assert decide(ready(items=items), snapshot(), NOW).until == NOW + 1


def test_steady_comments_do_not_starve_the_work():
    run = building(candidate=CANDIDATE)
    for number in range(2):
        run = triage(changed(run, feedback=run.feedback.added(feedback(id=f"inline:{number}"))))
    run = changed(run, feedback=run.feedback.added(feedback(id="inline:9")))
    assert decide(run, snapshot(), NOW) == actions.Verify()

    run = record(run, actions.Restarted(frozenset()), NOW)
    assert isinstance(decide(run, snapshot(), NOW), actions.TriageFeedback)


def test_feedback_does_not_give_way_to_a_wait():
    waiting = with_head(building(triages_in_a_row=2), news_at=NOW)
    assert decide(waiting, snapshot(), NOW).awaiting == "CI to stay quiet"
    action = decide(changed(waiting, items=(feedback(),)), snapshot(), NOW)
    assert isinstance(action, actions.TriageFeedback)


def test_a_bots_long_review_is_read_in_batches_before_any_work_and_counts_as_one_round():
    items = tuple(feedback(id=f"inline:{number}", by_bot=True) for number in range(100))
    run = building(items=items, candidate=CANDIDATE)
    for _ in range(4):
        run = triage(run)
    assert (run.feedback.untriaged, run.budget.bot_rounds) == ((), 1)


def test_a_batch_of_long_comments_is_shorter():
    items = tuple(feedback(id=f"inline:{number}", text="x" * 30_000) for number in range(10))
    assert len(decide(ready(items=items), snapshot(), NOW).items) == 6


@pytest.mark.parametrize("changes", [{"by_bot": True}, {}], ids=["a bot's noise", "thanks"])
def test_what_asks_for_nothing_uses_no_budget(changes):
    run = triage(ready(items=(feedback(**changes),)), FeedbackStatus.NOTED)
    assert (run.state, run.budget) == (State.READY, ready().budget)


def test_a_persons_question_uses_no_round_with_bots():
    assert triage(ready(items=(feedback(),))).budget.bot_rounds == 0


def test_a_person_is_still_heard_when_the_rounds_with_bots_are_spent():
    run = with_budget(ready(items=(feedback(),)), bot_rounds=5)
    assert isinstance(decide(run, snapshot(), NOW), actions.TriageFeedback)


def test_feedback_after_the_last_step_stops_for_a_person():
    action = decide(ready(items=(feedback(),), steps=500), snapshot(), NOW)
    assert action.handoff.why is HandoffReason.BUDGET


@pytest.mark.parametrize(("thread", "left"), [("", 0), ("other", 1)])
def test_only_a_request_in_the_conversation_settles_every_escalation(thread, left):
    items = (feedback(FeedbackStatus.ESCALATED), feedback(id="comment:2", thread=thread))
    run = triage(stopped(HandoffReason.ESCALATED, items=items), FeedbackStatus.TO_FIX)
    assert len(run.feedback.escalated) == left


def test_a_bots_escalation_wakes_a_ready_run_and_not_a_stopped_one():
    outcome = actions.Triaged((feedback(FeedbackStatus.ESCALATED, by_bot=True),))
    items = (feedback(by_bot=True),)
    assert record(ready(items=items), outcome, NOW).state is State.BUILDING
    assert record(stopped(HandoffReason.CI, items=items), outcome, NOW).state is State.NEEDS_HUMAN


@pytest.mark.parametrize(
    ("run", "shown"),
    [
        (ready(state=State.CANCELLED), {}),
        (stopped(HandoffReason.FAILED, ignores_feedback=True), {}),
        (stopped(HandoffReason.DECLINED), {"declined": "It is a fork."}),
        (stopped(HandoffReason.BLOCKED, review=None), {}),
    ],
    ids=["cancelled", "reading has failed", "declined", "no criteria"],
)
def test_some_ended_runs_do_not_read_feedback(run, shown):
    assert decide(changed(run, items=(feedback(),)), snapshot(**shown), NOW) == actions.Sleep()
