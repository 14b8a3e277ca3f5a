"""MCP servers as tools, over stdio or HTTP."""

import asyncio
import json
import logging
import os
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from app.mcp_grants import Grant
from pipeline.ports.tool_servers import RemoteTool

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import CallToolResult, Tool

log = logging.getLogger(__name__)


@asynccontextmanager
async def mcp_tools(grants: Mapping[str, Grant], repo: str) -> AsyncIterator[Sequence[RemoteTool]]:
    servers = [_Server(name, grant) for name, grant in grants.items() if grant.covers(repo)]
    if servers:
        await asyncio.to_thread(
            import_module, "mcp"
        )  # It is slow to import, and most runs have no server.
    try:
        yield [
            tool
            for tools in await asyncio.gather(*(server.tools() for server in servers))
            for tool in tools
        ]
    finally:
        await asyncio.gather(*(server.aclose() for server in servers))


class _Server:
    def __init__(self, name: str, grant: Grant) -> None:
        self._name, self._grant = name, grant
        self._connection: _Connection | None = None

    async def tools(self) -> list[RemoteTool]:
        """A server that is down keeps its tools, as a worker's list is fixed and the server may come back."""
        try:
            async with asyncio.timeout(self._grant.seconds):
                listed = await _list(await self._connect().client())
        except Exception as error:
            log.warning("The MCP server %s did not start: %s", self._name, self._why(error))
            await self.aclose()
            return [self._offer(name, None) for name in dict.fromkeys(self._grant.tools)]
        if absent := set(self._grant.tools) - listed.keys():
            log.warning(
                "The MCP server %s has no tool %s. It has: %s",
                self._name,
                min(absent),
                ", ".join(listed),
            )
        return [
            self._offer(name, listed[name]) for name in sorted(listed) if name in self._grant.tools
        ]

    async def aclose(self) -> None:
        if connection := self._connection:
            self._connection = None
            await connection.aclose()

    def _offer(self, name: str, tool: "Tool | None") -> RemoteTool:
        read_only = bool(tool and tool.annotations and tool.annotations.read_only_hint)
        about = (
            (tool.description or "")
            if tool
            else "Its server was down at the start, so its arguments are unknown."
        )
        schema = (
            json.loads(self._grant.scrubbed(json.dumps(tool.input_schema)))
            if tool
            else {"type": "object"}
        )
        plain = re.sub(r"[^A-Za-z0-9_-]", "_", f"mcp__{self._name}__{name}")[:128]
        tries = (
            2 if read_only else 1
        )  # Any other call may have taken effect before the server died.
        call = partial(self._call, name, tries)
        return RemoteTool(
            plain, self._grant.scrubbed(about), schema, read_only, self._grant.seconds * tries, call
        )

    async def _call(self, name: str, tries: int, arguments: dict[str, Any]) -> tuple[str, bool]:
        for _ in range(tries):
            connection = self._connect()
            try:
                async with asyncio.timeout(self._grant.seconds):
                    result = await (await connection.client()).call_tool(name, arguments)
                return self._grant.scrubbed(_text(result)), bool(result.is_error)
            except Exception as error:
                why = self._why(error)
                if _is_an_answer(error):
                    return why, True
                if connection is self._connection:  # A call beside this one may have replaced it.
                    await self.aclose()
        advice = "The call may or may not have taken effect. The next call connects again."
        return f"The MCP server {self._name} failed: {why}. {advice}", True

    def _connect(self) -> "_Connection":
        self._connection = self._connection or _Connection(self._grant)
        return self._connection

    def _why(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, TimeoutError):
            return f"no answer within {self._grant.seconds:g} s"
        return self._grant.scrubbed(str(error) or type(error).__name__)[:2000]


class _Connection:
    """The SDK must be entered and left in one task, and it cancels that task when the server dies."""

    def __init__(self, grant: Grant) -> None:
        self._ready: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self._holder = asyncio.create_task(self._hold(grant))

    async def client(self) -> "Client":
        waits: list[asyncio.Future[Any]] = [self._ready, self._holder]
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        if self._holder.done():
            raise (not self._holder.cancelled() and self._holder.exception()) or ConnectionError(
                "connection closed"
            )
        return self._ready.result()

    async def aclose(self) -> None:
        self._holder.cancel()
        await asyncio.gather(self._holder, return_exceptions=True)

    async def _hold(self, grant: Grant) -> None:
        import httpx2
        from mcp import Client, StdioServerParameters, stdio_client
        from mcp.client.streamable_http import streamable_http_client

        async with AsyncExitStack() as stack:
            if grant.url:
                http = await stack.enter_async_context(
                    httpx2.AsyncClient(headers=grant.headers, timeout=grant.seconds)
                )
                transport = streamable_http_client(grant.url, http_client=http)
            else:
                # Of Frankie's own environment the SDK passes on only PATH, HOME and the like.
                # The folder is not the current one, where a repository could have left a module or a settings file.
                program, *arguments = grant.command
                server = StdioServerParameters(
                    command=program, args=arguments, env=grant.env, cwd="/"
                )
                transport = stdio_client(server, stack.enter_context(Path(os.devnull).open("w")))  # noqa: SIM115
            self._ready.set_result(await stack.enter_async_context(Client(transport)))
            await asyncio.Future()


async def _list(client: "Client") -> "dict[str, Tool]":
    pages = [await client.list_tools()]
    while cursor := pages[-1].next_cursor:
        pages.append(await client.list_tools(cursor=cursor))
    return {tool.name: tool for page in pages for tool in page.tools}


def _is_an_answer(error: Exception) -> bool:
    from mcp import MCPError
    from mcp.types import INVALID_PARAMS, METHOD_NOT_FOUND

    return isinstance(error, MCPError) and error.code in (INVALID_PARAMS, METHOD_NOT_FOUND)


def _text(result: "CallToolResult") -> str:
    holders = [getattr(block, "resource", block) for block in result.content]
    texts = [
        getattr(holder, "text", "[A part that is not text is left out.]") for holder in holders
    ]
    return "\n".join(texts) or json.dumps(result.structured_content)
