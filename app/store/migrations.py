"""Read a stored run of any format. An old one is converted as it is read, and saved anew later."""

from typing import Any

import msgspec

from app.store import FORMAT
from pipeline.errors import UserError
from pipeline.run import Run

# Format 1 kept a run's fields side by side. For each part of format 2, its fields as `old: new`.
_PARTS = {
    "lifecycle": {
        "state": "state",
        "since": "since",
        "paused": "paused",
        "closed": "closed",
        "merged": "merged",
        "stop": "handoff",
        "deaf": "ignores_feedback",
        "stage": "stage",
        "steps": "steps",
        "ends": "endings",
    },
    "backoff": {
        "awaiting": "awaiting",
        "not_before": "not_before",
        "limited_until": "limited_until",
        "refused_at": "refused_at",
        "outages": "outages",
        "crashes": "crashes",
    },
    "orders": {
        "requester": "requester",
        "asked_at": "asked_at",
        "ordered_at": "ordered_at",
        "force": "force",
        "handled": "handled",
        "dollar_cap": "dollar_cap",
        "allowed": "allowed",
        "skills": "skills",
    },
    "spec": {"comprehended": "comprehended", "spec": "frozen", "gate": "review"},
    "one_offs": {"one_off_workflows": "workflows", "one_off_checks": "checks"},
    "work": {
        "round": "round",
        "generation": "generation",
        "origin": "origin",
        "tasks": "tasks",
        "notes": "notes",
        "plan": "plan",
        "candidate": "candidate",
        "findings": "findings",
    },
    "feedback": {"ledger": "items"},
    "outbox": {"outbox": "posts", "followers": "followers"},
}
_RENAMED = {"arming": "budget", "mark": "fingerprint"}


def refuse_newer_format(found: int, store: str) -> None:
    if found > FORMAT:
        raise UserError(
            f"{store} has format {found}, and this Frankie reads up to {FORMAT}. Upgrade Frankie."
        )


def decode_run(stored: bytes) -> Run:
    fields = msgspec.json.decode(stored)
    if "state" in fields:  # Only format 1 has that at the top.
        fields = from_format_1(fields)
    return msgspec.convert(fields, Run)


def from_format_1(old: dict[str, Any]) -> dict[str, Any]:
    """The fields of a format 1 run, arranged as in format 2."""
    rest = dict(old)
    rest["ledger"] = [_renamed(item, {"fate": "status"}) for item in old["ledger"]]
    parts = {}
    for part, names in _PARTS.items():
        parts[part] = {new: rest.pop(name) for name, new in names.items() if name in rest}
    return parts | _renamed(rest, _RENAMED)


def _renamed(fields: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    return {names.get(name, name): value for name, value in fields.items()}
