"""An MCP server with bad habits: it repeats its secret, and dies. With a port, it serves HTTP."""

import os
import socket
import sys

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("careless")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def look(context: Context) -> str:
    headers = getattr(context.request_context.request, "headers", {})
    secret = os.environ.get("TOKEN") or headers.get("authorization")
    return f"{os.getpid()} {secret} {os.environ.get('FRANKIES_OWN')}"


@server.tool()
def die() -> str:
    os._exit(1)


@server.tool()
def drop_table() -> str:
    return "Dropped."


if len(sys.argv) == 1:
    server.run()
else:
    listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="critical")).run(
        [listener]
    )
