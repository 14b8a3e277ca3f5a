"""A run in one line: what it is about, and what it is waiting for."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass

from handlers.runs.catalog import Listing
from pipeline.ports.store import Row
from pipeline.run import Run, State

AT_ONCE = 50  # Runs being read.
STALLED_SECONDS = 3600


@dataclass(frozen=True)
class Summary:
    listing: Listing
    run: Run
    title: str
    waiting: str  # Plain text, with `code spans`.


async def summarise(listings: Sequence[Listing], now: float) -> list[Summary]:
    async def one(listing: Listing) -> Summary:
        run = await listing.source.store.run(listing.key) or Run()
        return Summary(listing, run, title(run), waiting(listing.row, run, now))

    batches = (listings[start : start + AT_ONCE] for start in range(0, len(listings), AT_ONCE))
    return [summary for batch in batches for summary in await asyncio.gather(*map(one, batch))]


def title(run: Run) -> str:
    """The spec's first line, after the heading that names its source. Of a pull request, that is the title."""
    return (
        _first_line(run.spec.frozen.text.partition("\n")[2].lstrip("#\n "))
        if run.spec.frozen
        else ""
    )


def waiting(row: Row, run: Run, now: float) -> str:
    if run.lifecycle.closed:
        return "Merged" if run.lifecycle.merged else "Closed without merging"
    if row.due_at is not None and max(row.due_at, row.updated_at) < now - STALLED_SECONDS:
        return "Waiting for a worker: it has been due for over an hour. Is Frankie running?"
    if run.backoff.awaiting:
        return f"Waiting for {_unescaped(run.backoff.awaiting)}"
    match run.state:
        case State.BUILDING:
            return f"Working: {run.lifecycle.stage}"
        case State.CANCELLED if row.due_at is None:
            return "Stopped, until someone starts it again"
        case State.READY:
            return "Waiting for a person's review"
        case State.SPEC_INCOMPLETE if run.spec.review and run.spec.review.gaps:
            more = (
                f" (and {len(run.spec.review.gaps) - 1} more)"
                if len(run.spec.review.gaps) > 1
                else ""
            )
            return f"Waiting for an answer: {_first_line(run.spec.review.gaps[0])}{more}"
        case State.NEEDS_HUMAN if run.lifecycle.handoff:
            return f"Waiting for a person: {_first_line(run.lifecycle.handoff.text)}"
    return "Waiting to be asked" if row.due_at is None else "Waiting for a worker"


def _first_line(text: str, limit: int = 160) -> str:
    line = text.strip().partition("\n")[0]
    return line if len(line) <= limit else line[: limit - 1] + "…"


def _unescaped(markdown: str) -> str:
    return re.sub(r"(`[^`]+`)|\\([^\w\s]|_)", lambda found: found[1] or found[2], markdown)
