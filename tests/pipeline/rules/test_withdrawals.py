"""What becomes of a request's criteria and work when it is taken back."""

from dataclasses import replace

import pytest

from pipeline import actions
from pipeline.facts import Amendment, Cause, Criterion, FeedbackStatus, Task
from pipeline.rules.absorb import absorb
from pipeline.rules.record import record
from tests.pipeline.rules.builders import (
    BOT,
    CANDIDATE,
    NOW,
    building,
    comment,
    feedback,
    snapshot,
    thread,
)
from tests.runs import changed

DOUBLES = Criterion("It doubles.")
TRIPLES = Criterion("It triples.", "writer")
ASKED = comment("inline:1", "Make it triple.")
SHOWN = snapshot(threads=(thread(ASKED),), bots=("linter",))
SPEC_TASK = Task("spec", Cause.SPEC, "spec only")


def requested(amendment=None, shown=SHOWN):
    """A run that has taken up the thread's request, which amends a criterion."""
    run = absorb(building(), shown, NOW)
    [item] = run.feedback.untriaged
    item = replace(
        item,
        status=FeedbackStatus.TO_FIX,
        amendments=(amendment or Amendment(DOUBLES, TRIPLES),),
        tests_to_change=frozenset(["test_calc.py"]),
    )
    return record(run, actions.Triaged((item,)), NOW)


def built(run, **candidate):
    """`run`, once the builder has fixed all that it was asked to."""
    fixed = tuple(replace(item, status=FeedbackStatus.FIXING) for item in run.feedback.to_fix)
    change = replace(CANDIDATE, requests=frozenset(item.id for item in fixed), **candidate)
    done = frozenset(task.id for task in run.work.tasks)
    return record(run, actions.Implemented(change, "", done, fixed), NOW)


def showing(*threads):
    return replace(SHOWN, threads=threads)


def then_said(run, status, withdrawn=(), **changes):
    later = feedback(id="inline:2", **changes)
    run = changed(run, feedback=run.feedback.added(later))
    outcome = actions.Triaged((replace(later, status=status),), frozenset(withdrawn))
    return record(run, outcome, NOW)


def test_a_request_amends_the_criteria_and_voids_the_receipt():
    run = absorb(requested(), SHOWN, NOW)
    assert (run.spec.criteria, run.head.receipt) == ((TRIPLES,), None)
    assert run.permits.tests == {"test_calc.py"}


def test_a_request_that_amends_nothing_leaves_the_receipt_until_its_push():
    assert then_said(building(), FeedbackStatus.TO_FIX).head.receipt


TAKEN_BACK = {
    "resolved": showing(thread(ASKED, resolved=True)),
    "deleted": showing(),
    "edited": showing(thread(replace(ASKED, body="Sorry, wrong pull request."))),
}


@pytest.mark.parametrize("how", TAKEN_BACK)
@pytest.mark.parametrize(
    "amendment", [Amendment(DOUBLES, TRIPLES), Amendment(None, TRIPLES), Amendment(DOUBLES, None)]
)
def test_a_request_that_is_taken_back_takes_its_amendment_with_it(how, amendment):
    run = absorb(built(requested(amendment)), TAKEN_BACK[how], NOW)
    assert (run.spec.criteria, run.permits.tests, run.feedback.unfixed) == ((DOUBLES,), set(), ())


def test_a_withdrawal_voids_a_review_of_the_amended_criteria():
    unmet = Task("criterion-1", Cause.CRITERION, "It does not triple.")
    run = changed(requested(), head=building().head, tasks=(unmet, SPEC_TASK))
    run = absorb(run, showing(), NOW)
    assert (run.head.receipt, run.work.tasks) == (None, (SPEC_TASK,))


def test_a_criterion_that_was_amended_again_since_stays():
    again = (Amendment(TRIPLES, Criterion("It halves.")),)
    run = then_said(requested(), FeedbackStatus.TO_FIX, thread="", amendments=again)
    assert absorb(run, showing(), NOW).spec.criteria == (Criterion("It halves."),)


