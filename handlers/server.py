"""Frankie on one machine: the webhook, the workers and the sweep."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from aiohttp import web

from app.settings import Settings
from app.wiring import github_host, one_machine
from handlers.webhook import BODY_LIMIT, Webhook
from handlers.workers import Workers
from pipeline.errors import UserError
from pipeline.ports.clock import Clock
from pipeline.services import Services

SWEEP_SECONDS = 300
POLLING_SWEEP_SECONDS = 30  # With no webhook, the sweep is all the news there is.


@dataclass(frozen=True)
class Server:
    port: int
    services: Services
    workers: Workers
    working: asyncio.Task[None]


@asynccontextmanager
async def serving(settings: Settings, clock: Clock, address: str, port: int) -> AsyncIterator[Server]:
    secret = settings.webhook_secret.get_secret_value() if settings.webhook_secret else ""
    sweep_seconds = settings.sweep_seconds or (SWEEP_SECONDS if secret else POLLING_SWEEP_SECONDS)
    async with (
        github_host(settings) as host,
        one_machine(settings, host, clock, settings.store_file) as services,
    ):
        workers = Workers(services, settings.workers, settings.step_seconds, sweep_seconds)
        webhook = Webhook(secret.encode(), settings.app_id, services.store)
        runner = web.AppRunner(_application(webhook, workers, clock), access_log=None, auto_decompress=False)
        await runner.setup()
        try:
            await web.TCPSite(runner, address, port).start()
        except OSError as error:
            raise UserError(f"Cannot listen on {address}:{port}: {error.strerror}. Choose another --port.") from error
        working = asyncio.create_task(workers.run())
        try:
            yield Server(runner.addresses[0][1], services, workers, working)
        finally:
            await runner.cleanup()
            working.cancel()
            await asyncio.wait([working])


def _application(webhook: Webhook, workers: Workers, clock: Clock) -> web.Application:
    async def deliver(request: web.Request) -> web.Response:
        answer = await webhook.receive(request.headers, await request.read(), clock.now())
        if answer.woken:
            workers.hurry.set()
        if answer.installed:
            workers.sweep_now.set()
        return web.Response(status=answer.status, text=answer.text)

    async def health(request: web.Request) -> web.Response:
        return web.Response(text="ok")

    application = web.Application(client_max_size=BODY_LIMIT + 1)
    application.add_routes([web.post("/webhook", deliver), web.get("/healthz", health)])
    return application
