"""A reviewer's `suggestion` block, as an exact edit."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from guardrails.trust import may_review
from pipeline.snapshot import Thread

_BLOCK = re.compile(r"(?ms)^(`{3,})suggestion[ \t]*\n(.*?)^\1`*[ \t]*$")
_BOM = b"\xef\xbb\xbf"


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
        """With the file's own line ends. None if the file no longer holds what the reviewer saw."""
        lines = re.findall(rb"[^\n]*\n|[^\n]+", content.removeprefix(_BOM))
        old = lines[self.last - 1] if self.last <= len(lines) else None
        if old is None or old.rstrip(b"\r\n") != self.last_line_was.encode().removeprefix(_BOM):
            return None
        ending = b"\r\n" if lines[0].endswith(b"\r\n") else b"\n"
        new = self.text.encode().replace(b"\n", ending)
        lines[self.first - 1 : self.last] = [
            new if old.endswith(b"\n") else new.removesuffix(ending)
        ]
        return _BOM * content.startswith(_BOM) + b"".join(lines)


def suggestion_in(thread: Thread, bots: Collection[str]) -> Suggestion | None:
    """The newest one, if it leaves no choice and sits on lines that the head still has."""
    offers = [
        _BLOCK.findall(comment.body)
        for comment in thread.comments
        if may_review(comment.author, bots)
    ]
    blocks: list[tuple[str, str]] = next((blocks for blocks in reversed(offers) if blocks), [])
    shown = [line for line in thread.hunk.split("\n") if line[:1] not in ("", "\\")]
    if len(blocks) != 1 or thread.outdated or not thread.line or not shown or shown[-1][0] == "-":
        return None
    if "[redacted]" in (text := blocks[0][1]):
        return None
    return Suggestion(
        thread.path, thread.start_line or thread.line, thread.line, text, shown[-1][1:].rstrip("\r")
    )
