"""The moves that both `absorb` and `record` make."""

from collections.abc import Callable
from dataclasses import replace

from guardrails.budgets import BudgetWindow
from pipeline.facts import Cause, Feedback, FeedbackStatus
from pipeline.messages import notices
from pipeline.run import Handoff, HandoffReason, Head, Post, Run, State


def arm(run: Run, now: float) -> Run:
    """A person's event: back to work, with fresh budgets."""
    if (
        run.stop and run.stop.why is HandoffReason.ESCALATED
    ):  # They have been told, so going on is their decision.
        run = change_fate(
            run, FeedbackStatus.ESCALATED, lambda item: replace(item, fate=FeedbackStatus.ANSWERED)
        )
    run = wake(run, now)
    arming = BudgetWindow(run.arming.number + 1, began=now)
    return replace(
        run, arming=arming, findings=(), crashes=0, head=replace(run.head, hands_off=False)
    )


def wake(run: Run, now: float) -> Run:
    """Back to work on the budgets that are left."""
    if run.state is State.BUILDING:
        return run
    run = replace(skip_time(run, now - run.since), head=replace(run.head, news_at=now))
    return replace(run, state=State.BUILDING, since=now, stop=None, deaf=False)


def skip_time(run: Run, seconds: float) -> Run:
    return replace(run, arming=replace(run.arming, began=run.arming.began + seconds))


def end(run: Run, state: State, stop: Handoff | None, now: float) -> Run:
    resumes_worker = stop is not None and stop.why is HandoffReason.DOLLARS
    ended = replace(
        run,
        state=state,
        since=now,
        stop=stop,
        deaf=run.state is state is State.NEEDS_HUMAN,
        awaiting="",
        not_before=0,
        ends=run.ends + 1,
        generation=run.generation if resumes_worker else run.generation + 1,
    )
    if state is State.CANCELLED or (state, stop) == (run.state, run.stop):
        return ended
    return say(ended, Post(f"end-{ended.ends}", notices.ended(ended)))


def say(run: Run, *posts: Post) -> Run:
    return replace(run, outbox=(*run.outbox, *posts))


def next_head(run: Run, commit: str, tree: str, now: float) -> Head:
    old = run.head
    return Head(
        commit, tree, since=now, previous=old.commit, expected=old.seen or old.expected, news_at=now
    )


def land(run: Run, commit: str, now: float) -> Run:
    """The candidate is now the head."""
    if not (candidate := run.candidate):
        return run
    arming = replace(
        run.arming,
        pushes=run.arming.pushes + 1,
        local_retries=0,
        trees=(*run.arming.trees, run.head.tree),
    )
    for item in run.feedback(FeedbackStatus.FIXING):
        run = close(run, replace(item, fate=FeedbackStatus.FIXED), commit)
    return replace(
        run,
        head=next_head(run, commit, candidate.tree, now),
        origin=commit if candidate.merging else run.origin,
        candidate=None,
        findings=(),
        arming=arming,
    )


def drop_candidate(run: Run) -> Run:
    """Give up the unpushed change. What the spec and the reviewers asked for is owed again."""
    owed = [
        task
        for task in (*(run.candidate.tasks if run.candidate else ()), *run.tasks)
        if task.cause is Cause.SPEC
    ]
    run = change_fate(
        run, FeedbackStatus.FIXING, lambda item: replace(item, fate=FeedbackStatus.TO_FIX)
    )
    return replace(
        run, candidate=None, tasks=tuple(dict.fromkeys(owed)), generation=run.generation + 1
    )


def enter(run: Run, item: Feedback) -> Run:
    return replace(run, ledger=tuple(item if old.id == item.id else old for old in run.ledger))


def close(run: Run, item: Feedback, commit: str = "") -> Run:
    """Give a piece of feedback its last word, and its one reply."""
    if item.fate is not FeedbackStatus.NOTED:
        resolve = item.bots_thread and item.fate is FeedbackStatus.FIXED
        kind = (
            "escalated" if item.fate is FeedbackStatus.ESCALATED else "re"
        )  # An escalated item can come back, and be fixed.
        run = say(run, Post(f"{kind}-{item.id}", notices.reply(item, commit), item.thread, resolve))
    return enter(run, replace(item, text=""))


def change_fate(run: Run, fate: FeedbackStatus, change: Callable[[Feedback], Feedback]) -> Run:
    return replace(
        run, ledger=tuple(change(item) if item.fate is fate else item for item in run.ledger)
    )
