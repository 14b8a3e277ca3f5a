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
from app.github.lookup import locate
from app.retention import tidy
from app.settings import Settings
from app.slack import refuse_half_set_up
from app.wiring import github_host, one_machine
from handlers.http_server import RequestHandler, listening
from handlers.scheduler import Scheduler
from handlers.slack import Slack
from handlers.webhook import BODY_LIMIT, Webhook
from pipeline.errors import Blocked, Unavailable
from pipeline.ports.clock import Clock
from pipeline.services import Services

log = logging.getLogger(__name__)

SLUG_SECONDS = 3  # Of the ten that GitHub waits for a webhook's answer.
SWEEP_SECONDS = 300
POLLING_SWEEP_SECONDS = 30  # With no webhook, the sweep is all the news there is.

_PLAIN_TEXT = {"Content-Type": "text/plain; charset=utf-8"}


@dataclass(frozen=True)
class Server:
    port: int
    github: GitHub
    services: Services
    workers: Scheduler
    working: asyncio.Task[None]


def sweep_seconds(settings: Settings) -> float:
    if settings.sweep_seconds:
        return settings.sweep_seconds
    return SWEEP_SECONDS if settings.webhook_secret else POLLING_SWEEP_SECONDS


@asynccontextmanager
async def serving(
    settings: Settings, clock: Clock, address: str, port: int
) -> AsyncIterator[Server]:
    """Run the server until the block is left.

    Then the requests under way are answered, and each step stops and frees its run at once.
    """
    refuse_half_set_up(settings)
    async with (
        github_host(settings) as host,
        one_machine(settings, host, clock, settings.store_file) as services,
    ):
        tidying = partial(tidy, settings, services.store)
        workers = Scheduler(
            services, settings.workers, settings.step_seconds, sweep_seconds(settings), tidying
        )
        handler = _handler(settings, host.github, services, workers)
        working = None
        try:
            async with listening(handler, address, port) as bound:
                working = asyncio.create_task(workers.run())
                yield Server(bound, host.github, services, workers, working)
        finally:
            if working:
                working.cancel()
                await asyncio.wait([working])


def _handler(
    settings: Settings, github: GitHub, services: Services, workers: Scheduler
) -> RequestHandler:
    """Route the requests by hand, as a `web.Application` would slow every event."""

    async def slug() -> str:
        try:
            async with asyncio.timeout(SLUG_SECONDS):
                return await github.slug()
        except (Unavailable, Blocked, TimeoutError):
            return ""  # The sweep will find the mention.

    secret = _revealed(settings.slack_signing_secret)
    receivers: dict[str, Webhook | Slack] = {
        "/webhook": Webhook(
            _revealed(settings.webhook_secret), settings.app_id, services.store, slug
        ),
        "/slack": Slack(
            secret,
            settings.slack_users,
            settings.github_url,
            services.store,
            partial(locate, github),
        ),
    }

    async def handle(request: web.BaseRequest) -> web.Response:
        path = request.path
        if path == "/healthz":
            return web.Response(text="ok")
        if path not in receivers:
            raise web.HTTPNotFound
        if request.method != "POST":
            raise web.HTTPMethodNotAllowed(request.method, ["POST"])
        answer = await receivers[path].receive(
            request.headers, await _body(request), services.clock.now()
        )
        workers.metrics.requests.labels(path, answer.status).inc()
        log.debug("%s answered %d: %s", path, answer.status, answer.text)
        if answer.woken:
            workers.hurry.set()
        if answer.installed:
            workers.sweep_now.set()
        return web.Response(status=answer.status, body=answer.text.encode(), headers=_PLAIN_TEXT)

    return handle


async def _body(request: web.BaseRequest) -> bytes:
    """The request's body. `read` copies it twice, so that is only for an unknown or large size."""
    if request.headers.get("expect", "").lower() == "100-continue":
        await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    size = request.content_length
    if size and size <= BODY_LIMIT:
        return await request.content.readexactly(size)
    return await request.clone(client_max_size=BODY_LIMIT + 1).read()


def _revealed(secret: SecretStr | None) -> bytes:
    return secret.get_secret_value().encode() if secret else b""
