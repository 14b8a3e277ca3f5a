"""Tables and JSON for a terminal or a pipe. Stored text is never taken for markup."""

import msgspec
from rich.console import Console, RenderableType
from rich.table import Column, Table
from rich.text import Text

from handlers import terminal

WIDTH_IN_A_PIPE = 400  # So that a row stays on one line, for grep.


def plain_console() -> Console:
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = WIDTH_IN_A_PIPE
    return console


def print_all(*things: RenderableType) -> None:
    """Print each thing, without the spaces that pad a table's rows."""
    console = plain_console()
    with console.capture() as captured:
        for thing in things:
            console.print(thing)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def print_json(report: object) -> None:
    print(msgspec.json.encode(report).decode())


def text(words: str, style: str = "") -> Text:
    return Text(terminal.printable(words), style)


def table(*columns: Column) -> Table:
    return Table(*columns, box=None, pad_edge=False, header_style="dim")


def whole(heading: str) -> Column:
    return Column(heading, no_wrap=True)


def wrapped(heading: str) -> Column:
    return Column(heading, overflow="fold")


def figure(heading: str) -> Column:
    return Column(heading, no_wrap=True, justify="right")
