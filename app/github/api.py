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

RATE_LIMIT_SECONDS = 60  # To wait when GitHub does not say for how long.

_LIMITED = re.compile(b"rate limit|too quickly")


class RequestRefused(Blocked):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"GitHub answered {status}: {message}")
        self.status = status


@dataclass(frozen=True)
class InstallationToken:
    token: str = field(repr=False)
    repo: str  # The repository's name when the token was made.
    permissions: dict[str, str]
    # Answers with their ETags, which hold for this token only.
    answers: dict[str, Any] = field(default_factory=dict)


class Client(gidgethub.abc.GitHubAPI):
    """gidgethub over aiohttp, with GitHub's passing troubles raised as `Unavailable`."""

    def __init__(self, session: aiohttp.ClientSession, base_url: str, **credentials: Any) -> None:
        super().__init__("frankie", base_url=base_url + "/", **credentials)
        self._session = session
        self.last_headers: Mapping[str, str] = {}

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
        self.last_headers = response.headers
        return response.status, response.headers, content

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)


def raise_for_status(status: int, headers: Mapping[str, str], content: bytes) -> None:
    """Raise `Unavailable` for what waiting will cure, and `GitHubRefused` for other errors."""
    limited = (
        "retry-after" in headers
        or headers.get("x-ratelimit-remaining") == "0"
        or _LIMITED.search(content[:500])
    )
    if status == 429 or (status in (403, 422) and limited):
        raise _rate_limit(headers)
    is_redirect = 300 <= status < 400 and status != 304
    is_error_page = status < 300 and content.startswith(b"<")
    if status >= 500 or is_redirect or is_error_page:
        raise Unavailable(f"GitHub answered {status}")
    if status >= 400:
        message = content[:300].decode(errors="replace")
        needs = headers.get("x-accepted-github-permissions")
        if needs:
            message += f" The App needs {needs}."
        raise RequestRefused(status, message)


def _rate_limit(headers: Mapping[str, str]) -> Unavailable:
    seconds: float = RATE_LIMIT_SECONDS
    reset = headers.get("x-ratelimit-reset", "")
    if headers.get("retry-after", "").isdigit():
        seconds = int(headers["retry-after"])
    elif headers.get("x-ratelimit-remaining") == "0" and reset.isdigit():
        seconds = int(reset) - time.time()
    return Unavailable("GitHub's rate limit", max(1, seconds))


class GitHub:
    def __init__(
        self, session: aiohttp.ClientSession, api_url: str, app_id: str, private_key: str
    ) -> None:
        self.session = session
        self.url = api_url.rstrip("/")
        self.graphql_url = self.url.removesuffix("/v3") + "/graphql"
        self.app = Client(session, self.url, app_id=app_id, private_key=private_key)
        self._kept: dict[Hashable, tuple[float, Any]] = {}

    async def remember(self, key: Hashable, seconds: float, fetch: Callable[[], Awaitable[T]]) -> T:
        """The result of `fetch`, which is called again only once that is `seconds` old."""
        now = time.monotonic()
        if key not in self._kept or self._kept[key][0] < now:
            value = await fetch()
            self._kept = {other: kept for other, kept in self._kept.items() if kept[0] >= now}
            self._kept[key] = (now + seconds, value)
        return cast(T, self._kept[key][1])

    def forget(self, key: Hashable) -> None:
        self._kept.pop(key, None)

    async def slug(self) -> str:
        app = await self.remember("app", 86_400, lambda: self.app.getitem("app"))
        return str(app["slug"])

    async def mint(self, installation: int, **narrowing: Any) -> Any:
        """Make an installation token, limited to the repositories and permissions given."""
        try:
            return await self.app.post(
                f"app/installations/{installation}/access_tokens", data=narrowing
            )
        except RequestRefused as error:
            if error.status in (404, 422):
                raise Gone("The App is not installed there.") from error
            raise

    async def client(self, installation: int, **narrowing: Any) -> Client:
        made = await self.mint(installation, **narrowing)
        return Client(self.session, self.url, oauth_token=made["token"])

    async def installations(self) -> list[Any]:
        return [one async for one in self.app.getiter("app/installations?per_page=100")]

    async def repositories(self, installation: int) -> list[Any]:
        client = await self.client(installation, permissions={"metadata": "read"})
        pages = client.getiter(
            "installation/repositories?per_page=100", iterable_key="repositories"
        )
        return [repo async for repo in pages]


class RepoApi:
    """Calls under one repository, with a token that opens no other."""

    def __init__(self, github: GitHub, installation: int, repo_id: int, name: str = "") -> None:
        self.github = github
        self.installation = installation
        self.repo_id = repo_id
        self.name = name  # Set from each look, as a rename makes the token's copy stale.

    async def grant(self) -> InstallationToken:
        async def mint() -> InstallationToken:
            made = await self.github.mint(self.installation, repository_ids=[self.repo_id])
            return InstallationToken(
                made["token"], made["repositories"][0]["full_name"], made["permissions"]
            )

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
        """Delete something. What is gone already counts as deleted."""
        try:
            await self.call(lambda client, root: client.delete(root + path, variables))
        except RequestRefused as error:
            if error.status != 404:
                raise

    async def graphql(self, query: str, **variables: Any) -> Any:
        """GitHub's whole answer, with `data` and `errors`. `$owner` and `$name` are filled in."""
        if "$owner" in query:
            variables["owner"], variables["name"] = (await self.grant()).repo.split("/")

        async def ask(client: Client, root: str) -> Any:
            body = {"query": query, "variables": variables}
            answer = await client.post(self.github.graphql_url, data=body)
            for error in answer.get("errors") or ():
                if str(error.get("type")).startswith("RATE_LIMIT"):  # Or RATE_LIMITED.
                    raise _rate_limit(client.last_headers)
            return answer

        return await self.call(ask)

    async def call(self, request: Callable[[Client, str], Awaitable[T]], retry: bool = True) -> T:
        """Make a request with a client and the repository's path, renewing a stale token."""
        grant = await self.grant()
        try:
            client = Client(
                self.github.session, self.github.url, oauth_token=grant.token, cache=grant.answers
            )
            return await request(client, f"repos/{self.name or grant.repo}/")
        except RequestRefused as error:
            if error.status == 401 or "not accessible by integration" in str(error):
                self.drop_grant()  # A token keeps the permissions that it was made with.
            if error.status != 401 or not retry:
                raise
        return await self.call(request, retry=False)
