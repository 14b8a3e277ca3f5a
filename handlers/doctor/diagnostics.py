"""What one trial showed."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Literal

from guardrails.secrets import redact
from pipeline.errors import Blocked, Gone, Unavailable, UserError


@dataclass(frozen=True)
class Diagnostic:
    check: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    fix: str = ""


Diagnostics = AsyncIterator[Diagnostic]


async def attempted(check: str, findings: Diagnostics, fix: str = "") -> Diagnostics:
    """What a trial finds, and then its error if it has one. A `UserError` brings its own fix."""
    try:
        async for finding in findings:
            yield finding
    except UserError as error:
        yield Diagnostic(check, "failed", redact(str(error)))
    except (Blocked, Unavailable, Gone, OSError) as error:
        yield Diagnostic(check, "failed", redact(str(error)), fix)
