"""The Messages endpoint."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from aiohttp import web

from evals.simulator.clock import SkippingClock
from evals.simulator.listening import listening
from evals.simulator.model import clouds, rules
from evals.simulator.model.rules import Json

KEY = "simulated-model-key"


@dataclass(frozen=True)
class Turn:
    """One reply, or one way of failing to give it."""

    content: list[Json] = field(default_factory=list)
    stop_reason: str = ""
    status: int = 200
    error: Json = field(default_factory=dict)  # With status 200 it arrives in mid-stream.
    headers: dict[str, str] = field(default_factory=dict)
    breaks_off: bool = False

    def __add__(self, other: "Turn") -> "Turn":
        return Turn(self.content + other.content, other.stop_reason)


@dataclass(frozen=True)
class Exchange:
    request: Json
    size: int
    usage: Json
    at: float

    @property
    def text(self) -> str:
        return json.dumps(self.request, ensure_ascii=False).replace("\\n", "\n")


class ModelServer:
    def __init__(self, clock: SkippingClock, author: Callable[[Json], Awaitable[Turn]]) -> None:
        self.clock = clock
        self.author = author
        self.url = ""
        self.retention_agreed = False  # With the clouds. Anthropic's own API has it by default.
        self.takes_blank_text = True  # In a turn that has thinking. Endpoints may differ on this.
        self.window = 1_000_000
        self.exchanges: list[Exchange] = []
        self.refusals: list[str] = []  # Each is a fault in the client, or a gap in the script.
        self._cache = rules.Cache()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        application = web.Application(client_max_size=32 << 20)
        application.router.add_post("/v1/messages", self._messages)
        application.router.add_post(clouds.BEDROCK, self._messages)
        application.router.add_post(clouds.VERTEX, self._messages)
        async with listening(application) as self.url:
            yield

    async def _messages(self, http: web.Request) -> web.Response:
        given = (
            http.headers.get("x-api-key"),
            http.headers.get("authorization", "").removeprefix("Bearer "),
        )
        on_bedrock = http.path.startswith("/model/")
        if KEY not in given and not (on_bedrock and clouds.is_signed_for_bedrock(http)):
            return _error(401, {"type": "authentication_error", "message": "invalid key"})
        body = await http.read()
        refusal = None if self.retention_agreed else clouds.retention_refusal(http)
        if refusal is not None:
            return refusal
        request = json.loads(body) | clouds.fields_in_path(http)
        parts = rules.prefixes(request)
        if not self.takes_blank_text and any(rules.is_blank(part.block) for part in parts):
            return self._refuse(rules.BLANK_TEXT)
        for violation in rules.violations(request, parts, self.window):
            return self._refuse(violation)
        usage = self._cache.bill(request, parts, self.clock.now())
        self.exchanges.append(Exchange(request, len(body), usage, self.clock.now()))
        try:
            turn = await self.author(request)
        except LookupError as error:
            return self._refuse(str(error))
        if turn.status != 200:
            return _error(turn.status, turn.error, turn.headers)
        message = self._message(request, turn, parts[-1].digest, usage)
        if not request.get("stream"):
            return web.json_response(message)
        return (clouds.bedrock_stream if on_bedrock else _stream)(_events(message, turn))

    def _refuse(self, reason: str) -> web.Response:
        self.refusals.append(reason)
        return _error(400, {"type": "invalid_request_error", "message": reason})

    def _message(self, request: Json, turn: Turn, signature: str, usage: Json) -> Json:
        calls = any(block["type"] == "tool_use" for block in turn.content)
        ids = (f"toolu_{len(self.exchanges)}_{index}" for index in range(len(turn.content)))
        thinking = {"type": "thinking", "thinking": "", "signature": signature}
        content: list[Json] = []
        for block in turn.content:
            if block["type"] == "tool_use":
                block = {"id": next(ids)} | block
            elif block["type"] == "thinking":  # Its signature covers the turn so far, too.
                so_far = [*request["messages"], {"content": [thinking, *content]}]
                signed = rules.prefixes(request | {"messages": so_far})[-1]
                block = thinking | {"signature": signed.digest}
            content.append(block)
        return {
            "id": f"msg_{len(self.exchanges)}",
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "content": [thinking, *content],
            "stop_reason": turn.stop_reason or ("tool_use" if calls else "end_turn"),
            "stop_sequence": None,
            "usage": usage | {"output_tokens": len(json.dumps(content)) // 4},
        }


def _stream(events: Iterable[Json]) -> web.Response:
    text = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return web.Response(text=text, content_type="text/event-stream")


def _events(message: Json, turn: Turn) -> Iterator[Json]:
    yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        emptied, delta = _split(block)
        yield {"type": "content_block_start", "index": index, "content_block": block | emptied}
        if turn.breaks_off and "partial_json" in delta:
            # Half an argument, which a client's parser drops silently.
            delta["partial_json"] = delta["partial_json"][: len(delta["partial_json"]) // 2]
            yield {"type": "content_block_delta", "index": index, "delta": delta}
            return
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    if turn.error:
        yield {"type": "error", "error": turn.error}
    elif not turn.breaks_off:
        delta = {"stop_reason": message["stop_reason"], "stop_sequence": None}
        yield {"type": "message_delta", "delta": delta, "usage": message["usage"]}
        yield {"type": "message_stop"}


def _split(block: Json) -> tuple[Json, Json]:
    if block["type"] == "tool_use":
        return {"input": {}}, {
            "type": "input_json_delta",
            "partial_json": json.dumps(block["input"]),
        }
    name = "text" if block["type"] == "text" else "signature"
    return {name: ""}, {"type": f"{name}_delta", name: block[name]}


def _error(status: int, error: Json, headers: dict[str, str] | None = None) -> web.Response:
    return web.json_response({"type": "error", "error": error}, status=status, headers=headers)
