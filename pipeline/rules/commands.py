"""What each command does to a run. `pipeline/text/commands.py` reads them from comments."""

import re
from dataclasses import replace

from guardrails.trust import may_command
from pipeline.messages import notices
from pipeline.rules.feedback import instruction
from pipeline.rules.side_requests import queue_side_request
from pipeline.rules.transitions import end, renew, say, skip_time
from pipeline.rules.waivers import waive
from pipeline.run import Follower, Post, Run, State
from pipeline.snapshot import Request, Snapshot
from pipeline.text.commands import Verb
from pipeline.text.spec_text import is_edited

_STOP_AND_GO = (Verb.START, Verb.CANCEL, Verb.PAUSE, Verb.RESUME)


def obey_new_commands(run: Run, pr: Snapshot, now: float) -> Run:
    """Carry out each command that has not acted yet, oldest first."""
    requests = _new_requests(run, pr)
    run = _take_in(run, requests)
    for request in requests:
        run = _obey(run, request, pr, now)
    return run


def skip_new_commands(run: Run, pr: Snapshot, now: float) -> Run:
    """Use up the commands on a closed pull request, so that none acts if it is opened again."""
    return _take_in(run, _new_requests(run, pr))


def _new_requests(run: Run, pr: Snapshot) -> list[Request]:
    new = [request for request in pr.requests if request.id not in run.orders.handled]
    return sorted(new, key=lambda request: request.at)


def _take_in(run: Run, requests: list[Request]) -> Run:
    """Mark the requests as handled, and remember who waits in chat to hear the end."""
    followers = [
        Follower(request.reply_to, request.at, refused=not may_command(request.actor))
        for request in requests
        if request.reply_to
    ]
    orders = run.orders.with_handled(request.id for request in requests)
    return replace(run, orders=orders, outbox=run.outbox.with_followers(followers))


def _obey(run: Run, request: Request, pr: Snapshot, now: float) -> Run:
    if not may_command(request.actor):
        return _turn_down(run, request)
    command = request.command
    run = _react(run, request, "confused" if command.verb is Verb.MISTYPED else "eyes")
    if command.verb in _STOP_AND_GO and request.is_from_github:  # Only those share one clock.
        if request.at < run.orders.ordered_at and not command.text:
            return run  # Its webhook came late, and a newer order stands.
        ordered_at = max(request.at, run.orders.ordered_at)
        run = replace(run, orders=replace(run.orders, ordered_at=ordered_at))
    return _carry_out(run, request, pr, now)


def _carry_out(run: Run, request: Request, pr: Snapshot, now: float) -> Run:
    command = request.command
    match command.verb:
        case Verb.START:
            return _start(run, request, pr, now)
        case Verb.CANCEL:
            return _cancel(run, now)
        case Verb.UNCLEAR_CANCEL:
            return _ask_whether_to_cancel(run, request, pr)
        case Verb.PAUSE:
            return _pause(run, now)
        case Verb.RESUME:
            return _go_on(_unpause(_take_as_instruction(run), now), now)
        case Verb.ALLOW:
            return _allow(run, request, now)
        case Verb.BUDGET:
            return _set_budget(run, request, pr, now)
        case Verb.ASK | Verb.REVIEW | Verb.REMEMBER | Verb.FORGET:
            return queue_side_request(run, request, pr)
        case Verb.STATUS:
            return _answer(run, request, notices.status(run))
        case Verb.HELP | Verb.MISTYPED:
            return _answer(run, request, notices.help_text(mistyped=command.verb is Verb.MISTYPED))
        case Verb.SKILL_ADD:
            return replace(run, orders=run.orders.with_skill(command.text))
        case Verb.SKILL_CLEAR:
            return replace(run, orders=replace(run.orders, skills=()))
        case Verb.SKILL_LIST:  # pragma: no branch
            return _answer(run, request, notices.skills(run.orders.skills))


