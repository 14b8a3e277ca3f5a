"""`frankie ci-log`: the log excerpt alone."""

import json
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from pipeline.errors import UserError

_CHUNK_BYTES = 1 << 20


def ci_log(
    file: Annotated[str, typer.Argument(help="The log, or - for standard input.")],
    limit: Annotated[int, typer.Option("--bytes", min=64, help="The most to print.")] = 8192,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print the excerpt and its fingerprint as JSON.")
    ] = False,
) -> None:
    """Cut a CI log down to what explains its failure."""
    from pipeline.ci_log import excerpt, fingerprint

    text = excerpt(_chunks(file), limit - len("\n"))
    if as_json:
        text = json.dumps({"excerpt": text, "fingerprint": fingerprint(text)})
    typer.echo(text.encode())


def _chunks(file: str) -> Iterator[bytes]:
    try:
        with sys.stdin.buffer if file == "-" else Path(file).open("rb") as log:
            yield from iter(partial(log.read, _CHUNK_BYTES), b"")
    except OSError as error:
        raise UserError(f"Cannot read {file}: {error.strerror}.") from error
