"""Find the triggers, commands and changes whose webhooks were lost."""

from pipeline.ports.clock import Clock
from pipeline.ports.pull_request import Host, Survey
from pipeline.ports.store import Row, RunKey, Signal, Store
from pipeline.run import State


async def sweep(host: Host, store: Store, clock: Clock, since: float) -> list[RunKey]:
    """Signal each run that has news, and return them. Comments from before `since` are not looked for."""
    woken = []
    async for survey in host.survey(since):
        for signal in (*survey.commands, *_changes(survey, await store.rows(survey.repo_id))):
            if await store.signal(signal, clock.now()):
                woken.append(signal.address.key)
    return woken


def _changes(survey: Survey, rows: list[Row]) -> list[Signal]:
    marks = {row.address.key: row.mark for row in rows}
    labelled = {address.key for address in survey.marks}
    changed = [address for address, mark in survey.marks.items() if marks.get(address.key) != mark]
    gone = [r.address for r in rows if r.address.key not in labelled and not r.closed and r.state is not State.IDLE]
    return [Signal(address, creates=True) for address in (*changed, *gone)]
