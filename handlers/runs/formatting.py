"""Times, sums and audit events as a person would say them."""

from collections.abc import Iterable
from datetime import datetime

from pipeline.ports.store import AuditEntry

_UNITS = (("d", 86_400), ("h", 3600), ("min", 60))
_EVENTS = {
    "comprehended": "Read the spec and the repository",
    "gated": "Reviewed the spec",
    "implemented": "Made a change",
    "refused": "The guard refused the change",
    "verified": "Ran the checks",
    "recast": "Carried the change onto the new head",
    "diagnosed": "Triaged red checks",
    "triaged": "Triaged feedback",
    "restarted": "Reran checks",
    "reviewed": "Judged the criteria",
    "end": "Handed over",
}


def timeline(entries: Iterable[AuditEntry]) -> list[tuple[AuditEntry, bool]]:
    """Each entry, with whether it changed the run's state. Posts only repeat the entry before, and are left out."""
    told = [entry for entry in entries if entry.event != "posted"]
    return [
        (entry, index == 0 or entry.state is not told[index - 1].state)
        for index, entry in enumerate(told)
    ]


def event(entry: AuditEntry) -> str:
    return _EVENTS.get(entry.event, entry.event.capitalize())


def detail(entry: AuditEntry) -> str:
    if entry.before not in ("", entry.after):
        return f"`{entry.before[:7]}` → `{entry.after[:7]}` {entry.detail}".strip()
    return entry.detail


def duration(seconds: float) -> str:
    unit, size = next(((unit, size) for unit, size in _UNITS if seconds >= 2 * size), ("s", 1))
    return f"{seconds / size:.0f} {unit}"


def ago(then: float, now: float) -> str:
    return "just now" if now - then < 10 else f"{duration(now - then)} ago"


def moment(at: float, pattern: str = "%Y-%m-%d %H:%M:%S %Z") -> str:
    return datetime.fromtimestamp(at).astimezone().strftime(pattern)


def dollars(amount: float) -> str:
    return "<$0.01" if 0.00005 < amount < 0.005 else f"${max(amount, 0):,.2f}"
