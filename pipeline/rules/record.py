"""Write an action's outcome into the run."""

from dataclasses import replace
from functools import singledispatch

from pipeline import actions as did
from pipeline.facts import Blame, Cause, Diagnosis, Feedback, FeedbackStatus, Task
from pipeline.messages import notices, stops
from pipeline.rules.feedback import supersede
from pipeline.rules.transitions import (
    arm,
    change_fate,
    close,
    drop_candidate,
    end,
    enter,
    land,
    skip_time,
    wake,
)
from pipeline.run import Run, Stage, State

CRASHES = 3
NOTES = 8


def record(run: Run, outcome: did.Outcome, now: float) -> Run:
    if not isinstance(
        outcome, did.Began | did.Planned | did.Sleep | did.Posted | did.Delayed | did.Crashed
    ):
        run = replace(run, outages=0, crashes=0)
    return _record(outcome, run, now)


@singledispatch
def _record(outcome: object, run: Run, now: float) -> Run:
    raise TypeError(f"No rule records {outcome!r}.")


@_record.register
def _sleep(outcome: did.Sleep, run: Run, now: float) -> Run:
    all_pushed = run.gate and not (
        run.candidate or run.tasks or run.feedback(FeedbackStatus.TO_FIX)
    )
    watching = run.working and all_pushed and now >= run.not_before
    return replace(run, awaiting=outcome.awaiting, stage=Stage.WATCH if watching else run.stage)


@_record.register
def _end(outcome: did.End, run: Run, now: float) -> Run:
    return end(run, outcome.state, outcome.stop, now)


@_record.register
def _began(outcome: did.Began, run: Run, now: float) -> Run:
    if not outcome.stage:
        return run
    return replace(
        run, stage=outcome.stage if run.working else run.stage, awaiting="", steps=run.steps + 1
    )


@_record.register
def _planned(outcome: did.Planned, run: Run, now: float) -> Run:
    return replace(run, plan=outcome.plan)


@_record.register
def _comprehended(outcome: did.Comprehended, run: Run, now: float) -> Run:
    unchanged = run.spec is not None and run.spec.text == outcome.spec.text
    run = replace(run, comprehended=True, profile=outcome.profile, verification=None)
    run = replace(run, one_off_workflows=outcome.one_off_workflows)
    if unchanged and run.gate and not run.gate.gaps:
        return run
    ledger = tuple(item for item in run.ledger if item.id not in outcome.answers)
    run = replace(
        drop_candidate(replace(run, ledger=ledger)), tasks=(), head=replace(run.head, receipt=None)
    )
    return replace(run, spec=outcome.spec, gate=None, handled=run.handled | outcome.answers)


@_record.register
def _gated(outcome: did.SpecReviewed, run: Run, now: float) -> Run:
    tasks = () if outcome.gate.gaps else (Task("spec", Cause.SPEC, outcome.gate.placement),)
    return replace(run, gate=outcome.gate, tasks=tasks)


@_record.register
def _implemented(outcome: did.Implemented, run: Run, now: float) -> Run:
    done = tuple(task for task in run.tasks if task.id in outcome.tasks)
    earlier = run.candidate.tasks if run.candidate else ()
    run = replace(
        run,
        candidate=outcome.candidate and replace(outcome.candidate, tasks=(*earlier, *done)),
        tasks=tuple(task for task in run.tasks if task not in done),
        notes=(*run.notes, outcome.summary)[-NOTES:],
        plan=(),
        skills=tuple(skill for skill in run.skills if not skill.lower().endswith(" --once")),
        round=run.round + 1,
        generation=run.generation + 1,
    )
    still_open = {item.id for item in run.feedback(FeedbackStatus.TO_FIX)}
    for item in (item for item in outcome.feedback if item.id in still_open):
        run = enter(run, item) if item.fate is FeedbackStatus.FIXING else close(run, item)
    if not run.candidate and run.feedback(FeedbackStatus.FIXING):  # A retry has undone the fix.
        run = _retry(drop_candidate(run), ())
    return (
        end(run, State.NEEDS_HUMAN, stops.handed_off(outcome.hand_off), now)
        if outcome.hand_off
        else run
    )


@_record.register
def _refused(outcome: did.GuardRefused, run: Run, now: float) -> Run:
    repeated = {found.id for found in run.findings} & {found.id for found in outcome.findings}
    run = replace(
        run,
        findings=tuple({found.id: found for found in (*run.findings, *outcome.findings)}.values()),
    )
    if repeated:
        return end(run, State.NEEDS_HUMAN, stops.guard(outcome.findings), now)
    return _retry(run, tuple(Task(found.id, Cause.GUARD, str(found)) for found in outcome.findings))


@_record.register
def _verified(outcome: did.Verified, run: Run, now: float) -> Run:
    verification = outcome.verification
    if verification.tree != (run.candidate or run.head).tree:
        return run
    run = replace(run, verification=verification)
    tasks = tuple(
        Task(f"local-{index}", Cause.LOCAL_CHECK, f"`{check.command}` fails.\n{check.detail}")
        for index, check in enumerate(verification.failures)
    )
    return _retry(run, tasks) if tasks else run


@_record.register
def _pushed(outcome: did.Pushed, run: Run, now: float) -> Run:
    return land(run, outcome.commit, now)


@_record.register
def _recast(outcome: did.CandidateUpdated, run: Run, now: float) -> Run:
    if not outcome.candidate:
        return drop_candidate(run)
    return replace(
        run,
        candidate=outcome.candidate,
        tasks=(*run.tasks, *outcome.tasks),
        generation=run.generation + 1,
    )


