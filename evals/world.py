"""The real product, with the simulator at the far end of each client."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

from pydantic import SecretStr

from app.settings import Settings
from evals.simulator.clock import SkippingClock
from evals.simulator.github.hub import SimulatedGitHub
from evals.simulator.github.pull import Pull
from evals.simulator.model.script import Script
from evals.simulator.model.server import KEY, ModelServer
from handlers.server import Server, serving
from pipeline.ports.store import AuditEntry, RunKey
from pipeline.run import Run

_INHERITED = ("PATH", "HOME", "NVM_DIR")  # The last tells the sandbox where Node is.
SHORT_WAIT = 20 * 60
NEVER = 10**9  # For a setting in seconds or dollars that should never be reached.


class World:
    server: Server

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.home = folder / "home"
        self.clock = SkippingClock()
        self.github = SimulatedGitHub(folder / "github", self.clock)
        self.script = Script()
        self.model = ModelServer(self.clock, self.script)
        self._serving = AsyncExitStack()

    @asynccontextmanager
    async def running(self) -> AsyncIterator["World"]:
        """Start the simulator. Start Frankie with `serve`, or as a process with `environment`."""
        self.home.mkdir(parents=True)
        (self.home / "app.pem").write_bytes(self.github.private_key)
        (self.home / "app.pem").chmod(0o600)
        async with self.github.running(), self.model.running(), self._serving:
            yield self

    def settings(self, **changes: Any) -> Settings:
        """Settings for the simulator. The environment is not read, as it may hold real ones."""
        simulated: dict[str, Any] = {
            "home": self.home,
            "app_id": str(self.github.app_id),
            "private_key_file": self.home / "app.pem",
            "webhook_secret": SecretStr(self.github.webhook_secret),
            "github_api_url": self.github.url,
            "anthropic_api_key": SecretStr(KEY),
            "anthropic_base_url": self.model.url,
            "link_hosts": ("127.0.0.1",),
        }
        return Settings.model_construct(**simulated | changes)

    def environment(self, **more: str) -> dict[str, str]:
        return {
            **{name: os.environ[name] for name in _INHERITED if name in os.environ},
            "FRANKIE_HOME": str(self.home),
            "FRANKIE_APP_ID": str(self.github.app_id),
            "FRANKIE_PRIVATE_KEY_FILE": str(self.home / "app.pem"),
            "FRANKIE_WEBHOOK_SECRET": self.github.webhook_secret,
            "FRANKIE_GITHUB_API_URL": self.github.url,
            "ANTHROPIC_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": self.model.url,
            "FRANKIE_LINK_HOSTS": "127.0.0.1",
            **more,
        }

    async def serve(self, **changes: Any) -> None:
        """Start the server in this process, or restart it with other settings."""
        await self.stop()
        self.server = await self._serving.enter_async_context(
            serving(self.settings(**changes), self.clock, "127.0.0.1", 0)
        )
        self.github.webhook_url = f"http://127.0.0.1:{self.server.port}/webhook"

    async def stop(self) -> None:
        await self._serving.aclose()

    async def settle(self, skipping: float = SHORT_WAIT, seconds: float = 120) -> None:
        """Run until nothing is left to do, jumping over timers due within `skipping` seconds."""
        horizon = self.clock.now() + skipping
        async with asyncio.timeout(seconds):
            while True:
                due = await self._next_due()
                if due is None or due > horizon:
                    return
                self.clock.skip(due - self.clock.now())

    async def pass_time(self, seconds: float) -> None:
        end = self.clock.now() + seconds
        await self.settle(seconds)
        self.clock.skip(end - self.clock.now())
        await self.settle(0)

    async def run_of(self, pull: Pull) -> Run:
        return await self.server.services.store.run(RunKey(pull.repo.id, pull.number)) or Run()

    async def audit_of(self, pull: Pull) -> list[AuditEntry]:
        return await self.server.services.store.audit(RunKey(pull.repo.id, pull.number))

    async def _next_due(self) -> float | None:
        """Wait until all is quiet, and return the time of the next timer, if there is one."""
        while True:
            await until(self._quiet, seconds=None)
            traffic = self._traffic()
            rows = await self.server.services.store.rows()
            due = min((row.due_at for row in rows if row.due_at is not None), default=None)
            unchanged = self._quiet() and traffic == self._traffic()
            if unchanged and (due is None or due > self.clock.now()):
                return due
            await asyncio.sleep(0.005)

    def _traffic(self) -> int:
        return len(self.github.calls) + len(self.github.deliveries)

    def _quiet(self) -> bool:
        workers = self.server.workers
        if self.server.working.done():
            self.server.working.result()
        return not self.github.tasks and not workers.busy and workers.next_sweep > self.clock.now()


async def until(condition: Callable[[], object], seconds: float | None = 60) -> None:
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(0.005)
