"""The moves that change several parts of a run at once. `absorb` and `record` both make them."""

from dataclasses import replace

from pipeline.facts import Feedback, FeedbackStatus, Task
from pipeline.messages import notices
from pipeline.messages.side_requests import remembered
from pipeline.run import Handoff, HandoffReason, Post, Run, State
from pipeline.run.side_requests import SideRequest
from pipeline.text.commands import Verb


def renew(run: Run, now: float) -> Run:
    """Go back to work with fresh budgets, as a person has acted."""
    feedback = run.feedback
    if run.lifecycle.stopped_for(HandoffReason.ESCALATED):
        # They have been told, so going on is their decision.
        feedback = feedback.moved(FeedbackStatus.ESCALATED, FeedbackStatus.ANSWERED)
    run = wake(run, now)
    return replace(
        run,
        feedback=feedback,
        budget=run.budget.renewed(now),
        work=replace(run.work, findings=()),
        backoff=replace(run.backoff, crashes=0),
        head=replace(run.head, hands_off=False),
    )


def wake(run: Run, now: float) -> Run:
    """Go back to work on the budgets that are left."""
    if run.state is State.BUILDING:
        return run
    run = skip_time(run, now - run.lifecycle.since)
    return replace(run, lifecycle=run.lifecycle.woken(now), head=replace(run.head, news_at=now))


def skip_time(run: Run, seconds: float) -> Run:
    """Keep `seconds` from counting against the run's hours."""
    return replace(run, budget=run.budget.skipping(seconds))


def end(run: Run, state: State, handoff: Handoff | None, now: float) -> Run:
    """Stop in `state`, and tell the requester unless that is no news to them."""
    lifecycle = run.lifecycle.ended(state, handoff, now)
    # Once the cap is raised, the worker that ran out of dollars goes on where it was.
    resumes_worker = lifecycle.stopped_for(HandoffReason.DOLLARS)
    work = run.work if resumes_worker else run.work.with_fresh_workers()
    ended = replace(run, lifecycle=lifecycle, work=work, backoff=run.backoff.not_waiting())

    is_repeat = state is run.state and handoff == run.lifecycle.handoff
    if state is State.CANCELLED or is_repeat:
        return ended
    return say(ended, Post(f"end-{lifecycle.endings}", notices.ended(ended)))


def say(run: Run, post: Post) -> Run:
    return replace(run, outbox=run.outbox.with_post(post))


def land(run: Run, commit: str, now: float) -> Run:
    """Make the candidate the head, and reply to the feedback that it fixes."""
    candidate = run.work.candidate
    if not candidate:
        return run
    for item in run.feedback.fixing:
        run = close_feedback(run, replace(item, status=FeedbackStatus.FIXED), commit)
    return replace(
        run,
        head=run.head.followed_by(commit, candidate.tree, now),
        work=run.work.after_push(commit),
        budget=run.budget.after_push(replaced_tree=run.head.tree),
    )


def drop_candidate(run: Run) -> Run:
    """Give up the unpushed change. What the spec and the reviewers asked for is owed again."""
    feedback = run.feedback.moved(FeedbackStatus.FIXING, FeedbackStatus.TO_FIX)
    return replace(run, work=run.work.without_candidate(), feedback=feedback)


def send_back(run: Run, tasks: list[Task]) -> Run:
    """Give the builder another round before the push, which uses up one local retry."""
    return replace(run, work=run.work.with_tasks(tasks), budget=run.budget.after_local_retry())


def update_feedback(run: Run, *items: Feedback) -> Run:
    return replace(run, feedback=run.feedback.updated(items))


def close_feedback(run: Run, item: Feedback, commit: str = "") -> Run:
    """Store the final status of `item` without its text, and queue its one reply."""
    run = update_feedback(run, replace(item, text=""))
    if item.status is FeedbackStatus.NOTED:
        return run
    reply = notices.reply(item, commit)
    if item.lesson and item.status in (FeedbackStatus.FIXED, FeedbackStatus.ANSWERED):
        reply += f"\n\n{remembered(item.lesson)}"
        run = _queue_lesson(run, item)
    # An escalated item can come back and be fixed, and that second reply needs an id of its own.
    kind = "escalated" if item.status is FeedbackStatus.ESCALATED else "re"
    resolve = item.bots_thread and item.status is FeedbackStatus.FIXED
    return say(run, Post(f"{kind}-{item.id}", reply, item.thread, resolve))


def _queue_lesson(run: Run, item: Feedback) -> Run:
    request = SideRequest(
        item.id, Verb.REMEMBER, item.author, "", item.thread, item.lesson, is_announced=True
    )
    return replace(run, side_requests=(*run.side_requests, request))
