"""The manifest flow and the installation page, as a browser meets them, and what GitHub tells an App of its hook."""

import json
import secrets
from dataclasses import dataclass, field
from html import escape
from typing import TYPE_CHECKING, Any

from aiohttp import web
from yarl import URL

from evals.simulator.github import access
from evals.simulator.github.records import stamp
from evals.simulator.github.routing import HUB, page

if TYPE_CHECKING:
    from evals.simulator.github.hub import SimulatedGitHub

CODE_SECONDS = 3600
PAGES = ("/settings/", "/organizations/", "/apps/", "/favicon")  # These are no part of the API.

_KEYS = {
    "name",
    "url",
    "description",
    "hook_attributes",
    "redirect_url",
    "callback_urls",
    "setup_url",
    "public",
}
_KEYS |= {"default_events", "default_permissions", "request_oauth_on_install", "setup_on_update"}
_PERMISSION_FOR = {  # By the start of an event's name.
    "pull_request": "pull_requests",
    "issue": "issues",
    "check_": "checks",
    "workflow_": "actions",
    "status": "statuses",
}

pages = web.RouteTableDef()
routes = web.RouteTableDef()


@dataclass
class Registration:
    """The hook's address is only recorded. Deliveries go to the hub's `webhook_url`, which is on loopback."""

    manifest: dict[str, Any] = field(default_factory=dict)
    owner: str = ""
    codes: dict[str, float] = field(default_factory=dict)  # When each expires.
    attempts: list[dict[str, Any]] = field(default_factory=list)  # Of deliveries, newest first.

    def note_attempt(self, status: int, at: float) -> None:
        said = "OK" if status < 300 else f"Invalid HTTP Response: {status}"
        self.attempts.insert(0, {"status": said, "status_code": status, "delivered_at": stamp(at)})


def about(github: "SimulatedGitHub") -> dict[str, Any]:
    manifest = github.registration.manifest
    named = {
        "name": manifest.get("name", "Frankie"),
        "html_url": f"{github.url}/apps/{github.slug}",
    }
    granted = {"permissions": github.permissions, "events": manifest.get("default_events", [])}
    return {"id": github.app_id, "slug": github.slug, **named, **granted}


def _fault(manifest: dict[str, Any]) -> str:
    hook, events = manifest.get("hook_attributes"), manifest.get("default_events", ())
    allowed = tuple(
        start
        for start, need in _PERMISSION_FOR.items()
        if need in manifest.get("default_permissions", ())
    )
    faults = {
        "An unknown key was supplied": manifest.keys() - _KEYS,
        '"url" was not supplied': not manifest.get("url")
        or (hook is not None and not hook.get("url")),
        "The name is too long": len(manifest.get("name", "")) > 34,
        "Events need a hook": events and not hook,
        "An event is not supported by the permissions": not all(
            event.startswith(allowed) for event in events
        ),
    }
    return next((text for text, found in faults.items() if found), "")


def _html(title: str, body: str = "", status: int = 200) -> web.Response:
    text = f"<!doctype html><title>Simulated GitHub</title><p>Simulated GitHub</p><h1>{escape(title)}</h1>{body}"
    return web.Response(text=text, content_type="text/html", status=status)


@pages.post("/settings/apps/new")
@pages.post("/organizations/{org}/settings/apps/new")
async def _new(request: web.Request) -> web.Response:
    manifest = json.loads(str((await request.post())["manifest"]))
    if fault := _fault(manifest):
        return _html(f"Invalid GitHub App configuration: {fault}", status=422)
    owner = request.match_info.get("org", "maintainer")
    request.app[HUB].registration = Registration(manifest, owner)
    return _html(
        "Create GitHub App",
        f'<form method="post" action="/settings/apps?{escape(request.query_string)}">'
        f'<label>GitHub App name <input name="name" value="{escape(manifest.get("name", ""))}"></label> '
        f"<button>Create GitHub App for {escape(owner)}</button></form>",
    )


@pages.post("/settings/apps")
async def _create(request: web.Request) -> web.Response:
    github, code = request.app[HUB], secrets.token_hex(20)
    manifest = github.registration.manifest
    manifest["name"] = (await request.post())["name"]
    github.permissions = manifest["default_permissions"]
    github.registration.codes[code] = github.clock.now() + CODE_SECONDS
    for repo in github.repos:
        repo.installed = False
    raise web.HTTPFound(URL(manifest["redirect_url"]).update_query(code=code, **request.query))


@pages.get("/apps/{slug}/installations/new")
async def _choose(request: web.Request) -> web.Response:
    names = ", ".join(repo.name for repo in request.app[HUB].repos)
    return _html(
        "Install", f'<form method="post"><p>{escape(names)}</p><button>Install</button></form>'
    )


@pages.post("/apps/{slug}/installations/new")
async def _install(request: web.Request) -> web.Response:
    for repo in (github := request.app[HUB]).repos:
        repo.installed = True
    github.announce("installation", {"action": "created"})
    return _html("Installed")


@routes.post("/app-manifests/{code}/conversions")
async def _convert(request: web.Request) -> web.Response:
    github = request.app[HUB]
    if github.registration.codes.pop(request.match_info["code"], 0) < github.clock.now():
        raise access.refusal(web.HTTPNotFound, "Not Found")
    secret = github.webhook_secret if "hook_attributes" in github.registration.manifest else None
    keys = {"pem": github.private_key.decode(), "webhook_secret": secret}
    return web.json_response(about(github) | keys, status=201)


@routes.get("/app/hook/deliveries")
async def _deliveries(request: web.Request) -> web.Response:
    access.as_app(github := request.app[HUB], request)
    return page(request, github.registration.attempts)
