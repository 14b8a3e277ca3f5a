"""`frankie runs`, `show` and `cancel`, as text and as JSON."""

import sys
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from handlers import terminal
from handlers.runs import formatting, tables
from handlers.runs.cancel import CancelResult, cancel
from handlers.runs.catalog import NO_RUNS, Catalog, Group, Listing
from handlers.runs.changes import kept_patch, pushed_diff
from handlers.runs.summary import Summary, summarise
from handlers.runs.tables import figure, print_all, print_json, text, whole, wrapped
from handlers.runs.timeline import TimelineItem, timeline
from handlers.runs.transcript import Transcript, TranscriptPart, read_transcripts
from pipeline.errors import UserError
from pipeline.ports.clock import Clock
from pipeline.ports.store import AuditEntry
from pipeline.run import Run

_COLOURS = {
    Group.NEEDS_HUMAN: "red",
    Group.SPEC_INCOMPLETE: "yellow",
    Group.BUILDING: "blue",
    Group.READY: "green",
}
_CANCEL = {
    CancelResult.CANCELLED: "{name} is cancelled.",
    CancelResult.NOT_RUNNING: "{name} is not running, so there is nothing to cancel.",
    CancelResult.PENDING: (
        "The request to cancel {name} is stored. No worker has taken it up yet; the next one will."
    ),
}


class Printer:
    def __init__(self, catalog: Catalog, clock: Clock, as_json: bool) -> None:
        self._catalog = catalog
        self._clock = clock
        self._as_json = as_json

    async def runs(self, state: str | None, name_part: str, limit: int) -> None:
        group = Group.named(state) if state else None
        everything = await self._catalog.listings()
        wanted = name_part.strip().lower()
        chosen = [listing for listing in everything if wanted in listing.name.lower()]
        if group:
            chosen = [listing for listing in chosen if listing.group is group]
        summaries = await summarise(chosen[: limit or None], self._clock.now())

        if self._as_json:
            print_json({"total": len(chosen), "runs": list(map(self._brief, summaries))})
        elif chosen:
            print_all(self._runs_table(summaries), "", _tally(chosen, len(summaries)))
        else:
            print_all("No run matches." if everything else NO_RUNS)

    async def show(self, name: str) -> None:
        listing = await self._catalog.find(name)
        [summary] = await summarise([listing], self._clock.now())
        run = summary.run
        audit = await listing.store.audit(listing.key)
        workers = await read_transcripts(listing)

        if self._as_json:
            facts = {
                "gate": run.spec.review,
                "stop": run.lifecycle.handoff,
                "receipt": run.head.receipt,
                "timeline": audit,
                "workers": list(map(_worker, workers)),
            }
            print_json(self._brief(summary) | facts)
            return
        place = self._catalog.url(listing) or await _local_place(listing, run)
        print_all(
            *_standing(summary, place),
            *_timeline(timeline(audit, run)),
            *_workers(workers, audit),
        )

    async def patch(self, name: str) -> None:
        listing = await self._catalog.find(name)
        kept = await kept_patch(listing, await listing.store.run(listing.key) or Run())
        if not kept:
            raise UserError(
                f"{listing.name} has no kept patch: it has pushed all that it changed, if anything."
            )
        readable = kept.content.decode(errors="replace")
        if self._as_json:
            commits = {"parent": kept.parent, "merging": kept.merging}
            print_json({"run": listing.name, **commits, "patch": readable})
            return
        print(f"This patch applies to {kept.applies_to}.", file=sys.stderr)
        if sys.stdout.isatty():
            print(terminal.printable(readable), end="")
        else:
            sys.stdout.buffer.write(kept.content)  # Byte for byte, or `git apply` would refuse it.

    async def transcript(self, name: str, worker: str) -> None:
        listing = await self._catalog.find(name)
        found = _choose(await read_transcripts(listing), worker)
        if self._as_json:
            print_json(_worker(found) | {"parts": found.parts()})
            return
        console = tables.plain_console()
        for step in found.steps():
            console.print(_part(step.part), soft_wrap=True)
            if step.result:
                console.print(_part(step.result, step.failure), soft_wrap=True)

    async def cancel(self, name: str, patience: float) -> None:
        listing = await self._catalog.find(name)
        result = await cancel(listing, self._clock, patience)
        if self._as_json:
            print_json({"run": listing.name, "result": result})
        else:
            print_all(text(_CANCEL[result].format(name=listing.name)))

    def _brief(self, summary: Summary) -> dict[str, object]:
        listing = summary.listing
        run = summary.run
        return {
            "run": listing.name,
            "url": self._catalog.url(listing),
            "title": summary.title,
            "state": run.state,
            "closed": run.lifecycle.closed,
            "paused": summary.is_paused,
            "stage": run.lifecycle.stage,
            "waiting": summary.waiting,
            "commit": run.head.commit,
            "round": run.work.round,
            "cost": round(listing.row.spent, 4),
            "updated_at": listing.row.updated_at,
        }

    def _runs_table(self, summaries: Sequence[Summary]) -> Table:
        table = tables.table(
            whole("RUN"), whole("STATE"), figure("COST"), figure("CHANGED"), wrapped("STATUS")
        )
        for summary in summaries:
            row = summary.listing.row
            table.add_row(
                text(summary.listing.name),
                _state(summary),
                formatting.dollars(row.spent),
                formatting.ago(row.updated_at, self._clock.now()),
                text(summary.waiting),
            )
        return table


