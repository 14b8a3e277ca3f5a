"""The run of an issue: review its spec, open one draft pull request, and pass commands on to it."""

from dataclasses import replace

from guardrails.trust import Actor, may_command
from pipeline import actions
from pipeline.hashing import digest
from pipeline.messages import issues as messages
from pipeline.rules.transitions import say
from pipeline.run import Follower, Post, Run, State
from pipeline.run.issue import OpenedPullRequest
from pipeline.snapshot import Request, Snapshot
from pipeline.text.commands import Command, Verb

_FORWARDED = (Verb.START, Verb.CANCEL, Verb.UNCLEAR_CANCEL, Verb.PAUSE, Verb.RESUME)


def divert_commands(run: Run, pr: Snapshot, now: float) -> Run:
    """A step of `absorb`: take the writers' commands that the issue's own run must not obey."""
    new = [request for request in pr.requests if request.id not in run.orders.handled]
    for request in sorted(new, key=lambda request: request.at):
        if not may_command(request.actor):
            continue
        if run.opened:
            run = _pass_on(run, run.opened, request)
        elif pr.declined and run.state is State.IDLE:
            run = _decline(run, request, pr.declined)
        elif request.command.verb is Verb.REVIEW:
            run = say(run, Post(f"answer-{request.id}", messages.NOTHING_TO_REVIEW))
        else:
            continue
        run = replace(run, orders=run.orders.with_handled([request.id]))
    return run


def _pass_on(run: Run, opened: OpenedPullRequest, request: Request) -> Run:
    if request.command.verb not in _FORWARDED:
        return say(run, Post(f"answer-{request.id}", messages.ask_there(opened.number)))
    run = replace(run, opened=opened.with_request(replace(request, id=f"issue:{request.id}")))
    return say(run, Post(f"answer-{request.id}", messages.passed_on(opened.number)))


def _decline(run: Run, request: Request, reason: str) -> Run:
    """Say why. The comment's id comes from its reason, so that each reason is given once."""
    if request.reply_to:
        follower = Follower(request.reply_to, request.at, declined=True)
        run = replace(run, outbox=run.outbox.with_followers([follower]))
    post = Post(f"declined-{digest(reason)[:8]}", messages.declined(reason))
    return run if post in run.outbox.posts else say(run, post)


def record_opened(outcome: actions.PullRequestOpened, run: Run, now: float) -> Run:
    """Hand the work to the pull request's run, along with those who wait in chat for its end."""
    orders = run.orders
    # The pull request's look checks the requester's rights again.
    start = Request(
        "", Actor(orders.requester), Command(Verb.START, force=orders.force), orders.asked_at
    )
    waiting = [follower for follower in run.outbox.followers if not follower.refused]
    addresses = [follower.reply_to for follower in waiting] or [""]
    requests = [replace(start, id=f"issue:opened:{to}", reply_to=to) for to in addresses]
    run = replace(
        run,
        opened=OpenedPullRequest(outcome.number, tuple(requests)),
        lifecycle=run.lifecycle.ended(State.IDLE, None, now),
        outbox=run.outbox.without_followers(waiting),
    )
    return say(run, Post("opened", messages.opened(orders.requester, outcome.number)))


def record_forwarded(outcome: actions.Forwarded, run: Run, now: float) -> Run:
    assert run.opened
    return replace(run, opened=run.opened.without_requests(outcome.ids))
