"""A simulated Slack: it sends signed slash commands, and takes messages through the Web API."""

import hmac
import json
import uuid
from collections import defaultdict, deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlencode

import aiohttp
from aiohttp import web

from evals.simulator.clock import SkippingClock
from evals.simulator.listening import listening

_SCOPES = {
    "chat.postMessage": "chat:write",
    "conversations.open": "im:write",
    "conversations.history": "im:history",
}


class SimulatedSlack:
    signing_secret, bot_token = "simulated-signing-secret", "simulated-bot-token"

    def __init__(self, clock: SkippingClock) -> None:
        self.clock, self.url = clock, ""
        self.messages: list[tuple[str, str]] = []  # To whom, and the text.
        self.scopes = {"chat:write", "im:write", "im:history"}
        self.loses_answers = (
            0  # So many more messages are posted, and answered with an error all the same.
        )
        self._blocks: dict[str, list[Any]] = defaultdict(
            list
        )  # Of each message, by member, newest first.
        self.troubles: deque[web.Response] = deque()  # The next calls get these answers.

    @asynccontextmanager
    async def running(self) -> AsyncIterator["SimulatedSlack"]:
        application = web.Application()
        application.router.add_post("/{method}", self._call)
        async with listening(application) as self.url:
            yield self

    def signed(self, typed: str, by: str) -> tuple[dict[str, str], bytes]:
        command, _, text = typed.partition(" ")
        form = {
            "team_id": "T0001",
            "channel_id": "C0001",
            "user_id": by,
            "command": command,
            "text": text,
        }
        body, now = urlencode(form | {"trigger_id": uuid.uuid4().hex}), str(int(self.clock.now()))
        digest = hmac.digest(
            self.signing_secret.encode(), f"v0:{now}:{body}".encode(), "sha256"
        ).hex()
        headers = {"x-slack-request-timestamp": now, "x-slack-signature": f"v0={digest}"}
        return headers | {"content-type": "application/x-www-form-urlencoded"}, body.encode()

    async def command(self, url: str, typed: str, by: str) -> str:
        """What the sender sees."""
        headers, body = self.signed(typed, by)
        async with aiohttp.request("POST", url, data=body, headers=headers) as response:
            return await response.text() if response.status == 200 else "dispatch_failed"

    async def _call(self, request: web.Request) -> web.Response:
        if self.troubles:
            return self.troubles.popleft()
        if request.headers.get("authorization") != f"Bearer {self.bot_token}":
            return refusal("invalid_auth")
        method, sent = (
            request.match_info["method"],
            {name: str(value) for name, value in (await request.post()).items()},
        )
        if method in _SCOPES and _SCOPES[method] not in self.scopes:
            return refusal("missing_scope")
        match method:
            case "auth.test":
                return _ok(team="Simulated workspace", team_id="T0001")
            case "conversations.open":
                return _ok(channel={"id": f"D{sent['users']}"})
            case "conversations.history":
                return _ok(
                    messages=[
                        {"blocks": blocks} for blocks in self._blocks[sent["channel"][1:]][:100]
                    ]
                )
            case "chat.postMessage":
                return self._post(sent)
        return refusal("unknown_method")

    def _post(self, sent: dict[str, str]) -> web.Response:
        if not sent.get("channel") or not sent.get("text"):
            return refusal("no_text" if sent.get("channel") else "channel_not_found")
        self.messages.append((sent["channel"], sent["text"]))
        self._blocks[sent["channel"]].insert(0, json.loads(sent.get("blocks", "[]")))
        if self.loses_answers:
            self.loses_answers -= 1
            return refusal("fatal_error")
        return _ok(channel=f"D{sent['channel']}", ts=f"{self.clock.now():.6f}")


def _ok(**fields: Any) -> web.Response:
    return web.json_response({"ok": True, **fields})


def refusal(error: str) -> web.Response:
    return web.json_response({"ok": False, "error": error})
