"""Cut a CI log down to what explains its failure."""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator
from itertools import islice

from pipeline.ci_log.lines import LogLine, read_lines
from pipeline.ci_log.rank import worth
from pipeline.ci_log.sift import sift
from pipeline.text.markdown import clip

_SHORT_LINE = 40  # To repeat one costs about as much as to say that it was cut.


def excerpt(chunks: Iterable[bytes], limit: int = 8192, failing: Collection[str] = ()) -> str:
    """The lines that explain the failure, in `limit` bytes, with a note wherever some were cut.

    `chunks` is the log in pieces of any size. `failing` has the titles of the tests that matter.
    """
    lines: list[LogLine] = []
    for page in sift(chunks):
        lines += read_lines(page)
    total = lines[-1].number
    whole = _joined(lines, total)
    if _size(whole) <= limit:
        return whole
    shortened = [_shortened(line, limit // 6) for line in lines]
    ranked = list(islice(_best_first(shortened, failing), limit))
    return _as_many_as_fit(ranked, total, limit)


def _shortened(line: LogLine, limit: int) -> LogLine:
    return LogLine(line.number, clip(line.text, limit).replace("\n", " "))


def _best_first(lines: list[LogLine], failing: Collection[str]) -> Iterator[LogLine]:
    """The lines by their worth, without the repeats of long ones."""
    worths = worth([line.text for line in lines], failing)
    shown = set()
    for _, line in sorted(zip(worths, lines, strict=True), reverse=True):
        text = line.text.strip()
        if len(text) <= _SHORT_LINE or text not in shown:
            shown.add(text)
            yield line


def _as_many_as_fit(ranked: list[LogLine], total: int, limit: int) -> str:
    def best(count: int) -> str:
        return _joined(sorted(ranked[:count]), total)

    counts = range(1, len(ranked) + 1)
    most = bisect_right(counts, limit, key=lambda count: _size(best(count)))
    return best(most)[:limit]  # Only a limit too small for the note of the cut is still exceeded.


def _joined(kept: list[LogLine], total: int) -> str:
    """The kept lines of a log of `total`, with a note in each gap."""
    parts = []
    previous = 0
    for line in kept:
        parts += _note_of_cut(line.number - previous - 1)
        parts.append(line.text)
        previous = line.number
    parts += _note_of_cut(total - previous)
    return "\n".join(parts)


def _note_of_cut(count: int) -> list[str]:
    if count <= 0:
        return []
    return ["[1 line cut]" if count == 1 else f"[{count:,} lines cut]"]


def _size(text: str) -> int:
    return len(text.encode())
