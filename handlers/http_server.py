"""Serve an application, or say why the address cannot be had."""

import asyncio
import os
import signal
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

from aiohttp import web

from pipeline.errors import UserError

DRAIN_SECONDS = 10  # For the requests under way at a stop. GitHub waits no longer either.

RequestHandler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]


def stop_signal() -> asyncio.Event:
    """An event that SIGINT or SIGTERM sets. A second signal cannot break off the stop itself."""
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


@asynccontextmanager
async def listening(
    served: web.Application | RequestHandler, address: str, port: int, option: str = "--port"
) -> AsyncIterator[int]:
    """Serve until the block is left, and yield the port. `option` is named if that fails."""
    options: dict[str, Any] = {"access_log": None, "auto_decompress": False}
    runner: web.BaseRunner
    if isinstance(served, web.Application):
        runner = web.AppRunner(served, shutdown_timeout=DRAIN_SECONDS, **options)
    else:
        runner = web.ServerRunner(web.Server(served, **options), shutdown_timeout=DRAIN_SECONDS)
    await runner.setup()
    try:
        await _bind(runner, address, port, option)
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()


async def _bind(runner: web.BaseRunner, address: str, port: int, option: str) -> None:
    try:
        await web.TCPSite(runner, address, port).start()
    except (OSError, UnicodeError) as error:
        number = getattr(error, "errno", None) or 0
        reason = os.strerror(number) if number > 0 else "that is no address of this machine"
        raise UserError(
            f"Cannot listen on {address}:{port}: {reason}. Check the address and {option}."
        ) from error
