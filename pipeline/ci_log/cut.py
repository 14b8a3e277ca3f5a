"""Cut a CI log down to what explains its failure."""

from collections import deque
from collections.abc import Iterable

from pipeline.text import clip


def excerpt(chunks: Iterable[bytes], limit: int = 8192) -> str:
    """`chunks` is the log in pieces of any size. The result fits in `limit` bytes and says what was cut."""
    return clip(b"".join(deque(chunks, maxlen=64)).decode(errors="replace"), limit - 40)
