"""Cut a CI log down to what explains its failure."""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator
from itertools import islice

from pipeline.ci_log.lines import Line, read_lines
from pipeline.ci_log.rank import worth
from pipeline.ci_log.sift import sift
from pipeline.text.markdown import clip

_SHORT_LINE = 40  # To repeat one costs about as much as to say that it was cut.


def excerpt(chunks: Iterable[bytes], limit: int = 8192, failing: Collection[str] = ()) -> str:
    """The result fits in `limit` bytes and says what was cut.

    `chunks` is the log in pieces of any size, and `failing` the titles of the tests that matter most.
    """
    lines = [line for page in sift(chunks) for line in read_lines(page)]
    total = lines[-1].number
    if _size(whole := "\n".join(_with_cuts(lines, total))) <= limit:
        return whole
    shortened = [
        Line(line.number, clip(line.text, limit // 6).replace("\n", " ")) for line in lines
    ]
    return _fill(list(islice(_best_first(shortened, failing), limit)), total, limit)


def _best_first(lines: list[Line], failing: Collection[str]) -> Iterator[Line]:
    worths = worth([line.text for line in lines], failing)
    shown = set()
    for at in sorted(range(len(lines)), key=lambda at: (worths[at], at), reverse=True):
        text = lines[at].text.strip()
        if len(text) <= _SHORT_LINE or text not in shown:
            shown.add(text)
            yield lines[at]


def _fill(ranked: list[Line], total: int, limit: int) -> str:
    def best(count: int) -> str:
        return "\n".join(_with_cuts(sorted(ranked[:count]), total))

    count = bisect_right(range(1, len(ranked) + 1), limit, key=lambda count: _size(best(count)))
    return best(count)[:limit]  # Only a limit too small for the note of the cut is still exceeded.


def _with_cuts(kept: list[Line], total: int) -> Iterator[str]:
    previous = 0
    for line in [*kept, Line(total + 1, "")]:
        if (missing := line.number - previous - 1) > 0:
            yield f"[{missing:,} line{'s' * (missing > 1)} cut]"
        if line.number <= total:
            yield line.text
        previous = line.number


def _size(text: str) -> int:
    return len(text.encode())
