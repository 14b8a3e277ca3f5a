"""The HTTP face of the simulated GitHub: the App's own routes, and what all routes share."""

import asyncio
import hashlib
import json
import secrets
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from aiohttp import web

from evals.simulator.github import (
    access,
    git_data,
    git_http,
    graph,
    payloads,
    registration,
    repo_routes,
)
from evals.simulator.github.records import Call, Token, stamp
from evals.simulator.github.routing import HUB, page

if TYPE_CHECKING:
    from evals.simulator.github.hub import Handler, SimulatedGitHub

routes = web.RouteTableDef()


def application(github: "SimulatedGitHub") -> web.Application:
    app = web.Application(middlewares=[_observe], client_max_size=1 << 30)
    app[HUB] = github
    app.add_routes([*registration.pages, *git_http.routes])
    app.add_routes(
        [
            web.get("/job-logs/{job}", repo_routes.log_download),
            web.post("/api/graphql", graph.answer),
        ]
    )
    app.router.add_post("/graphql", graph.answer)
    for route in (*routes, *registration.routes, *repo_routes.routes, *git_data.routes):
        assert isinstance(route, web.RouteDef)
        for prefix in ("", "/api/v3"):  # Enterprise Server has the same routes, under a prefix.
            app.router.add_route(route.method, prefix + route.path, route.handler)
    return app


@web.middleware
async def _observe(request: web.Request, handler: "Handler") -> web.StreamResponse:
    github = request.app[HUB]
    await request.read()
    await asyncio.sleep(github.latency)
    try:
        response = await (
            github.intercept(request, handler) if github.intercept else handler(request)
        )
    except web.HTTPException as refused:
        response = web.Response(status=refused.status, body=refused.body, headers=refused.headers)
    resource = request.match_info.route.resource
    route = (
        (resource.canonical if resource else request.path).removeprefix("/api").removeprefix("/v3")
    )
    if ".git/" not in route and not route.startswith(("/job-logs", *registration.PAGES)):
        response = _conditional(request, response)
        body = getattr(response, "body", None)
        github.calls.append(
            Call(request.method, route, _json(await request.read()), response.status, _json(body))
        )
    return response


def _conditional(request: web.Request, response: web.StreamResponse) -> web.StreamResponse:
    """An ETag holds for one token only. A 304 is not charged to the quota."""
    if request.method != "GET" or response.status != 200:
        return response
    both = repr((request.headers.get("authorization"), getattr(response, "body", None)))
    response.headers["etag"] = etag = f'W/"{hashlib.sha256(both.encode()).hexdigest()}"'
    return (
        web.Response(status=304, headers={"etag": etag})
        if request.headers.get("if-none-match") == etag
        else response
    )


def _json(body: Any) -> object:
    with suppress(ValueError, TypeError):
        return json.loads(body)
    return None


@routes.get("/app")
async def _app(request: web.Request) -> web.Response:
    access.as_app(github := request.app[HUB], request)
    return web.json_response(registration.about(github))


@routes.get("/app/installations")
async def _installations(request: web.Request) -> web.Response:
    access.as_app(github := request.app[HUB], request)
    return page(request, [payloads.installation(github)])


@routes.get("/repos/{owner}/{repo}/installation")
async def _installation(request: web.Request) -> web.Response:
    access.as_app(github := request.app[HUB], request)
    repo = github.repo_named("{owner}/{repo}".format_map(request.match_info))
    if not repo or not repo.installed:
        raise access.refusal(web.HTTPNotFound, "Not Found")
    return web.json_response(payloads.installation(github))


@routes.post("/app/installations/{installation_id}/access_tokens")
async def _token(request: web.Request) -> web.Response:
    access.as_app(github := request.app[HUB], request)
    if request.match_info["installation_id"] != str(github.installation):
        raise access.refusal(web.HTTPNotFound, "Not Found")
    access.admit(github)
    wishes = await request.json()
    ids, permissions = wishes.get("repository_ids"), wishes.get("permissions", github.permissions)
    if names := wishes.get("repositories"):
        ids = [
            next((r.id for r in github.repos if r.name.partition("/")[2] == name), 0)
            for name in names
        ]
    repos = [repo for repo in github.repos if repo.installed and repo.id in (ids or ())]
    granted = Token(None, github.permissions, 0)
    if len(repos) != len(ids or ()) or not all(
        access.permits(granted, "=".join(pair)) for pair in permissions.items()
    ):
        raise access.refusal(
            web.HTTPUnprocessableEntity, "A repository or a permission is beyond this installation."
        )
    secret = f"ghs_{github.app_id}_{secrets.token_urlsafe(60)}.{secrets.token_hex(30)}"
    github.tokens[secret] = token = Token(
        ids and frozenset(ids), dict(permissions), github.clock.now() + 3600
    )
    made = {"token": secret, "expires_at": stamp(token.expires_at), "permissions": permissions}
    return web.json_response(
        made | {"repositories": [payloads.repository(repo) for repo in repos]}, status=201
    )


@routes.get("/installation/repositories")
async def _repositories(request: web.Request) -> web.Response:
    token = access.as_installation(github := request.app[HUB], request)
    return page(
        request,
        [payloads.repository(r) for r in github.repos if access.reaches(token, r)],
        "repositories",
    )


@routes.get("/users/{username}")
async def _user(request: web.Request) -> web.Response:
    access.as_installation(request.app[HUB], request)
    return web.json_response(payloads.user(request.match_info["username"]))
