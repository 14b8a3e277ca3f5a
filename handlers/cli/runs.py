"""`frankie runs`, `frankie show` and `frankie cancel`."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.errors import UserError

if TYPE_CHECKING:
    from handlers.runs.printing import Printer

Name = Annotated[str, typer.Argument(metavar="RUN", help="A pull request's URL, or owner/name#N.")]
AsJson = Annotated[bool, typer.Option("--json", help="Report in JSON.")]


def runs(
    text: Annotated[
        str, typer.Argument(help="Only the runs whose name holds this, such as owner/name.")
    ] = "",
    state: Annotated[
        str | None, typer.Option(help="Only the runs in this state, such as needs-human.")
    ] = None,
    limit: Annotated[int, typer.Option(min=0, help="How many to list; 0 for all.")] = 50,
    as_json: AsJson = False,
) -> None:
    """List runs, with what each is waiting for."""
    _print(as_json, lambda printer: printer.runs(state, text, limit))


def show(
    name: Name,
    transcript: Annotated[
        str | None, typer.Option(help="Print this worker's transcript, by number or id.")
    ] = None,
    patch: Annotated[
        bool, typer.Option("--patch", help="Print the change that it kept and did not push.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show a run's receipt, timeline and cost."""
    if patch and transcript is not None:
        raise UserError("Give either --patch or --transcript.")
    if patch:
        _print(as_json, lambda printer: printer.patch(name))
    elif transcript is not None:
        _print(as_json, lambda printer: printer.transcript(name, transcript))
    else:
        _print(as_json, lambda printer: printer.show(name))


def cancel(
    name: Name,
    wait: Annotated[int, typer.Option(min=0, help="How many seconds to wait for it to stop.")] = 15,
    as_json: AsJson = False,
) -> None:
    """Stop a run."""
    _print(as_json, lambda printer: printer.cancel(name, wait))


def _print(as_json: bool, report: Callable[["Printer"], Awaitable[None]]) -> None:
    import asyncio

    from app.clock import SystemClock
    from app.settings import load_settings
    from handlers.runs.catalog import open_catalog
    from handlers.runs.printing import Printer

    async def main() -> None:
        with open_catalog(load_settings()) as catalog:
            await report(Printer(catalog, SystemClock(), as_json))

    asyncio.run(main())