@pytest.mark.parametrize(("body", "stands"), [("Make it triple. (Done?)", True), ("", False)])
def test_a_bots_request_outlasts_an_edit_and_not_a_deletion(body, stands):
    bots = replace(ASKED, author=BOT)
    run = requested(shown=showing(thread(bots)))
    run = absorb(run, showing(thread(replace(bots, body=body))), NOW)
    assert bool(run.feedback.to_fix) is stands


def test_an_instruction_stands_whatever_becomes_of_its_comment():
    order = feedback(FeedbackStatus.TO_FIX, is_instruction=True, wording="gone")
    assert absorb(building(items=(order,)), showing(), NOW).feedback.to_fix == (order,)


def test_a_fix_that_is_pushed_stays_when_its_thread_is_resolved():
    run = record(built(requested()), actions.Pushed("head"), NOW)
    assert absorb(run, TAKEN_BACK["resolved"], NOW).spec.criteria == (TRIPLES,)


@pytest.mark.parametrize(
    "saying",
    [
        {"status": FeedbackStatus.DECLINED},
        {"status": FeedbackStatus.NOTED, "thread": "", "withdrawn": ["inline:1"]},
    ],
    ids=["in its thread", "in the conversation"],
)
def test_a_later_comment_can_take_a_finished_fix_back(saying):
    run = absorb(then_said(built(requested()), **saying), SHOWN, NOW)
    assert (run.spec.criteria, run.work.candidate) == ((DOUBLES,), None)


def test_a_further_request_in_the_thread_keeps_the_amendment_and_the_fix():
    run = then_said(built(requested()), FeedbackStatus.TO_FIX)
    assert (run.spec.criteria, len(run.feedback.unfixed)) == ((TRIPLES,), 2)


def test_a_further_request_stands_in_for_one_that_is_not_built_yet():
    run = then_said(requested(), FeedbackStatus.TO_FIX)
    assert (run.spec.criteria, [item.id for item in run.feedback.to_fix]) == (
        (TRIPLES,),
        ["inline:2"],
    )


def test_a_refusal_in_the_conversation_takes_nothing_back():
    run = then_said(building(), FeedbackStatus.TO_FIX, thread="")
    later = feedback(FeedbackStatus.DECLINED, "comment:3", thread="")
    run = changed(run, feedback=run.feedback.added(replace(later, status=None)))
    assert len(record(run, actions.Triaged((later,)), NOW).feedback.to_fix) == 1


def test_a_withdrawal_by_a_comment_that_has_since_changed_is_not_acted_on():
    run = changed(requested(), feedback=requested().feedback.added(feedback(id="comment:3")))
    stale = feedback(FeedbackStatus.NOTED, "comment:2")
    current = feedback(FeedbackStatus.NOTED, "comment:3")
    assert record(run, actions.Triaged((stale, current), frozenset(["inline:1"])), NOW) == run
    assert record(run, actions.Triaged((stale, current)), NOW).feedback.untriaged == ()


def test_a_change_that_only_the_withdrawn_request_asked_for_is_dropped():
    assert absorb(built(requested()), showing(), NOW).work.candidate is None


def test_a_change_whose_requests_all_stand_is_left_alone():
    run = built(requested())
    assert absorb(run, SHOWN, NOW).work == run.work


@pytest.mark.parametrize(
    "run",
    [
        built(changed(requested(), tasks=(SPEC_TASK,))),
        built(requested(), merging="base"),
        built(then_said(requested(), FeedbackStatus.TO_FIX, thread="")),
    ],
    ids=["the spec", "a merge", "another request"],
)
def test_a_change_that_also_serves_something_else_goes_back_to_be_trimmed(run):
    trimmed = absorb(run, showing(), NOW)
    [task] = trimmed.work.tasks
    assert (task.cause, "Make it triple." in task.text) == (Cause.WITHDRAWN, True)
    assert absorb(trimmed, showing(), NOW) == trimmed
