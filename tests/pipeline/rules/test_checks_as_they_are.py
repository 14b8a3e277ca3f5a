"""Checks that wait for people, path filters, a base that is not done, and formatters' pushes."""

from dataclasses import replace

import pytest

from pipeline import actions
from pipeline.facts import Blame, Cause, Task
from pipeline.profile.model import Profile
from pipeline.rules.absorb import absorb
from pipeline.rules.ci import passed_test_jobs
from pipeline.rules.decide import decide
from pipeline.rules.record import record
from pipeline.run import HandoffReason, State
from pipeline.snapshot import WAITING, CiResult
from tests.pipeline.rules.builders import (
    NOW,
    building,
    check,
    command,
    diagnosis,
    ready,
    snapshot,
    stopped,
    with_head,
)

HOUR = 3600
GO_ON = (command("/frankie"),)
READY = actions.End(State.READY)

STATUS = check(CiResult.PENDING, "gate", workflow_run=None)
HELD = check(CiResult.NEEDS_APPROVAL, "gate")
ENVIRONMENT = check(CiResult.PENDING, "gate", phase=WAITING)
QUEUED = check(CiResult.PENDING, "gate", phase="queued")


def after_frankie(run, pr):
    """The run once `/frankie` has been taken in, and it has got back to where it was."""
    told = absorb(run, replace(pr, requests=GO_ON), NOW)
    return replace(told, spec=run.spec, outbox=run.outbox)


@pytest.mark.parametrize("gate", [STATUS, HELD, ENVIRONMENT, check(CiResult.UNKNOWN, "gate")])
def test_after_frankie_an_optional_check_that_waits_for_a_person_is_only_named(gate):
    pr = snapshot(checks=(check(), gate))

    run = absorb(after_frankie(stopped(HandoffReason.CI), pr), pr, NOW)

    assert decide(run, pr, NOW + 100) == READY
    assert "`gate` is optional and has given no result" in run.head.receipt.ci_doubts[0]
    assert absorb(record(run, READY, NOW), pr, NOW + 200).state is State.READY


@pytest.mark.parametrize(
    ("run", "gate", "required"),
    [
        pytest.param(stopped(HandoffReason.CI), STATUS, ["gate"], id="required"),
        pytest.param(stopped(HandoffReason.CI), QUEUED, [], id="a job without a runner"),
        pytest.param(building(), STATUS, [], id="it may just be slow"),
        pytest.param(stopped(HandoffReason.BUDGET), ENVIRONMENT, [], id="nobody was told of it"),
    ],
)
def test_frankie_waives_nothing_else(run, gate, required):
    pr = snapshot(checks=(check(), gate), required=frozenset(required))

    assert after_frankie(run, pr).orders.waived_checks == set()


def test_a_job_that_says_it_awaits_approval_is_waived_without_a_stop():
    pr = snapshot(checks=(check(), ENVIRONMENT))

    assert decide(after_frankie(building(), pr), pr, NOW + 100) == READY


def test_a_waived_check_that_fails_is_red():
    failed = check(CiResult.FAILED, "gate")
    run = building(waived_checks=frozenset(["gate"]))

    assert decide(run, snapshot(checks=(failed,)), NOW) == actions.TriageChecks((failed,))


def test_on_a_later_commit_a_waived_status_gets_a_short_while_to_finish():
    pr = snapshot(checks=(check(), STATUS))
    run = absorb(building(waived_checks=frozenset(["gate"]), waived_on="older"), pr, NOW)

    assert decide(run, pr, NOW + 100).until == NOW + pr.limits.ci_start_seconds
    assert decide(run, pr, NOW + pr.limits.ci_start_seconds) == READY


def test_an_ignored_check_is_not_awaited_and_is_named():
    pr = snapshot(checks=(), ignored_checks=frozenset(["gate"]))
    run = absorb(with_head(building(), expected=frozenset(["gate"])), pr, NOW)

    assert decide(run, pr, NOW) == READY
    assert "`gate` was ignored" in run.head.receipt.ci_doubts[-1]


def test_what_is_unread_ends_ready_until_it_can_be_read():
    pr = snapshot(unread=frozenset(["a review"]))
    run = absorb(ready(), pr, NOW)
    stop = decide(run, pr, NOW)
    assert "will not show me a review" in stop.handoff.text

    run = record(run, stop, NOW)
    assert absorb(run, pr, NOW).state is State.NEEDS_HUMAN
    assert absorb(run, snapshot(), NOW).state is State.BUILDING


def test_frankie_goes_on_without_what_is_unread_but_only_once_told_of_it():
    pr = snapshot(unread=frozenset(["a review"]))
    assert decide(after_frankie(building(), pr), pr, NOW).state is State.NEEDS_HUMAN

    run = absorb(after_frankie(stopped(HandoffReason.UNREAD), pr), pr, NOW)

    assert decide(run, pr, NOW + 100) == READY
    assert "would not show a review" in run.head.receipt.ci_doubts[0]


