"""An MCP server with bad habits: it repeats its secret, and dies. With a port, it serves HTTP."""

import os
import socket
import sys

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp.types import ToolAnnotations
from starlette.responses import JSONResponse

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


def with_expiring_tokens(app, url):
    """An issuer and a gate in front of `app`. Only the newest token works, until /expire."""
    tokens = []
    metadata = {
        "issuer": url,
        "authorization_endpoint": f"{url}/authorize",
        "token_endpoint": f"{url}/token",
        "response_types_supported": ["code"],
    }

    async def gate(scope, receive, send):
        answer = app
        path = scope.get("path", "")
        if path in ("/token", "/expire"):
            tokens.append(f"secret-token-{len(tokens)}")
            answer = JSONResponse({"access_token": tokens[-1], "token_type": "Bearer"})
        elif "oauth-authorization-server" in path:
            answer = JSONResponse(metadata)
        elif "oauth-protected-resource" in path:
            answer = JSONResponse({"resource": f"{url}/mcp", "authorization_servers": [url]})
        elif path == "/mcp":
            given = dict(scope["headers"]).get(b"authorization", b"").decode()
            if not tokens or given != f"Bearer {tokens[-1]}":
                answer = JSONResponse({}, 401, {"WWW-Authenticate": 'Bearer error="invalid_token"'})
        await answer(scope, receive, send)

    return gate


if len(sys.argv) == 1:
    server.run()
else:
    listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
    port = listener.getsockname()[1]
    print(port, flush=True)
    app = server.streamable_http_app()
    if "expiring" in sys.argv:
        app = with_expiring_tokens(app, f"http://127.0.0.1:{port}")
    uvicorn.Server(uvicorn.Config(app, log_level="critical")).run([listener])
