"""A reviewer's `suggestion` block, as an exact edit."""

import re
from codecs import BOM_UTF8
from collections.abc import Collection
from dataclasses import dataclass

from guardrails.trust import may_review
from pipeline.snapshot import Thread
from pipeline.text.documents import is_utf8
from pipeline.text.hidden import REMOVED, fenced_blocks

_ALTERED = ("[redacted]", REMOVED)


@dataclass(frozen=True)
class Suggestion:
    path: str
    first: int
    last: int
    text: str  # Whole lines; empty to delete.
    last_line_was: str

    def overlaps(self, other: "Suggestion") -> bool:
        return self.path == other.path and self.first <= other.last and other.first <= self.last

    def applied_to(self, content: bytes) -> bytes | None:
        """The file with the edit, in its own line ends.

        None if it no longer holds what the reviewer saw, or if its encoding cannot take the text.
        """
        mark = BOM_UTF8 if content.startswith(BOM_UTF8) else b""
        lines = re.findall(rb"[^\n]*\n|[^\n]+", content.removeprefix(mark))
        if self.last > len(lines) or not (self.text.isascii() or is_utf8(content)):
            return None
        old = lines[self.last - 1]
        if old.rstrip(b"\r\n") != self.last_line_was.encode().removeprefix(BOM_UTF8):
            return None
        ending = b"\r\n" if lines[0].endswith(b"\r\n") else b"\n"
        new = self.text.encode().replace(b"\n", ending)
        if not old.endswith(b"\n"):
            new = new.removesuffix(ending)
        lines[self.first - 1 : self.last] = [new]
        return mark + b"".join(lines)


def suggestion_in(thread: Thread, bots: Collection[str]) -> Suggestion | None:
    """The thread's newest one, if it leaves no choice and sits on lines that the head still has."""
    blocks = _newest_blocks(thread, bots)
    if len(blocks) != 1 or thread.outdated or not thread.line:
        return None
    text = blocks[0]
    if any(mark in text for mark in _ALTERED):
        return None
    hunk = [line for line in thread.hunk.split("\n") if line[:1] not in ("", "\\")]
    if not hunk or hunk[-1].startswith("-"):
        return None
    last_line = hunk[-1][1:].rstrip("\r")
    return Suggestion(thread.path, thread.start_line or thread.line, thread.line, text, last_line)


def _newest_blocks(thread: Thread, bots: Collection[str]) -> list[str]:
    for comment in reversed(thread.comments):
        if not may_review(comment.author, bots):
            continue
        blocks = fenced_blocks(f"{comment.body}\n", "suggestion")
        if blocks:
            return blocks
    return []
