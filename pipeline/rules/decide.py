"""Choose the next action. The first rule in `_RULES` that returns one wins."""

from guardrails.budgets import Budget, spent_on_fixing, spent_overall
from pipeline.actions import (
    Action,
    ApplySuggestions,
    Comprehend,
    Describe,
    End,
    Forward,
    Implement,
    MergeBase,
    OpenPullRequest,
    Push,
    RebaseCandidate,
    Reply,
    ReviewSpec,
    SelfVerify,
    Serve,
    Sleep,
    TriageFeedback,
    Verify,
)
from pipeline.messages import stops
from pipeline.rules import ci, examination, waivers
from pipeline.rules.pushes import shows_old_head
from pipeline.run import Handoff, Run, State
from pipeline.run.feedback import batch
from pipeline.snapshot import Snapshot

LONGEST_QUIET_WAIT = 4  # In quiet periods, from the oldest comment that is waiting.
TRIAGES_BEFORE_WORK = 2


def decide(run: Run, pr: Snapshot, now: float) -> Action:
    if run.outbox.posts:
        return Reply(run.outbox.posts)
    if run.opened and run.opened.to_forward and now >= run.backoff.not_before:
        return Forward(run.opened.number, run.opened.to_forward)
    action = _next_for_the_build(run, pr, now)
    # A side request never holds the build up: the step also serves one beside any long action.
    if isinstance(action, Sleep) and run.side_requests:
        return _serve_or_wait(action, run, now)
    return action


def _serve_or_wait(sleep: Sleep, run: Run, now: float) -> Action:
    request = run.side_requests[0]
    due_at = max(request.not_before, run.backoff.not_before)
    if now >= due_at:
        return Serve(request)
    return Sleep(min(sleep.until or due_at, due_at), sleep.awaiting)


def _next_for_the_build(run: Run, pr: Snapshot, now: float) -> Action:
    if run.lifecycle.paused:
        return Sleep(awaiting="`/frankie resume`")
    if run.lifecycle.closed:
        return Sleep()
    if now < run.backoff.not_before:
        return Sleep(run.backoff.not_before, run.backoff.awaiting)
    if run.state is not State.BUILDING:
        return _after_the_end(run, pr, now)

    action = _first_rule_that_applies(run, pr, now)
    if isinstance(action, Sleep) and _feedback_gives_way(run):  # There is no work to give way to.
        action = _new_feedback(run, pr, now) or action
    if isinstance(action, Sleep) and action.until:
        return Sleep(min(action.until, run.budget.deadline(pr.limits)), action.awaiting)
    return action


def _first_rule_that_applies(run: Run, pr: Snapshot, now: float) -> Action:
    if pr.is_issue:
        return _may_work(run, pr, now) or _spec(run, pr, now) or OpenPullRequest()
    for rule in _RULES:
        action = rule(run, pr, now)
        if action:
            return action
    return End(State.READY)


def _after_the_end(run: Run, pr: Snapshot, now: float) -> Action:
    """A run that has ended does nothing but read new feedback, which may set it going again."""
    lifecycle = run.lifecycle
    if lifecycle.needs_restart or lifecycle.ignores_feedback or pr.declined or not run.spec.review:
        return Sleep()
    if pr.is_issue:
        return Sleep()
    return _new_feedback(run, pr, now) or Sleep()


def _may_work(run: Run, pr: Snapshot, now: float) -> Action | None:
    if pr.declined:
        return _hand_off(stops.declined(pr.declined))
    budget = spent_overall(run.budget, run.lifecycle.steps, pr.limits, now)
    if budget:
        return _out_of(budget, run, pr)
    if shows_old_head(run, pr, now):
        return Sleep(now + 2, "GitHub to show the push")
    return None


def _spec(run: Run, pr: Snapshot, now: float) -> Action | None:
    if not run.spec.comprehended:
        return Comprehend()
    if run.spec.review is None:
        return ReviewSpec()
    if run.spec.review.gaps:
        return ReviewSpec() if run.orders.force else End(State.SPEC_INCOMPLETE)
    return None


def _someone_is_pushing(run: Run, pr: Snapshot, now: float) -> Action | None:
    until = run.head.since + pr.limits.person_quiet_seconds
    if run.head.foreign and now < until:
        return Sleep(until, "a quiet spell after someone else's push")
    return None


def _feedback_before_work(run: Run, pr: Snapshot, now: float) -> Action | None:
    return None if _feedback_gives_way(run) else _new_feedback(run, pr, now)


def _feedback_gives_way(run: Run) -> bool:
    """Whether comments come so steadily that reading them all first would starve the work."""
    if any(item.is_instruction for item in run.feedback.untriaged):
        return False
    return run.feedback.triages_in_a_row >= TRIAGES_BEFORE_WORK


