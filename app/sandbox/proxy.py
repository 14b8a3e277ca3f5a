"""Set-up's only way out: an HTTP proxy that resolves a name once and refuses addresses that are not public."""

import asyncio
import socket
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path
from urllib.parse import urlsplit

from guardrails.trust import Network, may_reach

Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]


@asynccontextmanager
async def proxy(path: Path, listed: Collection[Network]) -> AsyncIterator[set[str]]:
    """Serve on the socket file `path`. Yields the hosts refused so far."""
    refused: set[str] = set()
    connections: set[asyncio.Task[None]] = set()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connections.add(task := asyncio.create_task(_serve((reader, writer), listed, refused)))
        task.add_done_callback(connections.discard)

    with closing(await asyncio.start_unix_server(accept, path)):
        try:
            yield refused
        finally:
            for task in connections:
                task.cancel()


async def _serve(client: Stream, listed: Collection[Network], refused: set[str]) -> None:
    with closing(client[1]), suppress(OSError, ValueError, EOFError, asyncio.LimitOverrunError):
        first, _, headers = (await client[0].readuntil(b"\r\n\r\n")).partition(b"\r\n")
        method, target, version = first.decode().split()
        url = urlsplit(f"//{target}" if method == "CONNECT" else target)
        found = await asyncio.get_running_loop().getaddrinfo(
            url.hostname, url.port or 80, type=socket.SOCK_STREAM
        )
        addresses = [str(entry[4][0]) for entry in found]
        if not all(may_reach(address, listed) for address in addresses):
            refused.add(f"{url.hostname} ({addresses[0]})")
            client[1].write(b"HTTP/1.1 403 Not a public address\r\nContent-Length: 0\r\n\r\n")
            return
        server = await _connect(addresses, url.port or 80)
        with closing(server[1]):
            if method == "CONNECT":
                client[1].write(b"HTTP/1.1 200 OK\r\n\r\n")
            else:  # One request a connection, as the next could be meant for another host.
                kept = [
                    line
                    for line in headers.split(b"\r\n")
                    if not line.lower().startswith((b"connection", b"proxy"))
                ]
                path = url._replace(scheme="", netloc="").geturl() or "/"
                server[1].write(
                    b"\r\n".join(
                        [f"{method} {path} {version}".encode(), b"Connection: close", *kept]
                    )
                )
            await asyncio.gather(_pour(client[0], server[1]), _pour(server[0], client[1]))


async def _connect(addresses: list[str], port: int) -> Stream:
    for address in addresses[:-1]:
        with suppress(OSError):
            return await asyncio.wait_for(asyncio.open_connection(address, port), 5)
    return await asyncio.open_connection(addresses[-1], port)


async def _pour(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError, RuntimeError):
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()
        writer.write_eof()
