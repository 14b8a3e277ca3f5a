"""Find an installation or a pull request by name."""

from aiohttp import web

from evals.simulator.github import access, payloads
from evals.simulator.github.routing import HUB

routes = web.RouteTableDef()


@routes.get("/repos/{owner}/{repo}/installation")
async def _installation(request: web.Request) -> web.Response:
    access.as_app(github := request.app[HUB], request)
    repo = github.repo_named("{owner}/{repo}".format_map(request.match_info))
    if not repo or not repo.installed:
        raise access.refusal(web.HTTPNotFound, "Not Found")
    return web.json_response({"id": github.installation, "suspended_at": None, "permissions": github.permissions})


@routes.get("/repos/{owner}/{repo}/pulls/{pull_number}")
async def _pull(request: web.Request) -> web.Response:
    repo = access.repo_for(request.app[HUB], request, "pull_requests=read")
    if not (pull := repo.pulls.get(int(request.match_info["pull_number"]))):
        raise access.refusal(web.HTTPNotFound, "Not Found")
    return web.json_response(payloads.pull_request(pull))