def _start(run: Run, request: Request, pr: Snapshot, now: float) -> Run:
    """Start the run, or steer it if it is building already."""
    steering = run.state is State.BUILDING
    run = waive(_unpause(_take_as_instruction(run), now), pr)
    run = renew(run, now)
    if not steering:
        run = replace(run, head=run.head.with_ci_unjudged())
    if not steering or _spec_may_be_new(run, pr):
        run = replace(run, spec=run.spec.to_be_read_again())

    order = instruction(request, pr)
    if order:  # Its comment may have been feedback, before it was edited.
        run = replace(run, feedback=run.feedback.added(order))
    if run.head.foreign:  # The command ends the quiet spell after someone else's push.
        run = replace(run, head=replace(run.head, foreign=False, previous=""))

    if request.source == "issue":
        run = replace(run, orders=replace(run.orders, issue_seen_at=request.at))

    force = request.command.force or (steering and run.orders.force)
    orders = replace(run.orders, requester=request.actor.login, asked_at=request.at, force=force)
    return replace(run, orders=orders, backoff=replace(run.backoff, not_before=0))


def _spec_may_be_new(run: Run, pr: Snapshot) -> bool:
    """Whether a writer has edited the spec, or someone has pushed, which can edit a spec file."""
    edited = [
        document
        for document in pr.documents
        if is_edited(run.spec.frozen, document.name, document.text)
    ]
    if any(document.foreign_edit_at for document in edited):
        return False  # To steer a run is not to approve of what a non-writer put in its spec.
    return run.head.foreign or bool(edited)


def _cancel(run: Run, now: float) -> Run:
    run = replace(run, orders=replace(run.orders, unclear_cancel=None))
    if run.state is State.IDLE:
        return run
    run = replace(run, lifecycle=run.lifecycle.without_pause())
    return end(run, State.CANCELLED, None, now)


def _ask_whether_to_cancel(run: Run, request: Request, pr: Snapshot) -> Run:
    """Keep a command such as "cancel the pending request when...", and ask what it means."""
    orders = replace(run.orders, unclear_cancel=instruction(request, pr))
    return _answer(replace(run, orders=orders), request, notices.CANCEL_OR_INSTRUCTION)


def _take_as_instruction(run: Run) -> Run:
    """Settle an unclear cancel, if there is one: whoever says to go on did not mean to stop."""
    order = run.orders.unclear_cancel
    if not order:
        return run
    orders = replace(run.orders, unclear_cancel=None)
    return replace(run, orders=orders, feedback=run.feedback.added(order))


def _pause(run: Run, now: float) -> Run:
    if run.lifecycle.paused or run.state in (State.IDLE, State.CANCELLED):
        return run
    return replace(run, lifecycle=run.lifecycle.with_pause(now))


def _unpause(run: Run, now: float) -> Run:
    if run.lifecycle.paused and run.state is State.BUILDING:
        run = skip_time(run, now - run.lifecycle.since)
    return replace(run, lifecycle=run.lifecycle.without_pause())


def _allow(run: Run, request: Request, now: float) -> Run:
    """Permit the guard's findings that the command names, or none if it names an unknown one."""
    typed = re.findall(r"(?i)G-([0-9a-f]{8})", request.command.text)
    ids = {f"G-{digits.lower()}" for digits in typed}
    unknown = ids - {finding.id for finding in run.work.findings}
    if unknown:
        return _answer(run, request, notices.unknown_findings(unknown, run.work.findings))
    run = replace(run, orders=run.orders.with_allowed(ids), work=run.work.without_tasks(ids))
    return _go_on(run, now)


def _set_budget(run: Run, request: Request, pr: Snapshot, now: float) -> Run:
    dollars = float(request.command.text)
    run = replace(run, orders=replace(run.orders, dollar_cap=dollars))
    run = _answer(run, request, notices.budget(dollars, run.cap(pr.limits)))
    return _go_on(run, now)


def _go_on(run: Run, now: float) -> Run:
    return renew(run, now) if run.state is State.NEEDS_HUMAN else run


def _turn_down(run: Run, request: Request) -> Run:
    if request.source == "label" and request.command.verb is Verb.START:
        return _answer(run, request, notices.NOT_A_WRITER)
    return _react(run, request, "-1")


def _react(run: Run, request: Request, reaction: str) -> Run:
    if request.source not in ("comment", "inline"):  # Nothing else can carry a reaction.
        return run
    return say(run, Post(f"ack-{request.id}", reaction, react_to=request.id))


def _answer(run: Run, request: Request, body: str) -> Run:
    return say(run, Post(f"answer-{request.id}", body))
