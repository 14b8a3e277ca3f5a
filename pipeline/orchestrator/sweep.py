"""Find the triggers, commands and changes whose webhooks were lost."""

import logging
from collections.abc import Mapping

from pipeline.ports.clock import Clock
from pipeline.ports.pull_request import Host
from pipeline.ports.store import Address, Row, Signal, Store
from pipeline.run import State

log = logging.getLogger(__name__)

FIRST_SWEEP_LOOKS_BACK = 86_400
CLOCK_SLACK = 120  # Between this machine and GitHub.


async def sweep_since_last(host: Host, store: Store, clock: Clock) -> int:
    """Sweep for all that has happened since the last whole sweep, however long ago that was."""
    began = clock.now()
    since = await store.swept_at() or began - FIRST_SWEEP_LOOKS_BACK
    refusals, unread = await sweep(host, store, clock, since - CLOCK_SLACK, await store.unswept())
    await store.mark_swept(began, unread)
    return refusals


async def sweep(
    host: Host, store: Store, clock: Clock, since: float, unread: Mapping[str, float]
) -> tuple[int, dict[str, float]]:
    """Signal each run that has news, or a command given after `since` or while it was `unread`.

    Return how many repositories and installations refused Frankie, and what is still unread.
    """
    refusals = 0
    still_unread: dict[str, float] = {}
    async for survey in host.survey(since, clock.now(), unread):
        signals = list(survey.signals)
        if survey.marks is not None:
            signals += _changes(survey.marks, await store.rows(survey.repo_id))
        for signal in signals:
            await store.signal(signal, clock.now())
        still_unread |= survey.unread
        if survey.refusal:
            log.warning("The sweep is refused by %s", survey.refusal)
            refusals += 1
    return refusals, still_unread


def _changes(marks: dict[Address, str], rows: list[Row]) -> list[Signal]:
    """A signal for each labelled pull request that has changed, and each that lost its label."""
    known = {row.address.key: row.mark for row in rows}
    changed = [address for address, mark in marks.items() if known.get(address.key) != mark]

    labelled = {address.key for address in marks}
    live = [row for row in rows if not row.closed and row.state is not State.IDLE]
    gone = [row.address for row in live if row.address.key not in labelled]
    return [Signal(address, creates=True) for address in (*changed, *gone)]
