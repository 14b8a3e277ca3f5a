"""Git over HTTP, served by git's own backend, and downloads from LFS."""

import asyncio
import subprocess

from aiohttp import web

from evals.simulator.github import access
from evals.simulator.github.bare import GIT_ENV
from evals.simulator.github.state import HUB

routes = web.RouteTableDef()


@routes.post("/{owner}/{repo}.git/info/lfs/objects/batch")
async def _lfs_batch(request: web.Request) -> web.Response:
    github = request.app[HUB]
    repo = access.repo_for(github, request, "contents=read")
    objects = (await request.json())["objects"]
    for one in objects:
        if one["oid"] in repo.lfs:
            href = f"{github.url}/{repo.name}.git/lfs-content/{one['oid']}"
            one["actions"] = {"download": {"href": href}}
        else:
            one["error"] = {"code": 404, "message": "Object does not exist on the server"}
    return web.json_response({"objects": objects}, content_type="application/vnd.git-lfs+json")


@routes.get("/{owner}/{repo}.git/lfs-content/{oid}")
async def _lfs_content(request: web.Request) -> web.Response:
    """This stands for a signed address at another host, which refuses a second credential."""
    repo = request.app[HUB].repo_named("{owner}/{repo}".format_map(request.match_info))
    if not repo or "authorization" in request.headers:
        raise web.HTTPBadRequest
    return web.Response(body=repo.lfs[request.match_info["oid"]])


@routes.route("*", "/{owner}/{repo}.git/{rest:.*}")
async def _git(request: web.Request) -> web.Response:
    github = request.app[HUB]
    pushing = "git-receive-pack" in str(request.rel_url)
    repo = github.repo_named("{owner}/{repo}".format_map(request.match_info))
    if pushing or not repo or repo.private:
        repo = access.repo_for(github, request, "contents=write" if pushing else "contents=read")
    may_edit_workflows = pushing and access.permits(
        access.as_installation(github, request), "workflows=write"
    )
    env = GIT_ENV | {
        "GIT_PROJECT_ROOT": str(repo.bare.folder),
        "GIT_HTTP_EXPORT_ALL": "1",
        "GIT_PROTOCOL": request.headers.get("git-protocol", ""),
        "PATH_INFO": "/" + request.match_info["rest"],
        "QUERY_STRING": request.query_string,
        "REQUEST_METHOD": request.method,
        "CONTENT_TYPE": request.content_type,
        "REMOTE_USER": github.slug,
        "PROTECTED": " ".join(f"refs/heads/{branch}" for branch in repo.protected),
        "SIGNED": " ".join(f"refs/heads/{branch}" for branch in repo.signed),
        "MAY_EDIT_WORKFLOWS": "yes" if may_edit_workflows else "",
    }
    body = await request.read()

    async def serve() -> bytes:
        command = ["git", "-c", "receive.autogc=false", "http-backend"]
        done = await asyncio.to_thread(
            subprocess.run, command, input=body, env=env, capture_output=True
        )
        repo.notice_pushes(github.bot)
        return done.stdout

    output = await asyncio.shield(serve())  # A push lands even if its client dies.
    head, _, content = output.partition(b"\r\n\r\n")
    headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
    return web.Response(status=int(headers.pop("Status", "200")[:3]), body=content, headers=headers)
