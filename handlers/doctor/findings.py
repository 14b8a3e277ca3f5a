"""What one trial showed."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Literal

from guardrails.secrets import redact
from pipeline.errors import Blocked, Gone, Unavailable, UserError


@dataclass(frozen=True)
class Finding:
    check: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    fix: str = ""


Findings = AsyncIterator[Finding]


async def attempted(check: str, findings: Findings, fix: str = "") -> Findings:
    """An error ends this trial, and no other. A `UserError` brings its own fix."""
    try:
        async for finding in findings:
            yield finding
    except UserError as error:
        yield Finding(check, "failed", redact(str(error)))
    except (Blocked, Unavailable, Gone, OSError) as error:
        yield Finding(check, "failed", redact(str(error)), fix)
