"""Turn a log's bytes into the lines that a person would have seen."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from guardrails.secrets import redact
from pipeline.ci_log.sift import LogPage
from pipeline.text.characters import without_escapes

_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufeff]")
# The runner stamps each line; `gh run view --log` puts the job and the step before the stamp.
_STAMP = re.compile(r"(?m)^(?:[^\t\n]*\t[^\t\n]*\t)?\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{7}Z ?")
_PROGRESS = re.compile(r"(?<![\d./])[\d./]+ ?(?:%|[kKMG]i?B\b)")
_MOVING = re.compile(r"[kKMG]i?B\b|[\W\d]")
_REDRAWS = 4
_PIECE_BYTES = 64_000
_KEY_BYTES = 16_000
_GAP = re.compile(rb'[\s",]')
_KEY_END = re.compile(rb"-----END [A-Z ]*-----")


class LogLine(NamedTuple):
    number: int
    text: str


def read_lines(page: LogPage) -> Iterator[LogLine]:
    text = without_escapes(page.data.decode(errors="replace"))
    text = _CONTROLS.sub("", text)
    text = redact(_STAMP.sub("", text))
    lines = map(str.rstrip, text.removesuffix("\n").split("\n"))
    for number, line in enumerate(_without_redraws(lines), page.lines_before + 1):
        yield LogLine(number, line)


def redacted(log: bytes) -> bytes:
    """A whole log without its credentials.

    One search of it all would hold the interpreter's lock, and so the event loop, for seconds.
    """
    pieces = []
    start = 0
    while start < len(log):
        end = _end_of_piece(log, start)
        pieces.append(redact(log[start:end].decode(errors="replace")).encode())
        start = end
    return b"".join(pieces)


def _end_of_piece(log: bytes, start: int) -> int:
    """A place to cut that is in no credential: between two words, and outside a private key."""
    end = start + _PIECE_BYTES
    gap = _GAP.search(log, end, end + _PIECE_BYTES)
    end = gap.end() if gap else end + _PIECE_BYTES
    key = log.rfind(b"-----BEGIN", end - _KEY_BYTES, end)
    closing = _KEY_END.search(log, key, key + _KEY_BYTES) if key >= 0 else None
    return max(end, closing.end()) if closing else end


def _without_redraws(lines: Iterator[str]) -> Iterator[str]:
    """Keep only the last drawing of a progress bar, which repeats with its figures changed."""
    for bar, alike in groupby(lines, _bar):
        run = list(alike)
        if bar and len(run) > _REDRAWS:
            yield run[-1]
        else:
            yield from run


def _bar(line: str) -> tuple[str, str] | None:
    """What stays the same in a progress bar, or None if the line is none.

    The numbers in its label count, or `test[1] FAILED [1%]` would be one with `test[2]`.
    """
    figure = _PROGRESS.search(line)
    if not figure:
        return None
    label = re.sub(r"\W", "", line[: figure.start()])
    return label, _MOVING.sub("", line[figure.start() :])
