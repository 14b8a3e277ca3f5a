"""A repository's submodules and LFS files, as Frankie may fetch them."""

import asyncio
import base64
import hashlib
import re
import socket
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, urlsplit

import aiohttp

from app.git.bare import Remote
from app.git.lfs import Pointer
from app.git.origin import NotFetched
from app.github.api import RepoApi
from app.github.sharing import NotShared, api_for
from guardrails.trust import Network, may_reach

LFS_BATCH = 100  # GitHub's limit for one request.
LFS_AT_ONCE = 8
LFS_SECONDS = 300

_LFS_JSON = "application/vnd.git-lfs+json"
_SSH = re.compile(
    r"(?:ssh|git)://(?:[^@/]+@)?([\w.-]+)(?::\d+)?/(.+)|(?:[^@/]+@)?([\w.-]+):(?!//)(.+)"
)
_REPO_PATH = re.compile(r"/([\w.-]+/[\w.-]+?)(?:\.git)?/?")


async def authorization(api: RepoApi) -> str:
    """The header by which git and LFS present the repository's token."""
    grant = await api.grant()
    credentials = base64.b64encode(f"x-access-token:{grant.token}".encode()).decode()
    return f"Basic {credentials}"


class GitHubOrigin:
    def __init__(self, api: RepoApi, url: str, allowed: Collection[Network]) -> None:
        self.url = url
        self._api = api
        self._allowed = allowed

    async def submodule(self, path: str, url: str) -> Remote:
        """With a token only on this GitHub, and there only if all the readers can read it."""
        own = urlsplit(self.url)
        address = web_address(url, self.url)
        if (address.scheme, address.netloc) != (own.scheme, own.netloc):
            return await anonymous_remote(address, self._allowed)
        name = _REPO_PATH.fullmatch(address.path)
        if not name:
            raise NotFetched("its address names no repository")
        try:
            api = await api_for(self._api, name[1])
        except NotShared as reason:
            raise NotFetched(str(reason)) from reason
        plain_url = own._replace(path=f"/{name[1]}.git").geturl()
        return Remote(plain_url, await authorization(api) if api else "")

    async def download(self, pointers: Sequence[Pointer], git_directory: Path) -> None:
        room = asyncio.Semaphore(LFS_AT_ONCE)

        async def save(pointer: Pointer, action: Any) -> None:
            async with room:
                await self._save(pointer, action, git_directory / pointer.place)

        try:
            async with asyncio.timeout(LFS_SECONDS), asyncio.TaskGroup() as downloads:
                for first in range(0, len(pointers), LFS_BATCH):
                    actions = await self._lfs_download_links(pointers[first : first + LFS_BATCH])
                    for pointer, action in actions.items():
                        downloads.create_task(save(pointer, action))
        except* (aiohttp.ClientError, TimeoutError, KeyError, ValueError) as errors:
            raise NotFetched("GitHub's LFS server did not give them") from errors

    async def _lfs_download_links(self, pointers: Sequence[Pointer]) -> dict[Pointer, Any]:
        asking = self._api.github.session.post(
            f"{self.url}/info/lfs/objects/batch",
            json={"operation": "download", "objects": [one._asdict() for one in pointers]},
            headers={
                "authorization": await authorization(self._api),
                "accept": _LFS_JSON,
                "content-type": _LFS_JSON,
            },
            raise_for_status=True,
        )
        async with asking as response:
            answer = await response.json(content_type=None)
        offered = {one["oid"]: one["actions"] for one in answer["objects"] if "actions" in one}
        return {one: offered[one.oid]["download"] for one in pointers if one.oid in offered}

    async def _save(self, pointer: Pointer, action: Any, file: Path) -> None:
        """Keep the download if it is what the pointer says. The token is not sent with it."""
        file.parent.mkdir(parents=True, exist_ok=True)
        checksum = hashlib.sha256()
        getting = self._api.github.session.get(
            action["href"],
            headers=action.get("header"),
            timeout=aiohttp.ClientTimeout(LFS_SECONDS),
            raise_for_status=True,
        )
        with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
            partial = Path(scratch, "download")
            async with getting as response:
                with partial.open("wb") as stream:
                    async for piece in response.content.iter_any():
                        checksum.update(piece)
                        stream.write(piece)
                        if stream.tell() > pointer.size:
                            return
            if checksum.hexdigest() == pointer.oid:
                partial.rename(file)


async def anonymous_remote(address: SplitResult, allowed: Collection[Network]) -> Remote:
    """A remote under set-up's rule on addresses, which git can neither resolve again nor leave."""
    try:
        port = address.port or (443 if address.scheme == "https" else 80)
        loop = asyncio.get_running_loop()
        found = await loop.getaddrinfo(address.hostname, port, type=socket.SOCK_STREAM)
    except (OSError, ValueError) as error:
        raise NotFetched(f"{address.hostname} cannot be found") from error
    ips = [str(entry[4][0]) for entry in found]
    if not all(may_reach(ip, allowed) for ip in ips):
        raise NotFetched(f"{address.hostname} is not public, and not in FRANKIE_SANDBOX_ALLOW")
    pinned = ",".join(f"[{ip}]" if ":" in ip else ip for ip in ips)
    settings = (
        ("http.curloptResolve", f"{address.hostname}:{port}:{pinned}"),
        ("http.followRedirects", "false"),
    )
    return Remote(address.geturl(), settings=settings)


def web_address(url: str, own_url: str) -> SplitResult:
    """An SSH address becomes the same host's HTTPS one, as it does in GitHub's own checkout."""
    own = urlsplit(own_url)
    ssh = _SSH.fullmatch(url)
    if ssh:
        host, path = filter(None, ssh.groups())
        root = f"{own.scheme}://{own.netloc}" if host == own.hostname else f"https://{host}"
        url = f"{root}/{path.lstrip('/')}"
    # So plain that git and Python cannot disagree on which host it names.
    if not re.fullmatch(r"https?://[A-Za-z0-9.-]+(:\d+)?/[\w./~%+-]*", url):
        raise NotFetched("its address is not a plain HTTP or SSH one")
    return urlsplit(url)
