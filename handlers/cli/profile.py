"""`frankie profile`: the repository's profile alone."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from pipeline.errors import UserError
from pipeline.profile.model import CHECK_KINDS, Profile


def profile(
    directory: Annotated[Path, typer.Argument(help="A working tree.")] = Path(),
    as_json: Annotated[bool, typer.Option("--json", help="Print the profile as JSON.")] = False,
) -> None:
    """Show the commands that set a repository up and check it."""
    from app.git.working_tree import WorkingTree
    from pipeline.profile import detect
    from pipeline.profile.stale import stale_notes

    if not directory.is_dir():
        raise UserError(f"{directory} is not a directory.")
    files = WorkingTree(directory)
    (found, unreadable), stale = detect.profile_and_gaps(files), stale_notes(files)
    if as_json:
        typer.echo(
            json.dumps({**asdict(found), "stale_notes": stale, "unreadable": unreadable}, indent=2)
        )
    else:
        rows = [
            *_rows(found),
            *(("stale", note) for note in stale),
            *(("unreadable", note) for note in unreadable),
        ]
        typer.echo("\n".join(f"{name:<10} {text}" for name, text in rows))


def _rows(found: Profile) -> list[tuple[str, str]]:
    rows = []
    for kind in ("setup", "services", *CHECK_KINDS):
        steps = [
            (step, "" if step.cwd == "." else f"in {step.cwd}, ") for step in getattr(found, kind)
        ]
        rows += [
            (kind, f"{step.command}  ({where}from {step.source})") for step, where in steps
        ] or [(kind, "none")]
    rows += [("ci", "runs for pull requests" if found.has_ci else "none is sure to run")]
    return [*rows, ("test jobs", ", ".join(found.test_jobs) or "none")]
