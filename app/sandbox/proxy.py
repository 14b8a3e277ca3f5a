"""Set-up's only way out: an HTTP proxy that refuses addresses which are not public.

It resolves each name once: a name cannot change its address after the check, and an install's
thousands of requests do not swamp the resolver.
"""

import asyncio
import socket
from asyncio import StreamReader, StreamWriter
from collections import defaultdict
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

from guardrails.trust import Network, may_reach

_REFUSAL = b"HTTP/1.1 403 Not a public address\r\nContent-Length: 0\r\n\r\n"
_NO_SUCH_HOST = b"HTTP/1.1 404 The host's name does not resolve\r\nContent-Length: 0\r\n\r\n"


class _Resolver:
    def __init__(self) -> None:
        self._known: dict[str | None, list[str]] = {}
        self._locks: defaultdict[str | None, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def addresses(self, host: str | None) -> list[str]:
        async with self._locks[host]:
            if host not in self._known:
                loop = asyncio.get_running_loop()
                found = await loop.getaddrinfo(host, None, type=socket.SOCK_STREAM)
                self._known[host] = [str(address[0]) for *_, address in found]
            return self._known[host]


@asynccontextmanager
async def proxy(path: Path, listed: Collection[Network]) -> AsyncIterator[set[str]]:
    """Serve on the socket file `path`. Yields the hosts refused so far."""
    refused: set[str] = set()
    resolver = _Resolver()
    connections: set[asyncio.Task[None]] = set()

    async def serve(reader: StreamReader, writer: StreamWriter) -> None:
        with closing(writer), suppress(OSError, ValueError, EOFError, asyncio.LimitOverrunError):
            await _forward(reader, writer, resolver, listed, refused)

    def accept(reader: StreamReader, writer: StreamWriter) -> None:
        task = asyncio.create_task(serve(reader, writer))
        connections.add(task)
        task.add_done_callback(connections.discard)

    with closing(await asyncio.start_unix_server(accept, path)):
        try:
            yield refused
        finally:
            for task in connections:
                task.cancel()


async def _forward(
    from_client: StreamReader,
    to_client: StreamWriter,
    resolver: _Resolver,
    listed: Collection[Network],
    refused: set[str],
) -> None:
    head = await from_client.readuntil(b"\r\n\r\n")
    request_line, _, headers = head.partition(b"\r\n")
    method, target, version = request_line.decode().split()
    url = urlsplit(f"//{target}" if method == "CONNECT" else target)
    port = url.port or 80

    try:
        addresses = await resolver.addresses(url.hostname)
    except socket.gaierror:  # To hang up would look like a passing fault, which clients retry.
        to_client.write(_NO_SUCH_HOST)
        return
    if not all(may_reach(address, listed) for address in addresses):
        refused.add(f"{url.hostname} ({addresses[0]})")
        to_client.write(_REFUSAL)
        return

    from_server, to_server = await _connect(addresses, port)
    with closing(to_server):
        if method == "CONNECT":
            to_client.write(b"HTTP/1.1 200 OK\r\n\r\n")
        else:
            to_server.write(_single_request(method, url, version, headers))
        await asyncio.gather(_copy(from_client, to_server), _copy(from_server, to_client))


def _single_request(method: str, url: SplitResult, version: str, headers: bytes) -> bytes:
    """The request's head, made to close its connection, as the next could be for another host."""
    path = url._replace(scheme="", netloc="").geturl() or "/"
    lines = [f"{method} {path} {version}".encode(), b"Connection: close"]
    for line in headers.split(b"\r\n"):
        if not line.lower().startswith((b"connection", b"proxy")):
            lines.append(line)
    return b"\r\n".join(lines)


async def _connect(addresses: list[str], port: int) -> tuple[StreamReader, StreamWriter]:
    for address in addresses[:-1]:
        with suppress(OSError):
            return await asyncio.wait_for(asyncio.open_connection(address, port), 5)
    return await asyncio.open_connection(addresses[-1], port)


async def _copy(reader: StreamReader, writer: StreamWriter) -> None:
    with suppress(OSError, RuntimeError):
        while not reader.at_eof():
            writer.write(await reader.read(1 << 16))
            await writer.drain()
        writer.write_eof()
