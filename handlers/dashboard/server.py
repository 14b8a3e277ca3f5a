"""The dashboard's own listener. The webhook's port faces the world, so the two never share one."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from app.clock import SystemClock
from app.settings import Settings, load_settings
from handlers.dashboard import access
from handlers.dashboard.pages import Pages
from handlers.http_server import listening, stop_signal
from handlers.runs.catalog import open_catalog
from pipeline.ports.clock import Clock


async def serve_until_stopped(address: str, port: int) -> None:
    stopped = stop_signal()
    async with serving(load_settings(), SystemClock(), address, port) as url:
        print(f"The dashboard is at {url}", flush=True)
        await stopped.wait()


@asynccontextmanager
async def serving(settings: Settings, clock: Clock, address: str, port: int) -> AsyncIterator[str]:
    """Yields the dashboard's URL."""
    gate = _gate(settings, address)
    with open_catalog(settings) as catalog:
        async with listening(_application(Pages(catalog, clock), gate), address, port) as bound:
            yield f"http://{f'[{address}]' if ':' in address else address}:{bound}"


def _application(pages: Pages, gate: Middleware) -> web.Application:
    async def protect(request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(access.HEADERS)
        response.headers["Cache-Control"] = (
            "no-cache" if request.path.startswith("/static/") else "no-store"
        )

    application = web.Application(middlewares=[gate, pages.explain_errors])
    application.add_routes(
        [*pages.routes(), web.static("/static", Path(__file__).with_name("static"))]
    )
    application.on_response_prepare.append(protect)
    return application


def _gate(settings: Settings, address: str) -> Middleware:
    token = settings.dashboard_token.get_secret_value() if settings.dashboard_token else ""
    on_loopback = access.is_loopback(address)
    access.check_exposure(address, token)

    @web.middleware
    async def gate(request: web.Request, handler: Handler) -> web.StreamResponse:
        if on_loopback and not access.names_loopback(request.headers.get("Host", "")):
            return web.Response(
                status=403, text="This dashboard answers only to localhost and loopback addresses."
            )
        if token and not access.holds_token(request.headers.get("Authorization", ""), token):
            challenge = {"WWW-Authenticate": 'Basic realm="Frankie", charset="UTF-8"'}
            return web.Response(
                status=401, headers=challenge, text="Give FRANKIE_DASHBOARD_TOKEN as the password."
            )
        return await handler(request)

    return gate
