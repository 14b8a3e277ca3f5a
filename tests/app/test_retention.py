import sqlite3
from contextlib import closing
from pathlib import Path

from app.retention import DAY, Cache, evictions
from app.store.sqlite import SqliteStore
from app.store.sqlite_pruning import prune_store
from pipeline.facts import Candidate
from pipeline.ports.store import Address, Row, RunKey, Signal
from pipeline.run import Run, State

NOW = 100 * DAY
ADDRESS = Address(KEY := RunKey(1, 1), 77, "acme/calc")


def cache(name, days, state=State.READY, closed=False, due_at=None):
    rows = [Row(ADDRESS, state, closed, "", "", 0, due_at, 0)] if state else []
    return Cache(Path(name), 10, NOW - days * DAY, rows)


def evicted(*caches, room):
    return [cache.path.name for cache in evictions(caches, room, NOW - 30 * DAY, NOW)]


def test_the_finished_go_first_and_then_the_oldest_until_the_rest_fits():
    caches = (cache("new", 1), cache("old", 9), cache("older", 20), cache("closed", 0, closed=True))

    assert evicted(*caches, room=100) == ["closed"]
    assert evicted(*caches, room=20) == ["closed", "older"]


def test_nothing_that_may_be_in_use_goes_however_short_the_room():
    in_use = (cache("building", 99, State.BUILDING), cache("woken", 99, due_at=NOW), cache("local", 0.5, None))
    assert evicted(*in_use, cache("left", 2, None), room=0) == ["left"]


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
