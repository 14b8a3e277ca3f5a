"""Keep one machine's disk use bounded.

Environments and clones are only caches: a step makes again what is missing.
"""

import asyncio
import logging
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from app.git.working_copy import copy_name
from app.home import private_folder
from app.sandbox.bubblewrap import remove
from app.sandbox.executor.limits import folder_size
from app.settings import Settings
from app.store.sqlite import SqliteStore
from app.store.sqlite_pruning import prune_store
from pipeline.errors import UserError
from pipeline.ports.store import Row, Store

log = logging.getLogger(__name__)

DAY = 86_400

_STAMP = "tidied"


@dataclass(frozen=True)
class CacheFolder:
    path: Path
    size: int
    used_at: float


def evictions(
    caches: Sequence[CacheFolder], room: float, stale_before: float, in_use_since: float
) -> Iterator[CacheFolder]:
    """The caches to remove: the stale, then the least recently used until the rest fit.

    One that a step may be using is never removed.
    """
    total = sum(cache.size for cache in caches)
    for cache in sorted(caches, key=lambda cache: cache.used_at):
        if cache.used_at < in_use_since and (cache.used_at < stale_before or total > room):
            total -= cache.size
            yield cache


async def tidy_now_and_then(settings: Settings, now: float) -> None:
    """Tidy up, unless that was done today. The command has done its work, so trouble only warns."""
    stamp = settings.home / _STAMP
    if stamp.exists() and stamp.stat().st_mtime > now - DAY:
        return
    try:
        with closing(SqliteStore(settings.store_file)) as store:
            await tidy(settings, store, now)
    except (OSError, sqlite3.Error, UserError) as error:
        log.warning("Tidying up failed: %s", error)


async def tidy(settings: Settings, store: Store, now: float) -> None:
    """Remove old transcripts, and the caches that are stale or do not fit."""
    stale_before = now - settings.retention_days * DAY
    (settings.home / _STAMP).touch()
    runs = await asyncio.to_thread(_prune_stores, settings, stale_before, now)
    await _drop_working_copies(settings, stale_before)
    gone = await _evict_caches(settings, store, stale_before, now)
    if runs or gone:
        megabytes = sum(cache.size for cache in gone) >> 20
        message = "Removed the transcripts of %d runs, and %d caches of %d MB"
        log.info(message, runs, len(gone), megabytes)


async def _evict_caches(
    settings: Settings, store: Store, stale_before: float, now: float
) -> list[CacheFolder]:
    sizes = await asyncio.to_thread(_sizes, settings.home)
    clones = _clones_last_used(await store.rows(), now)

    # Nothing is awaited between here and moving the folders, so no step can begin to use one.
    caches = []
    for path, size in sizes.items():
        if path.exists():
            used_at = max(_touched(path), clones.get(path.name, 0))
            caches.append(CacheFolder(path, size, used_at))
    in_use_since = now - 2 * settings.step_seconds
    gone = list(evictions(caches, settings.cache_gb * 1e9, stale_before, in_use_since))
    trash = private_folder(settings.home / "trash")
    for cache in gone:
        cache.path.rename(trash / f"{now}-{cache.path.name}")

    await asyncio.to_thread(remove, trash)
    return gone


def _prune_stores(settings: Settings, before: float, now: float) -> int:
    """Returns how many runs lost their transcripts."""
    pruned = 0
    for file in (settings.store_file, settings.builds_file, settings.agent_file):
        if file.exists():
            pruned += prune_store(file, before, now, never_close=file != settings.store_file)
    return pruned


async def _drop_working_copies(settings: Settings, before: float) -> None:
    """Remove each working copy with its repository's last run, which needs it to resume."""
    if not settings.agent_file.exists():
        return
    with closing(SqliteStore(settings.agent_file)) as store:
        needed = {
            copy_name(row.address.key.repo_id)
            for row in await store.rows()
            if row.updated_at >= before
        }
    for folder in settings.home.glob("agent/*.git"):
        if folder.name not in needed and _touched(folder) < before:
            await asyncio.to_thread(remove, folder)


def _clones_last_used(rows: Sequence[Row], now: float) -> dict[str, float]:
    """When each clone was last used, by its folder's name. A run with a timer uses it now."""
    uses = sorted(
        (row.updated_at if row.due_at is None else now, row.address.key.repo_id) for row in rows
    )
    return {f"{repo_id}.git": at for at, repo_id in uses}


def _touched(folder: Path) -> float:
    """When the folder was last used. An environment is touched; a clone changes further in."""
    inner = folder.glob("objects/*") if folder.suffix == ".git" else ()
    return max(place.stat().st_mtime for place in (folder, *inner))


def _sizes(home: Path) -> dict[Path, int]:
    return {
        path: folder_size(path)
        for path in (*home.glob("environments/*"), *home.glob("clones/*.git"))
    }
