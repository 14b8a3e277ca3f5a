"""What each command does to the run."""

from dataclasses import replace

import pytest

from guardrails.verdict import Finding
from pipeline import actions
from pipeline.rules.absorb import absorb
from pipeline.rules.decide import decide
from pipeline.run import Follower, HandoffReason, State
from pipeline.snapshot import Document
from tests.pipeline.rules.builders import (
    CANDIDATE,
    EARLIER,
    NOW,
    READER,
    building,
    command,
    comment,
    ready,
    snapshot,
    stopped,
    thread,
    verified,
    with_budget,
    with_head,
)
from tests.runs import changed, run_in


def told(run, *commands, now=NOW, **shown):
    """The run after these commands, each given as a request or as the text of a comment."""
    requests = [
        command(one, id=f"comment:{number}") if isinstance(one, str) else one
        for number, one in enumerate(commands, 100 + len(run.orders.handled))
    ]
    return absorb(run, snapshot(requests=tuple(requests), **shown), now)


def said(run):
    return [post.body for post in run.outbox.posts if not post.react_to]


def reactions(run):
    return [post.body for post in run.outbox.posts if post.react_to]


def test_a_start_names_its_requester_and_ends_any_wait():
    run = told(run_in(not_before=NOW + 60), "/frankie")
    assert (run.state, run.orders.requester, run.backoff.not_before) == (
        State.BUILDING,
        "writer",
        0,
    )
    assert (run.orders.asked_at, reactions(run)) == (NOW, ["eyes"])


@pytest.mark.parametrize(("run", "afresh"), [(ready(), True), (building(), False)])
def test_a_restart_reads_the_spec_and_judges_ci_again_and_steering_does_not(run, afresh):
    run = told(with_head(run, expected=frozenset(["old"])), "/frankie")
    assert (not run.spec.comprehended, not run.head.expected) == (afresh, afresh)


@pytest.mark.parametrize(("edited_by_a_stranger_at", "read_again"), [(0, True), (NOW, False)])
def test_steering_takes_up_an_edited_spec_unless_a_stranger_edited_it(
    edited_by_a_stranger_at, read_again
):
    edited = Document("the pull request", "Add triple.", edited_by_a_stranger_at)
    run = told(building(), "/frankie", documents=(edited,))
    assert run.spec.comprehended is not read_again


def test_steering_after_a_push_reads_the_spec_again_and_ends_the_quiet_spell():
    run = told(with_head(building(), foreign=True, previous="old"), "/frankie")
    assert (run.spec.comprehended, run.head.foreign, run.head.previous) == (False, False, "")


def test_steering_after_frankies_own_push_still_allows_for_lag():
    assert told(with_head(building(), previous="old"), "/frankie").head.previous == "old"


@pytest.mark.parametrize(
    ("run", "text", "force"),
    [
        (building(), "/frankie --force", True),
        (building(), "/frankie", False),
        (building(force=True), "/frankie", True),
        (ready(force=True), "/frankie", False),
    ],
)
def test_force_lasts_through_steering_and_not_through_a_restart(run, text, force):
    assert told(run, text).orders.force is force


def test_a_bare_start_in_a_thread_asks_for_what_the_thread_says():
    threads = (thread(comment("inline:7"), id="other"), thread(comment("inline:1", "/frankie")))
    run = told(ready(), command("/frankie", id="inline:1"), threads=threads)
    [order] = [item for item in run.feedback.items if item.is_instruction]
    assert (order.thread, "Review thread in calc.py" in order.text) == ("thread", True)


@pytest.mark.parametrize(("author_can_write", "text"), [(True, "Hi\n/frankie go"), (False, "go")])
def test_the_rest_of_a_commands_comment_counts_only_if_it_is_a_writers(author_can_write, text):
    body = comment("comment:9", "Hi\n/frankie go")
    body = body if author_can_write else replace(body, author=READER)
    run = told(run_in(), command(body.body), comments=(comment("comment:1"), body))
    assert [item.text for item in run.feedback.items] == [text]


@pytest.mark.parametrize(
    ("id", "text", "obeyed"),
    [
        ("comment:1", "/frankie", False),
        ("comment:1", "/frankie Use integers.", True),
        ("slack:1", "/frankie", True),
    ],
)
def test_a_late_bare_order_from_github_does_not_overrule_a_newer_one(id, text, obeyed):
    cancelled = told(building(), "/frankie_cancel")
    run = told(cancelled, replace(command(text, id=id), at=NOW - 5))
    assert (run.state is State.BUILDING, run.orders.ordered_at) == (obeyed, NOW)


def test_a_late_question_is_still_answered():
    run = told(building(ordered_at=NOW + 5), "/frankie status")
    assert said(run)[0].startswith("**BUILDING**")


