"""Verify a Slack slash command, and store it as a request.

The step checks the person's rights, as it does for a comment.
"""

import asyncio
import hmac
import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from urllib.parse import parse_qsl

from guardrails.trust import Actor
from handlers.webhook import HttpAnswer
from pipeline.errors import Blocked, Unavailable, UserError
from pipeline.messages import chat
from pipeline.ports.store import Address, Signal, Store
from pipeline.snapshot import Request
from pipeline.text.commands import Command, Verb, parse

BODY_LIMIT = 64 << 10
REPLAY_SECONDS = 300
LOCATE_SECONDS = 2.0  # Of the three that Slack waits.

# Slack may wrap a link as <url> or <url|label>, and people paste the address of any of its tabs.
_LINK = re.compile(
    r"(?i)<?(?P<site>https?://[^/\s<>|]+)"
    r"/(?P<repo>[a-z0-9][a-z0-9_-]*/(?!\.\.?/)[a-z0-9_.-]+)"
    r"/(?:pull|issues)/(?P<number>[0-9]{1,9})"
    r"(?![0-9a-z])(?:[^\s|>]*\|[^>]*>|\S*)"
)


@dataclass(frozen=True)
class SlashCommand:
    """A command that Slack has signed."""

    id: str  # From the signature, so a replay within the five minutes is a repeated delivery.
    member: str
    name: str
    text: str
    at: float
    response_url: str


def verify(
    secret: bytes, headers: Mapping[str, str], body: bytes, now: float
) -> SlashCommand | HttpAnswer:
    """The command in a request, or the answer to one that has none. Header names are lower case."""
    if len(body) > BODY_LIMIT:
        return HttpAnswer(413, "That is too long for a slash command.")
    form = dict(parse_qsl(body.decode(errors="replace")))
    if form.get("ssl_check") == "1":  # Slack's probe of the certificate.
        return HttpAnswer(200, "")
    if not _is_signed(secret, headers, body, now):
        problem = "X-Slack-Signature is missing, does not match, or is more than five minutes old."
        return HttpAnswer(401, problem)
    return SlashCommand(
        id=f"slack:{headers['x-slack-signature'][-32:]}",
        member=form.get("user_id", ""),
        name=form.get("command", ""),
        text=form.get("text", ""),
        at=now,
        response_url=form.get("response_url", ""),
    )


def _is_signed(secret: bytes, headers: Mapping[str, str], body: bytes, now: float) -> bool:
    sent_at = headers.get("x-slack-request-timestamp", "")
    if not secret or not re.fullmatch("[0-9]{1,12}", sent_at):
        return False
    if abs(now - int(sent_at)) > REPLAY_SECONDS:
        return False
    digest = hmac.digest(secret, f"v0:{sent_at}:".encode() + body, "sha256")
    given = headers.get("x-slack-signature", "").encode(errors="replace")
    return hmac.compare_digest(f"v0={digest.hex()}".encode(), given)


@dataclass(frozen=True)
class Slack:
    secret: bytes
    users: Mapping[str, str]  # GitHub logins, by Slack member id.
    github_url: str
    store: Store
    locate: Callable[[str, int], Awaitable[Address]]

    async def receive(self, headers: Mapping[str, str], body: bytes, now: float) -> HttpAnswer:
        """Verify a request and obey it. Slack shows the text of a 200 to the sender alone."""
        verified = verify(self.secret, headers, body, now)
        if isinstance(verified, HttpAnswer):
            return verified
        return await self.obey(verified, LOCATE_SECONDS)

    async def obey(self, slash: SlashCommand, seconds: float) -> HttpAnswer:
        """Store the command, if GitHub finds its pull request within `seconds`."""
        try:
            return await self._store(slash, seconds)
        except UserError as error:
            return HttpAnswer(200, chat.escaped(str(error)))
        except (TimeoutError, Unavailable, Blocked):
            return HttpAnswer(200, chat.GITHUB_IS_SILENT)

    async def _store(self, slash: SlashCommand, seconds: float) -> HttpAnswer:
        login = self.users.get(slash.member)
        if not login:
            raise UserError(chat.unmapped(slash.member))
        repo, number, command = self._read(slash)
        async with asyncio.timeout(seconds):
            address = await self.locate(repo, number)
        request = Request(slash.id, Actor(login), command, slash.at, reply_to=slash.member)
        stored = await self.store.signal(Signal(address, slash.id, request, creates=True), slash.at)
        woken = (address.key,) if stored else ()
        return HttpAnswer(200, chat.heard(command.verb, address, login), woken)

    def _read(self, slash: SlashCommand) -> tuple[str, int, Command]:
        """The repository, the pull request's number, and what to do there."""
        link = _LINK.search(slash.text)
        other_words = _LINK.sub("", slash.text, 1).split()
        command = parse(" ".join([slash.name, *other_words]))
        if not link or not command or command.verb not in (Verb.START, Verb.CANCEL) or command.text:
            raise UserError(chat.USAGE)
        if link["site"].lower() != self.github_url.lower():
            raise UserError(chat.elsewhere(self.github_url))
        return link["repo"], int(link["number"]), command
