"""Turn a log's bytes into the lines that a person would have seen."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from guardrails.secrets import redact
from pipeline.ci_log.sift import Page

_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]|\x1b[()][A-Z0-9]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufeff]")
# The runner stamps each line; `gh run view --log` puts the job and the step before the stamp.
_STAMP = re.compile(r"(?m)^(?:[^\t\n]*\t[^\t\n]*\t)?\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{7}Z ?")


class Line(NamedTuple):
    number: int
    text: str


def read_lines(page: Page) -> Iterator[Line]:
    text = _STAMP.sub("", _CONTROLS.sub("", _ESCAPES.sub("", page.data.decode(errors="replace"))))
    for number, line in enumerate(redact(text).removesuffix("\n").split("\n"), page.lines_before + 1):
        yield Line(number, _as_drawn(line.rstrip()))


def _as_drawn(line: str) -> str:
    """A progress bar redraws its line many times. A few carriage returns are layout, and all of it counts."""
    if "\r" not in line:
        return line
    drawn = [part for part in line.split("\r") if part.strip() and not part.startswith("travis_")]
    return " ".join(drawn[-1:] if len(drawn) > 4 else drawn)
