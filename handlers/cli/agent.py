"""`frankie agent`."""

from pathlib import Path
from typing import Annotated

import typer


def agent(
    task: Annotated[
        str | None, typer.Argument(help="What to do. With none, a chat begins.")
    ] = None,
    recipe: Annotated[
        str | None, typer.Option(help="The recipe to follow.  [default: coding]")
    ] = None,
    repo: Annotated[Path, typer.Option(help="The git repository to work in.")] = Path(),
    skill: Annotated[list[str] | None, typer.Option(help="Add a skill, by its name.")] = None,
    resume: Annotated[
        str | None, typer.Option(metavar="ID", help="Go on with an earlier run, or `last`.")
    ] = None,
    listing: Annotated[
        bool, typer.Option("--list", help="Check and list the recipes, manuals and skills.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Report in JSON.")] = False,
) -> None:
    """Put the agent to work on a sandboxed copy of your files."""
    import asyncio

    from handlers.agent.repl import AgentOptions, list_library, talk

    if listing:
        return list_library(repo, as_json)
    raise typer.Exit(
        asyncio.run(talk(AgentOptions(repo, task, recipe, skill or [], resume, as_json)))
    )