def without_markdown(result=CiResult.PASSED, **changes):
    """A run whose last commit lacks the job `markdown`, which the one before had."""
    markdown = check(result, "markdown", workflow="Docs", **changes)
    run = absorb(building(), snapshot(checks=(check(), markdown)), NOW)
    head = replace(run.head.followed_by("head", "tree", NOW), previous="", receipt=run.head.receipt)
    return absorb(replace(run, head=head), snapshot(), NOW)


def test_a_green_job_that_a_path_filter_leaves_out_is_not_awaited():
    run = without_markdown()
    assert decide(run, snapshot(), NOW).until == NOW + 60
    assert decide(run, snapshot(), NOW + 60) == actions.ReadPathFilters()

    run = record(run, actions.PathFiltersRead("head", frozenset(["Docs"])), NOW)
    run = absorb(run, snapshot(), NOW)

    assert decide(run, snapshot(), NOW + 60) == READY
    assert "its path filter leaves out the last push" in run.head.receipt.ci_doubts[0]


@pytest.mark.parametrize(
    ("result", "filtered", "required"),
    [
        pytest.param(CiResult.PASSED, [], [], id="the push matches"),
        pytest.param(CiResult.FAILED, ["Docs"], [], id="it was red"),
        pytest.param(CiResult.PASSED, ["Docs"], ["markdown"], id="it is required"),
    ],
)
def test_any_other_job_is(result, filtered, required):
    run = without_markdown(result)
    run = record(run, actions.PathFiltersRead("head", frozenset(filtered)), NOW)

    action = decide(run, snapshot(required=frozenset(required)), NOW + 60)

    assert action.until == NOW + 2 * HOUR


def test_a_job_that_a_review_started_is_not_awaited_on_the_next_commit():
    assert decide(without_markdown(follows_pushes=False), snapshot(), NOW + 60) == READY


@pytest.mark.parametrize(
    "outcome", [actions.PathFiltersRead("old", frozenset()), actions.BaseStillRunning("old", "b")]
)
def test_what_was_found_of_an_older_commit_is_dropped(outcome):
    assert record(building(), outcome, NOW).head == building().head


def test_the_base_is_asked_less_and_less_often_and_holds_up_no_other_work():
    red = check(CiResult.FAILED)
    pr = snapshot(checks=(red,))
    run = record(building(), actions.BaseStillRunning("head", "base"), NOW)
    assert decide(run, pr, NOW).until == NOW + 60
    assert decide(run, pr, NOW + 60) == actions.TriageChecks((red,))

    run = record(run, actions.BaseStillRunning("head", "base"), NOW + 1000)
    assert decide(run, pr, NOW + 1000).until == NOW + 1250

    busy = replace(run, work=run.work.with_tasks([Task("spec", Cause.SPEC, "spec only")]))
    assert decide(busy, pr, NOW + 1000) == actions.Implement()


@pytest.mark.parametrize(
    ("name", "runs_tests"),
    [
        ("test", True),
        ("test (3.12, ubuntu)", True),
        ("all (linux) / unit (3.12)", True),
        ("Node 22", True),
        ("test-docs-links", False),
        ("test docs", False),
        ("Node lint", False),
        ("Node docs 22", False),
        ("Nodes", False),
    ],
)
def test_only_the_test_job_itself_shows_that_tests_ran(name, runs_tests):
    profile = Profile(
        test_jobs=("test", "all / unit", "Node"),
        templated_jobs=("Node", "Node docs"),
        other_jobs=("Node lint", "Node docs"),
    )

    found = passed_test_jobs(building(profile=profile), snapshot(checks=(check(name=name),)))

    assert bool(found) is runs_tests


FORMATTED = {"head": "formatted", "head_tree": "tidy", "head_by_bot": True, "head_parent": "head"}


def test_a_formatters_push_is_no_reason_to_wait_or_to_leave_a_bug_alone():
    pr = snapshot(**FORMATTED)
    run = absorb(ready(), pr, NOW)
    assert decide(run, pr, NOW) == actions.Verify()

    run = record(run, actions.Diagnosed("formatted", (diagnosis(Blame.OURS),)), NOW)
    assert decide(run, pr, NOW) == actions.Implement()


def test_a_persons_commit_stays_theirs_beneath_a_formatters():
    theirs = with_head(building(), foreign=True, hands_off=True, since=NOW - 5)
    seen = absorb(theirs, snapshot(**FORMATTED), NOW)
    unseen = absorb(building(), snapshot(**FORMATTED | {"head_parent": "theirs"}), NOW)

    for run in (seen, unseen):
        assert (run.head.foreign, run.head.hands_off) == (True, True)
