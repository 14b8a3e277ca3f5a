"""Sign requests to an MCP server whose tokens expire. A refused request is renewed and resent."""

import asyncio
import os
from collections.abc import AsyncGenerator

import httpx2
from mcp.client.oauth import ClientCredentialsAuth

from app.mcp_grants import McpGrant


def auth_for(grant: McpGrant) -> httpx2.Auth | None:
    if grant.oauth:
        return ClientCredentialsAuth(
            grant.url,
            issuer=grant.oauth.issuer,
            client_id=grant.oauth.client_id,
            client_secret=grant.oauth.client_secret,
            scopes=grant.oauth.scopes,
        )
    return _CommandAuth(grant.token_command) if grant.token_command else None


class _CommandAuth(httpx2.Auth):
    """A bearer token that the operator's command prints. It is run again after a 401."""

    def __init__(self, command: tuple[str, ...]) -> None:
        self._command = command
        self._token = ""

    async def async_auth_flow(
        self, request: httpx2.Request
    ) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        if self._token:
            request.headers["Authorization"] = f"Bearer {self._token}"
            response = yield request
            if response.status_code != 401:
                return
        self._token = await self._new_token()
        request.headers["Authorization"] = f"Bearer {self._token}"
        yield request

    async def _new_token(self) -> str:
        process = await asyncio.create_subprocess_exec(
            *self._command,
            cwd="/",
            env={name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ},
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,  # It could hold a secret.
        )
        try:
            output, _ = await process.communicate()
        finally:
            if process.returncode is None:
                process.kill()
        words = output.decode().split()
        if process.returncode or len(words) != 1:
            raise ConnectionError("its token_command failed, or did not print one token")
        return words[0]
