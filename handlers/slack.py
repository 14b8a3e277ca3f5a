"""Verify a Slack slash command and store it as a request. The step checks the person's rights, as for a comment."""

import asyncio
import hmac
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from urllib.parse import parse_qsl

from guardrails.trust import Actor
from handlers.webhook import Answer
from pipeline.errors import Blocked, Unavailable, UserError
from pipeline.messages import chat
from pipeline.ports.store import Address, Signal, Store
from pipeline.snapshot import Request
from pipeline.text.commands import Command, Verb, parse

BODY_LIMIT = 64 << 10
REPLAY_SECONDS = 300
LOCATE_SECONDS = 2.0  # Of the three that Slack waits.

# Slack may wrap a link as <url> or <url|label>, and people paste the address of any tab of a pull request.
_LINK = re.compile(
    r"(?i)<?(?P<site>https?://[^/\s<>|]+)/(?P<repo>[a-z0-9][a-z0-9_-]*/(?!\.\.?/)[a-z0-9_.-]+)/pull/(?P<number>[0-9]{1,9})"
    r"(?![0-9a-z])(?:[^\s|>]*\|[^>]*>|\S*)"
)


@dataclass(frozen=True)
class Slack:
    secret: bytes
    users: Mapping[str, str]  # GitHub logins, by Slack member id.
    github_url: str
    store: Store
    locate: Callable[[str, int], Awaitable[Address]]

    async def receive(self, headers: Mapping[str, str], body: bytes, now: float) -> Answer:
        """`headers` must answer to lower-case names. Slack shows the text of a 200 to the sender alone."""
        if len(body) > BODY_LIMIT:
            return Answer(413, "That is too long for a slash command.")
        form = dict(parse_qsl(body.decode(errors="replace")))
        if form.get("ssl_check") == "1":  # Slack's probe of the certificate.
            return Answer(200, "")
        if not (signature := self._verified(headers, body, now)):
            return Answer(
                401,
                "X-Slack-Signature is missing, does not match, or is more than five minutes old.",
            )
        try:
            return await self._obey(form, f"slack:{signature[-32:]}", now)
        except UserError as error:
            return Answer(200, chat.escaped(str(error)))
        except (TimeoutError, Unavailable, Blocked):
            return Answer(200, chat.GITHUB_IS_SILENT)

    def _verified(self, headers: Mapping[str, str], body: bytes, now: float) -> str | None:
        sent_at = headers.get("x-slack-request-timestamp", "")
        if (
            not self.secret
            or not re.fullmatch("[0-9]{1,12}", sent_at)
            or abs(now - int(sent_at)) > REPLAY_SECONDS
        ):
            return None
        expected = (
            "v0=" + hmac.digest(self.secret, f"v0:{sent_at}:".encode() + body, "sha256").hex()
        )
        given = headers.get("x-slack-signature", "").encode(errors="replace")
        return expected if hmac.compare_digest(expected.encode(), given) else None

    async def _obey(self, form: Mapping[str, str], id: str, now: float) -> Answer:
        """The id comes from the signature, so a replay within the five minutes is a repeated delivery."""
        member = form.get("user_id", "")
        if not (login := self.users.get(member)):
            raise UserError(chat.unmapped(member))
        repo, number, command = self._read(form.get("command", ""), form.get("text", ""))
        async with asyncio.timeout(LOCATE_SECONDS):
            address = await self.locate(repo, number)
        signal = Signal(
            address, id, Request(id, Actor(login), command, now, reply_to=member), creates=True
        )
        stored = await self.store.signal(signal, now)
        return Answer(
            200, chat.heard(command.verb, address, login), (address.key,) if stored else ()
        )

    def _read(self, name: str, text: str) -> tuple[str, int, Command]:
        link, command = (
            _LINK.search(text),
            parse(f"{name} {' '.join(_LINK.sub('', text, 1).split())}"),
        )
        if not link or not command or command.verb not in (Verb.START, Verb.CANCEL) or command.text:
            raise UserError(chat.USAGE)
        if link["site"].lower() != self.github_url.lower():
            raise UserError(chat.elsewhere(self.github_url))
        return link["repo"], int(link["number"]), command
