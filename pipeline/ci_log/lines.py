"""Turn a log's bytes into the lines that a person would have seen."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from guardrails.secrets import redact
from pipeline.ci_log.sift import Page
from pipeline.text.characters import without_escapes

_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufeff]")
# The runner stamps each line; `gh run view --log` puts the job and the step before the stamp.
_STAMP = re.compile(r"(?m)^(?:[^\t\n]*\t[^\t\n]*\t)?\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{7}Z ?")
_PROGRESS = re.compile(r"(?<![\d./])[\d./]+ ?(?:%|[kKMG]i?B\b)")
_MOVING = re.compile(r"[kKMG]i?B\b|[\W\d]")


class Line(NamedTuple):
    number: int
    text: str


def read_lines(page: Page) -> Iterator[Line]:
    text = _STAMP.sub("", _CONTROLS.sub("", without_escapes(page.data.decode(errors="replace"))))
    drawn = _as_drawn(line.rstrip() for line in redact(text).removesuffix("\n").split("\n"))
    return (Line(number, line) for number, line in enumerate(drawn, page.lines_before + 1))


def _as_drawn(lines: Iterator[str]) -> Iterator[str]:
    """A progress bar is drawn many times over, with only its figures changed."""
    for bar, alike in groupby(lines, _bar):
        run = list(alike)
        yield from run[-1:] if bar and len(run) > 4 else run


def _bar(line: str) -> tuple[str, str] | None:
    """What stays of it. The numbers in its label count, or `test[1] FAILED [1%]` would be one with `test[2]`."""
    if not (figure := _PROGRESS.search(line)):
        return None
    return re.sub(r"\W", "", line[: figure.start()]), _MOVING.sub("", line[figure.start() :])
