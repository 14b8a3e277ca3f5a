"""What the routes have in common."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from aiohttp import web

if TYPE_CHECKING:
    from evals.simulator.github.hub import SimulatedGitHub

HUB: "web.AppKey[SimulatedGitHub]" = web.AppKey("github")


def page(
    request: web.Request, items: list[Any], key: str = "", payload: Callable[[Any], Any] = dict
) -> web.Response:
    size, number = (
        min(int(request.query.get("per_page", 30)), 100),
        int(request.query.get("page", 1)),
    )
    shown = list(map(payload, items[(number - 1) * size : number * size]))
    link = (
        {"link": f'<{request.url.update_query(page=number + 1)}>; rel="next"'}
        if number * size < len(items)
        else {}
    )
    return web.json_response(
        {"total_count": len(items), key: shown} if key else shown, headers=link
    )
