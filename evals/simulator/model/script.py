"""Replies written in advance. They prove the harness, and say nothing of a model's skill."""

import inspect
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from evals.simulator.model.rules import Json, blocks
from evals.simulator.model.server import Turn

Line = Turn | Callable[[Json], Turn | Awaitable[Turn]]


def call(name: str, /, **arguments: Any) -> Turn:
    """Add calls together to make them in one turn."""
    return Turn([{"type": "tool_use", "name": name, "input": arguments}])


def say(text: str) -> Turn:
    return Turn([{"type": "text", "text": text}])


def opening(request: Json) -> str:
    return "\n".join(block.get("text", "") for block in blocks(request["messages"][0]["content"]))


def results(request: Json) -> str:
    """What the model was told last."""
    return _text(request["messages"][-1]["content"])


def _text(content: Any) -> str:
    texts = []
    for block in blocks(content):
        if block["type"] == "tool_result":
            texts.append(_text(block["content"]))
        else:
            texts.append(block.get("text", "[picture]"))
    return "\n".join(texts)


@dataclass
class _Part:
    tool: str
    lines: tuple[Line, ...]
    about: str
    opening: str | None = None  # Set once a conversation has taken this part.
    position: int = -1
    last_request: str = ""


class Script:
    """Each part is one conversation, for the next worker that has the given tool."""

    def __init__(self) -> None:
        self.parts: list[_Part] = []
        self.usual: dict[str, Line] = {}  # By tool, for workers that have no part.
        self.faults: list[Turn] = []  # Played first, one a request.

    def will(self, tool: str, *lines: Line, about: str = "") -> None:
        """Add a part. With `about`, only a conversation that opens with those words takes it."""
        self.parts.append(_Part(tool, lines, about))

    @property
    def unplayed(self) -> list[str]:
        return [
            f"{part.tool}: line {part.position + 2}"
            for part in self.parts
            if part.position + 1 < len(part.lines)
        ]

    async def __call__(self, request: Json) -> Turn:
        if self.faults:
            return self.faults.pop(0)
        line = self._line(request)
        turn = line if isinstance(line, Turn) else line(request)
        return await turn if inspect.isawaitable(turn) else turn

    def _line(self, request: Json) -> Line:
        tools = {tool["name"] for tool in request.get("tools", ())}
        first = opening(request)
        whole = json.dumps(request["messages"])
        parts = [part for part in self.parts if part.tool in tools and part.about in first]
        begun = [
            part
            for part in reversed(parts)
            if part.opening is not None and first.startswith(part.opening)
        ]
        unfinished = [part for part in begun if part.position + 1 < len(part.lines)]
        fresh = [part for part in parts if part.opening is None and len(request["messages"]) == 1]
        # The same request comes again if its client died, or gave up waiting.
        repeated = [part for part in begun if part.last_request == whole]
        for part in (*unfinished, *fresh, *repeated):
            if part.last_request != whole:
                part.position += 1
            part.opening = first
            part.last_request = whole
            return part.lines[part.position]
        for tool in sorted(tools & self.usual.keys()):
            return self.usual[tool]
        told = results(request)[-1500:]
        raise LookupError(
            f"The script has no reply for a worker with {sorted(tools)}, told: {told}"
        )
