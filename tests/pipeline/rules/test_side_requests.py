"""Questions and lessons are queued, and served without touching the build."""

from dataclasses import replace

import pytest

from pipeline import actions
from pipeline.facts import FeedbackStatus, Lesson
from pipeline.rules.absorb import absorb, overtakes
from pipeline.rules.decide import decide
from pipeline.rules.record import record
from pipeline.run import Post, State
from tests.pipeline.rules.builders import (
    CANDIDATE,
    NOW,
    building,
    command,
    comment,
    feedback,
    ready,
    snapshot,
    thread,
)
from tests.runs import changed, run_in

LESSON = Lesson("Use Decimal.", "writer", NOW, "inline:1")


def told(run, text, id="comment:9", **shown):
    run = absorb(run, snapshot(requests=(command(text, id=id),), **shown), NOW)
    return changed(run, posts=tuple(post for post in run.outbox.posts if not post.react_to))


@pytest.mark.parametrize("run", [run_in(), ready(), building(paused=True)])
@pytest.mark.parametrize("text", ["/frankie ask Why?", "/frankie review"])
def test_a_side_request_is_served_in_any_state_and_changes_none(run, text):
    asked = told(run, text)
    action = decide(asked, snapshot(), NOW)
    served = record(asked, actions.Served(action.request.id, Post("answer")), NOW)
    assert (served.lifecycle, served.side_requests) == (run.lifecycle, ())
    assert served.outbox.posts == (Post("answer"),)


def test_a_question_neither_stops_work_nor_goes_before_it():
    run = building(candidate=CANDIDATE)
    asked = told(run, "/frankie ask Why?")
    assert (overtakes(run, asked), decide(asked, snapshot(), NOW)) == (False, actions.Verify())


@pytest.mark.parametrize(
    "run", [ready(not_before=NOW + 5), building(paused=True, not_before=NOW + 5)]
)
def test_a_question_waits_out_an_outage(run):
    asked = told(run, "/frankie ask Why?")
    assert decide(asked, snapshot(), NOW).until == NOW + 5


def test_a_request_that_meets_an_error_is_tried_three_times_before_its_author_is_told():
    run = told(ready(), "/frankie remember: Use Decimal.")
    run = told(run, "/frankie ask Why?", id="comment:10")
    crash = actions.ServeFailed("comment:9", "The disk is full.", may_pass=True)

    for wait in (10, 20):
        run = record(run, crash, NOW)
        assert decide(run, snapshot(), NOW).until == NOW + wait
        assert decide(run, snapshot(), NOW + wait).request.id == "comment:9"
    run = record(run, crash, NOW)

    assert "The disk is full." in run.outbox.posts[0].body
    assert [request.id for request in run.side_requests] == ["comment:10"]
    assert run.backoff == ready().backoff


def test_no_line_of_a_question_is_taken_for_feedback():
    body = "/frankie ask Why is it slow?\nI mean for large n."
    run = told(ready(), body, comments=(comment("comment:9", body),))
    assert (run.feedback.items, "large n" in run.side_requests[0].text) == ((), True)


@pytest.mark.parametrize(
    ("text", "shown", "refusal"),
    [
        ("/frankie ask Why?", {"too_large": True, "declined": "It holds 9 GB."}, "9 GB"),
        ("/frankie remember: " + "x" * 501, {}, "500 characters"),
    ],
)
def test_past_a_limit_it_is_refused_at_once(text, shown, refusal):
    run = told(run_in(), text, **shown)
    assert (run.side_requests, refusal in run.outbox.posts[0].body) == ((), True)


def test_a_rule_that_is_given_in_a_thread_cites_its_file():
    text = "/frankie remember: Use Decimal."
    other = thread(comment("inline:5"), id="other", path="other.py")
    run = told(run_in(), text, "inline:1", threads=(other, thread(comment("inline:1", text))))
    assert run.side_requests[0].lesson == replace(LESSON, path="calc.py")


def test_a_forgotten_lesson_leaves_the_run_at_once():
    other = replace(LESSON, comment="inline:2")
    run = told(building(lessons=(LESSON, other)), f"/frankie forget {LESSON.id}")
    assert (run.lessons, run.side_requests[0].text) == ((other,), LESSON.id)


@pytest.mark.parametrize(
    ("status", "taught"),
    [
        (FeedbackStatus.ANSWERED, True),
        (FeedbackStatus.DECLINED, False),
        (FeedbackStatus.TO_FIX, False),
    ],
)
def test_a_review_teaches_only_once_its_request_is_met(status, taught):
    outcome = actions.Triaged((feedback(status, lesson=LESSON),))
    run = record(ready(items=(feedback(),)), outcome, NOW)
    assert bool(run.side_requests) is taught


def test_a_lesson_that_was_announced_is_kept_without_another_reply():
    run = building(candidate=CANDIDATE, items=(feedback(FeedbackStatus.FIXING, lesson=LESSON),))
    run = record(run, actions.Pushed("c0ffee"), NOW)
    run = record(run, actions.Served("inline:1", None), NOW)
    [reply] = run.outbox.posts
    assert (run.state, run.side_requests, LESSON.id in reply.body) == (State.BUILDING, (), True)


def test_a_request_that_meets_a_limit_is_not_tried_again():
    run = told(ready(), "/frankie ask Why?")

    run = record(run, actions.ServeFailed("comment:9", "The cap is reached.", may_pass=False), NOW)

    assert "The cap is reached." in run.outbox.posts[0].body
    assert run.side_requests == ()
