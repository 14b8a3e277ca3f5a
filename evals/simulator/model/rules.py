"""What the Messages API refuses, and how it bills. A token here is four bytes."""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

Json = dict[str, Any]

CACHE_SECONDS = 300
CACHE_MINIMUM = 512
LOOK_BACK = 20
BLANK_TEXT = "text content blocks must contain text"
PICTURE_TOKENS = 1600
MOST_PICTURES = 100
MOST_OUTPUT = 128_000
EFFORTS = ("low", "medium", "high", "xhigh", "max")


@dataclass(frozen=True)
class Prefix:
    """A request up to and including one block."""

    block: Json
    digest: str
    tokens: int
    position: int  # A run of calls, or of results, is one position.
    in_messages: bool


def blocks(content: Any) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content or ())


def is_blank(block: Json) -> bool:
    return block.get("type") == "text" and not block["text"].strip()


def images(content: Any) -> list[Json]:
    """The image blocks, with those inside tool results."""
    found = []
    for block in blocks(content):
        if block.get("type") == "image":
            found.append(block)
        elif block.get("type") == "tool_result":
            found += images(block.get("content"))
    return found


def _picture_adjustment(image: Json) -> int:
    """The bytes to add so that a picture counts as a full-sized one does, and not by its data."""
    return 4 * PICTURE_TOKENS - len(image["source"]["data"])


def prefixes(request: Json) -> list[Prefix]:
    head = [*request.get("tools", ()), *blocks(request.get("system"))]
    every = list(head)
    for message in request["messages"]:
        every += blocks(message["content"])
    found: list[Prefix] = []
    running = hashlib.sha256()
    size = 0
    position = 0
    kind = None
    for block in every:
        text = json.dumps(
            {key: value for key, value in block.items() if key != "cache_control"}, sort_keys=True
        )
        running.update(text.encode())
        size += len(text) + sum(map(_picture_adjustment, images([block])))
        if block.get("type") != kind or kind not in ("tool_use", "tool_result"):
            position += 1
        kind = block.get("type")
        found.append(
            Prefix(block, running.hexdigest(), size // 4, position, len(found) >= len(head))
        )
    return found


def violations(request: Json, parts: list[Prefix], window: int) -> Iterator[str]:
    yield from _of_options(request)
    yield from _of_messages(request["messages"])
    yield from _of_calls(request["messages"])
    yield from _of_blocks(request, parts)
    if parts and parts[-1].tokens > window:
        yield f"prompt is too long: {parts[-1].tokens} tokens > {window} maximum"


def _of_options(request: Json) -> Iterator[str]:
    for name in ("temperature", "top_p", "top_k"):
        if name in request:
            yield f"{name} is not supported"
    thinking = request.get("thinking", {})
    names = [tool["name"] for tool in request.get("tools", ())]
    if request.get("tool_choice", {}).get("type") in ("any", "tool"):
        yield "forced tool choice is not supported"
    if "budget_tokens" in thinking or thinking.get("type") == "disabled":
        yield "thinking takes no budget, and cannot be turned off"
    if not 0 <= request.get("max_tokens", -1) <= MOST_OUTPUT:
        yield f"max_tokens must be given, and be at most {MOST_OUTPUT}"
    if request.get("output_config", {}).get("effort", "medium") not in EFFORTS:
        yield f"effort must be one of {', '.join(EFFORTS)}"
    if len(set(names)) < len(names) or not all(
        re.fullmatch(r"[\w-]{1,128}", name, re.ASCII) for name in names
    ):
        yield "tool names must be unique and plain"


def _of_messages(messages: list[Json]) -> Iterator[str]:
    roles = [message["role"] for message in messages]
    if roles[:1] != ["user"] or roles[-1] == "assistant":
        yield "the conversation must begin and end with a user message"
    if any(role == "system" and before != "user" for before, role in pairwise(roles)):
        yield "a system message must follow a user message"
    if any(not message["content"] for message in messages):
        yield "messages must have content"


def _of_calls(messages: list[Json]) -> Iterator[str]:
    for before, after in pairwise([{"content": []}, *messages]):
        calls = [block["id"] for block in blocks(before["content"]) if block["type"] == "tool_use"]
        answers = [block.get("tool_use_id") for block in blocks(after["content"])]
        if set(answers[: len(calls)]) != set(calls) or any(answers[len(calls) :]):
            yield "each tool_use needs one tool_result, at the start of the very next message"


def _of_blocks(request: Json, parts: list[Prefix]) -> Iterator[str]:
    for content in (request.get("system"), *(one["content"] for one in request["messages"])):
        is_signed = any(block["type"] == "thinking" for block in blocks(content))
        if not is_signed and any(map(is_blank, blocks(content))):
            yield BLANK_TEXT
    markable = [request, *(part.block for part in parts)]
    if sum("cache_control" in block for block in markable) > 4:
        yield "at most 4 blocks may have cache_control"
    if len(images([part.block for part in parts])) > MOST_PICTURES:
        yield f"a request may have at most {MOST_PICTURES} images"
    for earlier, part in pairwise(parts):
        if part.block.get("type") == "thinking" and part.block.get("signature") != earlier.digest:
            yield "a thinking block is bound to a different conversation"


class Cache:
    def __init__(self) -> None:
        self._expiry: dict[str, float] = {}

    def bill(self, request: Json, parts: list[Prefix], now: float) -> Json:
        """The usage of a request's input, after which its marked prefixes are in the cache."""
        marks = [part for part in parts if "cache_control" in part.block]
        if "cache_control" in request:
            marks.append(parts[-1])
        marks = [mark for mark in marks if mark.tokens >= CACHE_MINIMUM]
        read = 0
        for mark in marks:
            for part in parts:
                is_near = 0 <= mark.position - part.position < LOOK_BACK
                if is_near and self._expiry.get(_key(request, part), 0) > now:
                    read = max(read, part.tokens)
        self._expiry |= {_key(request, mark): now + CACHE_SECONDS for mark in marks}
        written = max([read, *(mark.tokens for mark in marks)]) - read
        plain = parts[-1].tokens - read - written
        return {
            "input_tokens": plain,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written,
        }


def _key(request: Json, part: Prefix) -> str:
    """A prefix's key. The model is part of it, and so are the options, once messages begin."""
    options = [
        request.get(name)
        for name in ("tool_choice", "thinking", "output_config")
        if part.in_messages
    ]
    return f"{request['model']} {part.digest} {options}"
