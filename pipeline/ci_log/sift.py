"""Stream a log of any size through fixed memory. Keep its start, its end, and what may matter."""

import heapq
import string
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

_PAGE_BYTES = 8192
_TAIL_PAGES = 64
_TAIL_LINES = 20_000
_ALARMING_PAGES = 32
_REMEMBERED_LINES = 100_000

# Substring searches on folded bytes are far faster than a regular expression on each line.
_FOLD = bytes.maketrans(
    string.ascii_uppercase.encode() + b"\x1b!", string.ascii_lowercase.encode() + b"  "
)
_ALARMS = {
    b"error": (b"error:", b"error ", b"error\n", b"error[", b"[error]", b"#[error]"),
    b"fail": (b"fail ", b"fail\n", b"fail:", b"fail]", b"failed", b"failing", b"failure"),
    b"exception": (b"exception",),
    b"assert": (b"assert",),
    b"panic": (b"panic",),
    b"fatal": (b"fatal",),
    b"not ok": (b"not ok",),
    b"\xe2": tuple(mark.encode() for mark in "✗✖✕✘●"),
}


@dataclass(frozen=True, order=True)
class LogPage:
    number: int
    lines_before: int
    data: bytes


def sift(chunks: Iterable[bytes]) -> list[LogPage]:
    """Runs of adjacent pages, each joined into one. A log of ordinary size comes back whole."""
    novelty = _Novelty()
    head: list[LogPage] = []
    tail: deque[LogPage] = deque(maxlen=_TAIL_PAGES)
    alarming: list[tuple[float, int, list[LogPage]]] = []
    for page in _pages(chunks):
        head = head or [page]
        tail.append(page)
        while page.lines_before - tail[0].lines_before > _TAIL_LINES:
            tail.popleft()
        weight = novelty.weigh(tail[-2].data) if len(tail) > 2 else 0
        if weight:
            heapq.heappush(alarming, (weight, -page.number, [tail[-3], tail[-2], page]))
        if len(alarming) > _ALARMING_PAGES:
            heapq.heappop(alarming)
    kept = {*head, *tail}
    for _, _, pages in alarming:
        kept.update(pages)
    return _joined(sorted(kept))


def _pages(chunks: Iterable[bytes]) -> Iterator[LogPage]:
    lines = 0
    for number, piece in enumerate(_pieces(chunks)):
        data = piece.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        yield LogPage(number, lines, data)
        lines += data.count(b"\n")


def _pieces(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The same pieces however the log arrives. Each ends with a line, unless one line fills it."""
    pending = b""
    for chunk in chunks:
        pending += chunk
        start = 0
        while len(pending) - start >= _PAGE_BYTES:
            end = _end_of_page(pending, start)
            yield pending[start:end]
            start = end
        pending = pending[start:]
    yield pending


def _end_of_page(data: bytes, start: int) -> int:
    full = start + _PAGE_BYTES
    for line_end in (b"\n", b"\r"):
        last = data.rfind(line_end, start, full)
        if last >= 0:
            return last + 1
    return full


def _joined(pages: list[LogPage]) -> list[LogPage]:
    runs: list[list[LogPage]] = []
    for page in pages:
        if not runs or runs[-1][-1].number + 1 != page.number:
            runs.append([])
        runs[-1].append(page)
    return list(map(_as_one, runs))


def _as_one(run: list[LogPage]) -> LogPage:
    data = b"".join(page.data for page in run)
    return LogPage(run[0].number, run[0].lines_before, data)


class _Novelty:
    """Weighs pages by their alarming words. One counts if its line is new, and less each time."""

    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._sounded: Counter[bytes] = Counter()

    def weigh(self, page: bytes) -> float:
        folded = page.translate(_FOLD, string.digits.encode())
        alarms: list[bytes] = []
        for stem, forms in _ALARMS.items():
            if stem in folded:
                alarms += [alarm for alarm in forms if alarm in folded]
        fresh = self._fresh_lines(folded) if alarms else b""
        sounding = [alarm for alarm in alarms if alarm in fresh]
        self._sounded.update(sounding)
        return sum(1 / self._sounded[alarm] for alarm in sounding)

    def _fresh_lines(self, folded: bytes) -> bytes:
        if len(self._seen) > _REMEMBERED_LINES:
            self._seen.clear()
        fresh = [line for line in set(folded.split(b"\n")) if hash(line) not in self._seen]
        self._seen.update(map(hash, fresh))
        return b"\n".join(fresh)
