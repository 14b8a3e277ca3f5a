"""`frankie demo`."""

from typing import Annotated

import typer


def demo(live: Annotated[bool, typer.Option("--live", help="Use the real model, which costs money.")] = False) -> None:
    """Watch the whole product at work against a simulated GitHub."""
    import asyncio

    from evals.demo.show import show

    raise typer.Exit(asyncio.run(show(live)))
