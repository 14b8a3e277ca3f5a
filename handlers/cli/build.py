"""`frankie build`."""

from pathlib import Path
from typing import Annotated

import typer


def build(
    spec: Annotated[Path, typer.Argument(help="A Markdown or text file that says what to build.")],
    repo: Annotated[Path, typer.Option(help="The git repository to build in.")] = Path(),
    force: Annotated[bool, typer.Option("--force", help="Build despite gaps in the spec.")] = False,
    allow: Annotated[
        list[str] | None, typer.Option(help="Permit a finding of the guard, by its id.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Report in JSON.")] = False,
) -> None:
    """Build a spec on a new local branch."""
    import asyncio

    from handlers.local_build import build_locally

    raise typer.Exit(asyncio.run(build_locally(spec, repo, force, allow or [], as_json)))
