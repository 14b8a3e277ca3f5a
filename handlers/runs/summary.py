"""A run in brief: what it is about, what it is waiting for, and what a person can do."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from handlers.runs.catalog import Listing
from pipeline.messages.sticky import sections
from pipeline.ports.store import Row
from pipeline.run import HandoffReason, Run, State

AT_ONCE = 50  # Runs being read.
STALLED_SECONDS = 3600


@dataclass(frozen=True)
class Summary:
    listing: Listing
    run: Run
    title: str
    waiting: str  # Plain text, with `code spans`.

    @property
    def is_paused(self) -> bool:
        return self.run.lifecycle.paused and not self.run.lifecycle.closed

    @property
    def standing(self) -> str:
        return "paused" if self.is_paused else self.listing.group

    @property
    def report(self) -> str:
        """The body of the status comment, in Markdown, with only the advice that applies."""
        run = self.run
        is_local = self.listing.source.local
        if run.lifecycle.closed:
            run = replace(run, backoff=run.backoff.not_waiting())
        paragraphs = list(sections(run, advise=not is_local and not run.lifecycle.closed))
        if is_local and _local_advice(run):
            paragraphs.insert(0, f"**What to do:** {_local_advice(run)}")
        return "\n\n".join(filter(None, paragraphs))


async def summarise(listings: Sequence[Listing], now: float) -> list[Summary]:
    async def one(listing: Listing) -> Summary:
        run = await listing.store.run(listing.key) or Run()
        return Summary(listing, run, title(run), _waiting(listing, run, now))

    summaries: list[Summary] = []
    for start in range(0, len(listings), AT_ONCE):
        summaries += await asyncio.gather(*map(one, listings[start : start + AT_ONCE]))
    return summaries


def title(run: Run) -> str:
    """The spec's first line after the heading that names its source: a pull request's title."""
    if not run.spec.frozen:
        return ""
    _, _, spec = run.spec.frozen.text.partition("\n")
    return _first_line(spec.lstrip("#\n "))


def _local_advice(run: Run) -> str:
    """What to do about a local build that has stopped. There is nowhere to comment."""
    if run.lifecycle.stopped_for(HandoffReason.GUARD):
        ids = " ".join(f"--allow {finding.id}" for finding in run.work.findings)
        return f"If the change is right, run `frankie build` again with `{ids}`."
    match run.state:
        case State.NEEDS_HUMAN:
            return "Fix the problem below, or say more in the spec, and run `frankie build` again."
        case State.SPEC_INCOMPLETE:
            return "Answer the questions in the spec, or run `frankie build` again with `--force`."
        case State.CANCELLED:
            return "Run the same `frankie build` command again to go on."
    return ""


def _waiting(listing: Listing, run: Run, now: float) -> str:
    row = listing.row
    if run.opened:
        return f"The work is in pull request #{run.opened.number}"
    if run.lifecycle.closed:
        return "Merged" if run.lifecycle.merged else "Closed without merging"
    if _is_stalled(row, now) and listing.source.local:
        return "Interrupted. Run the same `frankie build` command again to go on"
    if _is_stalled(row, now):
        return "Waiting for a worker: it has been due for over an hour. Is Frankie running?"
    if run.lifecycle.paused:
        return "Waiting for someone to comment `/frankie resume`"
    if run.backoff.awaiting:
        return f"Waiting for {_unescaped(run.backoff.awaiting)}"

    gaps = run.spec.review.gaps if run.spec.review else ()
    match run.state:
        case State.BUILDING:
            return f"Working: {run.lifecycle.stage}"
        case State.CANCELLED if row.due_at is None:
            return "Stopped, until someone starts it again"
        case State.READY:
            return "Waiting for a person's review"
        case State.SPEC_INCOMPLETE if gaps:
            more = f" (and {len(gaps) - 1} more)" if len(gaps) > 1 else ""
            return f"Waiting for an answer: {_first_line(gaps[0])}{more}"
        case State.NEEDS_HUMAN if run.lifecycle.handoff:
            return f"Waiting for a person: {_first_line(run.lifecycle.handoff.text)}"
    return "Waiting to be asked" if row.due_at is None else "Waiting for a worker"


def _is_stalled(row: Row, now: float) -> bool:
    return row.due_at is not None and max(row.due_at, row.updated_at) < now - STALLED_SECONDS


def _first_line(text: str, limit: int = 160) -> str:
    line = text.strip().partition("\n")[0]
    return line if len(line) <= limit else line[: limit - 1] + "…"


def _unescaped(markdown: str) -> str:
    """The text without Markdown's backslashes, except inside code spans."""
    return re.sub(r"(`[^`]+`)|\\([^\w\s]|_)", lambda found: found[1] or found[2], markdown)
