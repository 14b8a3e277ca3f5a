"""The life of `frankie serve` as a process: start, say so, and stop gracefully on a signal."""

import asyncio
import gc
import logging
from contextlib import AsyncExitStack, suppress
from importlib import import_module

from app.clock import SystemClock
from app.github.registration import signed_in_app
from app.settings import Settings
from handlers.http_server import listening, stop_signal
from handlers.server import serving, sweep_seconds
from pipeline.errors import Unavailable

log = logging.getLogger(__name__)

HostAndPort = tuple[str, int]


async def serve_until_stopped(
    settings: Settings, address: HostAndPort, metrics: HostAndPort | None
) -> None:
    stop = stop_signal()
    async with serving(settings, SystemClock(), *address) as server, AsyncExitStack() as more:
        server.working.add_done_callback(lambda _: stop.set())
        if metrics:
            application = server.workers.metrics.application()
            port = await more.enter_async_context(
                listening(application, *metrics, "--metrics-port")
            )
            log.info("Metrics are at http://%s:%d/metrics", metrics[0], port)
        with suppress(Unavailable):  # An outage is no reason not to start, but a wrong key is.
            await signed_in_app(server.github)
        print(f"Frankie is listening on http://{address[0]}:{server.port}", flush=True)
        if not settings.webhook_secret:
            log.info("There is no webhook, so GitHub is polled every %g s", sweep_seconds(settings))
        await _freeze_libraries()
        await stop.wait()
        if server.working.done():
            server.working.result()
        log.info(
            "Stopping. %d runs under way will go on at the next start", len(server.workers.busy)
        )


async def _freeze_libraries() -> None:
    """Hide the model SDK from the garbage collector.

    Otherwise each full collection walks its thousands of classes, and delays webhooks by 130 ms.
    """
    await asyncio.to_thread(import_module, "anthropic")
    gc.freeze()
