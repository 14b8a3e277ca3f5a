import os
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from app.retention import DAY, CacheFolder, evictions, tidy_now_and_then
from app.sandbox.bubblewrap import Bubblewrap
from app.settings import Settings
from app.store.sqlite import SqliteStore
from app.store.sqlite_pruning import prune_store
from pipeline.facts import Candidate
from pipeline.ports.store import Address, RunKey, Signal
from pipeline.run import Run
from tests.runs import run_in

NOW = 100 * DAY
ADDRESS = Address(KEY := RunKey(1, 1), 77, "acme/calc")


def evicted(room, **ages):
    caches = [CacheFolder(Path(name), 10, NOW - days * DAY) for name, days in ages.items()]
    return [
        cache.path.name
        for cache in evictions(caches, room, NOW - 30 * DAY, in_use_since=NOW - 3600)
    ]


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
        await store.save(lease, run_in(closed=True, candidate=candidate), 0)

        assert prune_store(file, DAY, NOW) == 0  # A step still has it.
        await store.release(lease, 1, None)
        assert prune_store(file, DAY, NOW) == 1
        assert [await store.get(KEY, name) for name in ("patch/kept", "patch/old")] == [
            b"diff",
            None,
        ]
    with closing(sqlite3.connect(file)) as db:
        assert db.execute("SELECT * FROM deliveries").fetchall() == []


async def used(file, key, at):
    with closing(SqliteStore(file)) as store:
        await store.signal(Signal(Address(key, 0, "local/calc"), creates=True), 0)
        lease = (await store.claim(key, 0, 0)).lease
        await store.append(lease, "worker", 0, b"turn")
        await store.save(lease, Run(), at)


async def with_transcripts(file):
    with closing(SqliteStore(file)) as store:
        return [
            row.address.key for row in await store.rows() if await store.processes(row.address.key)
        ]


def aged(folder):
    folder.mkdir(parents=True)
    os.utime(folder, (0, 0))


async def test_with_no_server_what_has_lain_unused_goes_but_no_open_pull_request_or_unapplied_patch(
    tmp_path,
):
    settings, now, fresh = Settings(home=tmp_path), time.time(), RunKey(2, 1)
    for file in (settings.store_file, settings.builds_file, settings.agent_file):
        await used(file, KEY, now - 31 * DAY)
        await used(file, fresh, now - 29 * DAY)
    for folder in ("agent/00000001.git", "agent/00000002.git", "environments/old"):
        aged(tmp_path / folder)
    (tmp_path / "agent/00000001.patch").write_text("diff")

    await tidy_now_and_then(settings, now)

    assert await with_transcripts(settings.store_file) == [KEY, fresh]
    assert (
        await with_transcripts(settings.builds_file)
        == await with_transcripts(settings.agent_file)
        == [fresh]
    )
    assert sorted(path.name for path in tmp_path.glob("agent/*")) == [
        "00000001.patch",
        "00000002.git",
    ]
    assert list(tmp_path.glob("environments/*")) == []

    aged(later := tmp_path / "environments/later")
    await tidy_now_and_then(settings, now + DAY / 2)
    assert later.exists()


async def test_what_is_kept_in_a_home_that_all_may_read_is_private(tmp_path):
    tmp_path.chmod(0o755)
    settings = Settings(home=tmp_path)
    with closing(Bubblewrap(settings)), closing(SqliteStore(settings.store_file)) as store:
        await store.signal(Signal(ADDRESS, creates=True), 0)
        modes = {path.name: path.stat().st_mode & 0o077 for path in tmp_path.iterdir()}

    assert modes == dict.fromkeys(
        ["environments", "scratch", "frankie.db", "frankie.db-wal", "frankie.db-shm"], 0
    )
