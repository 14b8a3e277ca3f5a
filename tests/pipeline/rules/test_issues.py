"""The run of an issue, and the description of a pull request."""

from dataclasses import replace

from pipeline import actions
from pipeline.rules.absorb import absorb
from pipeline.rules.decide import decide
from pipeline.rules.record import record
from pipeline.run import Follower, HandoffReason, Run, State
from tests.pipeline.rules.builders import NOW, READER, building, command, snapshot, stopped


def issue(*requests, **changes):
    return snapshot(is_issue=True, requests=requests, **changes)


def opened():
    run = record(building(), actions.PullRequestOpened(2), NOW)
    run = record(run, actions.Forwarded(frozenset(["issue:opened:"])), NOW)
    return record(run, actions.Posted(frozenset(["opened"])), NOW)


def test_a_spec_that_has_passed_opens_a_pull_request_and_a_moving_base_is_no_push():
    run = absorb(building(), issue(head="moved"), NOW)

    assert decide(run, issue(head="moved"), NOW) == actions.OpenPullRequest()
    assert decide(stopped(HandoffReason.BLOCKED), issue(), NOW) == actions.Sleep()


def test_the_pull_request_is_started_for_the_requester_and_whoever_waits_in_chat():
    run = building(followers=(Follower("U1", NOW), Follower("U2", NOW, refused=True)), force=True)

    run = record(run, actions.PullRequestOpened(2), NOW)

    [start] = run.opened.to_forward
    assert (start.actor.login, start.command.force, start.reply_to) == ("writer", True, "U1")
    assert (run.state, [one.reply_to for one in run.outbox.followers]) == (State.IDLE, ["U2"])


def test_later_commands_to_stop_or_go_are_passed_on_once_and_only_from_writers():
    requests = (
        command("/frankie_cancel", id="comment:1"),
        command("/frankie status", id="comment:2"),
        command("/frankie", by=READER, id="comment:3"),
    )
    run = absorb(absorb(opened(), issue(*requests), NOW), issue(*requests), NOW)
    run = replace(run, outbox=Run().outbox)

    forward = decide(run, issue(), NOW)

    assert (forward.number, [one.id for one in forward.requests]) == (2, ["issue:comment:1"])
    assert run.state is State.IDLE


def test_only_a_command_from_the_issue_shows_that_a_writer_has_seen_it():
    for id, seen_at in {"comment:1": 0, "issue:comment:1": NOW}.items():
        pr = snapshot(requests=(command("/frankie", id=id),))
        assert absorb(building(), pr, NOW).orders.issue_seen_at == seen_at


def test_where_issues_are_off_the_reason_is_given_once_and_in_chat():
    from_chat = replace(command("/frankie", id="slack:1"), reply_to="U1")

    run = absorb(Run(), issue(command("/frankie"), from_chat, declined="It is off."), NOW)

    assert (run.state, [post.body for post in run.outbox.posts]) == (State.IDLE, ["It is off."])
    assert run.outbox.followers == (Follower("U1", NOW, declined=True),)


def test_an_issue_has_nothing_to_review_but_obeys_the_rest():
    run = absorb(Run(), issue(command("/frankie review", id="comment:1"), command("/frankie")), NOW)

    assert (run.state, run.side_requests) == (State.BUILDING, ())
    assert "nothing to review" in run.outbox.posts[0].body


def test_each_reviewed_commit_is_described_once():
    pr = snapshot(takes_description=True)
    assert decide(building(), pr, NOW) == actions.Describe()
    assert decide(record(building(), actions.Described("old"), NOW), pr, NOW) == actions.Describe()

    run = record(building(), actions.Described("head"), NOW)

    assert decide(run, pr, NOW) == actions.End(State.READY)
    assert not run.head.without_receipt().described
