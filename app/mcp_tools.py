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
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from app.mcp_grants import McpGrant
from pipeline.background import stop
from pipeline.ports.tool_servers import RemoteTool

if TYPE_CHECKING:
    import httpx2
    from mcp import Client
    from mcp.types import CallToolResult, Tool

log = logging.getLogger(__name__)


@asynccontextmanager
async def mcp_tools(
    grants: Mapping[str, McpGrant], repo: str, read_only: bool = False
) -> AsyncIterator[Sequence[RemoteTool]]:
    servers = []
    for name, grant in grants.items():
        tools = grant.read_only_tools if read_only else (*grant.tools, *grant.read_only_tools)
        if tools and grant.covers(repo):
            servers.append(_Server(name, grant, tools))
    if servers:  # The SDK is slow to import, and most runs have no server.
        await asyncio.to_thread(import_module, "mcp")
    try:
        listings = await asyncio.gather(*(server.tools() for server in servers))
        yield list(chain.from_iterable(listings))
    finally:
        await asyncio.gather(*(server.aclose() for server in servers))


class _Server:
    def __init__(self, name: str, grant: McpGrant, granted: Sequence[str]) -> None:
        self._name = name
        self._grant = grant
        self._granted = granted
        self._tokens: set[str] = set()  # Each that was sent, as the server may repeat it.
        self._connection: _Connection | None = None

    async def tools(self) -> list[RemoteTool]:
        """The granted tools.

        A server that is down keeps them, as a worker's list is fixed and the server may come back.
        """
        granted = set(self._granted)
        try:
            async with asyncio.timeout(self._grant.seconds):
                client = await self._connect().client()
                listed = await _list(client)
        except Exception as error:
            log.warning("The MCP server %s did not start: %s", self._name, self._why(error))
            await self.aclose()
            return [self._offer(name, None) for name in dict.fromkeys(self._granted)]

        absent = granted - listed.keys()
        if absent:
            message = "The MCP server %s has no tool %s. It has: %s"
            log.warning(message, self._name, min(absent), ", ".join(listed))
        return [self._offer(name, listed[name]) for name in sorted(granted - absent)]

    async def aclose(self) -> None:
        connection = self._connection
        self._connection = None
        if connection:
            await connection.aclose()

    def _offer(self, name: str, tool: "Tool | None") -> RemoteTool:
        description = "Its server was down at the start, so its arguments are unknown."
        schema = {"type": "object"}
        read_only = False
        if tool:
            description = self._scrubbed(tool.description or "")
            schema = json.loads(self._scrubbed(json.dumps(tool.input_schema)))
            read_only = bool(tool.annotations and tool.annotations.read_only_hint)

        tries = 2 if read_only else 1  # Any other call may have taken effect before a failure.
        return RemoteTool(
            name=re.sub(r"[^A-Za-z0-9_-]", "_", f"mcp__{self._name}__{name}")[:128],
            description=description,
            schema=schema,
            read_only=read_only,
            seconds=self._grant.seconds * tries,
            call=partial(self._call, name, tries),
        )

    async def _call(self, name: str, tries: int, arguments: dict[str, Any]) -> tuple[str, bool]:
        for _ in range(tries):
            connection = self._connect()
            try:
                async with asyncio.timeout(self._grant.seconds):
                    client = await connection.client()
                    result = await client.call_tool(name, arguments)
                return self._scrubbed(_text(result)), bool(result.is_error)
            except Exception as error:
                why = self._why(error)
                if _is_an_answer(error):
                    return why, True
                if connection is self._connection:  # A call beside this one may have replaced it.
                    await self.aclose()
        advice = "The call may or may not have taken effect. The next call connects again."
        return f"The MCP server {self._name} failed: {why}. {advice}", True

    def _connect(self) -> "_Connection":
        if not self._connection:
            self._connection = _Connection(self._grant, self._tokens)
        return self._connection

    def _scrubbed(self, text: str) -> str:
        return self._grant.scrubbed(text, self._tokens)

    def _why(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, TimeoutError):
            return f"no answer within {self._grant.seconds:g} s"
        return self._scrubbed(str(error) or type(error).__name__)[:2000]


class _Connection:
    """Holds a client open in a task of its own.

    The SDK must be entered and left in one task, and it cancels that task when the server dies.
    """

    def __init__(self, grant: McpGrant, tokens_sent: set[str]) -> None:
        self._tokens_sent = tokens_sent
        self._ready: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self._holder = asyncio.create_task(self._hold(grant))

    async def client(self) -> "Client":
        waits: list[asyncio.Future[Any]] = [self._ready, self._holder]
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        if self._holder.done():
            error = None if self._holder.cancelled() else self._holder.exception()
            raise error or ConnectionError("connection closed")
        return self._ready.result()

    async def aclose(self) -> None:
        await stop(self._holder)

    async def _note_token(self, request: "httpx2.Request") -> None:
        self._tokens_sent.add(request.headers.get("authorization", "").rpartition(" ")[2])

    async def _hold(self, grant: McpGrant) -> None:
        import httpx2
        from mcp import Client, StdioServerParameters, stdio_client
        from mcp.client.streamable_http import streamable_http_client

        from app.mcp_auth import auth_for

        async with AsyncExitStack() as stack:
            if grant.url:
                http = await stack.enter_async_context(
                    httpx2.AsyncClient(
                        headers=grant.headers,
                        timeout=grant.seconds,
                        auth=auth_for(grant),
                        event_hooks={"request": [self._note_token]},
                    )
                )
                transport = streamable_http_client(grant.url, http_client=http)
            else:
                # Of Frankie's own environment the SDK passes on only PATH, HOME and the like.
                # Not in the current folder, where a repository could have left a module.
                program, *arguments = grant.command
                server = StdioServerParameters(
                    command=program, args=arguments, env=grant.env, cwd="/"
                )
                transport = stdio_client(server, stack.enter_context(Path(os.devnull).open("w")))  # noqa: SIM115
            self._ready.set_result(await stack.enter_async_context(Client(transport)))
            await asyncio.Future()


async def _list(client: "Client") -> "dict[str, Tool]":
    """All of the server's tools, by name."""
    page = await client.list_tools()
    tools = list(page.tools)
    while page.next_cursor:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    return {tool.name: tool for tool in tools}


def _is_an_answer(error: Exception) -> bool:
    """Whether the server refused the call, and so is alive."""
    from mcp import MCPError
    from mcp.types import INVALID_PARAMS, METHOD_NOT_FOUND

    return isinstance(error, MCPError) and error.code in (INVALID_PARAMS, METHOD_NOT_FOUND)


def _text(result: "CallToolResult") -> str:
    texts = []
    for block in result.content:
        holder = getattr(block, "resource", block)
        texts.append(getattr(holder, "text", "[A part that is not text is left out.]"))
    return "\n".join(texts) or json.dumps(result.structured_content)
