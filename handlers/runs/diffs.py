"""A diff, file by file and with line numbers, for a page."""

import codecs
import io
import re
from dataclasses import dataclass
from typing import Literal

from unidiff.errors import UnidiffParseError
from unidiff.patch import Line, PatchSet

from pipeline.text.characters import without_invisible

LINES_A_FILE = 1000
LINES_IN_ALL = 5000
LONGEST_LINE = 1000

LineKind = Literal["added", "removed", "same", "hunk"]

_FILE_START = re.compile(r"(?m)^diff --git ")
_HUNK_START = re.compile(r"(?m)^@@ ")


@dataclass(frozen=True)
class DiffLine:
    kind: LineKind
    text: str
    old_number: int | None = None
    new_number: int | None = None


@dataclass(frozen=True)
class DiffFile:
    path: str
    remark: str  # Such as "new", "binary" or "moved from old.py".
    added: int
    removed: int
    lines: list[DiffLine]
    lines_left_out: int


def by_file(diff: str) -> list[DiffFile]:
    """Every file is listed, but only the first `LINES_IN_ALL` lines are kept."""
    files = []
    room = LINES_IN_ALL
    for section in _FILE_START.split(diff)[1:]:
        file = _file(section, min(room, LINES_A_FILE))
        room -= len(file.lines)
        files.append(file)
    return files


def _file(section: str, room: int) -> DiffFile:
    first_hunk = _HUNK_START.search(section)
    header = section[: first_hunk.start()] if first_hunk else section
    lines = _lines(section[len(header) :])
    kinds = [line.kind for line in lines]
    return DiffFile(
        path=_path(header),
        remark=_remark(header),
        added=kinds.count("added"),
        removed=kinds.count("removed"),
        lines=lines[:room],
        lines_left_out=max(0, len(lines) - room),
    )


def _lines(hunks: str) -> list[DiffLine]:
    """unidiff is given a plain header, as it misreads paths that hold spaces."""
    try:
        [file] = PatchSet(io.StringIO(f"--- a\n+++ b\n{hunks}"))
    except (UnidiffParseError, ValueError):
        return [DiffLine("same", _visible(text)) for text in hunks.split("\n")]
    lines = []
    for hunk in file:
        lines.append(DiffLine("hunk", _visible(hunk.section_header)))
        lines += map(_line, hunk)
    return lines


def _line(line: Line) -> DiffLine:
    kind: LineKind = "same"
    if line.is_added:
        kind = "added"
    elif line.is_removed:
        kind = "removed"
    return DiffLine(kind, _visible(line.value), line.source_line_no, line.target_line_no)


def _visible(text: str) -> str:
    """The line with a mark for each hidden character, which could disguise what it does."""
    text = text.rstrip("\r\n")
    if len(text) > LONGEST_LINE:
        text = f"{text[:LONGEST_LINE]}… ({len(text) - LONGEST_LINE:,} more characters)"
    return without_invisible(text, "\ufffd")


def _path(header: str) -> str:
    moved_to = _field(header, "rename to ")
    if moved_to:
        return _unquoted(moved_to)
    names = header.partition("\n")[0]  # The same path twice, after a/ and b/.
    return _unquoted(names[len(names) // 2 + 1 :]).removeprefix("b/")


def _remark(header: str) -> str:
    remarks = []
    if _field(header, "new file "):
        remarks.append("new")
    if _field(header, "deleted file "):
        remarks.append("deleted")
    if _field(header, "rename from "):
        remarks.append(f"moved from {_unquoted(_field(header, 'rename from '))}")
    if _field(header, "new mode "):
        remarks.append(f"mode {_field(header, 'new mode ')}")
    if _field(header, "Binary files ") or "\nGIT binary patch\n" in header:
        remarks.append("binary")
    return ", ".join(remarks)


def _field(header: str, start: str) -> str:
    """The rest of the header's line that begins with `start`."""
    return header.partition(f"\n{start}")[2].partition("\n")[0]


def _unquoted(path: str) -> str:
    """Git writes a path with unusual characters as a C string."""
    if path.startswith('"'):
        escaped = path[1:-1].encode()
        path = codecs.decode(escaped, "unicode_escape").encode("latin-1").decode(errors="replace")
    return _visible(path)
