"""The dashboard's own listener. The webhook's port faces the world, so the two never share one."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from aiohttp import web
from yarl import URL

from app.clock import SystemClock
from app.settings import Settings, load_settings
from handlers.dashboard import access
from handlers.dashboard.pages import DashboardPages
from handlers.http_server import listening, stop_signal
from handlers.runs.catalog import open_catalog
from pipeline.ports.clock import Clock

STATIC = Path(__file__).with_name("static")


async def serve_until_stopped(address: str, port: int) -> None:
    stopped = stop_signal()
    async with serving(load_settings(), SystemClock(), address, port) as link:
        print(f"The dashboard is at {link}", flush=True)
        await stopped.wait()


@asynccontextmanager
async def serving(settings: Settings, clock: Clock, address: str, port: int) -> AsyncIterator[str]:
    """Serve the dashboard, and yield a link to it that carries the token."""
    token = access.dashboard_token(settings, address)
    check = access.TokenCheck(token, address, settings.dashboard_url)
    with open_catalog(settings) as catalog:
        application = _application(DashboardPages(catalog, clock), check)
        async with listening(application, address, port) as bound:
            host = address or "0.0.0.0"
            yield str(URL.build(scheme="http", host=host, port=bound, query={"token": token}))


def _application(pages: DashboardPages, check: access.TokenCheck) -> web.Application:
    application = web.Application(middlewares=[check.middleware, pages.explain_errors])
    application.add_routes([*pages.routes(), web.static("/static", STATIC)])
    application.on_response_prepare.extend([_protect, check.set_cookie])
    return application


async def _protect(request: web.Request, response: web.StreamResponse) -> None:
    is_static = request.path.startswith("/static/")
    response.headers.update(access.HEADERS)
    response.headers["Cache-Control"] = "no-cache" if is_static else "no-store"
