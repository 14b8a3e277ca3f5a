"""The audit log's entry for each command and each action."""

from collections.abc import Iterator

from guardrails.trust import may_command
from pipeline import actions
from pipeline.ports.store import AuditEntry
from pipeline.run import Run
from pipeline.snapshot import Request, Snapshot

# An event is named after its outcome's type, but for these. Stored logs and scripts have the names.
_EVENT_NAMES: dict[type, str] = {
    actions.SpecReviewed: "gated",
    actions.GuardRefused: "refused",
    actions.CandidateUpdated: "recast",
}
# These are logged only to carry a cost that no entry has yet.
_ROUTINE = (actions.Began, actions.Planned, actions.Sleep)
_UNLOGGED = (
    actions.Fetching,
    actions.Queued,
    actions.Dequeued,
    actions.Shown,
    actions.GitHubUnavailable,
    actions.GitHubRefused,
    actions.Vanished,
)


def has_foreign_push(run: Run, pr: Snapshot) -> bool:
    """Whether the head has moved since the last look, to something other than Frankie's change."""
    if run.head.commit in ("", pr.head):
        return False
    candidate = run.work.candidate
    return candidate is None or candidate.tree != pr.head_tree


def of_look(
    before: Run, after: Run, pr: Snapshot, now: float, pusher: str = ""
) -> tuple[AuditEntry, ...]:
    events = list(_events_of_look(before, after, pr, pusher))
    if not events and after.state is not before.state:
        events.append(("github", "woken", ""))
    return tuple(_entry(before, after, now, *event) for event in events)


def of_outcome(
    before: Run, after: Run, outcome: actions.Outcome, now: float, model: str, cost: float
) -> tuple[AuditEntry, ...]:
    if isinstance(outcome, _UNLOGGED) or (isinstance(outcome, _ROUTINE) and not cost):
        return ()
    event = _EVENT_NAMES.get(type(outcome), type(outcome).__name__.lower())
    detail = _detail(outcome, after)[:500]
    return (_entry(before, after, now, "frankie", event, detail, model if cost else "", cost),)


def _entry(
    before: Run,
    after: Run,
    now: float,
    actor: str,
    event: str,
    detail: str,
    model: str = "",
    cost: float = 0,
) -> AuditEntry:
    return AuditEntry(
        at=now,
        actor=actor,
        event=event,
        detail=detail,
        state=after.state,
        before=before.head.commit,
        after=after.head.commit,
        round=after.work.round,
        model=model,
        cost=cost,
    )


def _events_of_look(
    before: Run, after: Run, pr: Snapshot, pusher: str
) -> Iterator[tuple[str, str, str]]:
    """Who did what, and any detail."""
    if before.head.commit not in ("", after.head.commit):
        if has_foreign_push(before, pr):
            yield pusher or "someone", "head moved", ""
        else:
            yield "frankie", "pushed", ""
    for request in pr.requests:
        if request.id not in before.orders.handled:
            event = "command" if may_command(request.actor) else "command refused"
            yield request.actor.login, event, _as_typed(request)
    if after.lifecycle.closed and not before.lifecycle.closed:
        yield "someone", "merged" if after.lifecycle.merged else "closed", ""


def _as_typed(request: Request) -> str:
    command = request.command
    flag = " --force" if command.force else ""
    return f"{command.verb}{flag} {command.text[:200]}".strip()


def _detail(outcome: actions.Outcome, run: Run) -> str:
    match outcome:
        case actions.End():
            handoff = run.lifecycle.handoff
            return f"{handoff.why}: {handoff.text}" if handoff else ""
        case actions.SpecReviewed(review):
            return f"{len(review.criteria)} criteria, {len(review.gaps)} gaps"
        case actions.Implemented():
            return outcome.hand_off or outcome.summary
        case actions.GuardRefused(findings):
            return "; ".join(f"{finding.id} {finding.reason}" for finding in findings)
        case actions.Verified(verification):
            return "; ".join(f"{check.command}: {check.status}" for check in verification.checks)
        case actions.ExamWritten(exam, purpose):
            return f"{purpose}: {exam.failure or 'done'}"
        case actions.Examined(result):
            return result.unknown or f"{len(result.passed)} passed, {len(result.failed)} failed"
        case actions.Ruled(rulings):
            return "; ".join(
                f"{one.test}: {'dropped' if one.dropped else 'stands'}" for one in rulings
            )
        case actions.Diagnosed(_, diagnoses):
            return "; ".join(f"{diagnosis.name}: {diagnosis.blame}" for diagnosis in diagnoses)
        case actions.Triaged(items):
            return "; ".join(f"{item.id}: {item.status}" for item in items)
        case actions.Reviewed(receipt):
            met = sum(evidence.met for evidence in receipt.evidence)
            return f"{met} of {len(receipt.evidence)} criteria met"
        case actions.Restarted(ids) | actions.Posted(ids):
            return ", ".join(sorted(ids))
        case actions.Served(id):
            return id
        case actions.Delayed(text) | actions.Crashed(text) | actions.ServeFailed(_, text):
            return text
    return ""
