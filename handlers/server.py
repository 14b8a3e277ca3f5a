"""Frankie on one machine: the webhook, Slack, the workers and the sweep."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

from aiohttp import web
from pydantic import SecretStr

from app.github.api import GitHub
from app.github.locating import locate
from app.retention import tidy
from app.settings import Settings
from app.slack import refuse_half_set_up
from app.wiring import github_host, one_machine
from handlers.listening import listening
from handlers.slack import Slack
from handlers.webhook import BODY_LIMIT, Webhook
from handlers.workers import Workers
from pipeline.ports.clock import Clock
from pipeline.services import Services

log = logging.getLogger(__name__)

SWEEP_SECONDS = 300
POLLING_SWEEP_SECONDS = 30  # With no webhook, the sweep is all the news there is.

_PLAIN_TEXT = {"Content-Type": "text/plain; charset=utf-8"}


@dataclass(frozen=True)
class Server:
    port: int
    github: GitHub
    services: Services
    workers: Workers
    working: asyncio.Task[None]


def sweep_seconds(settings: Settings) -> float:
    return settings.sweep_seconds or (SWEEP_SECONDS if settings.webhook_secret else POLLING_SWEEP_SECONDS)


@asynccontextmanager
async def serving(settings: Settings, clock: Clock, address: str, port: int) -> AsyncIterator[Server]:
    """On leaving, the requests under way are answered first. Then each step stops, and frees its run at once."""
    refuse_half_set_up(settings)
    async with (
        github_host(settings) as host,
        one_machine(settings, host, clock, settings.store_file) as services,
    ):
        tidying = partial(tidy, settings, services.store)
        workers = Workers(services, settings.workers, settings.step_seconds, sweep_seconds(settings), tidying)
        application = _application(settings, host.github, services, workers)
        working = None
        try:
            async with listening(application, address, port) as bound:
                working = asyncio.create_task(workers.run())
                yield Server(bound, host.github, services, workers, working)
        finally:
            if working:
                working.cancel()
                await asyncio.wait([working])


def _application(settings: Settings, github: GitHub, services: Services, workers: Workers) -> web.Application:
    async def deliver(receiver: Webhook | Slack, request: web.Request) -> web.Response:
        answer = await receiver.receive(request.headers, await _body(request), services.clock.now())
        workers.metrics.requests.labels(request.path, answer.status).inc()
        log.debug("%s answered %d: %s", request.path, answer.status, answer.text)
        if answer.woken:
            workers.hurry.set()
        if answer.installed:
            workers.sweep_now.set()
        return web.Response(status=answer.status, body=answer.text.encode(), headers=_PLAIN_TEXT)

    async def health(request: web.Request) -> web.Response:
        return web.Response(text="ok")

    webhook = Webhook(_revealed(settings.webhook_secret), settings.app_id, services.store)
    secret = _revealed(settings.slack_signing_secret)
    slack = Slack(secret, settings.slack_users, settings.github_url, services.store, partial(locate, github))
    application = web.Application(client_max_size=BODY_LIMIT + 1)
    application.router.add_post("/webhook", partial(deliver, webhook))
    application.router.add_post("/slack", partial(deliver, slack))
    application.router.add_get("/healthz", health)
    return application


async def _body(request: web.Request) -> bytes:
    """`read` copies the body twice, so it is kept for one whose length is unknown or past the limit."""
    size = request.content_length
    return await (request.content.readexactly(size) if size and size <= BODY_LIMIT else request.read())


def _revealed(secret: SecretStr | None) -> bytes:
    return secret.get_secret_value().encode() if secret else b""
