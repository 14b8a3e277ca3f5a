"""`frankie audit`: search and export the audit log across runs."""

import asyncio
import csv
import math
import re
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from datetime import UTC, datetime

from handlers.runs import formatting, tables
from handlers.runs.catalog import Catalog, Listing
from handlers.runs.summary import AT_ONCE
from handlers.runs.tables import print_all, print_json, text, whole, wrapped
from handlers.terminal import printable
from pipeline.errors import UserError
from pipeline.ports.store import AuditEntry

_AGE = re.compile(r"(\d{1,6})([mhd])")
_SECONDS_IN = {"m": 60, "h": 3600, "d": 86_400}
_FORMULA_SIGNS = ("=", "+", "-", "@", "\t", "\n")


@dataclass(frozen=True)
class AuditQuery:
    """Each part that is given must match, in any letter case."""

    text: str = ""
    repo: str = ""
    run: str = ""
    actor: str = ""
    event: str = ""
    since: float = -math.inf
    until: float = math.inf

    def matches(self, run: str, entry: AuditEntry) -> bool:
        if not self.since <= entry.at < self.until:
            return False
        if self.actor and self.actor.removeprefix("@").casefold() != entry.actor.casefold():
            return False
        if self.event and self.event.casefold() != entry.event:
            return False
        searched = (run, entry.actor, entry.event, entry.detail, entry.after)
        return self.text.casefold() in " ".join(searched).casefold()


@dataclass(frozen=True)
class AuditRecord:
    run: str
    entry: AuditEntry

    def exported(self) -> dict[str, object]:
        time = datetime.fromtimestamp(self.entry.at, UTC).isoformat(timespec="seconds")
        return {"time": time, "run": self.run, **asdict(self.entry)}


def parse_time(option: str, given: str, now: float) -> float:
    """An age such as 7d, or a date or time, which is local unless it names its zone."""
    age = _AGE.fullmatch(given.strip())
    if age:
        return now - int(age[1]) * _SECONDS_IN[age[2]]
    try:
        return datetime.fromisoformat(given.strip()).timestamp()
    except (ValueError, OverflowError):
        examples = "2026-03-01, 2026-03-01T14:30, 12h or 7d"
        raise UserError(f"{option} {given!r} is not a time. Write it as {examples}.") from None


async def search_audit(catalog: Catalog, query: AuditQuery) -> list[AuditRecord]:
    """The matching entries of all runs, the oldest first."""
    listings = [await catalog.find(query.run)] if query.run else await catalog.listings()
    listings = [listing for listing in listings if listing.row.updated_at >= query.since]
    if query.repo:
        listings = [one for one in listings if one.row.address.repo.lower() == query.repo.lower()]
    records: list[AuditRecord] = []

    async def read(listing: Listing) -> None:
        for entry in await listing.store.audit(listing.key):
            if query.matches(listing.name, entry):
                records.append(AuditRecord(listing.name, entry))

    for start in range(0, len(listings), AT_ONCE):
        await asyncio.gather(*map(read, listings[start : start + AT_ONCE]))
    return sorted(records, key=lambda record: record.entry.at)


def print_as_json(records: Sequence[AuditRecord], total: int) -> None:
    print_json({"total": total, "entries": [record.exported() for record in records]})


def print_as_csv(records: Sequence[AuditRecord]) -> None:
    writer = csv.writer(sys.stdout)
    writer.writerow(["time", "run", *(field.name for field in fields(AuditEntry))])
    for record in records:
        writer.writerow(map(_csv_cell, record.exported().values()))


def print_as_table(records: Sequence[AuditRecord], total: int) -> None:
    if not records:
        print("No entry matches.")
        return
    table = tables.table(
        whole("WHEN"), whole("RUN"), whole("WHO"), whole("EVENT"), wrapped("DETAIL")
    )
    for record in records:
        entry = record.entry
        detail = " ".join(entry.detail.split())
        if entry.before not in ("", entry.after):
            detail = f"{entry.before[:7]} → {entry.after[:7]} {detail}"
        when = formatting.moment(entry.at, "%Y-%m-%d %H:%M:%S")
        table.add_row(when, *map(text, (record.run, entry.actor, entry.event, detail)))
    print_all(table)
    if len(records) < total:
        print(f"\nThese are the latest {len(records):,} of {total:,}; --limit 0 lists all.")


def _csv_cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets a quote in front."""
    if not isinstance(value, str):
        return value
    value = printable(value)
    return f"'{value}" if value.startswith(_FORMULA_SIGNS) else value
