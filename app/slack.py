"""The chat port on Slack's Web API. A run often outlives its command's `response_url`."""

import json
from dataclasses import dataclass, field
from typing import Any

import aiohttp

from app.settings import Settings
from pipeline.errors import Blocked, Unavailable, UserError
from pipeline.messages.chat import escaped
from pipeline.ports.store import Address

_PASSING = {
    "ratelimited",
    "rate_limited",
    "internal_error",
    "fatal_error",
    "service_unavailable",
    "request_timeout",
}


@dataclass(frozen=True)
class SlackChat:
    api_url: str
    github_url: str
    token: str = field(repr=False)

    async def tell(self, to: str, about: Address, text: str, id: str) -> None:
        """Send a direct message, as others in the channel may not know of the repository."""
        text = f"<{self.github_url}/{about.repo}/pull/{about.key.number}|{about}>: {escaped(text)}"
        blocks = [{"type": "section", "block_id": id, "text": {"type": "mrkdwn", "text": text}}]
        if id not in await self._sent(to):
            await self.call(
                "chat.postMessage",
                channel=to,
                text=text,
                blocks=json.dumps(blocks),
                unfurl_links="false",
            )

    async def _sent(self, to: str) -> set[str]:
        """The ids of the latest messages. Slack has no key that makes a second post harmless."""
        try:
            channel = (await self.call("conversations.open", users=to))["channel"]["id"]
            messages = (await self.call("conversations.history", channel=channel))["messages"]
        except Blocked:  # The app may lack the scopes for this, and twice is better than never.
            return set()
        ids: set[str] = set()
        for message in messages:
            ids.update(block.get("block_id") for block in message.get("blocks", ()))
        return ids

    async def call(self, method: str, **arguments: str) -> Any:
        try:
            answer = await self._post(method, arguments)
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            raise Unavailable("Slack cannot be reached") from error
        if not answer.get("ok"):  # Most of Slack's refusals come as 200.
            code = answer.get("error")
            kind = Unavailable if code in _PASSING else Blocked
            raise kind(f"Slack answered {code}")
        return answer

    async def _post(self, method: str, arguments: dict[str, str]) -> Any:
        headers = {"authorization": f"Bearer {self.token}"}
        async with (
            _session() as session,
            session.post(
                f"{self.api_url.rstrip('/')}/{method}", data=arguments, headers=headers
            ) as response,
        ):
            if response.status == 429:
                raise Unavailable(
                    "Slack's rate limit", float(response.headers.get("retry-after", 60))
                )
            response.raise_for_status()
            return await response.json()


async def respond(response_url: str, text: str) -> None:
    """Answer a slash command after its request has ended. Only its sender sees the answer."""
    try:
        async with _session() as session, session.post(response_url, json={"text": text}) as sent:
            sent.raise_for_status()
    except (aiohttp.ClientError, TimeoutError) as error:
        raise Unavailable("Slack cannot be reached") from error


def _session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=10), trust_env=True)


def slack_chat(settings: Settings) -> SlackChat | None:
    token = settings.slack_bot_token
    if not token:
        return None
    return SlackChat(settings.slack_api_url, settings.github_url, token.get_secret_value())


def refuse_half_set_up(settings: Settings) -> None:
    given = {
        "FRANKIE_SLACK_SIGNING_SECRET": settings.slack_signing_secret,
        "FRANKIE_SLACK_BOT_TOKEN": settings.slack_bot_token,
    }
    missing = [name for name, value in given.items() if not value]
    if len(missing) == 1:
        raise UserError(f"Slack is half set up: {missing[0]} is missing. Set it too, or neither.")
