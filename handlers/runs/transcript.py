"""A worker's journal, laid out for reading."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from handlers.runs.catalog import Listing
from pipeline.engine.journal import (
    Answered,
    HookEnded,
    JournalEntry,
    Process,
    Replied,
    Started,
    Stopped,
    Told,
)
from pipeline.ports.model import Block


@dataclass(frozen=True)
class Part:
    kind: Literal["system", "told", "thought", "said", "call", "result", "error", "stop"]
    heading: str
    text: str = ""
    at: float = 0
    cost: float = 0
    arguments: tuple[tuple[str, str], ...] = ()


class Transcript(Process):
    """Unlike a process's messages, it keeps what came before a compaction."""

    def __init__(self, id: str, entries: list[bytes]) -> None:
        self.entries: list[JournalEntry] = []
        super().__init__(id, entries)

    def apply(self, entry: JournalEntry) -> None:
        super().apply(entry)
        self.entries.append(entry)

    @property
    def tokens_in(self) -> int:
        return self.usage.total - self.usage.output

    @property
    def outcome(self) -> str:
        if self.verdict:
            return self.verdict.tool
        return f"stopped: {self.stopped.stop}" if self.stopped else "unfinished"

    def parts(self) -> list[Part]:
        tools: dict[str, str] = {}  # The tool of each call, by the call's id.
        return [part for entry in self.entries for part in _parts(entry, tools)]


async def read_transcript(listing: Listing, id: str) -> Transcript:
    return Transcript(id, await listing.source.store.journal(listing.key, id))


async def read_transcripts(listing: Listing) -> list[Transcript]:
    found = [
        await read_transcript(listing, id)
        for id in await listing.source.store.processes(listing.key)
    ]
    return sorted((each for each in found if each.entries), key=lambda each: each.entries[0].at)


def _parts(entry: JournalEntry, tools: dict[str, str]) -> Iterator[Part]:
    match entry:
        case Started():
            yield Part("system", "System prompt", entry.system, entry.at)
            yield Part("told", "Brief", f"{entry.task}\n\n{entry.recap}".strip(), entry.at)
        case Told():
            yield from (
                Part("told", "Message", text, entry.at)
                for text in (entry.notes | entry.messages).values()
            )
        case HookEnded() if entry.event:
            yield Part("told", "Message", entry.event, entry.at)
        case Replied():
            tools.update(
                {
                    block["id"]: block["name"]
                    for block in entry.content
                    if block["type"] == "tool_use"
                }
            )
            parts = [part for block in entry.content if (part := _reply(block, entry.at))]
            first, *rest = parts or [Part("said", "A reply that was not kept", at=entry.at)]
            yield from (replace(first, cost=entry.cost), *rest)
        case Answered():
            yield from (_result(block, tools, entry.at) for block in entry.results)
        case Stopped():
            yield Part("stop", f"Stopped: {entry.stop}", entry.text, entry.at)


def _reply(block: Block, at: float) -> Part | None:
    if block["type"] == "tool_use":
        arguments = tuple((name, _plain(value)) for name, value in block["input"].items())
        return Part("call", block["name"], at=at, arguments=arguments)
    if block["type"] == "text":
        return Part("said", "Model", block["text"], at)
    return Part("thought", "Thinking", block["thinking"], at) if block.get("thinking") else None


def _result(block: Block, tools: dict[str, str], at: float) -> Part:
    tool, text = (
        tools.get(block.get("tool_use_id", ""), "the tool"),
        _plain(block.get("content", "")),
    )
    if block.get("is_error"):
        return Part("error", f"Error from {tool}", text, at)
    return Part("result", f"Result of {tool}", text, at)


def _plain(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
