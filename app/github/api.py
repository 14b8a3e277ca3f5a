"""Authenticate as the App, make calls, and turn GitHub's errors into Frankie's."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

import aiohttp
import gidgethub
import gidgethub.abc

from pipeline.errors import Blocked, Gone, Unavailable

T = TypeVar("T")

TOKEN_SECONDS = 45 * 60  # Of the hour that a token lives.

_LIMITED = re.compile(b"rate limit|too quickly")


class Refused(Blocked):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"GitHub answered {status}: {message}")
        self.status = status


@dataclass(frozen=True)
class Grant:
    token: str
    repo: str  # The repository's name when the token was made.
    permissions: dict[str, str]
    answers: dict[str, Any] = field(
        default_factory=dict
    )  # With their ETags, which hold for this token only.


class Client(gidgethub.abc.GitHubAPI):
    """gidgethub over aiohttp, with GitHub's passing troubles raised as `Unavailable`."""

    def __init__(self, session: aiohttp.ClientSession, base_url: str, **credentials: Any) -> None:
        super().__init__("frankie", base_url=base_url + "/", **credentials)
        self._session = session

    async def _request(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes = b""
    ) -> tuple[int, Mapping[str, str], bytes]:
        headers = {**headers, "x-github-api-version": "2022-11-28"}
        try:
            # A redirected POST would become a GET that looks as if it had worked.
            sending = self._session.request(
                method, url, headers=headers, data=body, allow_redirects=method == "GET"
            )
            async with sending as response:
                content = await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Unavailable("GitHub cannot be reached") from error
        raise_for_status(response.status, response.headers, content)
        return response.status, response.headers, content

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)


def raise_for_status(status: int, headers: Mapping[str, str], content: bytes) -> None:
    limited = (
        "retry-after" in headers
        or headers.get("x-ratelimit-remaining") == "0"
        or _LIMITED.search(content[:500])
    )
    if status == 429 or (status in (403, 422) and limited):
        raise Unavailable("GitHub's rate limit", _wait(headers))
    if (
        status >= 500
        or (300 <= status < 400 and status != 304)
        or (status < 300 and content[:1] == b"<")
    ):
        raise Unavailable(f"GitHub answered {status}")
    if status >= 400:
        needs = headers.get("x-accepted-github-permissions")
        raise Refused(
            status,
            content[:300].decode(errors="replace") + (f" The App needs {needs}." if needs else ""),
        )


def _wait(headers: Mapping[str, str]) -> float:
    if headers.get("retry-after", "").isdigit():
        return float(headers["retry-after"])
    if headers.get("x-ratelimit-remaining") == "0":
        return float(headers.get("x-ratelimit-reset", 0)) - time.time()
    return 60


class GitHub:
    def __init__(
        self, session: aiohttp.ClientSession, api_url: str, app_id: str, private_key: str
    ) -> None:
        self.session, self.url = session, api_url.rstrip("/")
        self.graphql_url = self.url.removesuffix("/v3") + "/graphql"
        self.app = Client(session, self.url, app_id=app_id, private_key=private_key)
        self._kept: dict[Hashable, tuple[float, Any]] = {}

    async def remember(self, key: Hashable, seconds: float, fetch: Callable[[], Awaitable[T]]) -> T:
        now = time.monotonic()
        if key not in self._kept or self._kept[key][0] < now:
            value = await fetch()
            self._kept = {key: kept for key, kept in self._kept.items() if kept[0] >= now} | {
                key: (now + seconds, value)
            }
        return cast(T, self._kept[key][1])

    def forget(self, key: Hashable) -> None:
        self._kept.pop(key, None)

    async def slug(self) -> str:
        return str((await self.remember("app", 86_400, lambda: self.app.getitem("app")))["slug"])

    async def mint(self, installation: int, **narrowing: Any) -> Any:
        try:
            return await self.app.post(
                f"app/installations/{installation}/access_tokens", data=narrowing
            )
        except Refused as error:
            if error.status in (404, 422):
                raise Gone("The App is not installed there.") from error
            raise

    async def client(self, installation: int, **narrowing: Any) -> Client:
        return Client(
            self.session,
            self.url,
            oauth_token=(await self.mint(installation, **narrowing))["token"],
        )

    async def installations(self) -> list[Any]:
        return [one async for one in self.app.getiter("app/installations?per_page=100")]

    async def repositories(self, installation: int) -> list[Any]:
        client = await self.client(installation, permissions={"metadata": "read"})
        return [
            one
            async for one in client.getiter(
                "installation/repositories?per_page=100", iterable_key="repositories"
            )
        ]


