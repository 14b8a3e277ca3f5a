"""The HTTP face of the simulated GitHub: the App's own routes, and what all routes share."""

import asyncio
import hashlib
import json
import secrets
from contextlib import suppress
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from evals.simulator.github import (
    access,
    git_data,
    git_http,
    graph,
    payloads,
    registration,
    repo_routes,
    uploads,
)
from evals.simulator.github.records import ApiCall, Token, stamp
from evals.simulator.github.routing import page
from evals.simulator.github.state import HUB, GitHubState

routes = web.RouteTableDef()


def application(github: GitHubState) -> web.Application:
    app = web.Application(middlewares=[_observe], client_max_size=1 << 30)
    app[HUB] = github
    app.add_routes([*github.pages, *registration.pages, *uploads.pages, *git_http.routes])
    app.add_routes(
        [
            web.get("/job-logs/{job}", repo_routes.log_download),
            web.post("/api/graphql", graph.answer),
        ]
    )
    app.router.add_post("/graphql", graph.answer)
    for route in (
        *routes,
        *registration.routes,
        *repo_routes.routes,
        *git_data.routes,
    ):
        assert isinstance(route, web.RouteDef)
        for prefix in ("", "/api/v3"):  # Enterprise Server has the same routes, under a prefix.
            app.router.add_route(route.method, prefix + route.path, route.handler)
    return app


@web.middleware
async def _observe(request: web.Request, handler: Handler) -> web.StreamResponse:
    github = request.app[HUB]
    await request.read()
    await asyncio.sleep(github.latency)
    try:
        if github.intercept:
            response = await github.intercept(request, handler)
        else:
            response = await handler(request)
    except web.HTTPException as refused:
        response = web.Response(status=refused.status, body=refused.body, headers=refused.headers)
    resource = request.match_info.route.resource
    route = resource.canonical if resource else request.path
    route = route.removeprefix("/api").removeprefix("/v3")
    if ".git/" not in route and not route.startswith(
        ("/job-logs", *registration.PAGES, *uploads.PAGES)
    ):
        response = _conditional(request, response)
        body = getattr(response, "body", None)
        github.calls.append(
            ApiCall(
                request.method, route, _json(await request.read()), response.status, _json(body)
            )
        )
    return response


def _conditional(request: web.Request, response: web.StreamResponse) -> web.StreamResponse:
    """Add an ETag, or answer 304 if the client has it. An ETag holds for one token only."""
    if request.method != "GET" or response.status != 200:
        return response
    both = repr((request.headers.get("authorization"), getattr(response, "body", None)))
    etag = f'W/"{hashlib.sha256(both.encode()).hexdigest()}"'
    if request.headers.get("if-none-match") == etag:
        return web.Response(status=304, headers={"etag": etag})
    response.headers["etag"] = etag
    return response


def _json(body: Any) -> object:
    with suppress(ValueError, TypeError):
        return json.loads(body)
    return None


@routes.get("/app")
async def _app(request: web.Request) -> web.Response:
    github = request.app[HUB]
    access.as_app(github, request)
    return web.json_response(registration.about(github))


@routes.get("/app/installations")
async def _installations(request: web.Request) -> web.Response:
    github = request.app[HUB]
    access.as_app(github, request)
    is_new = bool(github.registration.manifest)
    if is_new and github.repos and not any(repo.installed for repo in github.repos):
        return page(request, [])
    return page(request, [payloads.installation(github)])


@routes.get("/repos/{owner}/{repo}/installation")
async def _installation(request: web.Request) -> web.Response:
    github = request.app[HUB]
    access.as_app(github, request)
    repo = github.repo_named("{owner}/{repo}".format_map(request.match_info))
    if not repo or not repo.installed:
        raise access.not_found()
    return web.json_response(payloads.installation(github))


@routes.post("/app/installations/{installation_id}/access_tokens")
async def _token(request: web.Request) -> web.Response:
    github = request.app[HUB]
    access.as_app(github, request)
    if request.match_info["installation_id"] != str(github.installation):
        raise access.not_found()
    access.admit(github)
    asked = await request.json()
    ids = asked.get("repository_ids") or []
    if asked.get("repositories"):
        id_by_name = {repo.name.partition("/")[2]: repo.id for repo in github.repos}
        ids = [id_by_name.get(name, 0) for name in asked["repositories"]]
    repos = [repo for repo in github.repos if repo.installed and repo.id in ids]
    permissions = asked.get("permissions", github.permissions)
    granted = Token(None, github.permissions, 0)
    needs = [f"{name}={level}" for name, level in permissions.items()]
    if len(repos) != len(ids) or not all(access.permits(granted, need) for need in needs):
        raise access.refusal(
            web.HTTPUnprocessableEntity, "A repository or a permission is beyond this installation."
        )
    secret = f"ghs_{github.app_id}_{secrets.token_urlsafe(60)}.{secrets.token_hex(30)}"
    token = Token(frozenset(ids) or None, dict(permissions), github.clock.now() + 3600)
    github.tokens[secret] = token
    made = {
        "token": secret,
        "expires_at": stamp(token.expires_at),
        "permissions": permissions,
        "repositories": [payloads.repository(repo) for repo in repos],
    }
    return web.json_response(made, status=201)


@routes.get("/installation/repositories")
async def _repositories(request: web.Request) -> web.Response:
    github = request.app[HUB]
    token = access.as_installation(github, request)
    repos = [repo for repo in github.repos if access.reaches(token, repo)]
    return page(request, repos, "repositories", payloads.repository)


@routes.get("/users/{username}")
async def _user(request: web.Request) -> web.Response:
    access.as_installation(request.app[HUB], request)
    return web.json_response(payloads.user(request.match_info["username"]))
