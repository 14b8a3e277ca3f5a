"""Wait out a refusal that keeps a run from seeing or showing its pull request, and tell the people there."""

import logging
from contextlib import suppress
from dataclasses import replace

from pipeline.errors import Blocked, Gone, Unavailable
from pipeline.messages import notices, stops
from pipeline.ports.pull_request import PullRequest
from pipeline.rules.transitions import skip_time
from pipeline.run import Post, Run, State

log = logging.getLogger(__name__)

LASTING_SECONDS = 30
LONGEST_WAIT = 900


async def refused(pr: PullRequest, run: Run, error: Blocked, now: float) -> Run:
    """The run keeps its state, so it goes on by itself. No signal cuts the wait short, or each sweep would."""
    log.warning("GitHub refuses this run: %s", error)
    since = run.refused_at or now
    if now - since >= LASTING_SECONDS:
        # Neither of these two labels can be believed of a run that cannot look.
        label = State.NEEDS_HUMAN.label if run.state in (State.BUILDING, State.READY) else None
        with suppress(Unavailable, Blocked, Gone):
            await pr.warn(label, Post(f"refused-{since:.0f}", notices.refused(run, str(error))))
    until = now + min(LONGEST_WAIT, max(10, now - since))
    run = skip_time(run, until - now) if run.working else run
    awaiting = stops.awaited_end_of(str(error))
    return replace(
        run, refused_at=since, limited_until=until, outages=run.outages + 1, awaiting=awaiting
    )
