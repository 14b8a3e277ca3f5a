"""What a person's `/frankie` lets a run go on without. The receipt names each such thing."""

from dataclasses import replace

from pipeline.actions import Action, End
from pipeline.messages import stops
from pipeline.rules.transitions import wake
from pipeline.run import HandoffReason, Run, State
from pipeline.snapshot import CiCheck, CiResult, Snapshot


def waive(run: Run, pr: Snapshot) -> Run:
    """Take in `/frankie`: the run goes on without what it has told the person that it waits for."""
    orders = run.orders
    if run.lifecycle.stopped_for(HandoffReason.UNREAD):
        orders = replace(orders, waived_unread=orders.waived_unread | pr.unread)
    waiting = [check for check in pr.checks if _may_wait_for_a_person(check, pr)]
    if not run.lifecycle.stopped_for(HandoffReason.CI):
        # Until its silence has stopped the run, a pending check may just be slow.
        waiting = [check for check in waiting if run.working and check.awaits_approval]
    if waiting:
        names = orders.waived_checks.union(check.name for check in waiting)
        orders = replace(orders, waived_checks=names, waived_on=pr.head)
    return replace(run, orders=orders)


def waived(run: Run, pr: Snapshot) -> list[CiCheck]:
    """The checks that do not hold up READY. One counts again once it runs, or has a result."""
    names = run.orders.waived_checks
    return [
        check for check in pr.checks if check.name in names and _may_wait_for_a_person(check, pr)
    ]


def counted(run: Run, pr: Snapshot) -> list[CiCheck]:
    """The checks that READY rests on."""
    left_out = waived(run, pr)
    return [check for check in pr.checks if check not in left_out]


def _may_wait_for_a_person(check: CiCheck, pr: Snapshot) -> bool:
    if check.name in pr.required:
        return False
    if check.awaits_approval or check.result is CiResult.UNKNOWN:
        return True
    # GitHub Actions says when a job waits for approval. Other services only stay pending.
    return check.result is CiResult.PENDING and not check.workflow_run


def unread(run: Run, pr: Snapshot) -> frozenset[str]:
    return pr.unread - run.orders.waived_unread


def everything_read(run: Run, pr: Snapshot, now: float) -> Action | None:
    """A rule of `decide`: stop if GitHub has left out something that READY would rest on."""
    facts = unread(run, pr)
    return End(State.NEEDS_HUMAN, stops.unread(facts)) if facts else None


def follow_unread(run: Run, pr: Snapshot, now: float) -> Run:
    """A step of `absorb`: READY ends when something is unread, and that stop when nothing is."""
    if unread(run, pr):
        must_wake = run.state is State.READY
    else:
        must_wake = run.lifecycle.stopped_for(HandoffReason.UNREAD)
    return wake(run, now) if must_wake else run