def _new_feedback(run: Run, pr: Snapshot, now: float) -> Action | None:
    items = run.feedback.untriaged
    if run.state is State.NEEDS_HUMAN:  # It waits for a person, so bots wait too.
        items = tuple(item for item in items if not item.by_bot)
    if not items:
        return None
    if run.lifecycle.steps >= pr.limits.steps:
        return _out_of(Budget.STEPS, run, pr)
    if all(item.by_bot for item in items) and run.budget.bot_rounds >= pr.limits.bot_rounds:
        return _out_of(Budget.BOT_ROUNDS, run, pr)
    quiet = pr.limits.feedback_quiet_seconds
    times = [item.at for item in items]
    until = min(max(times) + quiet, min(times) + LONGEST_QUIET_WAIT * quiet)
    if now < until and not any(item.is_instruction for item in items):
        return Sleep(until, "the rest of the review")
    return TriageFeedback(batch(items))


def _work_to_do(run: Run, pr: Snapshot, now: float) -> Action | None:
    candidate = run.work.candidate
    if candidate and candidate.parent != pr.head:
        return RebaseCandidate(candidate)
    if not run.has_work_to_do:
        return None
    if run.head.hands_off and run.work.tasks and not candidate:
        return _hand_off(stops.their_commit(run))
    refusal = _may_not_change(run, pr)
    if refusal:
        return refusal
    suggestions = tuple(item for item in run.feedback.to_fix if item.exact)
    return ApplySuggestions(suggestions) if suggestions else Implement()


def _unpushed_change(run: Run, pr: Snapshot, now: float) -> Action | None:
    candidate = run.work.candidate
    if not candidate:
        return None
    if candidate.tree in run.budget.trees:
        return _out_of(Budget.OSCILLATION, run, pr)
    if not _is_verified(run, candidate.tree):
        return Verify()
    unexamined = examination.examine(run, pr, candidate.tree)
    if unexamined:
        return unexamined
    if _is_approved(run, pr):
        return _hand_off(stops.APPROVED)
    if run.orders.unclear_cancel:
        return Sleep(awaiting="an answer: stop with `/frankie_cancel`, or go on with `/frankie`")
    return Push(candidate)


def _conflict(run: Run, pr: Snapshot, now: float) -> Action | None:
    if not pr.conflicting:
        return None
    return _may_not_change(run, pr) or MergeBase()


def _head_verified(run: Run, pr: Snapshot, now: float) -> Action | None:
    return None if _is_verified(run, pr.head_tree) else Verify()


def _escalations(run: Run, pr: Snapshot, now: float) -> Action | None:
    items = run.feedback.escalated
    return _hand_off(stops.escalated(items)) if items else None


def _receipt(run: Run, pr: Snapshot, now: float) -> Action | None:
    return None if run.head.receipt else SelfVerify()


def _description(run: Run, pr: Snapshot, now: float) -> Action | None:
    return Describe() if pr.takes_description and not run.head.described else None


def _is_verified(run: Run, tree: str) -> bool:
    verification = run.verification
    return verification is not None and verification.tree == tree and not verification.failures


def _may_not_change(run: Run, pr: Snapshot) -> End | None:
    """The hand-off to make in place of another commit, if there is a reason for one."""
    budget = spent_on_fixing(run.budget, pr.limits)
    if budget:
        return _out_of(budget, run, pr)
    return _hand_off(stops.APPROVED) if _is_approved(run, pr) else None


def _is_approved(run: Run, pr: Snapshot) -> bool:
    """Whether someone has approved the pull request since Frankie was last asked to work on it."""
    return pr.approved_at > run.orders.asked_at


def _out_of(budget: Budget, run: Run, pr: Snapshot) -> End:
    return _hand_off(stops.spent(budget, run, pr.limits))


def _hand_off(handoff: Handoff) -> End:
    return End(State.NEEDS_HUMAN, handoff)


_RULES = (
    _may_work,
    waivers.everything_read,  # Early, so that nothing is spent on a spec with a hole in it.
    _spec,
    _someone_is_pushing,
    _feedback_before_work,
    ci.new_failures,
    examination.disputes,
    _work_to_do,
    _unpushed_change,
    _conflict,
    _head_verified,
    examination.head_examined,
    ci.known_failures,
    _escalations,
    _receipt,  # Before the waits, so that the review runs while CI does.
    _description,  # Before them too, as an edit can start a check.
    ci.all_reported,
    ci.tests_ran,
    ci.bots_reviewed,
    ci.mergeable,
)
