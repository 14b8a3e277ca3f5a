"""What each command does to a run."""

import re
from dataclasses import replace

from guardrails.trust import may_command
from pipeline.messages import notices
from pipeline.rules.feedback import instruction
from pipeline.rules.transitions import arm, end, say, skip_time
from pipeline.run import Post, Run, State
from pipeline.snapshot import Request, Snapshot
from pipeline.text.commands import Verb
from pipeline.text.spec_text import is_edited

_STOP_AND_GO = (Verb.START, Verb.CANCEL, Verb.PAUSE, Verb.RESUME)
_FROM_GITHUB = ("comment:", "inline:", "review:", "label:")  # Only their times come from one clock.


def obey(run: Run, request: Request, pr: Snapshot, now: float) -> Run:
    if not may_command(request.actor):
        return _turn_down(run, request)
    command = request.command
    run = _react(run, request, "confused" if command.verb is Verb.MISTYPED else "eyes")
    if command.verb in _STOP_AND_GO and request.id.startswith(_FROM_GITHUB):
        if (
            request.at < run.ordered_at and not command.text
        ):  # Its webhook came late, and a newer order stands.
            return run
        run = replace(run, ordered_at=max(request.at, run.ordered_at))
    match command.verb:
        case Verb.START:
            return _start(run, request, pr, now)
        case Verb.CANCEL if run.state is not State.IDLE:
            return end(replace(run, paused=False), State.CANCELLED, None, now)
        case Verb.PAUSE if not run.paused and run.state not in (State.IDLE, State.CANCELLED):
            return replace(run, paused=True, since=now if run.working else run.since)
        case Verb.RESUME:
            return _go_on(_unpause(run, now), now)
        case Verb.ALLOW:
            return _allow(run, request, now)
        case Verb.BUDGET:
            run = replace(run, dollar_cap=float(command.text))
            return _go_on(
                _answer(run, request, notices.budget(float(command.text), run.cap(pr.limits))), now
            )
        case Verb.STATUS:
            return _answer(run, request, notices.status(run))
        case Verb.HELP | Verb.MISTYPED:
            return _answer(run, request, notices.help_text(mistyped=command.verb is Verb.MISTYPED))
        case Verb.SKILL_ADD:
            return replace(run, skills=tuple(dict.fromkeys((*run.skills, command.text))))
        case Verb.SKILL_CLEAR:
            return replace(run, skills=())
        case Verb.SKILL_LIST:
            return _answer(run, request, notices.skills(run.skills))
    return run


def _start(run: Run, request: Request, pr: Snapshot, now: float) -> Run:
    steering = run.state is State.BUILDING
    run = arm(_unpause(run, now), now)
    if not steering:  # The spec is frozen anew, and CI is judged anew.
        run = replace(
            run, comprehended=False, head=replace(run.head, diagnoses=(), expected=frozenset())
        )
    elif _spec_may_be_new(run, pr):
        run = replace(run, comprehended=False)
    if order := instruction(
        request, pr
    ):  # Its comment may have been feedback, before it was edited.
        run = replace(run, ledger=(*(item for item in run.ledger if item.id != order.id), order))
    return replace(
        run,
        requester=request.actor.login,
        asked_at=request.at,
        force=request.command.force or (steering and run.force),
        not_before=0,
        head=replace(
            run.head, foreign=False, previous="" if run.head.foreign else run.head.previous
        ),
    )


def _spec_may_be_new(run: Run, pr: Snapshot) -> bool:
    """A push can edit a spec file. To steer a run is not to approve of what a non-writer has put in its spec."""
    edited = [one for one in pr.documents if is_edited(run.spec, one.name, one.text)]
    return (run.head.foreign or bool(edited)) and not any(one.foreign_edit_at for one in edited)


def _allow(run: Run, request: Request, now: float) -> Run:
    ids = {
        "G-" + digits.lower() for digits in re.findall(r"(?i)G-([0-9a-f]{8})", request.command.text)
    }
    if unknown := ids - {finding.id for finding in run.findings}:
        return _answer(run, request, notices.unknown_findings(unknown, run.findings))
    tasks = tuple(task for task in run.tasks if task.id not in ids)
    return _go_on(replace(run, allowed=run.allowed | ids, tasks=tasks), now)


def _go_on(run: Run, now: float) -> Run:
    return arm(run, now) if run.state is State.NEEDS_HUMAN else run


def _unpause(run: Run, now: float) -> Run:
    if run.paused and run.state is State.BUILDING:
        run = skip_time(run, now - run.since)
    return replace(run, paused=False)


def _turn_down(run: Run, request: Request) -> Run:
    if request.id.startswith("label:") and request.command.verb is Verb.START:
        return _answer(run, request, notices.NOT_A_WRITER)
    return _react(run, request, "-1")


def _react(run: Run, request: Request, reaction: str) -> Run:
    is_comment = request.id.startswith(("comment:", "inline:"))
    return say(run, Post(f"ack-{request.id}", reaction, react_to=request.id)) if is_comment else run


def _answer(run: Run, request: Request, body: str) -> Run:
    return say(run, Post(f"answer-{request.id}", body))
