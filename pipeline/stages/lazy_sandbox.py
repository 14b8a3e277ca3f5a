"""A sandbox whose environment is built only if a worker really uses it."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from pipeline.ports.sandbox import Sandbox


class LazySandbox:
    def __init__(self, open_sandbox: Callable[[bytes], Awaitable[Sandbox]], patch: bytes) -> None:
        self.patch = patch
        self._open = open_sandbox
        self._sandbox: Sandbox | None = None
        self._opening = asyncio.Lock()  # Calls that only read come side by side.

    async def call(self, operation: str, **arguments: Any) -> dict[str, Any]:
        async with self._opening:
            if self._sandbox is None:
                self._sandbox = await self._open(self.patch)
        answer = await self._sandbox.call(operation, **arguments)
        self.patch = self._sandbox.patch
        return answer

    async def aclose(self) -> None:
        if self._sandbox:
            await self._sandbox.aclose()
