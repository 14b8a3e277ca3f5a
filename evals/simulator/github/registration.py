"""The manifest flow and the installation page as a browser meets them, and the App's hook."""

import json
import secrets
from html import escape
from typing import Any

from aiohttp import web
from yarl import URL

from evals.simulator.github import access
from evals.simulator.github.records import Registration
from evals.simulator.github.routing import page
from evals.simulator.github.state import HUB, GitHubState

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
    "default_events",
    "default_permissions",
    "request_oauth_on_install",
    "setup_on_update",
}
_PERMISSION_FOR = {  # By the start of an event's name.
    "pull_request": "pull_requests",
    "issue": "issues",
    "check_": "checks",
    "workflow_": "actions",
    "status": "statuses",
}

pages = web.RouteTableDef()
routes = web.RouteTableDef()


def about(github: GitHubState) -> dict[str, Any]:
    manifest = github.registration.manifest
    named = {
        "name": manifest.get("name", "Frankie"),
        "html_url": f"{github.url}/apps/{github.slug}",
    }
    granted = {"permissions": github.permissions, "events": manifest.get("default_events", [])}
    return {"id": github.app_id, "slug": github.slug, **named, **granted}


def _fault(manifest: dict[str, Any]) -> str:
    """Why GitHub would refuse the manifest, or "" if it would not."""
    hook = manifest.get("hook_attributes")
    events = manifest.get("default_events", ())
    permissions = manifest.get("default_permissions", ())
    allowed = tuple(start for start, need in _PERMISSION_FOR.items() if need in permissions)
    if manifest.keys() - _KEYS:
        return "An unknown key was supplied"
    if not manifest.get("url") or (hook is not None and not hook.get("url")):
        return '"url" was not supplied'
    if len(manifest.get("name", "")) > 34:
        return "The name is too long"
    if events and not hook:
        return "Events need a hook"
    if not all(event.startswith(allowed) for event in events):
        return "An event is not supported by the permissions"
    return ""


def _html(title: str, body: str = "", status: int = 200) -> web.Response:
    top = "<!doctype html><title>Simulated GitHub</title><p>Simulated GitHub</p>"
    text = f"{top}<h1>{escape(title)}</h1>{body}"
    return web.Response(text=text, content_type="text/html", status=status)


@pages.post("/settings/apps/new")
@pages.post("/organizations/{org}/settings/apps/new")
async def _new(request: web.Request) -> web.Response:
    manifest = json.loads(str((await request.post())["manifest"]))
    fault = _fault(manifest)
    if fault:
        return _html(f"Invalid GitHub App configuration: {fault}", status=422)
    owner = request.match_info.get("org", "maintainer")
    request.app[HUB].registration = Registration(manifest, owner)
    name = escape(manifest.get("name", ""))
    return _html(
        "Create GitHub App",
        f'<form method="post" action="/settings/apps?{escape(request.query_string)}">'
        f'<label>GitHub App name <input name="name" value="{name}"></label> '
        f"<button>Create GitHub App for {escape(owner)}</button></form>",
    )


@pages.post("/settings/apps")
async def _create(request: web.Request) -> web.Response:
    github = request.app[HUB]
    code = secrets.token_hex(20)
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
    github = request.app[HUB]
    for repo in github.repos:
        repo.installed = True
    github.announce("installation", {"action": "created"})
    return _html("Installed")


@routes.post("/app-manifests/{code}/conversions")
async def _convert(request: web.Request) -> web.Response:
    github = request.app[HUB]
    if github.registration.codes.pop(request.match_info["code"], 0) < github.clock.now():
        raise access.not_found()
    secret = github.webhook_secret if "hook_attributes" in github.registration.manifest else None
    keys = {"pem": github.private_key.decode(), "webhook_secret": secret}
    return web.json_response(about(github) | keys, status=201)


@routes.get("/app/hook/deliveries")
async def _deliveries(request: web.Request) -> web.Response:
    github = request.app[HUB]
    access.as_app(github, request)
    return page(request, github.registration.attempts)
