"""Pasted pictures, as in a private repository: only an address that GitHub has signed gives one."""

import html
import re
import uuid

from aiohttp import web

from evals.simulator.github.records import Text
from evals.simulator.github.state import HUB, GitHubState

PAGES = ("/user-attachments/", "/private-user-images/")  # No part of the API.

pages = web.RouteTableDef()


def paste(github: GitHubState, content: bytes) -> str:
    """Upload a file as a person does in the editor. Returns its address."""
    id = str(uuid.uuid4())
    github.uploads[id] = content
    return f"{github.url}/user-attachments/assets/{id}"


def body_html(request: web.Request, text: Text) -> dict[str, str]:
    """The field that the `full` media type adds. It has only pictures, with signed addresses."""
    if "full" not in request.headers.get("accept", ""):
        return {}
    github = request.app[HUB]
    tags = []
    for address in re.findall(r"""(?:<img [^>]*src="|!\[[^\]]*\]\()([^")]+)""", text.body):
        id = address.rpartition("/")[2]
        if id in github.uploads:
            address = f"{github.url}/private-user-images/1-{id}.png?jwt=signed&v=1"
        tags.append(f'<p><img src="{html.escape(address)}"></p>')
    return {"body_html": "\n".join(tags)}


@pages.get("/user-attachments/assets/{id}")
async def _unsigned(request: web.Request) -> web.Response:
    raise web.HTTPNotFound


@pages.get("/private-user-images/1-{id}.png")
async def _signed(request: web.Request) -> web.Response:
    if "authorization" in request.headers or request.query.get("jwt") != "signed":
        raise web.HTTPBadRequest
    content = request.app[HUB].uploads[request.match_info["id"]]
    return web.Response(body=content, content_type="image/png")