class RepoApi:
    """Calls under one repository, with a token that opens no other."""

    def __init__(self, github: GitHub, installation: int, repo_id: int, name: str = "") -> None:
        self.github, self.installation, self.repo_id = github, installation, repo_id
        self.name = name  # Set from each look, as a rename makes the token's copy stale.

    async def grant(self) -> Grant:
        async def mint() -> Grant:
            made = await self.github.mint(self.installation, repository_ids=[self.repo_id])
            return Grant(made["token"], made["repositories"][0]["full_name"], made["permissions"])

        return await self.github.remember(("grant", self.repo_id), TOKEN_SECONDS, mint)

    def drop_grant(self) -> None:
        self.github.forget(("grant", self.repo_id))

    async def get(self, path: str, **variables: Any) -> Any:
        return await self.call(lambda client, root: client.getitem(root + path, variables))

    async def get_all(self, path: str, **variables: Any) -> list[Any]:
        async def pages(client: Client, root: str) -> list[Any]:
            return [item async for item in client.getiter(root + path, variables)]

        return await self.call(pages)

    async def post(self, path: str, data: Any, **variables: Any) -> Any:
        return await self.call(lambda client, root: client.post(root + path, variables, data=data))

    async def patch(self, path: str, data: Any, **variables: Any) -> Any:
        return await self.call(lambda client, root: client.patch(root + path, variables, data=data))

    async def delete(self, path: str, **variables: Any) -> None:
        """What is gone already counts as deleted."""
        try:
            await self.call(lambda client, root: client.delete(root + path, variables))
        except Refused as error:
            if error.status != 404:
                raise

    async def graphql(self, query: str, optional: tuple[str, ...] = (), **variables: Any) -> Any:
        """An error at one of the fields named in `optional` leaves that field empty; any other is raised."""
        if "$owner" in query:
            variables["owner"], variables["name"] = (await self.grant()).repo.split("/")
        body = {"query": query, "variables": variables}
        answer = await self.call(lambda client, _: client.post(self.github.graphql_url, data=body))
        for error in answer.get("errors") or ():
            fields = [
                step
                for step in error.get("path") or ()
                if isinstance(step, str) and step != "nodes"
            ]
            if not fields or fields[-1] not in optional:
                raise self._graphql_error(error)
        return answer["data"]

    def _graphql_error(self, error: dict[str, Any]) -> Exception:
        if error.get("type") == "NOT_FOUND" and error.get("path") == ["repository", "pullRequest"]:
            return Gone("The pull request no longer exists.")
        self.drop_grant()  # The next token tells of a new name, a new permission, or a repository out of reach.
        if status := {"FORBIDDEN": 403, "UNPROCESSABLE": 422}.get(error.get("type", "")):
            return Refused(
                status, f"{error['message']} ({'.'.join(map(str, error.get('path') or ()))})"
            )
        return Unavailable(
            f"GitHub: {error['message']}", 60 * (error.get("type") == "RATE_LIMITED")
        )

    async def call(self, request: Callable[[Client, str], Awaitable[T]], retry: bool = True) -> T:
        grant = await self.grant()
        try:
            client = Client(
                self.github.session, self.github.url, oauth_token=grant.token, cache=grant.answers
            )
            return await request(client, f"repos/{self.name or grant.repo}/")
        except Refused as error:
            if error.status == 401 or "not accessible by integration" in str(error):
                self.drop_grant()  # A token keeps the permissions that it was made with.
            if error.status != 401 or not retry:
                raise
        return await self.call(request, retry=False)
