"""Queue the requests that are served beside the build, and record their results."""

from dataclasses import replace

from pipeline.actions import Served, ServeFailed
from pipeline.facts import Lesson
from pipeline.messages import side_requests as messages
from pipeline.rules.feedback import instruction
from pipeline.rules.transitions import say
from pipeline.run import Run
from pipeline.run.backoff import CRASHES_ALLOWED, wait_after
from pipeline.run.side_requests import SideRequest
from pipeline.snapshot import Request, Snapshot
from pipeline.text.commands import Verb


def queue_side_request(run: Run, request: Request, pr: Snapshot) -> Run:
    verb = request.command.verb
    said = instruction(request, pr)  # In a thread, it has the thread's code and comments.
    side = SideRequest(request.id, verb, request.actor.login, thread=said.thread if said else "")
    if pr.too_large:
        return say(run, side.reply(messages.failed(side, pr.declined)))

    if verb is Verb.REMEMBER:
        rule = request.command.text
        if len(rule) > Lesson.LONGEST_RULE:
            return say(run, side.reply(messages.rule_too_long(Lesson.LONGEST_RULE)))
        paths = [thread.path for thread in pr.threads if thread.id == side.thread]
        lesson = Lesson(rule, side.author, request.at, request.id, path="".join(paths))
        side = replace(side, lesson=lesson)
    elif verb is Verb.FORGET:
        side = replace(side, text=request.command.text)
        kept = tuple(lesson for lesson in run.lessons if lesson.id != side.text)
        run = replace(run, lessons=kept)
    else:
        side = replace(side, text=said.text if said else "")
    return replace(run, side_requests=(*run.side_requests, side))


def record_served(outcome: Served, run: Run, now: float) -> Run:
    waiting = tuple(request for request in run.side_requests if request.id != outcome.id)
    run = replace(run, side_requests=waiting)
    return say(run, outcome.reply) if outcome.reply else run


def record_serve_failed(outcome: ServeFailed, run: Run, now: float) -> Run:
    """Try again after a wait, if the failure may pass. One that lasts is told to the author."""
    request = next(request for request in run.side_requests if request.id == outcome.id)
    if not outcome.may_pass or request.crashes >= CRASHES_ALLOWED:
        reply = request.reply(messages.failed(request, outcome.reason))
        return record_served(Served(request.id, reply), run, now)
    not_before = now + wait_after(request.crashes)
    again = replace(request, crashes=request.crashes + 1, not_before=not_before)
    waiting = tuple(again if one is request else one for one in run.side_requests)
    return replace(run, side_requests=waiting)
