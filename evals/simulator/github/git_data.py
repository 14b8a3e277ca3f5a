"""The Git Data API. GitHub signs a commit that it makes for an App that names no author."""

import base64
from typing import Any

from aiohttp import web

from evals.simulator.github import access
from evals.simulator.github.bare import Entry
from evals.simulator.github.repo import Repo
from evals.simulator.github.repo_routes import route

routes = web.RouteTableDef()


def _commit(repo: Repo, sha: str) -> dict[str, Any]:
    signed = sha in repo.signed_commits
    verification = {"verified": signed, "reason": "valid" if signed else "unsigned"}
    return {
        "sha": sha,
        "tree": {"sha": repo.fact("rev-parse", f"{sha}^{{tree}}")},
        "verification": verification,
    }


@route("POST", "git/blobs", "contents=write", routes)
async def _create_blob(request: web.Request, repo: Repo) -> web.Response:
    asked = await request.json()
    content = (
        base64.b64decode(asked["content"])
        if asked.get("encoding") == "base64"
        else asked["content"]
    )
    return web.json_response({"sha": repo.bare.blob(content)}, status=201)


@route("POST", "git/trees", "contents=write", routes)
async def _create_tree(request: web.Request, repo: Repo) -> web.Response:
    asked = await request.json()
    if not asked["tree"] or any(("sha" in row) == ("content" in row) for row in asked["tree"]):
        raise access.refusal(
            web.HTTPUnprocessableEntity, "Must supply either tree.sha or tree.content."
        )
    files = {}
    for row in asked["tree"]:
        id = repo.bare.blob(row["content"]) if "content" in row else row["sha"]
        files[row["path"]] = Entry(row["mode"], id) if id else None
    return web.json_response({"sha": repo.bare.tree(asked.get("base_tree"), files)}, status=201)


@route("GET", "git/commits/{commit_sha}", "contents=read", routes)
async def _read_commit(request: web.Request, repo: Repo) -> web.Response:
    return web.json_response(_commit(repo, request.match_info["commit_sha"]))


@route("POST", "git/commits", "contents=write", routes)
async def _create_commit(request: web.Request, repo: Repo) -> web.Response:
    asked = await request.json()
    sha = repo.bare.commit_tree(
        asked["tree"], asked["parents"], repo.github.bot, asked["message"], "GitHub"
    )
    if not asked.keys() & {"author", "committer", "signature"}:
        repo.signed_commits.add(sha)
    return web.json_response(_commit(repo, sha), status=201)


@route("GET", "git/ref/{ref}", "contents=read", routes)
async def _read_ref(request: web.Request, repo: Repo) -> web.Response:
    ref = request.match_info["ref"]
    tip = repo.bare.tip(ref.removeprefix("heads/"))
    if not tip:
        raise access.not_found()
    return web.json_response({"ref": f"refs/{ref}", "object": {"type": "commit", "sha": tip}})


@route("POST", "git/refs", "contents=write", routes)
async def _create_ref(request: web.Request, repo: Repo) -> web.Response:
    asked = await request.json()
    if repo.bare.git("for-each-ref", asked["ref"]):
        raise access.refusal(web.HTTPUnprocessableEntity, "Reference already exists")
    repo.bare.git("update-ref", asked["ref"], asked["sha"])
    made = {"ref": asked["ref"], "object": {"type": "commit", "sha": asked["sha"]}}
    return web.json_response(made, status=201)