async def _local_place(listing: Listing, run: Run) -> str:
    diff = await pushed_diff(listing, run)
    return f"A local build, on the branch {diff.branch}" if diff and diff.text else "A local build"


def _standing(summary: Summary, place: str) -> Iterator[RenderableType]:
    cost = formatting.dollars(summary.listing.row.spent)
    yield text(f"{summary.listing.name}  {summary.title}", "bold")
    yield text(place, "dim")
    yield _state(summary) + text(f" · {cost} · {summary.waiting}", "default")
    if summary.report:
        yield ""
        yield terminal.comment(summary.report)


def _tally(chosen: Sequence[Listing], shown: int) -> Text:
    counts = Counter(listing.group for listing in chosen)
    tally = ", ".join(f"{counts[group]:,} {group}" for group in Group if counts[group])
    if shown < len(chosen):
        tally += f". These are the latest {shown}; --limit 0 lists all."
    return text(tally, "dim")


def _timeline(items: Sequence[TimelineItem]) -> list[RenderableType]:
    table = tables.table(whole("WHEN"), whole("WHO"), figure("COST SO FAR"), wrapped("WHAT"))
    for item in items:
        entry = item.entry
        what = f"{item.what} {item.new_commit[:7]}".strip()
        if item.detail:
            what += f": {item.detail}"
        if item.changed_state:
            what += f" [{entry.state}]"
        when = formatting.moment(entry.at, "%b %d %H:%M:%S")
        cost = formatting.dollars(item.spent) if item.spent else ""
        table.add_row(when, text(entry.actor), cost, text(what))
    return ["", table] if items else []


def _workers(workers: Sequence[Transcript], audit: Sequence[AuditEntry]) -> list[RenderableType]:
    if not workers:
        return []
    table = tables.table(
        figure("#"), wrapped("WORKER"), wrapped("MODEL"), figure("TURNS"), figure("COST")
    )
    for number, worker in enumerate(workers, 1):
        name = text(worker.name(audit))
        cost = formatting.dollars(worker.cost)
        table.add_row(str(number), name, text(worker.start.model), str(worker.turns), cost)
    return ["", table, "", text("Read a worker's transcript with --transcript NUMBER.", "dim")]


def _worker(worker: Transcript) -> dict[str, object]:
    return {
        "id": worker.id,
        "model": worker.start.model,
        "outcome": worker.outcome,
        "cost": round(worker.cost, 4),
        "turns": worker.turns,
        "tokens_in": worker.tokens_in,
        "tokens_out": worker.usage.output,
    }


def _choose(workers: Sequence[Transcript], wanted: str) -> Transcript:
    for number, worker in enumerate(workers, 1):
        if wanted in (str(number), worker.id):
            return worker
    known = ", ".join(f"{number} ({worker.id})" for number, worker in enumerate(workers, 1))
    raise UserError(f"This run has no worker {wanted!r}. It has: {known or 'none'}.")


def _part(part: TranscriptPart, failure: str = "") -> Text:
    """A heading, and a body that is indented so that none of it can pass for a heading."""
    heading = f"{formatting.moment(part.at, '%H:%M:%S')} {part.heading}"
    if failure:
        heading += f" (FAILED: {failure})"
    body = part.text or "\n".join(f"{name}: {value}" for name, value in part.arguments)
    indented = textwrap.indent(f"{body}\n", "    ")
    return text(f"{heading}\n", "bold red" if failure else "bold") + text(indented, "not bold")


def _state(summary: Summary) -> Text:
    colour = "yellow" if summary.is_paused else _COLOURS.get(summary.listing.group, "dim")
    return Text(summary.standing, colour)
