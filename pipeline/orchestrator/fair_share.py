"""Share the steps that can run at once between repositories."""

from collections import Counter
from collections.abc import Iterable, Sequence

from pipeline.ports.store import RunKey


def in_fair_order(waiting: Sequence[RunKey], running: Iterable[RunKey] = ()) -> list[RunKey]:
    """`waiting`, by how many runs of the same repository are running or ahead in the queue.

    So each repository gets its first before any gets its second. Ties keep their order.
    """
    ahead = Counter(key.repo_id for key in running)
    turn = {}
    for key in waiting:
        turn[key] = ahead[key.repo_id]
        ahead[key.repo_id] += 1
    return sorted(waiting, key=turn.__getitem__)
