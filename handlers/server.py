"""Frankie on one machine: the webhook, the workers and the sweep."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

from aiohttp import web
from pydantic import SecretStr

from app.github.locating import locate
from app.settings import Settings
from app.wiring import github_host, one_machine
from handlers.slack import Slack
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
    secret = _revealed(settings.webhook_secret)
    sweep_seconds = settings.sweep_seconds or (SWEEP_SECONDS if secret else POLLING_SWEEP_SECONDS)
    async with (
        github_host(settings) as host,
        one_machine(settings, host, clock, settings.store_file) as services,
    ):
        workers = Workers(services, settings.workers, settings.step_seconds, sweep_seconds)
        webhook = Webhook(secret, settings.app_id, services.store)
        slack = Slack(
            _revealed(settings.slack_signing_secret),
            settings.slack_users,
            settings.github_url,
            services.store,
            partial(locate, host.github),
        )
        runner = web.AppRunner(_application(webhook, slack, workers, clock), access_log=None, auto_decompress=False)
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


def _revealed(secret: SecretStr | None) -> bytes:
    return secret.get_secret_value().encode() if secret else b""


def _application(webhook: Webhook, slack: Slack, workers: Workers, clock: Clock) -> web.Application:
    async def deliver(receiver: Webhook | Slack, request: web.Request) -> web.Response:
        answer = await receiver.receive(request.headers, await request.read(), clock.now())
        if answer.woken:
            workers.hurry.set()
        if answer.installed:
            workers.sweep_now.set()
        return web.Response(status=answer.status, text=answer.text)

    async def health(request: web.Request) -> web.Response:
        return web.Response(text="ok")

    application = web.Application(client_max_size=BODY_LIMIT + 1)
    application.router.add_post("/webhook", partial(deliver, webhook))
    application.router.add_post("/slack", partial(deliver, slack))
    application.router.add_get("/healthz", health)
    return application
