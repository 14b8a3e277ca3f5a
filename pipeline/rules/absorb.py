"""Take in what has happened on the pull request since the last look."""

import hashlib
import math
from dataclasses import replace

from pipeline.actions import End
from pipeline.facts import Blame, Cause, Diagnosis, FeedbackStatus
from pipeline.messages import notices
from pipeline.rules.ci import all_reported, tests_ran
from pipeline.rules.commands import obey
from pipeline.rules.feedback import gather
from pipeline.rules.followers import follow
from pipeline.rules.transitions import arm, drop_candidate, end, land, next_head, wake
from pipeline.run import HandoffReason, Run, State
from pipeline.snapshot import CiResult, Snapshot
from pipeline.text.spec_text import is_edited

SETTLING_SECONDS = 5  # One second, and room for the difference between two clocks.
LAG_SECONDS = 60  # How long GitHub's API may go on showing the head from before Frankie's push.


def absorb(run: Run, pr: Snapshot, now: float) -> Run:
    run = replace(run, mark=_mark(run, pr, now), closed=not pr.open, merged=pr.merged)
    requests = [
        request
        for request in sorted(pr.requests, key=lambda r: r.at)
        if request.id not in run.handled
    ]
    run = follow(replace(run, handled=run.handled | {request.id for request in requests}), requests)
    if not is_stale(run, pr, now):
        run = _note_one_offs(
            _follow_checks(_follow_base(_follow_head(run, pr, now), pr), pr, now), pr
        )
    if run.closed:
        return end(run, State.CANCELLED, None, now) if run.state is State.BUILDING else run
    for request in requests:
        run = obey(run, request, pr, now)
    run = _note_edits(gather(run, pr), pr)
    return _reconsider(drop_candidate(run) if _is_unwanted(run) else run, pr, now)


def is_stale(run: Run, pr: Snapshot, now: float) -> bool:
    head = run.head
    return pr.head == head.previous and not head.foreign and now < head.since + LAG_SECONDS


def overtakes(before: Run, after: Run) -> bool:
    """Whether work that began on `before` must stop. A new head need not stop it, as facts name their commit."""

    def orders(run: Run) -> object:
        instructions = sum(item.is_instruction for item in run.ledger)
        return (
            run.state,
            run.paused,
            run.closed,
            run.asked_at,
            run.force,
            run.skills,
            instructions,
            run.base_branch,
        )

    return orders(before) != orders(after)


def _mark(run: Run, pr: Snapshot, now: float) -> str:
    """None while a change could leave it as it is: one in the same second, or a rerun that fails again."""
    rerunning = {found.check for found in run.head.diagnoses if found.rerun} & {
        check.id for check in pr.checks
    }
    return pr.mark if now - pr.updated_at > SETTLING_SECONDS and not rerunning else ""


def _follow_head(run: Run, pr: Snapshot, now: float) -> Run:
    if pr.head == run.head.commit:
        return run
    if (
        run.candidate and pr.head_tree == run.candidate.tree
    ):  # The worker died after its push, or a person applied it.
        run = land(run, pr.head, now)
        return arm(run, now) if run.state is State.NEEDS_HUMAN and not pr.head_by_bot else run
    head = next_head(run, pr.head, pr.head_tree, now)
    run = _without_tasks_of_old_head(replace(run, origin=pr.head))
    if run.closed or run.state in (State.IDLE, State.SPEC_INCOMPLETE, State.CANCELLED):
        return replace(run, head=replace(head, previous=""))
    if not pr.head_by_bot:
        run = arm(run, now)
    elif run.state is State.READY:
        run = wake(run, now)
    mid_work = bool(
        run.tasks or run.candidate or run.feedback(FeedbackStatus.TO_FIX) or not run.gate
    )
    return replace(run, head=replace(head, foreign=True, hands_off=not mid_work))


def _without_tasks_of_old_head(run: Run) -> Run:
    candidate = run.candidate
    if (
        candidate
        and not candidate.merging
        and (candidate.tasks or run.feedback(FeedbackStatus.FIXING))
    ):
        return replace(run, tasks=tuple(task for task in run.tasks if task.cause is Cause.SPEC))
    return drop_candidate(run)


def _follow_base(run: Run, pr: Snapshot) -> Run:
    """Against another base, the same commit is another change."""
    if run.base_branch in ("", pr.base_branch):
        return replace(run, base_branch=pr.base_branch)
    run = drop_candidate(run) if run.candidate and run.candidate.merging else run
    head = replace(run.head, receipt=None, diagnoses=(), expected=frozenset())
    return replace(run, base_branch=pr.base_branch, verification=None, head=head)


