"""The steps of `absorb` for a new head commit, and for a new base branch."""

from dataclasses import replace

from pipeline.rules.transitions import drop_candidate, land, renew, wake
from pipeline.run import Run, State
from pipeline.snapshot import Snapshot

LAG_SECONDS = 60  # How long GitHub's API may go on showing the head from before Frankie's push.


def shows_old_head(run: Run, pr: Snapshot, now: float) -> bool:
    """Whether GitHub has not caught up with Frankie's own push yet."""
    head = run.head
    return pr.head == head.previous and not head.foreign and now < head.since + LAG_SECONDS


def follow_head(run: Run, pr: Snapshot, now: float) -> Run:
    if pr.head == run.head.commit:
        return run
    candidate = run.work.candidate
    if candidate and candidate.tree == pr.head_tree:
        return _candidate_arrived(run, pr, now)
    return _someone_else_pushed(run, pr, now)


def follow_base(run: Run, pr: Snapshot, now: float) -> Run:
    """Void what was verified if the base branch is another: the commit is then a new change."""
    if run.base_branch in ("", pr.base_branch):
        return replace(run, base_branch=pr.base_branch)
    if run.work.candidate and run.work.candidate.merging:
        run = drop_candidate(run)
    head = run.head.without_receipt().with_ci_unjudged()
    return replace(run, base_branch=pr.base_branch, verification=None, head=head)


def _candidate_arrived(run: Run, pr: Snapshot, now: float) -> Run:
    """The step died just after its push, or a person applied the patch that Frankie offered."""
    run = land(run, pr.head, now)
    if run.state is State.NEEDS_HUMAN and not pr.head_by_bot:
        return renew(run, now)
    return run


def _someone_else_pushed(run: Run, pr: Snapshot, now: float) -> Run:
    before = run.head
    head = before.followed_by(pr.head, pr.head_tree, now)
    run = replace(run, work=replace(run.work, origin=pr.head))
    run = _without_tasks_of_old_head(run)
    if run.lifecycle.closed or run.lifecycle.needs_restart:
        return replace(run, head=replace(head, previous=""))

    if not pr.head_by_bot:
        run = renew(run, now)
    elif run.state is State.READY:
        run = wake(run, now)
    if pr.head_by_bot and pr.head_parent == before.commit:
        # A formatter's commit is as much Frankie's to change as the one beneath it.
        person_is_pushing = before.foreign and now < before.since + pr.limits.person_quiet_seconds
        head = replace(head, foreign=person_is_pushing, hands_off=before.hands_off)
        return replace(run, head=head)
    mid_work = run.has_work_to_do or run.work.candidate or not run.spec.review
    return replace(run, head=replace(head, foreign=True, hands_off=not mid_work))


def _without_tasks_of_old_head(run: Run) -> Run:
    """Drop the tasks about the old head. Keep the candidate if it can be moved to the new one."""
    candidate = run.work.candidate
    if candidate and not candidate.merging and (candidate.tasks or run.feedback.fixing):
        return replace(run, work=run.work.with_only_spec_tasks())
    return drop_candidate(run)
