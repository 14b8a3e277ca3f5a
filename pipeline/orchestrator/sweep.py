"""Find the triggers, commands and changes whose webhooks were lost."""

import logging

from pipeline.ports.clock import Clock
from pipeline.ports.pull_request import Host
from pipeline.ports.store import Address, Row, Signal, Store
from pipeline.run import State

log = logging.getLogger(__name__)


async def sweep(host: Host, store: Store, clock: Clock, since: float) -> int:
    """Signal each run that has news, and count the places that refuse Frankie. Commands are looked for from `since`."""
    refusals = 0
    async for survey in host.survey(since, clock.now()):
        changes = (
            [] if survey.marks is None else _changes(survey.marks, await store.rows(survey.repo_id))
        )
        for signal in (*survey.signals, *changes):
            await store.signal(signal, clock.now())
        if survey.refusal:
            log.warning("The sweep is refused by %s", survey.refusal)
            refusals += 1
    return refusals


def _changes(marks: dict[Address, str], rows: list[Row]) -> list[Signal]:
    known = {row.address.key: row.mark for row in rows}
    labelled = {address.key for address in marks}
    changed = [address for address, mark in marks.items() if known.get(address.key) != mark]
    gone = [
        r.address
        for r in rows
        if r.address.key not in labelled and not r.closed and r.state is not State.IDLE
    ]
    return [Signal(address, creates=True) for address in (*changed, *gone)]
