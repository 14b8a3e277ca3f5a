"""The chat port on Slack's Web API. A command's response_url lasts half an hour, which a run often outlives."""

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
        """A direct message, as others in the command's channel may have no right to know of the repository."""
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
        return {
            block.get("block_id") for message in messages for block in message.get("blocks", ())
        }

    async def call(self, method: str, **arguments: str) -> Any:
        try:
            answer = await self._post(method, arguments)
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            raise Unavailable("Slack cannot be reached") from error
        if not answer.get("ok"):  # Most of Slack's refusals come as 200.
            raise (Unavailable if answer.get("error") in _PASSING else Blocked)(
                f"Slack answered {answer.get('error')}"
            )
        return answer

    async def _post(self, method: str, arguments: dict[str, str]) -> Any:
        headers = {"authorization": f"Bearer {self.token}"}
        async with (
            aiohttp.ClientSession(
                timeout=aiohttp.ClientTimeout(total=10), trust_env=True
            ) as session,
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


def slack_chat(settings: Settings) -> SlackChat | None:
    token = settings.slack_bot_token
    return (
        SlackChat(settings.slack_api_url, settings.github_url, token.get_secret_value())
        if token
        else None
    )


def refuse_half_set_up(settings: Settings) -> None:
    given = {
        "FRANKIE_SLACK_SIGNING_SECRET": settings.slack_signing_secret,
        "FRANKIE_SLACK_BOT_TOKEN": settings.slack_bot_token,
    }
    if any(given.values()) and (missing := [name for name, value in given.items() if not value]):
        raise UserError(f"Slack is half set up: {missing[0]} is missing. Set it too, or neither.")
