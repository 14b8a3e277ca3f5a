"""The model port, on Anthropic's SDK."""

import asyncio
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any, cast

import genai_prices

from app.settings import Settings
from guardrails.secrets import redact
from pipeline.errors import Blocked, Unavailable
from pipeline.ports.model import Completion, Prompt, PromptTooLong, Usage

if TYPE_CHECKING:
    import anthropic

_PASSING_TROUBLE = (200, 408, 409, 429)  # An error in mid-stream carries the stream's own status.


class Claude:
    def __init__(self, settings: Settings, seconds: float) -> None:
        self._settings, self._seconds = settings, seconds
        self._client = asyncio.create_task(self._connect())

    async def _connect(self) -> "anthropic.AsyncAnthropic":
        """The SDK takes seconds to import, and nothing else need wait for it."""
        sdk = await asyncio.to_thread(import_module, "anthropic")
        key = self._settings.anthropic_api_key
        client = sdk.AsyncAnthropic(api_key=key and key.get_secret_value(), base_url=self._settings.anthropic_base_url)
        return cast("anthropic.AsyncAnthropic", client)

    async def aclose(self) -> None:
        await (await self._client).close()

    def price(self, model: str, usage: Usage) -> float:
        tokens = genai_prices.Usage(
            input_tokens=usage.input + usage.cache_read + usage.cache_write,
            cache_read_tokens=usage.cache_read,
            cache_write_tokens=usage.cache_write,
            output_tokens=usage.output,
        )
        try:
            return float(genai_prices.calc_price(tokens, model, provider_id="anthropic").total_price)
        except LookupError as error:
            raise Blocked(f"The model {model} has no known price, so its cost cannot be capped.") from error

    async def complete(self, prompt: Prompt, on_text: Callable[[str], None] | None = None) -> Completion:
        client = await asyncio.shield(self._client)
        import anthropic

        try:
            async with asyncio.timeout(self._seconds):
                return await _stream(client, prompt, on_text)
        except anthropic.APIStatusError as error:
            raise _translate(error) from error
        except (anthropic.APIConnectionError, TimeoutError) as error:
            raise Unavailable("the model API cannot be reached") from error


async def _stream(
    client: "anthropic.AsyncAnthropic", prompt: Prompt, on_text: Callable[[str], None] | None
) -> Completion:
    request: dict[str, Any] = {
        "model": prompt.model,
        "max_tokens": prompt.max_tokens,
        # The first marker serves every process of a recipe; the second follows the end of the history.
        "system": [{"type": "text", "text": prompt.system, "cache_control": {"type": "ephemeral"}}],
        "cache_control": {"type": "ephemeral"},
        "output_config": {"effort": prompt.effort},
        # These are plain JSON already, and the SDK would walk the whole history again on every turn.
        "messages": [],
        "extra_body": {"messages": prompt.messages, "tools": prompt.tools},
    }
    message = None
    async with client.messages.stream(**request) as stream:
        async for event in stream:
            if event.type == "text" and on_text:
                on_text(event.text)
            elif event.type == "message_stop":
                message = event.message
    if message is None or message.stop_reason is None:
        raise Unavailable("the model's reply broke off")
    used = message.usage
    usage = Usage(
        used.input_tokens, used.output_tokens, used.cache_read_input_tokens or 0, used.cache_creation_input_tokens or 0
    )
    blocks = [block.to_dict() for block in message.content if block.type != "text" or block.text.strip()]
    return Completion(
        [{k: v for k, v in b.items() if k != "parsed_output"} for b in blocks], message.stop_reason, usage
    )


def _translate(error: "anthropic.APIStatusError") -> Exception:
    said = redact(str(error.body))[:1000]
    if "prompt is too long" in said or error.status_code == 413:
        return PromptTooLong()
    if "enforced_spend_limit_reached" not in said and (
        error.status_code in _PASSING_TROUBLE or error.status_code >= 500
    ):
        after = error.response.headers.get("retry-after", "")
        return Unavailable(f"the model API is busy or down: {error.type}", float(after) if after.isdigit() else 0)
    return Blocked(f"The model API refused the request with status {error.status_code}.\n{said}")