def test_a_cancel_ends_a_pause_and_says_nothing():
    run = told(building(paused=True), "/frankie_cancel")
    assert (run.state, run.lifecycle.paused, said(run)) == (State.CANCELLED, False, [])


@pytest.mark.parametrize("text", ["/frankie_cancel", "/frankie pause", "/frankie resume"])
def test_a_run_that_never_began_cannot_be_stopped_or_resumed(text):
    run = told(run_in(), text)
    assert (run.state, run.lifecycle.paused) == (State.IDLE, False)


def test_a_pause_does_not_count_against_the_hours_however_often_it_is_given():
    run = told(building(), "/frankie pause")
    run = told(run, "/frankie pause", now=NOW + 100)
    run = told(run, "/frankie resume", now=NOW + 500)
    assert (run.lifecycle.paused, run.budget.began) == (False, EARLIER + 500)


@pytest.mark.parametrize("run", [ready(paused=True), building()])
def test_resuming_gives_no_time_back_where_none_was_running_or_paused(run):
    resumed = told(run, "/frankie resume")
    assert (resumed.state, resumed.budget) == (run.state, run.budget)


@pytest.mark.parametrize("text", ["/frankie resume", "/frankie budget 50"])
def test_these_commands_set_a_stopped_run_going_with_fresh_budgets(text):
    run = told(with_budget(stopped(HandoffReason.DOLLARS), pushes=4), text)
    assert (run.state, run.budget.pushes) == (State.BUILDING, 0)


def test_a_budget_above_the_operators_ceiling_is_the_ceiling():
    assert "$100, the operator's ceiling" in said(told(building(), "/frankie budget 500"))[0]


def test_allowing_a_finding_sets_the_run_going():
    found = Finding("skip", "test_a.py", 1, "test_a", "It is skipped.", "")
    run = told(stopped(HandoffReason.GUARD, findings=(found,)), f"/frankie allow {found.id}")
    assert (run.state, run.permits.allowed) == (State.BUILDING, {found.id})


def test_skills_are_added_once_listed_and_cleared():
    run = told(
        building(), "/frankie skill add sql", "/frankie skill add sql", "/frankie skill list"
    )
    assert (run.orders.skills, said(run)) == (("sql",), ["Skills added here: `sql`."])
    assert told(run, "/frankie skill clear").orders.skills == ()


@pytest.mark.parametrize(
    ("text", "reaction", "opening"),
    [("/frankie help", "eyes", "I know"), ("/frankei", "confused", "I did not understand")],
)
def test_help_is_given_when_asked_for_or_needed(text, reaction, opening):
    run = told(building(), text)
    assert (reactions(run), said(run)[0].startswith(opening)) == ([reaction], True)


@pytest.mark.parametrize(("text", "answers"), [("/frankie", 1), ("/frankie_cancel", 0)])
def test_a_reader_who_applies_the_trigger_is_told_why_it_came_off(text, answers):
    run = told(run_in(), command(text, by=READER, id="label:1"))
    assert (run.state, len(said(run)), reactions(run)) == (State.IDLE, answers, [])


def test_a_readers_start_in_a_comment_gets_no_comment_back():
    run = told(run_in(), command("/frankie", by=READER))
    assert (said(run), reactions(run)) == ([], ["-1"])


def test_whoever_asks_in_chat_is_owed_one_message():
    first = replace(command("/frankie", id="slack:1"), reply_to="U1")
    stranger = replace(command("/frankie", by=READER, id="slack:3"), reply_to="U2")
    run = told(run_in(), first, replace(first, id="slack:2"), stranger, "/frankie status")
    assert run.outbox.followers == (Follower("U1", NOW), Follower("U2", NOW, refused=True))


def test_a_command_on_a_closed_pull_request_does_not_act_when_it_is_reopened():
    start = command("/frankie")
    closed = told(ready(), start, open=False)
    assert (closed.lifecycle.closed, told(closed, start).state) == (True, State.READY)


UNCLEAR = "/frankie cancel the request when the dialog closes"


def test_an_unclear_cancel_is_asked_about_and_holds_the_push():
    run = told(building(candidate=CANDIDATE, verification=verified(CANDIDATE.tree)), UNCLEAR)
    assert (run.state, "or an instruction" in said(run)[0]) == (State.BUILDING, True)
    assert isinstance(decide(changed(run, posts=()), snapshot(), NOW), actions.Sleep)


@pytest.mark.parametrize(
    ("answer", "instructions"), [("/frankie", 1), ("/frankie resume", 1), ("/frankie_cancel", 0)]
)
def test_the_next_command_settles_an_unclear_cancel(answer, instructions):
    run = told(told(building(), UNCLEAR), answer)
    assert (run.orders.unclear_cancel, len(run.feedback.items)) == (None, instructions)
