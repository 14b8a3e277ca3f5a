"""`frankie dashboard`."""

from typing import Annotated

import typer


def dashboard(
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")] = 8090,
    host: Annotated[
        str, typer.Option(help="Any address but loopback needs FRANKIE_DASHBOARD_TOKEN.")
    ] = "127.0.0.1",
) -> None:
    """Serve read-only pages about the runs, and print a link to them."""
    import asyncio

    from handlers.dashboard.server import serve_until_stopped

    asyncio.run(serve_until_stopped(host, port))
