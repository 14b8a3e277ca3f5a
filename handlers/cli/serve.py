"""`frankie serve`."""

from typing import Annotated

import typer


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port for /webhook and /healthz.")] = 8080,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
) -> None:
    """Run the GitHub App on this machine."""
    import logging

    import uvloop

    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    uvloop.run(_serve(host, port))


async def _serve(address: str, port: int) -> None:
    import asyncio
    import signal

    from app.clock import SystemClock
    from app.settings import load_settings
    from handlers.server import serving

    async with serving(load_settings(), SystemClock(), address, port) as server:
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, server.working.cancel)
        print(f"Frankie is listening on http://{address}:{server.port}", flush=True)
        await asyncio.wait([server.working])
        if not server.working.cancelled():
            server.working.result()
