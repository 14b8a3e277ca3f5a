import sqlite3
from contextlib import closing
from pathlib import Path

from app.retention import DAY, Cache, evictions
from app.store.sqlite import SqliteStore
from app.store.sqlite_pruning import prune_store
from pipeline.facts import Candidate
from pipeline.ports.store import Address, RunKey, Signal
from pipeline.run import Run

NOW = 100 * DAY
ADDRESS = Address(KEY := RunKey(1, 1), 77, "acme/calc")


def evicted(room, **ages):
    caches = [Cache(Path(name), 10, NOW - days * DAY) for name, days in ages.items()]
    return [cache.path.name for cache in evictions(caches, room, NOW - 30 * DAY, in_use_since=NOW - 3600)]


def test_the_stale_go_and_then_the_oldest_until_the_rest_fits():
    assert evicted(100, new=1, older=20, old=9, stale=31) == ["stale"]
    assert evicted(20, new=1, older=20, old=9, stale=31) == ["stale", "older"]


def test_nothing_that_a_step_may_be_using_goes_however_short_the_room():
    assert evicted(0, in_use=0.01, idle=1) == ["idle"]


async def test_a_closed_run_keeps_the_patch_that_it_would_need_if_reopened(tmp_path):
    candidate = Candidate(parent="p", tree="t", patch="patch/kept", message="m", at=0)
    with closing(SqliteStore(file := tmp_path / "store.db")) as store:
        await store.signal(Signal(ADDRESS, "delivery", creates=True), 0)
        lease = (await store.claim(KEY, 0, 1)).lease
        await store.append(lease, "worker", 0, b"turn")
        for name in ("patch/kept", "patch/old"):
            await store.put(lease, name, b"diff")
        await store.save(lease, Run(closed=True, candidate=candidate), 0)

        assert prune_store(file, DAY, NOW) == 0  # A step still has it.
        await store.release(lease, 1, None)
        assert prune_store(file, DAY, NOW) == 1
        assert [await store.get(KEY, name) for name in ("patch/kept", "patch/old")] == [b"diff", None]
    with closing(sqlite3.connect(file)) as db:
        assert db.execute("SELECT * FROM deliveries").fetchall() == []
