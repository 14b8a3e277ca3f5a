"""Undo what a request has set going, once its author takes it back before it is pushed."""

from collections.abc import Iterable
from dataclasses import replace

from pipeline.facts import Cause, Feedback, FeedbackStatus, Task
from pipeline.rules.transitions import drop_candidate
from pipeline.run import Run
from pipeline.snapshot import Snapshot


def withdraw(run: Run, items: Iterable[Feedback]) -> Run:
    """Take back the requests' changes to the criteria, the newest first."""
    criteria = run.spec.criteria
    for item in reversed(list(items)):
        run = replace(run, spec=run.spec.without_amendments_of(item))
        run = replace(run, feedback=run.feedback.with_withdrawn(item))
    if run.spec.criteria == criteria:
        return run
    # What the review missed may be just what is no longer wanted. The next review will tell.
    unmet = [task.id for task in run.work.tasks if task.cause is Cause.CRITERION]
    return replace(run, head=run.head.without_receipt(), work=run.work.without_tasks(unmet))


def undo_withdrawn_work(run: Run, pr: Snapshot, now: float) -> Run:
    """Drop an unpushed change that only withdrawn requests asked for, or have their part undone."""
    candidate = run.work.candidate
    if not candidate:
        return run
    standing = {item.id for item in run.feedback.items if item.status is not FeedbackStatus.NOTED}
    unwanted = candidate.requests - standing
    if not unwanted:
        return run
    wanted = candidate.requests & standing
    if not (wanted or candidate.tasks or candidate.merging or run.feedback.fixing):
        return drop_candidate(run)

    tasks = [
        Task(f"withdrawn-{item.id}", Cause.WITHDRAWN, item.text)
        for item in run.feedback.withdrawn
        if item.id in unwanted
    ]
    work = replace(run.work, candidate=replace(candidate, requests=wanted))
    return replace(run, work=work.with_tasks(tasks))
