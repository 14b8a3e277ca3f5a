"""A worker's journal, laid out for reading."""

import json
import re
from collections.abc import Iterator, Sequence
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
from pipeline.ports.store import AuditEntry
from pipeline.text.characters import without_escapes

BUILDER = "implement"
_ROLES = {
    BUILDER: "Builder",
    "spec-review": "Spec review",
    "examiner": "Examiner",
    "dispute": "Ruling on a disputed test",
    "test-edits": "Ruling on edited tests",
    "self-verify": "Reviewer",
    "triage-checks": "Reading of failed CI checks",
    "triage-feedback": "Reading of feedback",
    "commands": "Set-up",
    "describe": "Description",
    "ask": "Answer to a question",
    "pr-review": "Requested review",
}
# The last line of a command that failed, as the sandbox writes it.
_FAILED_COMMAND = re.compile(r"\[exit status -?\d+\]|Stopped (at the .*limit|as the disk).*")


@dataclass(frozen=True)
class TranscriptPart:
    kind: Literal["system", "told", "thought", "said", "call", "result", "error", "stop"]
    heading: str
    text: str = ""
    at: float = 0
    cost: float = 0
    arguments: tuple[tuple[str, str], ...] = ()


@dataclass
class TranscriptStep:
    """A message, or a tool call with its result."""

    number: int
    part: TranscriptPart
    result: TranscriptPart | None = None

    @property
    def failure(self) -> str:
        """A few words on how the call failed, or nothing."""
        if not self.result:
            return ""
        if self.result.kind == "error":
            return "error"
        last_line = self.result.text.rstrip().rpartition("\n")[2]
        return last_line.strip("[].") if _FAILED_COMMAND.fullmatch(last_line) else ""

    @property
    def subject(self) -> str:
        """The first line of a call's first argument, such as its command or its path."""
        if not self.part.arguments:
            return ""
        _, value = self.part.arguments[0]
        first_line = value.strip().partition("\n")[0]
        return "" if first_line in ("[", "{", "[]") else first_line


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
        """For scripts: the tool with which the worker ended, or why it stopped."""
        if self.verdict:
            return self.verdict.tool
        return f"stopped: {self.stopped.stop}" if self.stopped else "unfinished"

    @property
    def outcome_in_words(self) -> str:
        if self.verdict:
            return "asked for a person" if self.verdict.tool == "hand_off" else "finished"
        return "stopped without finishing" if self.stopped else "not finished"

    def name(self, audit: Sequence[AuditEntry]) -> str:
        """The worker's role and round, as in "Builder, round 2"."""
        recipe = self.start.recipe
        if "." in self.id:  # A sub-worker's id is its parent's, with a suffix.
            return f"Sub-worker: {recipe}"
        role = _ROLES.get(recipe, recipe.replace("-", " ").capitalize())
        began = self.entries[0].at
        finished_rounds = max((entry.round for entry in audit if entry.at <= began), default=0)
        number = finished_rounds + 1 if recipe == BUILDER else finished_rounds
        return f"{role}, round {number}" if number else role

    def parts(self) -> list[TranscriptPart]:
        """Everything in the order of the journal, where results follow all the calls of a turn."""
        return [part for _, part in self._parts_with_call_ids()]

    def steps(self) -> list[TranscriptStep]:
        """The parts with each result beside its own call, and without a terminal's colours."""
        steps: list[TranscriptStep] = []
        unanswered: dict[str, TranscriptStep] = {}
        for call_id, raw in self._parts_with_call_ids():
            part = replace(raw, text=without_escapes(raw.text))
            if part.kind in ("result", "error") and call_id in unanswered:
                unanswered.pop(call_id).result = part
                continue
            if part.kind == "stop" and self.verdict and not part.text:
                continue
            steps.append(TranscriptStep(len(steps) + 1, part))
            if part.kind == "call":
                unanswered[call_id] = steps[-1]
        return steps

    def _parts_with_call_ids(self) -> Iterator[tuple[str, TranscriptPart]]:
        """The id is empty for a part that is neither a call nor a result."""
        tools: dict[str, str] = {}  # By the id of the call.
        for entry in self.entries:
            if isinstance(entry, Replied):
                for id, part in _reply(entry):
                    tools[id] = part.heading
                    yield id, part
            elif isinstance(entry, Answered):
                for block in entry.results:
                    id = block.get("tool_use_id", "")
                    yield id, _result(block, tools.get(id, "the tool"), entry.at)
            else:
                yield from (("", part) for part in _messages(entry))


async def read_transcript(listing: Listing, id: str) -> Transcript:
    return Transcript(id, await listing.store.journal(listing.key, id))


async def read_transcripts(listing: Listing) -> list[Transcript]:
    """Those of all the run's workers, the earliest first."""
    ids = await listing.store.processes(listing.key)
    found = [await read_transcript(listing, id) for id in ids]
    begun = [transcript for transcript in found if transcript.entries]
    return sorted(begun, key=lambda transcript: transcript.entries[0].at)


def _messages(entry: JournalEntry) -> Iterator[TranscriptPart]:
    match entry:
        case Started():
            brief = f"{entry.task}\n\n{entry.recap}".strip()
            yield TranscriptPart("system", "System prompt", entry.system, entry.at)
            yield TranscriptPart("told", "Brief", brief, entry.at)
        case Told():
            for text in (entry.notes | entry.messages).values():
                yield TranscriptPart("told", "Message", text, entry.at)
            for attachment in entry.attachments:
                yield TranscriptPart("told", "Attachment", attachment.text, entry.at)
        case HookEnded() if entry.event:
            yield TranscriptPart("told", "Message", entry.event, entry.at)
        case Stopped():
            yield TranscriptPart("stop", f"Stopped: {entry.stop}", entry.text, entry.at)


def _reply(entry: Replied) -> list[tuple[str, TranscriptPart]]:
    """The reply's parts, with the ids of its calls. The first part carries the cost."""
    parts = []
    for block in entry.content:
        part = _block(block, entry.at)
        if part:
            parts.append((block.get("id", ""), part))
    if not parts:
        parts.append(("", TranscriptPart("said", "A reply that was not kept", at=entry.at)))
    id, first = parts[0]
    return [(id, replace(first, cost=entry.cost)), *parts[1:]]


def _block(block: Block, at: float) -> TranscriptPart | None:
    if block["type"] == "tool_use":
        arguments = tuple((name, _plain(value)) for name, value in block["input"].items())
        return TranscriptPart("call", block["name"], at=at, arguments=arguments)
    if block["type"] == "text":
        return TranscriptPart("said", "Model", block["text"], at)
    if block.get("thinking"):
        return TranscriptPart("thought", "Thinking", block["thinking"], at)
    return None


def _result(block: Block, tool: str, at: float) -> TranscriptPart:
    content = block.get("content", "")
    if isinstance(content, list):
        content = "\n".join(item.get("text", "(a picture)") for item in content)
    if block.get("is_error"):
        return TranscriptPart("error", f"Error from {tool}", content, at)
    return TranscriptPart("result", f"Result of {tool}", content, at)


def _plain(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
