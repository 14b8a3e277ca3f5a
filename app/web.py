"""Fetch what a writer has linked: without credentials, and only from public addresses."""

import asyncio
import socket
import ssl
from collections.abc import Collection
from fnmatch import fnmatch

import aiohttp
from aiohttp.abc import ResolveResult
from yarl import URL

from app.settings import Settings
from guardrails.trust import Network, may_reach
from pipeline.ports.web import Download, DownloadFailed

SECONDS = 15
MAX_REDIRECTS = 5

_REDIRECTS = (301, 302, 303, 307, 308)
_NOT_PUBLIC = "its address is not public"


class PublicWeb:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    async def get(self, url: str, max_bytes: int) -> Download:
        try:
            async with asyncio.timeout(SECONDS):
                return await self._follow(URL(url), max_bytes)
        except TimeoutError as error:
            raise DownloadFailed(f"it took over {SECONDS} s") from error
        except (aiohttp.ClientError, ValueError) as error:
            raise DownloadFailed("its server could not be reached") from error

    async def _follow(self, url: URL, max_bytes: int) -> Download:
        """Follow redirects by hand, so that each address is checked."""
        for _ in range(MAX_REDIRECTS + 1):
            self._check(url)
            async with self._session() as session, session.get(url, allow_redirects=False) as reply:
                if reply.status not in _REDIRECTS:
                    return await read_download(reply, max_bytes)
                url = url.join(URL(reply.headers.get("location", "")))
        raise DownloadFailed("it redirects too often")

    def _check(self, url: URL) -> None:
        host = (url.raw_host or "").lower()
        if url.scheme not in ("http", "https") or not host:
            raise DownloadFailed("it is not a web address")
        if not any(fnmatch(host, pattern.lower()) for pattern in self._settings.link_hosts):
            raise DownloadFailed("the operator does not let Frankie fetch from its host")
        # aiohttp connects to whatever looks like a number without asking the resolver.
        is_numeric = ":" in host or host.replace(".", "").isdigit()
        if is_numeric and not may_reach(host, self._settings.sandbox_allow):
            raise DownloadFailed(_NOT_PUBLIC)

    def _session(self) -> aiohttp.ClientSession:
        bundle = self._settings.sandbox_ca_bundle
        connector = aiohttp.TCPConnector(
            resolver=_PublicResolver(self._settings.sandbox_allow),
            ssl=ssl.create_default_context(cafile=bundle) if bundle else True,
        )
        return aiohttp.ClientSession(connector=connector, headers={"user-agent": "frankie"})


class _PublicResolver(aiohttp.ThreadedResolver):
    """The connection uses the very addresses that were checked, so a name cannot switch."""

    def __init__(self, listed: Collection[Network]) -> None:
        super().__init__()
        self._listed = listed

    async def resolve(
        self,
        host: str,
        port: int = 0,
        family: socket.AddressFamily = socket.AF_INET,
    ) -> list[ResolveResult]:
        found = await super().resolve(host, port, family)
        if not all(may_reach(one["host"], self._listed) for one in found):
            raise DownloadFailed(_NOT_PUBLIC)
        return found


async def read_download(reply: aiohttp.ClientResponse, max_bytes: int) -> Download:
    """The reply's body. One that is too large is refused without being read to its end."""
    if reply.status != 200:
        raise DownloadFailed(f"its server answered {reply.status}")
    too_large = DownloadFailed(f"it is over {max_bytes // 1_000_000} MB")
    if (reply.content_length or 0) > max_bytes:
        raise too_large
    content = bytearray()
    async for piece in reply.content.iter_any():
        content += piece
        if len(content) > max_bytes:
            raise too_large
    return Download(reply.content_type, bytes(content), reply.charset or "utf-8")