@_record.register
def _diagnosed(outcome: did.Diagnosed, run: Run, now: float) -> Run:
    if outcome.commit != run.head.commit:
        return run
    ours = [found for found in outcome.diagnoses if found.blame is Blame.OURS]
    tasks = {
        one.fingerprint: _ci_task([same for same in ours if same.fingerprint == one.fingerprint])
        for one in ours
    }
    brief = tuple(replace(found, excerpt=found.excerpt[-1500:]) for found in outcome.diagnoses)
    failures = (*run.arming.failures, frozenset(tasks)) if tasks else run.arming.failures
    return replace(
        run,
        head=replace(run.head, diagnoses=(*run.head.diagnoses, *brief), receipt=None),
        tasks=tuple({task.id: task for task in (*run.tasks, *tasks.values())}.values()),
        arming=replace(run.arming, failures=failures),
    )


def _ci_task(alike: list[Diagnosis]) -> Task:
    """Jobs that fail in one way are one task."""
    names = ", ".join(f"`{found.name}`" for found in alike[:20])
    return Task(
        alike[0].check, Cause.CI, f"Red in CI: {names}. {alike[0].reason}\n{alike[0].excerpt}"
    )


@_record.register
def _triaged(outcome: did.Triaged, run: Run, now: float) -> Run:
    waiting = {(item.id, item.wording) for item in run.feedback(None)}
    items = [item for item in outcome.items if (item.id, item.wording) in waiting]
    if any(_is_request(item) and item not in items for item in outcome.items):
        return run  # It was edited or deleted meanwhile, and the amendments may be its own. Read them all again.
    if requests := list(filter(_is_request, items)):
        # A request in a thread decides no escalation but that thread's, which it supersedes.
        run = arm(replace(run, stop=None) if all(item.thread for item in requests) else run, now)
    elif any(item.by_bot and item.fate is not FeedbackStatus.NOTED for item in items):
        run = replace(run, arming=replace(run.arming, bot_rounds=run.arming.bot_rounds + 1))
    run = supersede(run, items)
    for item in items:
        run = enter(run, item) if item.fate is FeedbackStatus.TO_FIX else close(run, item)
    if run.state is State.READY and any(item.is_open for item in items):
        run = wake(run, now)
    return _amend(run, outcome)


def _is_request(item: Feedback) -> bool:
    return item.fate is FeedbackStatus.TO_FIX and not item.by_bot


def _amend(run: Run, outcome: did.Triaged) -> Run:
    if not run.gate:
        return run
    head = run.head if outcome.criteria == run.gate.criteria else replace(run.head, receipt=None)
    tests = run.gate.tests_to_change | outcome.tests_to_change
    return replace(
        run, head=head, gate=replace(run.gate, criteria=outcome.criteria, tests_to_change=tests)
    )


@_record.register
def _suggested(outcome: did.Suggested, run: Run, now: float) -> Run:
    def settle(item: Feedback) -> Feedback:
        if item.id in outcome.applied:
            return replace(item, fate=FeedbackStatus.FIXING, reply=notices.APPLIED)
        return replace(item, exact=False)

    # A worker that was interrupted began from another tree, so it cannot be resumed.
    generation = run.generation + bool(outcome.applied)
    return change_fate(
        replace(run, candidate=outcome.candidate, generation=generation),
        FeedbackStatus.TO_FIX,
        settle,
    )


@_record.register
def _restarted(outcome: did.Restarted, run: Run, now: float) -> Run:
    diagnoses = tuple(
        replace(old, rerun=True) if old.check in outcome.checks else old
        for old in run.head.diagnoses
    )
    return replace(run, head=replace(run.head, diagnoses=diagnoses, news_at=now))


@_record.register
def _posted(outcome: did.Posted, run: Run, now: float) -> Run:
    return replace(run, outbox=tuple(post for post in run.outbox if post.id not in outcome.ids))


@_record.register
def _reviewed(outcome: did.Reviewed, run: Run, now: float) -> Run:
    receipt = outcome.receipt
    if receipt.commit != run.head.commit:
        return run
    unmet = tuple(
        Task(
            f"criterion-{number}",
            Cause.CRITERION,
            f"Criterion {number} is not met: {evidence.note}",
        )
        for number, evidence in enumerate(receipt.evidence, 1)
        if not evidence.met
    )
    if not unmet:
        return replace(run, head=replace(run.head, receipt=receipt, idle_tests=frozenset()))
    texts = dict.fromkeys(
        (*run.head.unmet, *(one.criterion.text for one in receipt.evidence if not one.met))
    )
    return _retry(
        replace(run, head=replace(run.head, unmet=tuple(texts), idle_tests=outcome.idle_tests)),
        unmet,
    )


@_record.register
def _delayed(outcome: did.Delayed, run: Run, now: float) -> Run:
    seconds = max(outcome.seconds, backoff(run.outages))
    run = skip_time(run, seconds) if outcome.stops_clock and run.working else run
    return replace(
        run,
        not_before=now + seconds,
        awaiting=stops.awaited_end_of(outcome.reason),
        outages=run.outages + 1,
    )


@_record.register
def _crashed(outcome: did.Crashed, run: Run, now: float) -> Run:
    if run.crashes + 1 >= CRASHES:
        return end(replace(run, crashes=0), State.NEEDS_HUMAN, stops.failed(outcome.error), now)
    return replace(
        run, crashes=run.crashes + 1, not_before=now + backoff(run.crashes), awaiting="another try"
    )


def backoff(failures: int) -> float:
    return float(min(900, 10 * 2 ** min(failures, 10)))


def _retry(run: Run, tasks: tuple[Task, ...]) -> Run:
    arming = replace(run.arming, local_retries=run.arming.local_retries + 1)
    return replace(run, tasks=(*run.tasks, *tasks), arming=arming)
