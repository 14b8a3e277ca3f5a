"""`frankie profile`: the repository's profile alone."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from handlers.terminal import printable
from pipeline.errors import UserError
from pipeline.profile.model import STEP_KINDS, Profile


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
    found, unreadable = detect.profile_and_gaps(files)
    stale = stale_notes(files)
    if as_json:
        document = {**asdict(found), "stale_notes": stale, "unreadable": unreadable}
        typer.echo(json.dumps(document, indent=2))
        return
    rows = _rows(found)
    rows += [("stale", note) for note in stale]
    rows += [("unreadable", note) for note in unreadable]
    typer.echo(printable("\n".join(f"{name:<10} {text}" for name, text in rows)))


def _rows(found: Profile) -> list[tuple[str, str]]:
    rows = [("packages", spec) for spec in found.packages]
    rows += [("env", f"{name}={value}") for name, value in found.env.items()]
    for kind in STEP_KINDS:
        steps = getattr(found, kind)
        if not steps:
            rows.append((kind, "none"))
        for step in steps:
            where = "" if step.cwd == "." else f"in {step.cwd}, "
            rows.append((kind, f"{step.command}  ({where}from {step.source})"))
    rows.append(("ci", "runs for pull requests" if found.has_ci else "none is sure to run"))
    rows.append(("test jobs", ", ".join(found.test_jobs) or "none"))
    return rows
