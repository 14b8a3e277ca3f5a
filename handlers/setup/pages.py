"""The two pages on loopback: one sends the manifest to GitHub, and GitHub comes back to the other."""

import asyncio
import hmac
import json
import secrets
from collections.abc import Callable
from dataclasses import replace

import jinja2
from aiohttp import web

from app.github.api import GitHubRefused
from app.github.registration import PERMISSIONS, Registered, convert, manifest
from handlers.setup.plan import Plan
from pipeline.errors import Unavailable, UserError

_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader("handlers.setup"), autoescape=True)
_HEADERS = {
    "content-security-policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
    "cache-control": "no-store",
}


class Pages:
    def __init__(
        self, plan: Plan, keep: Callable[[Registered], str], next_steps: tuple[str, ...]
    ) -> None:
        self._plan, self._keep, self._next_steps = plan, keep, next_steps
        # Only someone who saw the terminal has it, so nobody else can make Frankie keep the keys of their App.
        self.state = secrets.token_urlsafe(16)
        self.outcome: asyncio.Future[tuple[Registered, str]] = (
            asyncio.get_running_loop().create_future()
        )
        self._converting = asyncio.Lock()

    def application(self) -> web.Application:
        application = web.Application()
        application.add_routes([web.get("/", self._start), web.get("/created", self._created)])
        return application

    async def _start(self, request: web.Request) -> web.Response:
        if not self._is_ours(request):
            return _stranger()
        plan = self._plan
        sent = manifest(
            plan.name,
            f"{plan.site}/{plan.org}",
            f"{request.url.origin()}/created",
            plan.webhook_url,
        )
        return _page(
            "start", plan=plan, state=self.state, manifest=json.dumps(sent), permissions=PERMISSIONS
        )

    async def _created(self, request: web.Request) -> web.Response:
        if not self._is_ours(request) or not request.query.get("code"):
            return _stranger()
        try:
            async with self._converting:  # A reload must not spend the code twice.
                if not self.outcome.done():
                    self.outcome.set_result(await self._register(request.query["code"]))
            app, place = self.outcome.result()
        except Unavailable as error:
            return _page("trouble", 503, text=f"{error}. Reload this page to try again.")
        except GitHubRefused as error:
            text = f"GitHub no longer takes this code (status {error.status}). Delete the App there, and start again."
            return _page("trouble", 400, text=text, again=f"/?state={self.state}")
        except UserError as error:
            if not self.outcome.done():
                self.outcome.set_exception(error)
            return _page("trouble", 500, text=str(error))
        return _page("created", app=app, place=place, next_steps=self._next_steps)

    async def _register(self, code: str) -> tuple[Registered, str]:
        app = await convert(self._plan.api_url, code)
        if (
            not self._plan.webhook_url
        ):  # With a secret, Frankie would wait for deliveries that never come.
            app = replace(app, webhook_secret="")
        return app, await asyncio.to_thread(self._keep, app)

    def _is_ours(self, request: web.Request) -> bool:
        return hmac.compare_digest(
            request.query.get("state", "").encode(errors="replace"), self.state.encode()
        )


def _stranger() -> web.Response:
    return _page(
        "trouble",
        403,
        text="This is not the address that frankie setup printed. Copy it from the terminal.",
    )


def _page(name: str, status: int = 200, **values: object) -> web.Response:
    text = _TEMPLATES.get_template(f"{name}.html").render(values)
    return web.Response(status=status, text=text, content_type="text/html", headers=_HEADERS)
