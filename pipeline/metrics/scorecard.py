"""How each model does on real pull requests, worked out from the audit log."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from pipeline.metrics.rates import Rate, rate
from pipeline.ports.store import AuditEntry, Row, RunKey, Store
from pipeline.run import HandoffReason, State

NO_MODEL = "(no model call)"
AT_ONCE = 50  # Audit logs being read.


@dataclass(frozen=True)
class History:
    """One run's audit log in brief. A run can have several verdicts: stopped at the gate, say, and later ready."""

    model: str
    cost: float
    rounds: int
    trips: int
    gated: bool
    handed_off: bool
    failed: bool
    seconds_to_ready: (
        float | None
    )  # Spent building before the first READY; waits for a person are left out.
    closed: bool
    merged: bool
    touched: bool  # Someone else pushed after the first READY.

    @property
    def ready(self) -> bool:
        return self.seconds_to_ready is not None

    @property
    def judged(self) -> bool:
        return self.ready or self.gated or self.handed_off or self.failed


@dataclass(frozen=True)
class Score:
    """The first five rates are of the runs that have had a verdict, and the last of the READY ones now closed."""

    model: str
    runs: int
    success: Rate
    hand_off: Rate
    spec_gate: Rate
    failure: Rate
    guard_tripped: Rate
    merged_untouched: Rate
    guard_trips: int
    median_rounds: float | None
    cost: float
    cost_per_ready: float | None
    median_seconds_to_ready: float | None


class Scorecard:
    """Keep one to read again: it fetches only the audit logs of the runs that have changed since."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._known: dict[RunKey, tuple[Row, History]] = {}

    async def read(self, rows: Iterable[Row]) -> list[Score]:
        started = [row for row in rows if row.state is not State.IDLE]
        changed = [row for row in started if self._known.get(row.address.key, [None])[0] != row]
        for start in range(0, len(changed), AT_ONCE):
            await asyncio.gather(*map(self._learn, changed[start : start + AT_ONCE]))
        return scores(self._known[row.address.key][1] for row in started)

    async def _learn(self, row: Row) -> None:
        self._known[row.address.key] = row, history(row, await self._store.audit(row.address.key))


def history(row: Row, entries: Sequence[AuditEntry]) -> History:
    ready_at = next(
        (index for index, entry in enumerate(entries) if entry.state is State.READY), None
    )
    stops = [
        now
        for last, now in pairwise(entries)
        if now.state is State.NEEDS_HUMAN and now.state != last.state
    ]
    return History(
        model=_model(entries),
        cost=row.spent,
        rounds=max((entry.round for entry in entries), default=0),
        trips=sum(entry.event == "refused" for entry in entries),
        gated=any(entry.state is State.SPEC_INCOMPLETE for entry in entries),
        handed_off=not all(map(_is_failure, stops)),
        failed=any(map(_is_failure, stops)),
        seconds_to_ready=None if ready_at is None else _seconds_building(entries[: ready_at + 1]),
        closed=row.closed,
        merged=any(entry.event == "merged" for entry in entries),
        touched=ready_at is not None
        and any(entry.event == "head moved" for entry in entries[ready_at + 1 :]),
    )


def scores(histories: Iterable[History]) -> list[Score]:
    """One for each model, the most used first."""
    by_model = defaultdict(list)
    for run in histories:
        by_model[run.model].append(run)
    return sorted(
        (_score(*pair) for pair in by_model.items()), key=lambda score: (-score.runs, score.model)
    )


def _score(model: str, runs: list[History]) -> Score:
    judged, ready = [run for run in runs if run.judged], [run for run in runs if run.ready]
    cost = sum(run.cost for run in runs)
    return Score(
        model=model,
        runs=len(runs),
        success=rate(run.ready for run in judged),
        hand_off=rate(run.handed_off for run in judged),
        spec_gate=rate(run.gated for run in judged),
        failure=rate(run.failed for run in judged),
        guard_tripped=rate(run.trips > 0 for run in judged),
        merged_untouched=rate(run.merged and not run.touched for run in ready if run.closed),
        guard_trips=sum(run.trips for run in runs),
        median_rounds=median(run.rounds for run in ready) if ready else None,
        cost=round(cost, 4),
        cost_per_ready=round(cost / len(ready), 4) if ready else None,
        median_seconds_to_ready=round(median(run.seconds_to_ready or 0 for run in ready), 1)
        if ready
        else None,
    )


def _model(entries: Sequence[AuditEntry]) -> str:
    """The one that did most of the work. Red checks are triaged by the fast model, which is not on trial."""
    spent: dict[str, float] = defaultdict(float)
    for entry in entries:
        if entry.model and entry.event != "diagnosed":
            spent[entry.model] += entry.cost
    return max(spent, key=spent.__getitem__, default=NO_MODEL)


def _is_failure(stop: AuditEntry) -> bool:
    return stop.event == "crashed" or (
        stop.event == "end" and stop.detail.startswith(f"{HandoffReason.FAILED}:")
    )


def _seconds_building(entries: Sequence[AuditEntry]) -> float:
    return sum(now.at - last.at for last, now in pairwise(entries) if last.state is State.BUILDING)
