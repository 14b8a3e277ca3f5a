"""The pages on loopback: one sends the manifest to GitHub, and GitHub comes back to another."""

import asyncio
import hmac
import json
import secrets
import time
from dataclasses import dataclass, replace

import jinja2
from aiohttp import web
from aiohttp.typedefs import Handler

from app.github.api import RequestRefused
from app.github.registration import PERMISSIONS, Registered, convert, manifest
from handlers.dashboard.markup import spans
from handlers.setup.credentials import KeyStore
from handlers.setup.plan import AppPlan
from pipeline.errors import Unavailable, UserError

_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader("handlers.setup"), autoescape=True)
_TEMPLATES.filters["spans"] = spans
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "cache-control": "no-store",
}


@dataclass(frozen=True)
class SavedApp:
    app: Registered
    place: str  # Where its keys are.


@dataclass(frozen=True)
class StepsLeft:
    """What is left to do after installing the App."""

    place_for_model_key: str  # Empty if there is a key, or the provider needs none.
    commands: tuple[str, ...]


class SetupPages:
    def __init__(self, plan: AppPlan, keys: KeyStore, steps_left: StepsLeft) -> None:
        # Only the terminal shows it, so nobody else can make Frankie keep the keys of their App.
        self.state = secrets.token_urlsafe(16)
        self.registered: asyncio.Future[SavedApp] = asyncio.get_running_loop().create_future()
        self.spares: list[SavedApp] = []  # Apps that were created after the first.
        self.finished = asyncio.Event()
        self.last_visit = time.monotonic()
        self._plan = plan
        self._keys = keys
        self._steps_left = steps_left
        self._spent_codes: set[str] = set()
        self._converting = asyncio.Lock()

    def application(self) -> web.Application:
        application = web.Application(middlewares=[self._require_state])
        application.router.add_get("/", self._home)
        application.router.add_get("/created", self._created)
        application.router.add_post("/finish", self._finish)
        return application

    @web.middleware
    async def _require_state(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        offered = request.query.get("state", "").encode(errors="replace")
        if not hmac.compare_digest(offered, self.state.encode()):
            text = "This is not the address that `frankie setup` printed. Copy it from there."
            return _page("trouble", 403, text=text)
        self.last_visit = time.monotonic()
        try:
            return await handler(request)
        except (web.HTTPNotFound, web.HTTPMethodNotAllowed):  # As for an address from the history.
            return await self._home(request)

    async def _home(self, request: web.Request) -> web.Response:
        """The form, until there is an App. Going back then leads to no second one."""
        if self.registered.done():
            return self._what_is_left()
        plan = self._plan
        homepage = f"{plan.site}/{plan.org}"
        sent = manifest(plan.name, homepage, f"{request.url.origin()}/created", plan.webhook_url)
        return _page(
            "start", plan=plan, state=self.state, manifest=json.dumps(sent), permissions=PERMISSIONS
        )

    async def _created(self, request: web.Request) -> web.Response:
        code = request.query.get("code")
        if not code:
            return await self._home(request)
        try:
            async with self._converting:  # A reload must not spend the code twice.
                if code not in self._spent_codes:
                    await self._register(code)
        except Unavailable as error:
            return _page("trouble", 503, text=f"{error}. Reload this page to try again.")
        except RequestRefused as error:
            text = (
                f"GitHub did not send the App's keys (status {error.status}). It does so only "
                "once, within an hour of creating the App. Delete the App there, and start again."
            )
            return _page("trouble", 400, text=text, again=f"/?state={self.state}")
        except UserError as error:
            if not self.registered.done():
                self.registered.set_exception(error)
            return _page("trouble", 500, text=str(error))
        return self._what_is_left()

    async def _register(self, code: str) -> None:
        app = await convert(self._plan.api_url, code)
        self._spent_codes.add(code)
        if not self._plan.webhook_url:
            # With a secret, Frankie would wait for deliveries that never come.
            app = replace(app, webhook_secret="")
        if self.registered.done():
            self.spares.append(SavedApp(app, await asyncio.to_thread(self._keys.keep_aside, app)))
        else:
            self.registered.set_result(SavedApp(app, await asyncio.to_thread(self._keys.keep, app)))

    async def _finish(self, request: web.Request) -> web.Response:
        if not self.registered.done():
            return await self._home(request)
        self.finished.set()
        return self._what_is_left()

    def _what_is_left(self) -> web.Response:
        return _page(
            "created",
            saved=self.registered.result(),
            state=self.state,
            spares=self.spares,
            left=self._steps_left,
            is_finished=self.finished.is_set(),
        )


def _page(name: str, status: int = 200, **values: object) -> web.Response:
    text = _TEMPLATES.get_template(f"{name}.html").render(values)
    return web.Response(status=status, text=text, content_type="text/html", headers=_HEADERS)
