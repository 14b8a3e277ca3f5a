"""The model port, on Anthropic's SDK."""

import asyncio
import os
import re
from collections.abc import AsyncIterable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import genai_prices
import msgspec
from pydantic import RootModel

from app.settings import Settings
from guardrails.secrets import redact
from pipeline.engine.config import CLOUD_WORKER
from pipeline.errors import Blocked, Unavailable
from pipeline.ports.model import (
    MALFORMED,
    Block,
    Completion,
    Message,
    OnStart,
    OnText,
    Prompt,
    PromptTooLong,
    TimedOut,
    Usage,
)

if TYPE_CHECKING:
    import anthropic

    Client = (
        anthropic.AsyncAnthropic | anthropic.AsyncAnthropicBedrock | anthropic.AsyncAnthropicVertex
    )

_PRICE_LISTS = {"anthropic": "anthropic", "bedrock": "aws", "vertex": "google"}
_Json = RootModel[Any]
_MARK = {"cache_control": {"type": "ephemeral"}}
_TOKENS_PER_DELTA = 20  # A generous guess, for a reply that is dropped before its count arrives.
_PASSING_STATUSES = (408, 409, 429)
# An error in mid-stream carries the stream's own status of 200, so only its type tells.
_LASTING_TYPES = {
    "invalid_request_error",
    "authentication_error",
    "billing_error",
    "permission_error",
    "not_found_error",
    "validationexception",
    "accessdeniedexception",
}
_TOO_LONG = re.compile("(prompt|input) is too long|request_too_large", re.IGNORECASE)
_BLANK_TEXT = re.compile("text content blocks must")
_RETENTION = re.compile("retention|data.sharing", re.IGNORECASE)
_RETENTION_FIXES = {
    "anthropic": "turn on 30-day retention for your organisation",
    "bedrock": "run `aws bedrock put-account-data-retention --mode aws_review` in this region",
    "vertex": "enable data sharing for the publisher anthropic in your project",
}


class Claude:
    def __init__(self, settings: Settings, seconds: float) -> None:
        self._settings = settings
        self._seconds = seconds
        self._takes_blank_text = True
        self._client = asyncio.create_task(asyncio.to_thread(_connect, settings))

    async def aclose(self) -> None:
        with suppress(Blocked):
            await (await self._client).close()

    def price(self, model: str, usage: Usage) -> float:
        tokens = genai_prices.Usage(
            input_tokens=usage.input + usage.cache_read + usage.cache_write,
            cache_read_tokens=usage.cache_read,
            cache_write_tokens=usage.cache_write,
            output_tokens=usage.output,
        )
        try:
            prices = _PRICE_LISTS[self._settings.provider]
            return float(
                genai_prices.calc_price(tokens, self._id(model), provider_id=prices).total_price
            )
        except LookupError as error:
            raise Blocked(
                f"The model {model} has no known price, so its cost cannot be capped."
            ) from error

    async def complete(
        self, prompt: Prompt, on_text: OnText = None, on_start: OnStart = None
    ) -> Completion:
        client = await asyncio.shield(self._client)
        import anthropic

        try:
            async with asyncio.timeout(self._seconds):
                return await self._ask(client, prompt, on_text, on_start)
        except anthropic.APIStatusError as error:
            raise _translate(error, self._settings.provider) from error
        except TimeoutError as error:
            raise TimedOut("the model's reply took too long") from error
        except anthropic.APIConnectionError as error:
            raise Unavailable("the model API cannot be reached") from error
        except Exception as error:
            raise _sign_in_trouble(error, self._settings.provider) or error from None

    async def _ask(
        self, client: "Client", prompt: Prompt, on_text: OnText, on_start: OnStart
    ) -> Completion:
        """Send earlier turns back exactly as they came, since a signature covers all before it.

        The model can write a blank text block, which some endpoints will not take back.
        """
        import anthropic

        prompt = replace(prompt, model=self._id(prompt.model))
        if self._takes_blank_text:
            try:
                return await _stream(client, prompt, on_text, on_start)
            except anthropic.BadRequestError as error:
                if not _BLANK_TEXT.search(str(error.body)):
                    raise
                self._takes_blank_text = False
        messages = [_without_blank_text(message) for message in prompt.messages]
        return await _stream(client, replace(prompt, messages=messages), on_text, on_start)

    def _id(self, model: str) -> str:
        """The provider's id for a plain name. A provider's own id is left as it is."""
        plain = self._settings.provider == "bedrock" and model.startswith("claude-")
        return f"global.anthropic.{model}" if plain else model


