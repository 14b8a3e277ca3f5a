"""`frankie audit`."""

from typing import Annotated

import typer

from handlers.cli.runs import AsJson
from pipeline.errors import UserError

LISTED = 100


def audit(
    text: Annotated[str, typer.Argument(help="Only the entries that hold this text.")] = "",
    repo: Annotated[str, typer.Option(help="Only the runs of this owner/name.")] = "",
    run: Annotated[str, typer.Option(help="Only this run: a URL, or owner/name#N.")] = "",
    actor: Annotated[str, typer.Option(help="Only what this login did.")] = "",
    event: Annotated[str, typer.Option(help="Only this event, such as command or refused.")] = "",
    since: Annotated[str, typer.Option(help="From a date, a time, or an age such as 7d.")] = "",
    until: Annotated[str, typer.Option(help="Before a date, a time or an age.")] = "",
    limit: Annotated[
        int | None,
        typer.Option(min=0, help=f"The latest so many; 0 for all. A table has {LISTED}."),
    ] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Export as CSV.")] = False,
    as_json: AsJson = False,
) -> None:
    """Search and export the audit log of all runs."""
    import asyncio
    import math
    import time

    from app.settings import load_settings
    from handlers.runs import audit as log
    from handlers.runs.catalog import open_catalog

    if as_csv and as_json:
        raise UserError("Give either --csv or --json.")
    if limit is None:
        limit = 0 if as_csv or as_json else LISTED
    start = log.parse_time("--since", since, time.time()) if since else -math.inf
    end = log.parse_time("--until", until, time.time()) if until else math.inf
    query = log.AuditQuery(text, repo, run, actor, event, start, end)

    async def search() -> list[log.AuditRecord]:
        with open_catalog(load_settings()) as catalog:
            return await log.search_audit(catalog, query)

    records = asyncio.run(search())
    latest = records[-limit:] if limit else records
    if as_csv:
        log.print_as_csv(latest)
    elif as_json:
        log.print_as_json(latest, len(records))
    else:
        log.print_as_table(latest, len(records))
