"""Record what a triage has decided about feedback."""

from dataclasses import replace

from pipeline.actions import Triaged
from pipeline.facts import Feedback, FeedbackStatus
from pipeline.rules.transitions import close_feedback, renew, update_feedback, wake
from pipeline.run import Run, State


def record_triage(outcome: Triaged, run: Run, now: float) -> Run:
    waiting = {(item.id, item.wording) for item in run.feedback.untriaged}
    items = [item for item in outcome.items if (item.id, item.wording) in waiting]
    if any(_is_request(item) and item not in items for item in outcome.items):
        # It was edited or deleted meanwhile, and the amendments may be its own: read all again.
        return run

    run = _count_against_budgets(run, items, now)
    run = _supersede(run, items)
    for item in items:
        if item.status is FeedbackStatus.TO_FIX:
            run = update_feedback(run, item)
        else:
            run = close_feedback(run, item)
    if run.state is State.READY and any(item.is_open for item in items):
        run = wake(run, now)
    return _amend_criteria(run, outcome)


def _is_request(item: Feedback) -> bool:
    """Whether a person asks for a change, which will be made."""
    return item.status is FeedbackStatus.TO_FIX and not item.by_bot


def _count_against_budgets(run: Run, items: list[Feedback], now: float) -> Run:
    """A person's request renews the budgets, and a bot's uses them up."""
    requests = [item for item in items if _is_request(item)]
    if requests:
        if all(item.thread for item in requests):
            # Renewing dismisses every escalation. A request in a thread settles only that thread's.
            run = replace(run, lifecycle=replace(run.lifecycle, handoff=None))
        return renew(run, now)
    if any(item.by_bot and item.status is not FeedbackStatus.NOTED for item in items):
        return replace(run, budget=run.budget.after_bot_round())
    return run


def _supersede(run: Run, items: list[Feedback]) -> Run:
    """Drop what is open in a thread where a person has since decided. Thanks decide nothing."""
    indecisive = (FeedbackStatus.ANSWERED, FeedbackStatus.NOTED)
    decisive = [item for item in items if not item.by_bot and item.status not in indecisive]
    threads = {item.thread for item in decisive if item.thread}
    superseded = [old for old in run.feedback.items if old.is_open and old.thread in threads]
    return update_feedback(run, *(replace(old, status=FeedbackStatus.NOTED) for old in superseded))


def _amend_criteria(run: Run, outcome: Triaged) -> Run:
    review = run.spec.review
    if not review:
        return run
    if outcome.criteria != review.criteria:
        run = replace(run, head=run.head.without_receipt())
    tests = review.tests_to_change | outcome.tests_to_change
    review = replace(review, criteria=outcome.criteria, tests_to_change=tests)
    return replace(run, spec=replace(run.spec, review=review))
