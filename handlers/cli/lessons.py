"""`frankie lessons`."""

from typing import Annotated

import typer


def lessons(
    repo: Annotated[str, typer.Argument(help="The repository, as owner/name.")],
    forget: Annotated[str, typer.Option(metavar="ID", help="Delete this lesson first.")] = "",
    markdown: Annotated[bool, typer.Option("--markdown", help="Print for AGENTS.md.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Report in JSON.")] = False,
) -> None:
    """List the rules that a repository's writers have taught Frankie."""
    import asyncio

    import msgspec

    from app.settings import load_settings
    from app.store.factory import open_store
    from handlers.lessons import as_lines, as_markdown, lessons_of

    with open_store(load_settings()) as store:
        found = asyncio.run(lessons_of(store, repo, forget))
    if as_json:
        rows = [{"id": lesson.id, **msgspec.to_builtins(lesson)} for lesson in found]
        print(msgspec.json.encode({"lessons": rows}).decode())
    else:
        print(as_markdown(found) if markdown else as_lines(found))
