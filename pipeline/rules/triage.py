"""Record what a triage has decided about feedback."""

from dataclasses import replace

from pipeline.actions import Triaged
from pipeline.facts import Feedback, FeedbackStatus
from pipeline.rules.transitions import close_feedback, renew, update_feedback, wake
from pipeline.rules.withdrawals import withdraw
from pipeline.run import Run, State


def record_triage(outcome: Triaged, run: Run, now: float) -> Run:
    # An item that was edited or deleted meanwhile is left out. If edited, it is read again.
    waiting = {(item.id, item.wording) for item in run.feedback.untriaged}
    items = [item for item in outcome.items if (item.id, item.wording) in waiting]
    if len(items) == len(outcome.items):
        run = _close(run, outcome.withdrawn, as_withdrawn=True)
    elif outcome.withdrawn:
        return run  # The withdrawal may be that item's, so all are read again.

    run = _count_against_budgets(run, items, now)
    run = _supersede(run, items)
    run = replace(run, feedback=run.feedback.after_triage(items))
    for item in items:
        if item.status is FeedbackStatus.TO_FIX:
            run = _take_up(run, item)
        else:
            run = close_feedback(run, item)
    if run.state is State.READY and any(item.is_open for item in items):
        run = wake(run, now)
    return run


def _take_up(run: Run, item: Feedback) -> Run:
    """Queue the request for the builder, and amend the criteria as it asks."""
    spec = run.spec.with_amendments_of(item)
    head = run.head if spec.criteria == run.spec.criteria else run.head.without_receipt()
    return update_feedback(replace(run, spec=spec, head=head), item)


def _count_against_budgets(run: Run, items: list[Feedback], now: float) -> Run:
    """A person's request renews the budgets, and a bot's uses them up."""
    requests = [item for item in items if item.status is FeedbackStatus.TO_FIX and not item.by_bot]
    if requests:
        if all(item.thread for item in requests):
            # Renewing dismisses every escalation. A request in a thread settles only that thread's.
            run = replace(run, lifecycle=replace(run.lifecycle, handoff=None))
        return renew(run, now)
    # One long review by a bot takes several triages, and counts at the last of them.
    bots_acted = any(item.by_bot and item.status is not FeedbackStatus.NOTED for item in items)
    if bots_acted and not run.feedback.has_backlog:
        return replace(run, budget=run.budget.after_bot_round())
    return run


def _supersede(run: Run, items: list[Feedback]) -> Run:
    """Close what is open in each thread where a person has since decided. Thanks decide nothing."""
    indecisive = (FeedbackStatus.ANSWERED, FeedbackStatus.NOTED)
    for item in items:
        if item.by_bot or not item.thread or item.status in indecisive:
            continue
        in_thread = [old for old in run.feedback.items if old.thread == item.thread]
        # A new request builds on the earlier one, so only a refusal takes that back.
        takes_back = item.status is FeedbackStatus.DECLINED
        ids = {old.id for old in in_thread if old.is_open or (takes_back and old.is_unfinished)}
        run = _close(run, ids, as_withdrawn=takes_back)
    return run


def _close(run: Run, ids: frozenset[str] | set[str], as_withdrawn: bool) -> Run:
    """Close these requests without a reply of their own."""
    items = [item for item in run.feedback.items if item.id in ids and item.is_unfinished]
    if as_withdrawn:
        run = withdraw(run, items)
    return update_feedback(run, *(replace(item, status=FeedbackStatus.NOTED) for item in items))
