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
    pr: Annotated[
        str,
        typer.Option(metavar="URL", help="Read this pull request as a run would. Changes nothing."),
    ] = "",
    record: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="With --pr, save GitHub's answers, less credentials."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Report in JSON.")] = False,
) -> None:
    """Try all that Frankie depends on, a repository's settings, or a pull request."""
    import asyncio

    from app.settings import load_settings
    from handlers.doctor.runner import examine
    from pipeline.repo_settings import PATH, read_repo_settings

    if pr and repo:
        raise UserError("Give either --pr or --repo.")
    if record and not pr:
        raise UserError("--record needs --pr.")
    if record and (record.exists() or not record.parent.is_dir()):
        raise UserError(f"Give --record a new file in a folder that exists, which {record} is not.")
    if repo and not repo.is_dir():
        raise UserError(f"{repo} is not a directory. Give --repo the root of a working tree.")
    if repo and (repo / PATH).is_file():
        read_repo_settings((repo / PATH).read_bytes())  # Bad input is exit 2, and not a verdict.
    well = asyncio.run(examine(load_settings(), repo, as_json, pr, record))
    if record and record.exists():
        typer.echo(
            f"{record} holds the pull request's text. Read it before you share it.", err=True
        )
    raise typer.Exit(0 if well else 1)
