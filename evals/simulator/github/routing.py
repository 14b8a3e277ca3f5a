"""What the routes have in common."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from aiohttp import web

from evals.simulator.github import access

T = TypeVar("T")


def one(found: Iterable[T]) -> T:
    """The first item. If there is none, the request is answered with 404."""
    for item in found:
        return item
    raise access.not_found()


def page(
    request: web.Request, items: list[Any], key: str = "", payload: Callable[[Any], Any] = dict
) -> web.Response:
    """The page of `items` that the request asks for, under `key` if one is given."""
    size = min(int(request.query.get("per_page", 30)), 100)
    number = int(request.query.get("page", 1))
    end = number * size
    shown = [payload(item) for item in items[end - size : end]]
    headers = {}
    if end < len(items):
        following = request.url.update_query(page=number + 1)
        headers["link"] = f'<{following}>; rel="next"'
    if key:
        return web.json_response({"total_count": len(items), key: shown}, headers=headers)
    return web.json_response(shown, headers=headers)
