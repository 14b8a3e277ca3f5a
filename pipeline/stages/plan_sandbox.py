"""A worker's sandbox, which follows the repository's plan."""

import asyncio
from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any

from pipeline.engine.recipes import render
from pipeline.environment.search import wait_for_search
from pipeline.hashing import digest
from pipeline.ports.sandbox import Sandbox
from pipeline.stages.context import Context


class PlanSandbox:
    """It is opened at the first call, and again if a better plan is found while the worker works.

    The worker learns of a new plan through its `inbox`.
    """

    def __init__(
        self,
        context: Context,
        open_sandbox: Callable[[bytes], Awaitable[Sandbox]],
        inbox: MutableMapping[str, str],
        patch: bytes,
    ) -> None:
        self.patch = patch
        self._context = context
        self._open = open_sandbox
        self._inbox = inbox
        self._plan = context.plan
        self._sandbox: Sandbox | None = None
        self._opening = asyncio.Lock()  # Calls that only read come side by side.

    async def call(self, operation: str, **arguments: Any) -> dict[str, Any]:
        async with self._opening:
            await self._follow_plan()
            if self._sandbox is None:
                self._sandbox = await self._open(self.patch)
            sandbox = self._sandbox
        answer = await sandbox.call(operation, **arguments)
        self.patch = sandbox.patch
        return answer

    async def aclose(self) -> None:
        if self._sandbox:
            await self._sandbox.aclose()
            self._sandbox = None

    async def _follow_plan(self) -> None:
        await wait_for_search(self._context)
        plan = self._context.plan
        if plan == self._plan:
            return
        self._plan = plan
        await self.aclose()
        self._inbox[f"plan-{digest(plan)}"] = render("prompts/new-plan.md", checks=plan.checks())
