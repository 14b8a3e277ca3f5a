"""Keep one machine's disk use bounded. Environments and clones are only caches: a step makes again what is missing."""

import asyncio
import logging
import re
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from app.sandbox.bubblewrap import remove
from app.settings import Settings
from app.store.sqlite_pruning import prune_store
from pipeline.ports.store import Row, Store
from pipeline.run import State

log = logging.getLogger(__name__)

DAY = 86_400


@dataclass(frozen=True)
class Cache:
    path: Path
    size: int
    used_at: float
    rows: Sequence[Row]  # The runs that would use it. There are none for what `frankie build` or `doctor` made.

    def is_needed(self, now: float) -> bool:
        if not self.rows:  # It may be another process's.
            return now < self.used_at + DAY
        return any(row.due_at is not None or (row.state is State.BUILDING and not row.closed) for row in self.rows)

    @property
    def is_finished_with(self) -> bool:
        return self.path.suffix != ".git" and bool(self.rows) and all(row.closed for row in self.rows)


def evictions(caches: Sequence[Cache], room: float, before: float, now: float) -> Iterator[Cache]:
    """What is finished with, what has lain unused since `before`, and then the oldest until the rest fits."""
    total = sum(cache.size for cache in caches)
    for cache in sorted(caches, key=lambda cache: (not cache.is_finished_with, cache.used_at)):
        if not cache.is_needed(now) and (cache.is_finished_with or cache.used_at < before or total > room):
            total -= cache.size
            yield cache


async def tidy(settings: Settings, store: Store, now: float) -> None:
    before, trash = now - settings.retention_days * DAY, settings.home / "trash"
    runs = await asyncio.to_thread(prune_store, settings.store_file, before, now)
    sizes = await asyncio.to_thread(_sizes, settings.home)
    rows = await store.rows()
    # Nothing is awaited between reading the runs and moving the folders, so no step can begin to use one.
    gone = list(evictions(list(_caches(sizes, rows)), settings.cache_gb * 1e9, before, now))
    trash.mkdir(exist_ok=True)
    for cache in gone:
        cache.path.rename(trash / f"{now}-{cache.path.name}")
    await asyncio.to_thread(remove, trash)
    if runs or gone:
        freed = sum(cache.size for cache in gone) >> 20
        log.info("Removed the transcripts of %d runs, and %d caches of %d MB", runs, len(gone), freed)


def _caches(sizes: dict[Path, int], rows: Sequence[Row]) -> Iterator[Cache]:
    users: dict[str, list[Row]] = {}
    for row in rows:
        repo_id, number = row.address.key
        for name in (f"{repo_id}.git", f"{repo_id}-{number}-"):
            users.setdefault(name, []).append(row)
    for path in filter(Path.exists, sizes):
        own = users.get(re.sub(r"[^-]*$", "", path.name) if path.suffix != ".git" else path.name, [])
        inner = path.glob("objects/*") if path.suffix == ".git" else ()
        changed = [place.stat().st_mtime for place in (path, *inner)]
        yield Cache(path, sizes[path], max([*changed, *(row.updated_at for row in own)]), own)


def _sizes(home: Path) -> dict[Path, int]:
    return {path: _size(path) for path in (*home.glob("environments/*"), *home.glob("clones/*.git"))}


def _size(folder: Path) -> int:
    """By `du`, as walking a node_modules in Python would slow every step down."""
    kilobytes = subprocess.run(["du", "-sk", "--", folder], capture_output=True).stdout.split()
    return int(kilobytes[0]) << 10 if kilobytes else 0
