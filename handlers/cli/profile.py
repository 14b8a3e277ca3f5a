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
    from app.working_tree import WorkingTree
    from pipeline.profile import detect
    from pipeline.profile.stale import stale_notes

    if not directory.is_dir():
        raise UserError(f"{directory} is not a directory.")
    files = WorkingTree(directory)
    found, stale = detect.profile(files), stale_notes(files)
    typer.echo(json.dumps({**asdict(found), "stale_notes": stale}, indent=2) if as_json else _table(found, stale))


def _table(found: Profile, stale: tuple[str, ...]) -> str:
    rows = []
    for kind in ("setup", "services", *CHECK_KINDS):
        steps = [(step, "" if step.cwd == "." else f"in {step.cwd}, ") for step in getattr(found, kind)]
        rows += [(kind, f"{step.command}  ({where}from {step.source})") for step, where in steps] or [(kind, "none")]
    rows += [("ci", "runs for pull requests" if found.has_ci else "none is sure to run")]
    rows += [("test jobs", ", ".join(found.test_jobs) or "none"), *(("stale", note) for note in stale)]
    return "\n".join(f"{name:<10} {text}" for name, text in rows)
