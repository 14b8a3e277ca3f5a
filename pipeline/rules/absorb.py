"""Take in what has happened on the pull request since the last look."""

from dataclasses import replace

from pipeline.messages import notices
from pipeline.rules import (
    ci,
    ci_news,
    commands,
    feedback,
    issues,
    pushes,
    reviews,
    waivers,
    withdrawals,
)
from pipeline.rules.transitions import end, wake
from pipeline.run import HandoffReason, Run, State
from pipeline.snapshot import Snapshot
from pipeline.text.spec_text import is_edited

SETTLING_SECONDS = 5  # GitHub's times are whole seconds, and two clocks can differ.


def absorb(run: Run, pr: Snapshot, now: float) -> Run:
    """Put the run through each step that applies, in order."""
    steps = [_note_fingerprint, _note_open_or_closed]
    if not pr.is_issue and not pushes.shows_old_head(run, pr, now):
        steps += _ABOUT_THE_HEAD
    if not pr.open:
        steps += _ONCE_CLOSED
    else:
        steps += _ON_AN_ISSUE if pr.is_issue else _WHILE_OPEN
    for step in steps:
        run = step(run, pr, now)
    return run


def overtakes(before: Run, after: Run) -> bool:
    """Whether work that began on `before` must stop.

    A new head need not stop it, as facts name their commit.
    """
    return _standing_orders(before) != _standing_orders(after)


def _standing_orders(run: Run) -> tuple[object, ...]:
    instructions = sum(item.is_instruction for item in run.feedback.items)
    return (
        run.state,
        run.lifecycle.paused,
        run.lifecycle.closed,
        run.orders.asked_at,
        run.orders.force,
        run.orders.skills,
        instructions,
        run.base_branch,
    )


def _note_fingerprint(run: Run, pr: Snapshot, now: float) -> Run:
    """Keep the fingerprint, or an empty one if news could come without changing it.

    That is so for a change in the same second, and for a rerun that fails again. An empty one
    matches nothing, so the next sweep wakes the run.
    """
    just_changed = now - pr.updated_at <= SETTLING_SECONDS
    awaits_rerun = any(check.id in run.head.rerunning for check in pr.checks)
    return replace(run, fingerprint="" if just_changed or awaits_rerun else pr.mark)


def _note_open_or_closed(run: Run, pr: Snapshot, now: float) -> Run:
    return replace(run, lifecycle=replace(run.lifecycle, closed=not pr.open, merged=pr.merged))


def _cancel_if_building(run: Run, pr: Snapshot, now: float) -> Run:
    return end(run, State.CANCELLED, None, now) if run.state is State.BUILDING else run


def _note_spec_edits(run: Run, pr: Snapshot, now: float) -> Run:
    """Keep the receipt's notes current on which parts of the spec were edited after the build."""
    receipt = run.head.receipt
    if not receipt:
        return run
    unverified = list(receipt.unverified)
    for document in pr.documents:
        note = notices.spec_edited(document.name)
        if note in unverified:
            unverified.remove(note)
        if is_edited(run.spec.frozen, document.name, document.text):
            unverified.append(note)
    receipt = replace(receipt, unverified=tuple(unverified))
    return replace(run, head=replace(run.head, receipt=receipt))


def _wake_if_ready_is_in_doubt(run: Run, pr: Snapshot, now: float) -> Run:
    if run.state is not State.READY:
        return run
    cannot_answer = pr.declined and run.feedback.untriaged
    if pr.conflicting or ci.is_red(run, pr) or not run.head.receipt or cannot_answer:
        return wake(run, now)
    return run


def _wake_if_escalations_are_settled(run: Run, pr: Snapshot, now: float) -> Run:
    if run.lifecycle.stopped_for(HandoffReason.ESCALATED) and not run.feedback.escalated:
        return wake(run, now)
    return run


_ABOUT_THE_HEAD = (
    pushes.follow_head,  # First, as a new head voids what the others record.
    pushes.follow_base,
    ci_news.follow_checks,
    ci_news.note_one_offs,
)
_WHILE_OPEN = (
    commands.obey_new_commands,  # Before feedback, so that a command is not also taken for that.
    feedback.gather,
    _note_spec_edits,
    withdrawals.undo_withdrawn_work,  # After feedback, which tells what is withdrawn.
    _wake_if_ready_is_in_doubt,
    waivers.follow_unread,
    _wake_if_escalations_are_settled,
    reviews.note_ci,  # Last, as it leaves the receipt of a run that has ended alone.
)
_ON_AN_ISSUE = (
    issues.divert_commands,
    commands.obey_new_commands,
)
_ONCE_CLOSED = (
    commands.skip_new_commands,
    _cancel_if_building,
)
