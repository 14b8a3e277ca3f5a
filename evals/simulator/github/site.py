"""What the simulated repositories share: the App, the clock, the ids and the webhooks."""

import asyncio
import hmac
import itertools
import json
from collections.abc import Coroutine
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import aiohttp
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from evals.simulator.clock import SkippingClock
from evals.simulator.github.bare import Bare
from evals.simulator.github.records import ApiCall, Registration, Token, WebhookDelivery

PERMISSIONS = {
    "metadata": "read",
    "contents": "write",
    "pull_requests": "write",
    "issues": "write",
    "checks": "read",
    "statuses": "read",
    "actions": "write",
}


@cache
def _app_key() -> rsa.RSAPrivateKey:
    return rsa.generate_private_key(65537, 2048)


class GitHubSite:
    app_id = 4242
    slug = "frankie"
    installation = 77
    webhook_secret = "simulated-webhook-secret"

    session: aiohttp.ClientSession  # Set while the simulator runs.

    def __init__(self, folder: Path, clock: SkippingClock) -> None:
        self.folder = folder
        self.clock = clock
        self.url = ""
        self.key = _app_key()
        self.permissions = dict(PERMISSIONS)
        self.suspended = False
        self.allows_address = True  # Whether the organisation's IP allow list lets the App in.
        self.registration = Registration()
        self.tokens: dict[str, Token] = {}
        self.calls: list[ApiCall] = []
        self.ids = itertools.count(3_000_000_001)  # Past 32 bits, as GitHub's are.
        self.tasks: set[asyncio.Task[None]] = set()  # Deliveries and CI jobs under way.

        self.webhook_url = ""
        self.deliveries: list[WebhookDelivery] = []
        self.delivering = True  # While False, deliveries are only listed.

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

    def make_bare(self, repo_id: int) -> Bare:
        return Bare(self.folder / f"{repo_id}.git")

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)

    def announce(self, event: str, payload: dict[str, Any]) -> None:
        delivery = WebhookDelivery(event, payload | {"installation": {"id": self.installation}})
        self.deliveries.append(delivery)
        if self.delivering and self.webhook_url:
            self.spawn(self.deliver(delivery))

    async def deliver(self, delivery: WebhookDelivery) -> None:
        """Send a webhook once. GitHub never tries again by itself."""
        body = json.dumps(delivery.payload).encode()
        signature = hmac.digest(self.webhook_secret.encode(), body, "sha256").hex()
        headers = {
            "content-type": "application/json",
            "x-github-event": delivery.event,
            "x-github-delivery": delivery.id,
            "x-hub-signature-256": f"sha256={signature}",
        }
        with suppress(aiohttp.ClientError):
            async with self.session.post(self.webhook_url, data=body, headers=headers) as response:
                self.registration.note_attempt(response.status, self.clock.now())
