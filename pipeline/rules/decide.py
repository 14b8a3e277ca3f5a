"""Choose the next action. The first rule that has something to say wins."""

from guardrails.budgets import Budget, spent_on_fixing, spent_overall
from pipeline.actions import (
    Action,
    ApplySuggestions,
    Comprehend,
    End,
    Implement,
    MergeBase,
    Push,
    RebaseCandidate,
    Reply,
    ReviewSpec,
    SelfVerify,
    Sleep,
    TriageFeedback,
    Verify,
)
from pipeline.facts import FeedbackStatus
from pipeline.messages import stops
from pipeline.rules import ci
from pipeline.rules.absorb import is_stale
from pipeline.run import Handoff, Run, State
from pipeline.snapshot import Snapshot


def decide(run: Run, pr: Snapshot, now: float) -> Action:
    if run.outbox:
        return Reply(run.outbox)
    if run.paused or run.closed:
        return Sleep(awaiting="`/frankie resume`" if run.paused else "")
    if now < run.not_before:
        return Sleep(run.not_before, run.awaiting)
    if run.state is not State.BUILDING:
        return (_listens(run, pr) and _new_feedback(run, pr, now)) or Sleep()
    action = next(filter(None, (rule(run, pr, now) for rule in _RULES)), End(State.READY))
    if isinstance(action, Sleep) and action.until:
        return Sleep(min(action.until, run.arming.deadline(pr.limits)), action.awaiting)
    return action


def _listens(run: Run, pr: Snapshot) -> bool:
    return (
        run.state in (State.READY, State.NEEDS_HUMAN)
        and bool(run.gate)
        and not run.deaf
        and not pr.declined
    )


def _may_work(run: Run, pr: Snapshot, now: float) -> Action | None:
    if pr.declined:
        return _hand_off(stops.declined(pr.declined))
    if budget := spent_overall(run.arming, run.steps, pr.limits, now):
        return _hand_off(stops.spent(budget, run, pr.limits))
    return Sleep(now + 2, "GitHub to show the push") if is_stale(run, pr, now) else None


def _spec(run: Run, pr: Snapshot, now: float) -> Action | None:
    if not run.comprehended:
        return Comprehend()
    if run.gate is None:
        return ReviewSpec()
    if run.gate.gaps:
        return ReviewSpec() if run.force else End(State.SPEC_INCOMPLETE)
    return None


def _someone_is_pushing(run: Run, pr: Snapshot, now: float) -> Action | None:
    until = run.head.since + pr.limits.person_quiet_seconds
    return (
        Sleep(until, "a quiet spell after someone else's push")
        if run.head.foreign and now < until
        else None
    )


def _new_feedback(run: Run, pr: Snapshot, now: float) -> Action | None:
    items = tuple(
        item for item in run.feedback(None) if not (item.by_bot and run.state is State.NEEDS_HUMAN)
    )
    if not items:
        return None
    if run.steps >= pr.limits.steps:
        return _hand_off(stops.spent(Budget.STEPS, run, pr.limits))
    if all(item.by_bot for item in items) and run.arming.bot_rounds >= pr.limits.bot_rounds:
        return _hand_off(stops.spent(Budget.BOT_ROUNDS, run, pr.limits))
    until = max(item.at for item in items) + pr.limits.feedback_quiet_seconds
    if now < until and not any(item.is_instruction for item in items):
        return Sleep(until, "the rest of the review")
    return TriageFeedback(items)


def _work_to_do(run: Run, pr: Snapshot, now: float) -> Action | None:
    if run.candidate and run.candidate.parent != pr.head:
        return RebaseCandidate(run.candidate)
    if not run.tasks and not run.feedback(FeedbackStatus.TO_FIX):
        return None
    if run.head.hands_off and run.tasks and not run.candidate:
        return _hand_off(stops.their_commit(run))
    exact = tuple(item for item in run.feedback(FeedbackStatus.TO_FIX) if item.exact)
    return _may_not_change(run, pr) or (ApplySuggestions(exact) if exact else Implement())


def _candidate(run: Run, pr: Snapshot, now: float) -> Action | None:
    if not run.candidate:
        return None
    if run.candidate.tree in run.arming.trees:
        return _hand_off(stops.spent(Budget.OSCILLATION, run, pr.limits))
    if not _verified(run, run.candidate.tree):
        return Verify()
    return _hand_off(stops.APPROVED) if _is_approved(run, pr) else Push(run.candidate)


def _conflict(run: Run, pr: Snapshot, now: float) -> Action | None:
    return (_may_not_change(run, pr) or MergeBase()) if pr.conflicting else None


def _head_verified(run: Run, pr: Snapshot, now: float) -> Action | None:
    return None if _verified(run, pr.head_tree) else Verify()


def _escalations(run: Run, pr: Snapshot, now: float) -> Action | None:
    items = run.feedback(FeedbackStatus.ESCALATED)
    return _hand_off(stops.escalated(items)) if items else None


def _receipt(run: Run, pr: Snapshot, now: float) -> Action | None:
    return None if run.head.receipt else SelfVerify()


def _verified(run: Run, tree: str) -> bool:
    return (
        run.verification is not None
        and run.verification.tree == tree
        and not run.verification.failures
    )


def _may_not_change(run: Run, pr: Snapshot) -> End | None:
    if budget := spent_on_fixing(run.arming, pr.limits):
        return _hand_off(stops.spent(budget, run, pr.limits))
    return _hand_off(stops.APPROVED) if _is_approved(run, pr) else None


def _is_approved(run: Run, pr: Snapshot) -> bool:
    return pr.approved_at > run.asked_at


def _hand_off(stop: Handoff) -> End:
    return End(State.NEEDS_HUMAN, stop)


_RULES = (
    _may_work,
    _spec,
    _someone_is_pushing,
    _new_feedback,
    ci.new_failures,
    _work_to_do,
    _candidate,
    _conflict,
    _head_verified,
    ci.known_failures,
    _escalations,
    ci.all_reported,
    ci.tests_ran,
    ci.bots_reviewed,
    ci.mergeable,
    _receipt,
)
