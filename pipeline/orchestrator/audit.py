"""The audit log's entry for each command and each action."""

from guardrails.trust import may_command
from pipeline import actions as did
from pipeline.ports.store import AuditEntry
from pipeline.run import Run
from pipeline.snapshot import Snapshot


def of_look(before: Run, after: Run, pr: Snapshot, now: float) -> tuple[AuditEntry, ...]:
    events = []
    if before.head.commit not in ("", after.head.commit):
        landed = before.candidate is not None and before.candidate.tree == after.head.tree
        events.append(("frankie", "pushed", "") if landed else ("someone", "head moved", ""))
    for request in pr.requests:
        if request.id not in before.handled:
            event = "command" if may_command(request.actor) else "command refused"
            detail = f"{request.command.verb}{' --force' * request.command.force} {request.command.text[:200]}"
            events.append((request.actor.login, event, detail.strip()))
    if after.closed and not before.closed:
        events.append(("someone", "merged" if after.merged else "closed", ""))
    if not events and after.state is not before.state:
        events.append(("github", "woken", ""))
    commits = (before.head.commit, after.head.commit)
    return tuple(
        AuditEntry(now, *event, after.state, *commits, after.round, "", 0) for event in events
    )


def of_outcome(
    before: Run, after: Run, outcome: did.Outcome, now: float, model: str, cost: float
) -> tuple[AuditEntry, ...]:
    if isinstance(outcome, did.Began | did.Planned | did.Sleep) and not cost:
        return ()
    event, commits = type(outcome).__name__.lower(), (before.head.commit, after.head.commit)
    detail = _detail(outcome, after)[:500]
    return (
        AuditEntry(
            now,
            "frankie",
            event,
            detail,
            after.state,
            *commits,
            after.round,
            model if cost else "",
            cost,
        ),
    )


def _detail(outcome: did.Outcome, run: Run) -> str:
    match outcome:
        case did.End():
            return f"{run.stop.why}: {run.stop.text}" if run.stop else ""
        case did.SpecReviewed(gate):
            return f"{len(gate.criteria)} criteria, {len(gate.gaps)} gaps"
        case did.Implemented():
            return outcome.hand_off or outcome.summary
        case did.GuardRefused(findings):
            return "; ".join(f"{found.id} {found.reason}" for found in findings)
        case did.Verified(verification):
            return "; ".join(f"{check.command}: {check.status}" for check in verification.checks)
        case did.Diagnosed(_, diagnoses):
            return "; ".join(f"{found.name}: {found.blame}" for found in diagnoses)
        case did.Triaged(items):
            return "; ".join(f"{item.id}: {item.fate}" for item in items)
        case did.Reviewed(receipt):
            return f"{sum(item.met for item in receipt.evidence)} of {len(receipt.evidence)} criteria met"
        case did.Restarted(ids) | did.Posted(ids):
            return ", ".join(sorted(ids))
        case did.Delayed(text) | did.Crashed(text):
            return text
    return ""
