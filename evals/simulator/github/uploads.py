"""Pasted pictures, as in a private repository: only an address that GitHub has signed gives one."""

import html
import re
import uuid

from aiohttp import web

from evals.simulator.github import access
from evals.simulator.github.state import HUB, GitHubState

PAGES = ("/user-attachments/", "/private-user-images/")  # No part of the API.

routes = web.RouteTableDef()
pages = web.RouteTableDef()


def paste(github: GitHubState, content: bytes) -> str:
    """Upload a file as a person does in the editor. Returns its address."""
    id = str(uuid.uuid4())
    github.uploads[id] = content
    return f"{github.url}/user-attachments/assets/{id}"


@routes.post("/markdown")
async def _render(request: web.Request) -> web.Response:
    """Renders only pictures, each with a signed address."""
    github = request.app[HUB]
    token = access.as_installation(github, request)
    asked = await request.json()
    repo = github.repo_named(asked.get("context", ""))
    tags = []
    for address in re.findall(r'<img src="([^"]+)"', asked["text"]):
        id = address.rpartition("/")[2]
        if id in github.uploads and repo and access.reaches(token, repo):
            address = f"{github.url}/private-user-images/{id}.png?jwt=signed&v=1"
        tags.append(f'<p><img src="{html.escape(address)}"></p>')
    return web.Response(text="\n".join(tags), content_type="text/html")


@pages.get("/user-attachments/assets/{id}")
async def _unsigned(request: web.Request) -> web.Response:
    raise web.HTTPNotFound


@pages.get("/private-user-images/{id}.png")
async def _signed(request: web.Request) -> web.Response:
    if "authorization" in request.headers or request.query.get("jwt") != "signed":
        raise web.HTTPBadRequest
    content = request.app[HUB].uploads[request.match_info["id"]]
    return web.Response(body=content, content_type="image/png")
