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
class RunHistory:
    """One run's audit log in brief.

    A run can have several verdicts: stopped at the spec review, say, and later ready.
    """

    model: str
    cost: float
    rounds: int
    trips: int
    gated: bool
    handed_off: bool
    failed: bool
    seconds_to_ready: float | None  # Of building, without the waits for a person.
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
    """One model's figures.

    The first five rates are of the runs with a verdict, the last of the READY ones now closed.
    """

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
    """Reads the scores. On a second reading it fetches only the logs that have changed."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._known: dict[RunKey, tuple[Row, RunHistory]] = {}

    async def read(self, rows: Iterable[Row]) -> list[Score]:
        started = [row for row in rows if row.state is not State.IDLE]
        changed = [row for row in started if not self._is_known(row)]
        for start in range(0, len(changed), AT_ONCE):
            await asyncio.gather(*map(self._learn, changed[start : start + AT_ONCE]))
        return scores(self._known[row.address.key][1] for row in started)

    def _is_known(self, row: Row) -> bool:
        known = self._known.get(row.address.key)
        return known is not None and known[0] == row

    async def _learn(self, row: Row) -> None:
        entries = await self._store.audit(row.address.key)
        self._known[row.address.key] = (row, history(row, entries))


def history(row: Row, entries: Sequence[AuditEntry]) -> RunHistory:
    states = [entry.state for entry in entries]
    events = [entry.event for entry in entries]
    stops = [
        now
        for last, now in pairwise(entries)
        if now.state is State.NEEDS_HUMAN and now.state != last.state
    ]

    seconds_to_ready = None
    touched = False
    if State.READY in states:
        after_ready = states.index(State.READY) + 1
        seconds_to_ready = _seconds_building(entries[:after_ready])
        touched = "head moved" in events[after_ready:]

    return RunHistory(
        model=_model(entries),
        cost=row.spent,
        rounds=max((entry.round for entry in entries), default=0),
        trips=events.count("refused"),
        gated=State.SPEC_INCOMPLETE in states,
        handed_off=not all(map(_is_failure, stops)),
        failed=any(map(_is_failure, stops)),
        seconds_to_ready=seconds_to_ready,
        closed=row.closed,
        merged="merged" in events,
        touched=touched,
    )


def scores(histories: Iterable[RunHistory]) -> list[Score]:
    """One for each model, the most used first."""
    by_model = defaultdict(list)
    for run in histories:
        by_model[run.model].append(run)
    found = [_score(model, runs) for model, runs in by_model.items()]
    return sorted(found, key=lambda score: (-score.runs, score.model))


def _score(model: str, runs: list[RunHistory]) -> Score:
    judged = [run for run in runs if run.judged]
    ready = [run for run in runs if run.ready]
    seconds = [run.seconds_to_ready or 0 for run in ready]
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
        median_seconds_to_ready=round(median(seconds), 1) if ready else None,
    )


def _model(entries: Sequence[AuditEntry]) -> str:
    """The model that did most of the work. Triage of CI is left out: the fast model does it."""
    spent: dict[str, float] = defaultdict(float)
    for entry in entries:
        if entry.model and entry.event != "diagnosed":
            spent[entry.model] += entry.cost
    return max(spent, key=spent.__getitem__, default=NO_MODEL)


def _is_failure(stop: AuditEntry) -> bool:
    """Whether the run stopped on an error in Frankie itself."""
    if stop.event == "end":
        return stop.detail.startswith(f"{HandoffReason.FAILED}:")
    return stop.event == "crashed"


def _seconds_building(entries: Sequence[AuditEntry]) -> float:
    return sum(now.at - last.at for last, now in pairwise(entries) if last.state is State.BUILDING)
