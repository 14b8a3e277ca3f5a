"""The simulated GitHub itself: the App, its tokens, its repositories and its webhooks."""

import asyncio
import hmac
import itertools
import json
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import aiohttp
from aiohttp import web
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from evals.simulator.clock import SkippingClock
from evals.simulator.github import rest
from evals.simulator.github.bare import Bare, Files
from evals.simulator.github.records import Call, Token
from evals.simulator.github.registration import Registration
from evals.simulator.github.repo import Repo
from evals.simulator.listening import listening

PERMISSIONS = {
    "metadata": "read",
    "contents": "write",
    "pull_requests": "write",
    "issues": "read",
    "checks": "read",
    "statuses": "read",
    "actions": "write",
}

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


@dataclass(frozen=True)
class Delivery:
    event: str
    payload: dict[str, Any]
    id: str = field(default_factory=lambda: str(uuid.uuid4()))


@cache
def _app_key() -> rsa.RSAPrivateKey:
    return rsa.generate_private_key(65537, 2048)


class SimulatedGitHub:
    app_id, slug, installation = 4242, "frankie", 77
    webhook_secret = "simulated-webhook-secret"

    def __init__(self, folder: Path, clock: SkippingClock) -> None:
        self.folder, self.clock, self.url = folder, clock, ""
        self.key = _app_key()
        self.permissions = dict(PERMISSIONS)
        self.suspended = False
        self.allows_address = True  # Whether the organisation's IP allow list lets the App in.
        self.registration = Registration()
        self.repos: list[Repo] = []
        self.tokens: dict[str, Token] = {}
        self.calls: list[Call] = []
        self.ids = itertools.count(3_000_000_001)  # Past 32 bits, as GitHub's are.
        self.tasks: set[asyncio.Task[None]] = set()  # Deliveries and CI jobs under way.

        self.webhook_url = ""
        self.deliveries: list[Delivery] = []
        self.delivering = True  # While False, deliveries are only listed.
        self.latency = 0.0
        self.intercept: Callable[[web.Request, Handler], Awaitable[web.StreamResponse]] | None = (
            None
        )

    @property
    def bot(self) -> str:
        return f"{self.slug}[bot]"

    @property
    def private_key(self) -> bytes:
        return self.key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.TraditionalOpenSSL,
            serialization.NoEncryption(),
        )

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with (
            listening(rest.application(self)) as self.url,
            aiohttp.ClientSession() as self._session,
        ):
            try:
                yield
            finally:
                for task in self.tasks:
                    task.cancel()
                await asyncio.gather(*self.tasks, return_exceptions=True)

    def create_repo(self, name: str, files: Files) -> Repo:
        self.repos.append(repo := Repo(self, name))
        if files:
            repo.push("main", files, message="Start the project")
        return repo

    def make_bare(self, repo_id: int) -> Bare:
        return Bare(self.folder / f"{repo_id}.git")

    def repo_named(self, name: str) -> Repo | None:
        return next((repo for repo in self.repos if name in repo.names), None)

    def spawn(self, work: Any) -> None:
        self.tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self.tasks.discard)

    def announce(self, event: str, payload: dict[str, Any]) -> None:
        self.deliveries.append(
            delivery := Delivery(event, payload | {"installation": {"id": self.installation}})
        )
        if self.delivering and self.webhook_url:
            self.spawn(self.deliver(delivery))

    async def deliver(self, delivery: Delivery) -> None:
        """Once only: GitHub never tries again by itself."""
        body = json.dumps(delivery.payload).encode()
        headers = {
            "content-type": "application/json",
            "x-github-event": delivery.event,
            "x-github-delivery": delivery.id,
            "x-hub-signature-256": "sha256="
            + hmac.digest(self.webhook_secret.encode(), body, "sha256").hex(),
        }
        with suppress(aiohttp.ClientError):
            async with self._session.post(self.webhook_url, data=body, headers=headers) as response:
                self.registration.note_attempt(response.status, self.clock.now())
