"""Stands in for an aiohttp session, and hands each request to the simulator's own handlers."""

import json
import re
from contextlib import asynccontextmanager
from functools import cache
from types import SimpleNamespace
from urllib.parse import unquote

from aiohttp import web
from yarl import URL

from evals.simulator.github import rest
from evals.simulator.github.state import HUB


@cache
def _routes():
    routes = []
    for route in rest.application(SimpleNamespace(pages=[])).router.routes():
        pattern = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", route.resource.canonical)
        if "/api/" not in pattern:
            routes.append((route.method, re.compile(pattern), route.handler))
    return routes


def _route(method, path):
    """The handler, and the values in the path."""
    for verb, pattern, handler in _routes():
        found = pattern.fullmatch(path) if verb == method else None
        if found:
            return handler, {name: unquote(value) for name, value in found.groupdict().items()}
    raise AssertionError(f"The simulator has no route for {method} {path}.")


async def answer(github, method, address, headers, body):
    url = URL(address, encoded=True)
    handler, match_info = _route(method, url.raw_path)

    async def read_json():
        return json.loads(body)

    request = SimpleNamespace(
        app={HUB: github},
        method=method,
        headers=headers,
        match_info=match_info,
        json=read_json,
        url=url,
        rel_url=url.relative(),
        query=url.query,
    )
    try:
        response = await handler(request)
    except web.HTTPException as refused:
        response = refused
    if response.status == 302:
        return await answer(github, "GET", response.headers["location"], {}, b"")
    return Response(response.status, response.headers, response.body or b"")


class Response:
    def __init__(self, status, headers, body=b"{}"):
        self.status = status
        self.headers = headers
        self.body = body
        self.content = self

    async def read(self):
        return self.body

    async def iter_any(self):
        yield self.body

    def raise_for_status(self):
        if self.status >= 400:
            raise TimeoutError


class Session:
    def __init__(self, send):
        self.send = send

    @asynccontextmanager
    async def request(self, method, url, headers, data=b"", **options):
        yield await self.send(method, url, headers, data)

    def get(self, url, headers, **options):
        return self.request("GET", url, headers)
