"""`frankie doctor`."""

from pathlib import Path
from typing import Annotated

import typer

from pipeline.errors import UserError


def doctor(
    repo: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Run this working tree's set-up and checks in the sandbox."
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Report in JSON.")] = False,
) -> None:
    """Try all that Frankie depends on, or a repository's settings."""
    import asyncio

    from app.settings import load_settings
    from handlers.doctor.runner import examine
    from pipeline.repo_settings import PATH, read_repo_settings

    if repo and not repo.is_dir():
        raise UserError(f"{repo} is not a directory. Give --repo the root of a working tree.")
    if repo and (repo / PATH).is_file():
        read_repo_settings((repo / PATH).read_bytes())  # Bad input is exit 2, and not a verdict.
    raise typer.Exit(0 if asyncio.run(examine(load_settings(), repo, as_json)) else 1)