def _follow_checks(run: Run, pr: Snapshot, now: float) -> Run:
    states = sorted((check.id, check.result, check.phase) for check in pr.checks)
    news = hashlib.sha256(repr(states).encode()).hexdigest()[:16]
    if news == run.head.news:
        return run
    # A matrix or a called workflow that is skipped goes by a name which it does not have when it runs.
    skipped = {check.name for check in pr.checks if check.result is CiResult.SKIPPED}
    seen = (run.head.seen - skipped) | _started(pr)
    diagnoses = (*run.head.diagnoses, *_still_red_on_base(run, pr))
    run = replace(
        run, head=replace(run.head, news=news, news_at=now, seen=seen, diagnoses=diagnoses)
    )
    return wake(drop_candidate(run), now) if _ci_has_recovered(run, pr) else run


def _still_red_on_base(run: Run, pr: Snapshot) -> list[Diagnosis]:
    """Frankie's own labels can start such a check again, and to judge each attempt would go on for ever."""
    known, shown = {found.check for found in run.head.diagnoses}, {check.id for check in pr.checks}
    replaced = {
        one.job: one
        for one in run.head.diagnoses
        if one.blame is Blame.BASE and one.check not in shown
    }
    new = (
        check for check in pr.checks if check.result is CiResult.FAILED and check.id not in known
    )
    return [
        replace(replaced[pr.job(c)], check=c.id, excerpt="") for c in new if pr.job(c) in replaced
    ]


def _note_one_offs(run: Run, pr: Snapshot) -> Run:
    owed = {
        check.name
        for check in pr.checks
        if check.red or check.workflow not in run.one_off_workflows
    }
    return replace(run, one_off_checks=(run.one_off_checks | _started(pr)) - owed)


def _started(pr: Snapshot) -> set[str]:
    return {
        check.name
        for check in pr.checks
        if not check.stands_in and check.result is not CiResult.SKIPPED
    }


def _ci_has_recovered(run: Run, pr: Snapshot) -> bool:
    if run.closed or run.state is not State.NEEDS_HUMAN or not run.stop:
        return False
    only_ci_tasks = {task.cause for task in run.tasks} == {Cause.CI} and not run.candidate
    finished = bool(pr.checks) and all(check.result is not CiResult.PENDING for check in pr.checks)
    # The hand-over's own label can start a check, which is news but mends nothing.
    unmended = any(
        rule(run, pr, math.inf) == End(run.state, run.stop) for rule in (all_reported, tests_ran)
    )
    return (
        finished
        and not _is_red(run, pr)
        and not unmended
        and (run.stop.why is HandoffReason.CI or only_ci_tasks)
    )


def _is_unwanted(run: Run) -> bool:
    """Whether the unpushed change was made only for requests that have since been withdrawn."""
    candidate = run.candidate
    if not candidate or not candidate.requests or candidate.tasks or candidate.merging or run.tasks:
        return False
    standing = {
        item.id for item in run.ledger if item.fate is not FeedbackStatus.NOTED
    } & candidate.requests
    return not (
        standing or run.feedback(FeedbackStatus.TO_FIX) or run.feedback(FeedbackStatus.FIXING)
    )


def _note_edits(run: Run, pr: Snapshot) -> Run:
    if not (receipt := run.head.receipt):
        return run
    notes = {
        notices.spec_edited(one.name): is_edited(run.spec, one.name, one.text)
        for one in pr.documents
    }
    unverified = (
        *(line for line in receipt.unverified if line not in notes),
        *filter(notes.get, notes),
    )
    return replace(run, head=replace(run.head, receipt=replace(receipt, unverified=unverified)))


def _reconsider(run: Run, pr: Snapshot, now: float) -> Run:
    doubt = (
        pr.conflicting
        or _is_red(run, pr)
        or not run.head.receipt
        or (pr.declined and run.feedback(None))
    )
    decided = (
        run.stop
        and run.stop.why is HandoffReason.ESCALATED
        and not run.feedback(FeedbackStatus.ESCALATED)
    )
    return wake(run, now) if (run.state is State.READY and doubt) or decided else run


def _is_red(run: Run, pr: Snapshot) -> bool:
    on_base = {diagnosis.check for diagnosis in run.head.diagnoses if diagnosis.blame is Blame.BASE}
    return any(
        check.red and (check.id not in on_base or check.name in pr.required) for check in pr.checks
    )
