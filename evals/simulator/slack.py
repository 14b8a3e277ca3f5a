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
    signing_secret = "simulated-signing-secret"
    bot_token = "simulated-bot-token"

    def __init__(self, clock: SkippingClock) -> None:
        self.clock = clock
        self.url = ""
        self.messages: list[tuple[str, str]] = []  # To whom, and the text.
        self.scopes = {"chat:write", "im:write", "im:history"}
        self.responses: list[str] = []  # Answers that came later, to a command's `response_url`.
        self.loses_answers = 0  # So many more messages are posted, and yet answered with an error.
        self._blocks: dict[str, list[Any]] = defaultdict(list)  # By member, newest message first.
        self.troubles: deque[web.Response] = deque()  # The next calls get these answers.

    @asynccontextmanager
    async def running(self) -> AsyncIterator["SimulatedSlack"]:
        application = web.Application()
        application.router.add_post("/commands/{id}", self._respond)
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
            "trigger_id": uuid.uuid4().hex,
            "response_url": f"{self.url}/commands/{uuid.uuid4().hex}",
        }
        body = urlencode(form)
        now = str(int(self.clock.now()))
        digest = hmac.digest(
            self.signing_secret.encode(), f"v0:{now}:{body}".encode(), "sha256"
        ).hex()
        headers = {"x-slack-request-timestamp": now, "x-slack-signature": f"v0={digest}"}
        return headers | {"content-type": "application/x-www-form-urlencoded"}, body.encode()

    async def command(self, url: str, typed: str, by: str) -> str:
        """Send a slash command, and return what its sender sees at once."""
        headers, body = self.signed(typed, by)
        async with aiohttp.request("POST", url, data=body, headers=headers) as response:
            return await response.text() if response.status == 200 else "dispatch_failed"

    async def _respond(self, request: web.Request) -> web.Response:
        self.responses.append((await request.json())["text"])
        return web.Response(text="ok")

    async def _call(self, request: web.Request) -> web.Response:
        if self.troubles:
            return self.troubles.popleft()
        if request.headers.get("authorization") != f"Bearer {self.bot_token}":
            return refusal("invalid_auth")
        method = request.match_info["method"]
        sent = {name: str(value) for name, value in (await request.post()).items()}
        if method in _SCOPES and _SCOPES[method] not in self.scopes:
            return refusal("missing_scope")
        match method:
            case "auth.test":
                return _ok(team="Simulated workspace", team_id="T0001")
            case "conversations.open":
                return _ok(channel={"id": f"D{sent['users']}"})
            case "conversations.history":
                latest = self._blocks[sent["channel"].removeprefix("D")][:100]
                return _ok(messages=[{"blocks": blocks} for blocks in latest])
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