def _connect(settings: Settings) -> "Client":
    """Make the client. Call it on a thread, as the SDK takes seconds to import."""
    import anthropic

    region = settings.provider_region
    key = settings.anthropic_api_key
    try:
        if settings.provider == "bedrock":
            return anthropic.AsyncAnthropicBedrock(aws_region=region)
        if settings.provider == "vertex":
            project = settings.vertex_project or os.environ.get("ANTHROPIC_VERTEX_PROJECT_ID")
            if not project:
                raise Blocked(
                    "No Google Cloud project is set for vertex. Set FRANKIE_VERTEX_PROJECT."
                )
            region = region or os.environ.get("CLOUD_ML_REGION") or "global"
            return anthropic.AsyncAnthropicVertex(region=region, project_id=project)
    except ValueError as error:
        raise Blocked(
            f"No region is set for {settings.provider}. Set FRANKIE_PROVIDER_REGION."
        ) from error
    return anthropic.AsyncAnthropic(
        api_key=key.get_secret_value() if key else None, base_url=settings.anthropic_base_url
    )


def _sign_in_trouble(error: Exception, provider: str) -> Exception | None:
    """A `Blocked` for the errors that the clouds' libraries raise when credentials are wanting."""
    library = type(error).__module__.partition(".")[0]
    is_about_credentials = library in ("botocore", "google") or type(error) is RuntimeError
    if provider == "anthropic" or not is_about_credentials:
        return None
    return Blocked(f"Frankie cannot sign in to {provider}: {redact(str(error))}")


async def _stream(
    client: "Client", prompt: Prompt, on_text: OnText, on_start: OnStart
) -> Completion:
    # One cache marker serves every process of a recipe, and one follows the end of the history.
    *earlier, last = prompt.messages
    marked = last | {"content": [*last["content"][:-1], last["content"][-1] | _MARK]}
    request: dict[str, Any] = {
        "model": prompt.model,
        "max_tokens": prompt.max_tokens,
        "system": [{"type": "text", "text": prompt.system, **_MARK}],
        "output_config": {"effort": prompt.effort},
        # The SDK would copy plain data item by item in Python. It copies a model natively.
        "messages": [],
        "extra_body": {"messages": _Json([*earlier, marked]), "tools": _Json(prompt.tools)},
    }
    async with client.messages.stream(**request) as stream:
        return await _read_reply(stream, on_text, on_start)


async def _read_reply(stream: AsyncIterable[Any], on_text: OnText, on_start: OnStart) -> Completion:
    message = None
    usage = Usage()
    try:
        async for event in stream:
            if event.type == "text" and on_text:
                on_text(event.text)
            elif event.type == "message_start":
                usage = _usage(event.message.usage)
                if on_start:
                    on_start(usage)
            elif event.type == "content_block_delta":
                usage += Usage(output=_TOKENS_PER_DELTA)
            elif event.type == "message_stop":
                message = event.message
    except ValueError:  # The SDK cannot parse a tool's input, and gives up on the stream.
        return Completion([], MALFORMED, usage)
    if message is None or message.stop_reason is None:
        raise Unavailable("the model's reply broke off")

    usage = _usage(message.usage)
    content = []
    for block in message.content:
        fields = block.to_dict()
        fields.pop("parsed_output", None)
        content.append(fields)
    if not _is_well_formed(content):
        return Completion([], MALFORMED, usage)
    return Completion(content, message.stop_reason, usage)


def _is_well_formed(content: list[Block]) -> bool:
    """Whether each call's input is an object, and all text can be stored and sent back."""
    try:
        msgspec.json.encode(content)
    except UnicodeEncodeError:
        return False
    return all(isinstance(block.get("input", {}), dict) for block in content)


def _usage(used: "anthropic.types.Usage") -> Usage:
    cached = (used.cache_read_input_tokens or 0, used.cache_creation_input_tokens or 0)
    return Usage(used.input_tokens, used.output_tokens, *cached)


def _without_blank_text(message: Message) -> Message:
    blocks = message["content"]
    kept = [block for block in blocks if block["type"] != "text" or block["text"].strip()]
    return message | {"content": kept}


def _translate(error: "anthropic.APIStatusError", provider: str) -> Exception:
    said = redact(str(error.body))[:1000]
    if _TOO_LONG.search(said) or error.status_code == 413:
        return PromptTooLong()
    if _is_passing(error) and "enforced_spend_limit_reached" not in said:
        after = error.response.headers.get("retry-after", "")
        seconds = float(after) if after.isdigit() else 0
        return Unavailable(f"the model API is busy or down: {error.type}", seconds)
    how = f"as {error.type}" if error.status_code == 200 else f"with status {error.status_code}"
    lines = [f"The model API refused the request {how}.", _message(error) or said]
    if _RETENTION.search(said):
        lines.append(
            f"This model may be used only where your data is kept for a time. "
            f"Either {_RETENTION_FIXES[provider]}, "
            f"or set FRANKIE_MODEL={CLOUD_WORKER}, which has no such rule."
        )
    return Blocked("\n".join(lines))


def _is_passing(error: "anthropic.APIStatusError") -> bool:
    if error.status_code == 200:
        return str(error.type).lower() not in _LASTING_TYPES
    return error.status_code in _PASSING_STATUSES or error.status_code >= 500


def _message(error: "anthropic.APIStatusError") -> str:
    match error.body:
        case {"error": {"message": str(message)}} | {"message": str(message)}:
            return redact(message)[:1000]
    return ""
