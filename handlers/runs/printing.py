"""`frankie runs`, `show` and `cancel`, as text and as JSON."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import msgspec
from rich.console import Console, RenderableType
from rich.table import Column, Table
from rich.text import Text

from handlers import terminal
from handlers.runs import formatting
from handlers.runs.cancel import Result, cancel
from handlers.runs.catalog import NO_RUNS, Catalog, Group, Listing, matching
from handlers.runs.summary import Summary, summarise
from handlers.runs.transcript import Part, Transcript, read_transcripts
from pipeline.errors import UserError
from pipeline.messages.sticky import sections
from pipeline.ports.clock import Clock
from pipeline.ports.store import AuditEntry

_COLOURS = {
    Group.NEEDS_HUMAN: "red",
    Group.SPEC_INCOMPLETE: "yellow",
    Group.BUILDING: "blue",
    Group.READY: "green",
}
_CANCEL = {
    Result.CANCELLED: "{name} is cancelled.",
    Result.NOT_RUNNING: "{name} is not running, so there is nothing to cancel.",
    Result.PENDING: "The request to cancel {name} is stored. No worker has taken it up yet; the next one will.",
}


class Printer:
    def __init__(self, catalog: Catalog, clock: Clock, as_json: bool) -> None:
        self._catalog, self._clock, self._as_json = catalog, clock, as_json
        self._console = Console(markup=False, emoji=False, highlight=False)
        if not self._console.is_terminal:  # One run a line, for grep.
            self._console.width = 400

    async def runs(self, state: str | None, text: str, limit: int) -> None:
        group, everything = state and Group.named(state), await self._catalog.listings()
        chosen = [
            listing for listing in matching(everything, text) if not group or listing.group is group
        ]
        summaries = await summarise(chosen[: limit or None], self._clock.now())
        if self._as_json:
            _print_json({"total": len(chosen), "runs": list(map(self._brief, summaries))})
        elif chosen:
            self._print(self._runs_table(summaries), "", _tally(chosen, len(summaries)))
        else:
            self._print("No run matches." if everything else NO_RUNS)

    async def show(self, name: str) -> None:
        listing = await self._catalog.find(name)
        [summary] = await summarise([listing], self._clock.now())
        timeline, workers = (
            await listing.source.store.audit(listing.key),
            await read_transcripts(listing),
        )
        if self._as_json:
            run = summary.run
            facts = {
                "gate": run.spec.review,
                "stop": run.lifecycle.handoff,
                "receipt": run.head.receipt,
                "timeline": timeline,
            }
            _print_json(self._brief(summary) | facts | {"workers": list(map(_worker, workers))})
        else:
            self._print(*self._standing(summary), *_timeline(timeline), *_workers(workers))

    async def transcript(self, name: str, worker: str) -> None:
        listing = await self._catalog.find(name)
        found = _choose(await read_transcripts(listing), worker)
        if self._as_json:
            _print_json(_worker(found) | {"parts": found.parts()})
        else:
            for part in found.parts():
                self._console.print(_part(part), soft_wrap=True)

    async def cancel(self, name: str, patience: float) -> None:
        listing = await self._catalog.find(name)
        result = await cancel(listing, self._clock, patience)
        if self._as_json:
            _print_json({"run": listing.name, "result": result})
        else:
            self._print(_text(_CANCEL[result].format(name=listing.name)))

    def _brief(self, summary: Summary) -> dict[str, object]:
        listing, run = summary.listing, summary.run
        return {
            "run": listing.name,
            "url": self._catalog.url(listing),
            "title": summary.title,
            "state": run.state,
            "closed": run.lifecycle.closed,
            "stage": run.lifecycle.stage,
            "waiting": summary.waiting,
            "commit": run.head.commit,
            "round": run.work.round,
            "cost": round(listing.row.spent, 4),
            "updated_at": listing.row.updated_at,
        }

    def _runs_table(self, summaries: Sequence[Summary]) -> Table:
        table = _table(
            _whole("RUN"), _whole("STATE"), _figure("COST"), _figure("CHANGED"), _wrapped("STATUS")
        )
        for summary in summaries:
            listing, row = summary.listing, summary.listing.row
            cost, changed = (
                formatting.dollars(row.spent),
                formatting.ago(row.updated_at, self._clock.now()),
            )
            table.add_row(
                _text(listing.name), _state(listing), cost, changed, _text(summary.waiting)
            )
        return table

    def _standing(self, summary: Summary) -> Iterator[RenderableType]:
        listing, run = summary.listing, summary.run
        yield _text(f"{listing.name}  {summary.title}", "bold")
        yield _text(self._catalog.url(listing) or "A local build", "dim")
        yield _state(listing) + _text(
            f" · {formatting.dollars(listing.row.spent)} · {summary.waiting}", "default"
        )
        if body := "\n\n".join(filter(None, sections(run))):
            yield from ("", terminal.comment(body))

    def _print(self, *things: RenderableType) -> None:
        with self._console.capture() as captured:
            for thing in things:
                self._console.print(thing)
        print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def _tally(chosen: Sequence[Listing], shown: int) -> Text:
    counts = Counter(listing.group for listing in chosen)
    tally = ", ".join(f"{counts[group]:,} {group}" for group in Group if counts[group])
    return _text(
        tally
        + (f". These are the latest {shown}; --limit 0 lists all." if shown < len(chosen) else ""),
        "dim",
    )


def _timeline(entries: Iterable[AuditEntry]) -> Iterator[RenderableType]:
    table = _table(_whole("WHEN"), _whole("WHO"), _figure("COST"), _wrapped("WHAT"))
    for entry, moved in formatting.timeline(entries):
        what = ": ".join(filter(None, (formatting.event(entry), formatting.detail(entry))))
        cost = formatting.dollars(entry.cost) if entry.model else ""
        ending = f" [{entry.state}]" if moved else ""
        table.add_row(
            formatting.moment(entry.at, "%b %d %H:%M:%S"),
            _text(entry.actor),
            cost,
            _text(what + ending),
        )
    yield from ("", table) if table.rows else ()


def _workers(workers: Sequence[Transcript]) -> Iterator[RenderableType]:
    table = _table(
        _figure("#"), _wrapped("WORKER"), _wrapped("MODEL"), _figure("TURNS"), _figure("COST")
    )
    for number, each in enumerate(workers, 1):
        cells = (number, each.id, each.start.model, each.turns, formatting.dollars(each.cost))
        table.add_row(*(_text(str(cell)) for cell in cells))
    yield from (
        ("", table, "", _text("Read a worker's transcript with --transcript NUMBER.", "dim"))
        if workers
        else ()
    )


def _worker(each: Transcript) -> dict[str, object]:
    tokens = {"turns": each.turns, "tokens_in": each.tokens_in, "tokens_out": each.usage.output}
    return {
        "id": each.id,
        "model": each.start.model,
        "outcome": each.outcome,
        "cost": round(each.cost, 4),
        **tokens,
    }


def _choose(workers: Sequence[Transcript], wanted: str) -> Transcript:
    for number, each in enumerate(workers, 1):
        if wanted in (str(number), each.id):
            return each
    known = ", ".join(f"{number} ({each.id})" for number, each in enumerate(workers, 1))
    raise UserError(
        f"This run has no worker {wanted!r}. " + (f"It has: {known}." if known else "It has none.")
    )


def _part(part: Part) -> Text:
    body = "\n".join(
        [part.text] if part.text else [f"{name}: {value}" for name, value in part.arguments]
    )
    indented = "".join(
        f"    {line}\n" for line in body.splitlines()
    )  # So that no text can pass for a heading.
    return _text(f"{formatting.moment(part.at, '%H:%M:%S')} {part.heading}\n", "bold") + _text(
        indented, "not bold"
    )


def _state(listing: Listing) -> Text:
    return Text(listing.group, _COLOURS.get(listing.group, "dim"))


def _text(text: str, style: str = "") -> Text:
    return Text(terminal.printable(text), style)


def _table(*columns: Column) -> Table:
    return Table(*columns, box=None, pad_edge=False, header_style="dim")


def _whole(heading: str) -> Column:
    return Column(heading, no_wrap=True)


def _wrapped(heading: str) -> Column:
    return Column(heading, overflow="fold")


def _figure(heading: str) -> Column:
    return Column(heading, no_wrap=True, justify="right")


def _print_json(report: object) -> None:
    print(msgspec.json.encode(report).decode())
