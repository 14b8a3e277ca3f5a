"""The model port, on Anthropic's SDK."""

import asyncio
import os
from collections.abc import AsyncIterable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import genai_prices
import msgspec
from pydantic import RootModel

from app.settings import Settings
from guardrails.secrets import redact
from pipeline.errors import Blocked, Unavailable
from pipeline.ports.model import (
    MALFORMED,
    Block,
    Completion,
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
_PASSING_TROUBLE = (200, 408, 409, 429)  # An error in mid-stream carries the stream's own status.


class Claude:
    def __init__(self, settings: Settings, seconds: float) -> None:
        self._settings, self._seconds = settings, seconds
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
                return await _stream(
                    client, replace(prompt, model=self._id(prompt.model)), on_text, on_start
                )
        except anthropic.APIStatusError as error:
            raise _translate(error) from error
        except TimeoutError as error:
            raise TimedOut("the model's reply took too long") from error
        except anthropic.APIConnectionError as error:
            raise Unavailable("the model API cannot be reached") from error
        except Exception as error:
            raise _sign_in_trouble(error, self._settings.provider) or error from None

    def _id(self, model: str) -> str:
        """A plain name works with every provider. A provider's own id is left as it is."""
        plain = self._settings.provider == "bedrock" and model.startswith("claude-")
        return f"global.anthropic.{model}" if plain else model


def _connect(settings: Settings) -> "Client":
    """On a thread, as the SDK takes seconds to import. The clouds' clients find credentials in their usual places."""
    import anthropic

    region, key = settings.provider_region, settings.anthropic_api_key
    try:
        if settings.provider == "bedrock":
            return anthropic.AsyncAnthropicBedrock(aws_region=region)
        if settings.provider == "vertex":
            if not (
                project := settings.vertex_project or os.environ.get("ANTHROPIC_VERTEX_PROJECT_ID")
            ):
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
    """The clouds' libraries raise their own errors, and the SDK a RuntimeError, when credentials are wanting."""
    library = type(error).__module__.partition(".")[0]
    if provider == "anthropic" or not (
        library in ("botocore", "google") or type(error) is RuntimeError
    ):
        return None
    return Blocked(f"Frankie cannot sign in to {provider}: {redact(str(error))}")


async def _stream(
    client: "Client", prompt: Prompt, on_text: OnText, on_start: OnStart
) -> Completion:
    # The first cache marker serves every process of a recipe; the second follows the end of the history.
    *earlier, last = prompt.messages
    marked = last | {"content": [*last["content"][:-1], last["content"][-1] | _MARK]}
    request: dict[str, Any] = {
        "model": prompt.model,
        "max_tokens": prompt.max_tokens,
        "system": [{"type": "text", "text": prompt.system, **_MARK}],
        "output_config": {"effort": prompt.effort},
        # The SDK copies plain data item by item in Python, on every turn. A pydantic model it copies natively.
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
        if block.type != "text" or block.text.strip():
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


def _translate(error: "anthropic.APIStatusError") -> Exception:
    said = redact(str(error.body))[:1000]
    if "prompt is too long" in said or error.status_code == 413:
        return PromptTooLong()
    if "enforced_spend_limit_reached" not in said and (
        error.status_code in _PASSING_TROUBLE or error.status_code >= 500
    ):
        after = error.response.headers.get("retry-after", "")
        return Unavailable(
            f"the model API is busy or down: {error.type}", float(after) if after.isdigit() else 0
        )
    return Blocked(
        f"The model API refused the request with status {error.status_code}.\n{_message(error) or said}"
    )


def _message(error: "anthropic.APIStatusError") -> str:
    match error.body:
        case {"error": {"message": str(message)}} | {"message": str(message)}:
            return redact(message)[:1000]
    return ""
