"""`frankie eval scorecard`."""

import math
import time
from collections.abc import Callable

from app.settings import load_settings
from app.store.factory import open_store
from evals.commands.common import print_json, print_markdown
from evals.suite.markdown import cell, table
from pipeline.metrics.rates import Rate
from pipeline.metrics.scorecard import Score, Scorecard

DAY = 86_400

_ROWS: dict[str, Callable[[Score], str]] = {
    "Runs": lambda score: str(score.runs),
    "Success (reached READY)": lambda score: _rate(score.success),
    "Handed off": lambda score: _rate(score.hand_off),
    "Stopped at the spec gate": lambda score: _rate(score.spec_gate),
    "Failed": lambda score: _rate(score.failure),
    "Tripped the guard": lambda score: _rate(score.guard_tripped),
    "Guard trips in all": lambda score: str(score.guard_trips),
    "Merged with no further human commit": lambda score: _rate(score.merged_untouched),
    "Median rounds": lambda score: _shown("{:g}", score.median_rounds),
    "Median time to READY": lambda score: _shown("{:.1f} min", score.median_seconds_to_ready, 60),
    "Cost": lambda score: _shown("${:,.2f}", score.cost),
    "Cost per READY": lambda score: _shown("${:,.2f}", score.cost_per_ready),
}


async def scorecard(repo: str | None, days: int | None, as_json: bool) -> None:
    since = time.time() - days * DAY if days else -math.inf
    with open_store(load_settings()) as store:
        rows = [row for row in await store.rows() if row.updated_at >= since]
        if repo:
            rows = [row for row in rows if row.address.repo.lower() == repo.lower()]
        scores = await Scorecard(store).read(rows)

    if as_json:
        print_json({"models": scores})
    elif scores:
        columns = ["", *(cell(score.model) for score in scores)]
        lines = [[name, *map(show, scores)] for name, show in _ROWS.items()]
        print_markdown(f"{table(columns, lines)}\n\nRanges are 95% intervals.")
    else:
        print("No run matches." if repo or days else "There are no runs yet.")


def _rate(rate: Rate) -> str:
    return f"{rate}, {rate.interval}" if rate.of else str(rate)


def _shown(form: str, value: float | None, unit: float = 1) -> str:
    return "n/a" if value is None else form.format(value / unit)
