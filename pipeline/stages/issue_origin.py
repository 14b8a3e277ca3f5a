"""What the run of an issue leaves for the run of its pull request."""

from dataclasses import dataclass

import msgspec

from pipeline.facts import Lesson, SpecReview
from pipeline.stages.context import Context

DAYS_KEPT = 365


@dataclass(frozen=True)
class IssueOrigin:
    name: str  # The issue's, among the spec's sources.
    text: str  # As the writer who asked for the build saw it.
    spec: str  # What the pull request's spec comes to if nobody adds to it.
    review: SpecReview
    lessons: tuple[Lesson, ...]


async def keep_origin(context: Context, number: int, origin: IssueOrigin) -> None:
    await context.put_shared(f"issue-origin/{number}", msgspec.json.encode(origin), DAYS_KEPT)


async def read_origin(context: Context) -> IssueOrigin | None:
    """None unless Frankie opened the pull request."""
    if not context.snapshot.opened_by_frankie:
        return None
    stored = await context.get_shared(f"issue-origin/{context.claim.lease.key.number}")
    return msgspec.json.decode(stored, type=IssueOrigin) if stored else None
