"""What every store promises. Each rival in a race has a connection of its own."""

import asyncio
import math
import random
from contextlib import ExitStack, closing, suppress
from dataclasses import replace

import pytest

from app.store.dynamodb import DynamoStore
from app.store.sqlite import SqliteStore
from guardrails.trust import Actor
from pipeline.errors import DailyCapReached, LeaseLost, RunCapReached
from pipeline.facts import Lesson
from pipeline.metrics.scorecard import Scorecard
from pipeline.ports.store import Address, AuditEntry, RunKey, Signal
from pipeline.run import Head, Run, State
from pipeline.snapshot import Request
from pipeline.text.commands import Command, Verb
from tests.runs import changed, run_in

KEY = RunKey(3_000_000_001, 7)
ADDRESS = Address(KEY, 77, "acme/calc")
NOW = 1_800_000_000.123456
DAY = "2027-01-15"
BUILDING = run_in(state=State.BUILDING, awaiting="CI", fingerprint="m", head=Head("c0ffee"))
LARGE = random.Random(1).randbytes(900_000)


@pytest.fixture(params=["sqlite", "dynamodb"])
def connect(request, tmp_path):
    stack = request.getfixturevalue("aws").storage() if request.param == "dynamodb" else None
    with ExitStack() as opened:
        yield lambda: opened.enter_context(
            closing(DynamoStore(stack) if stack else SqliteStore(tmp_path / "db"))
        )


@pytest.fixture
def store(connect):
    return connect()


@pytest.fixture
async def lease(store):
    return (await claimed(store)).lease


def address(number=KEY.number, repo_id=KEY.repo_id):
    return replace(ADDRESS, key=RunKey(repo_id, number))


def request(id, text=""):
    return Request(id, Actor("mona"), Command(Verb.STATUS, text), NOW)


def entry(event):
    return AuditEntry(NOW, "frankie", event, "", State.BUILDING, "a", "b", 1, "model", 0.25)


async def claimed(store, where=ADDRESS):
    await store.signal(Signal(where, creates=True), NOW)
    return await store.claim(where.key, NOW, NOW + 30)


async def test_an_unknown_run_has_nothing_and_a_signal_that_creates_none_leaves_no_trace(store):
    assert not await store.signal(Signal(ADDRESS, "d1"), NOW)

    assert await store.claim(KEY, NOW, NOW + 30) is None
    assert (
        await store.rows()
        == await store.due(NOW)
        == await store.audit(KEY)
        == await store.requests(KEY)
        == []
    )
    assert (await store.signals(KEY), await store.run(KEY), await store.get(KEY, "x")) == (
        0,
        None,
        None,
    )
    assert await store.signal(Signal(ADDRESS, "d1", creates=True), NOW)


async def test_a_first_claim_gets_a_blank_run(store):
    claim = await claimed(store)

    assert (claim.address, claim.run, claim.signals, claim.attempts, claim.spent) == (
        ADDRESS,
        Run(),
        1,
        1,
        0,
    )
    [row] = await store.rows()
    assert (row.address, row.state, row.closed, row.due_at, row.updated_at) == (
        ADDRESS,
        State.IDLE,
        False,
        NOW,
        NOW,
    )


async def test_a_delivery_is_taken_once_by_each_run(store):
    signals = [Signal(where, "d1", creates=True) for where in (ADDRESS, ADDRESS, address(8))]

    assert [await store.signal(signal, NOW) for signal in signals] == [True, False, True]
    assert await store.signals(KEY) == 1


async def test_requests_stay_in_order_and_as_they_first_came(store):
    kept = [request("comment:9", "é" * 60_000), request("comment:10"), request("a")]
    for one in (*kept, request("comment:9", "edited")):
        await store.signal(Signal(ADDRESS, request=one, creates=True), NOW)

    assert await store.requests(KEY) == kept


async def test_a_signal_brings_the_new_name_of_a_repository(store, lease):
    moved = Address(KEY, 78, "acme/sums")
    await store.signal(Signal(moved), NOW)

    assert [row.address for row in await store.rows()] == [moved]


async def test_the_longest_wait_comes_first_and_a_later_signal_keeps_its_place(store):
    for number, at in ((1, NOW - 5), (2, NOW - 9), (3, NOW - 7), (2, NOW), (4, NOW + 1)):
        await store.signal(Signal(address(number), creates=True), at)

    assert [key.number for key in await store.due(NOW)] == [2, 3, 1]


async def test_a_lease_keeps_others_out_until_it_runs_out(store, lease):
    await store.renew(lease, NOW + 60)

    assert await store.claim(KEY, NOW + 59, NOW + 90) is None
    assert (await store.due(NOW + 59), await store.due(NOW + 60)) == ([], [KEY])
    assert (await store.claim(KEY, NOW + 60, NOW + 90)).attempts == 2


@pytest.mark.parametrize("how", ["claimed by another", "released"])
async def test_an_old_lease_writes_nothing(store, lease, how):
    await store.put(lease, "kept", LARGE)
    await (
        store.release(lease, 1, NOW) if how == "released" else store.claim(KEY, NOW + 30, NOW + 60)
    )
    before = await store.rows()

    for write in (
        store.renew(lease, NOW + 999),
        store.save(lease, BUILDING, NOW, [entry("push")]),
        store.release(lease, 1, None),
        store.charge(lease, DAY, 1),
        store.charge(lease, DAY, 1, (0, 0)),
        store.append(lease, "p", 0, b"x"),
        store.put(lease, "kept", LARGE[1:]),
    ):
        with pytest.raises(LeaseLost):
            await write

    assert (await store.rows(), await store.run(KEY), await store.get(KEY, "kept")) == (
        before,
        None,
        LARGE,
    )
    assert (
        await store.audit(KEY) == await store.journal(KEY, "p") == await store.processes(KEY) == []
    )


async def test_a_run_sleeps_until_its_timer_or_a_signal(store, lease):
    assert await store.release(lease, 1, NOW + 100)
    assert await store.claim(KEY, NOW + 99, NOW + 130) is None
    claim = await store.claim(KEY, NOW + 100, NOW + 130)
    assert claim.attempts == 1

    assert await store.release(claim.lease, 1, None)
    assert await store.due(NOW + 1e9) == []
    await store.signal(Signal(ADDRESS), NOW + 200)
    assert await store.due(NOW + 200) == [KEY]


async def test_a_signal_during_a_step_keeps_the_run_due(store, lease):
    await store.signal(Signal(ADDRESS), NOW + 1)

    assert not await store.release(lease, 1, None)
    assert (await store.claim(KEY, NOW + 1, NOW + 30)).signals == 2


async def test_a_saved_run_is_found_by_its_head_and_comes_with_the_next_claim(store, lease):
    await claimed(store, address(repo_id=30))
    await store.save(lease, replace(BUILDING, head=Head("older")), NOW)
    await store.save(lease, BUILDING, NOW + 1)

    assert await store.at_commit(KEY.repo_id, "c0ffee") == [ADDRESS]
    assert await store.at_commit(KEY.repo_id, "older") == await store.at_commit(30, "c0ffee") == []
    assert await store.at_commit(KEY.repo_id, "") == []
    [row] = await store.rows(KEY.repo_id)
    assert (row.state, row.awaiting, row.mark, row.updated_at) == (
        State.BUILDING,
        "CI",
        "m",
        NOW + 1,
    )
    assert len(await store.rows()) == 2
    assert (await store.claim(KEY, NOW + 30, NOW + 60)).run == await store.run(KEY) == BUILDING


async def test_the_audit_log_keeps_its_order_from_worker_to_worker(connect, store, lease):
    entries = [entry(str(n)) for n in range(135)]
    for one in entries[:12]:
        await store.save(lease, BUILDING, NOW, [one])
    other = connect()
    await other.save(
        (await other.claim(KEY, NOW + 30, NOW + 60)).lease, BUILDING, NOW, entries[12:]
    )

    assert await store.audit(KEY) == entries


async def test_journals_keep_their_order_and_stay_apart(store, lease):
    entries = [b"", LARGE, *(bytes([n]) * 60_000 for n in range(20))]
    for index, one in enumerate(entries):
        await store.append(lease, "worker", index, one)
    for other in ("worker/1", "gate"):
        await store.append(lease, other, 0, b"other")

    with pytest.raises(Exception):  # noqa: B017 - A caller's mistake has no error of its own.
        await store.append(lease, "worker", 0, b"again")
    assert await store.journal(KEY, "worker") == entries
    assert await store.processes(KEY) == ["worker", "worker/1", "gate"]


async def test_values_of_any_size_replace_each_other(store, lease):
    for value in (b"small", LARGE, b"", b"\0\xff"):
        await store.put(lease, "patch/é", value)
        assert await store.get(KEY, "patch/é") == value
    await store.save(lease, large := changed(BUILDING, notes=("x" * 500_000,)), NOW)

    assert await store.run(KEY) == large
    assert await store.get(address(8).key, "patch/é") is None


async def test_a_reservation_counts_against_the_cap_and_is_spent_only_if_never_settled(
    store, lease
):
    async def spent():
        [row] = await store.rows()
        return row.spent

    await store.charge(lease, DAY, 3, (4, 100), reserved=3)
    assert await spent() == 0
    with pytest.raises(RunCapReached):
        await store.charge(lease, DAY, 3, (4, 100), reserved=3)

    await store.charge(lease, DAY, 0.5 - 3, reserved=-3)
    assert await spent() == 0.5

    await store.charge(lease, DAY, 1, (4, 100), reserved=1)
    after_crash = await store.claim(KEY, NOW + 10_000, NOW + 20_000)
    assert after_crash.spent == await spent() == 1.5

    await store.charge(after_crash.lease, DAY, 1, (4, 100), reserved=1)
    await store.release(after_crash.lease, after_crash.signals, None)
    assert await spent() == 2.5


async def test_a_charge_that_would_pass_a_cap_is_not_made(store, lease):
    other = (await claimed(store, address(8))).lease
    with pytest.raises(DailyCapReached):
        await store.charge(lease, DAY, 7, (math.inf, 6))
    assert await store.charge(lease, DAY, 4, (4, 6)) == 4
    with pytest.raises(RunCapReached):
        await store.charge(lease, DAY, 3, (4, 6))
    with pytest.raises(DailyCapReached):
        await store.charge(other, DAY, 3, (4, 6))

    assert await store.charge(lease, DAY, -1) == 3
    assert await store.charge(other, DAY, 3, (4, 6)) == 3
    assert await store.charge(other, "2027-01-16", 1e-7 / 3, (math.inf, math.inf)) == pytest.approx(
        3
    )
    assert [row.spent for row in await store.rows()] == pytest.approx([3, 3])


async def test_race_one_of_many_claims_wins(connect, store):
    rivals = [connect() for _ in range(8)]
    await store.signal(Signal(ADDRESS, creates=True), NOW)
    for now in range(int(NOW) + 1, int(NOW) + 300, 30):
        claims = await asyncio.gather(*(rival.claim(KEY, now, now + 30) for rival in rivals))
        assert len([claim for claim in claims if claim]) == 1


async def test_race_each_delivery_counts_once(connect, store):
    rivals = [connect() for _ in range(4)]
    signals = [Signal(ADDRESS, f"d{n}", request(f"comment:{n}"), creates=True) for n in range(10)]

    taken = await asyncio.gather(
        *(rival.signal(signal, NOW) for signal in signals for rival in rivals)
    )

    assert sum(taken) == await store.signals(KEY) == len(await store.requests(KEY)) == 10


async def test_race_a_signal_against_going_to_sleep_is_never_lost(connect, store):
    webhook = connect()
    await store.signal(Signal(ADDRESS, creates=True), NOW)
    for n in range(20):
        claim = await store.claim(KEY, NOW, NOW + 30)
        moves = [
            store.release(claim.lease, claim.signals, NOW + 999 if n % 3 else None),
            webhook.signal(Signal(ADDRESS), NOW),
        ]
        await asyncio.gather(*(moves if n % 2 else reversed(moves)))
        assert await store.due(NOW) == [KEY]


async def test_race_runs_together_never_pass_the_daily_cap(connect, store):
    async def spend(rival, number):
        lease = (await claimed(rival, address(number))).lease
        with suppress(DailyCapReached):
            for _ in range(20):
                await rival.charge(lease, DAY, 0.5, (100, 10))

    await asyncio.gather(*(spend(connect(), number) for number in range(6)))

    assert sum(row.spent for row in await store.rows()) == 10


async def test_the_scorecard_is_read_from_rows_and_audit_logs(store, lease):
    await store.charge(lease, DAY, 0.25)
    ready = replace(entry("end"), at=NOW + 60, state=State.READY)
    await store.save(lease, run_in(state=State.READY), NOW, [entry("implemented"), ready])

    [score] = await Scorecard(store).read(await store.rows())
    assert (score.model, score.success.rate, score.cost, score.median_seconds_to_ready) == (
        "model",
        1,
        0.25,
        60,
    )


@pytest.mark.parametrize("value", [b"plan", LARGE], ids=["small", "large"])
async def test_a_shared_value_is_its_repositorys_until_its_time_runs_out(store, lease, value):
    await store.put_shared(lease, "plan", b"older", NOW + 10)
    await store.put_shared(lease, "plan", value, NOW + 60)

    assert await store.get_shared(KEY.repo_id, "plan", NOW + 30) == value
    assert await store.get_shared(KEY.repo_id, "plan", NOW + 61) is None
    assert await store.get_shared(KEY.repo_id + 1, "plan", NOW) is None


async def test_a_lost_lease_shares_nothing(store, lease):
    await store.release(lease, 1, None)

    with pytest.raises(LeaseLost):
        await store.put_shared(lease, "plan", b"late", NOW + 60)
    assert await store.get_shared(KEY.repo_id, "plan", NOW) is None


async def test_the_time_of_the_last_sweep_is_kept(store):
    assert await store.swept_at() is None
    assert await store.unswept() == {}
    await store.mark_swept(NOW, {"77": NOW - 60})
    await store.mark_swept(NOW + 30, {"77/1": NOW - 60})
    assert (await store.swept_at(), await store.unswept()) == (NOW + 30, {"77/1": NOW - 60})


async def test_lessons_stay_in_their_repository_until_they_are_deleted(store):
    first = Lesson("Use Decimal.", "writer", NOW, "comment:1")
    second = Lesson("Log no tokens.", "writer", NOW, "comment:2")
    for lesson in (first, first, second):
        await store.save_lesson(1, lesson)
    await store.delete_lesson(1, second.id)
    await store.delete_lesson(2, first.id)

    assert (await store.lessons(1), await store.lessons(2)) == ([first], [])
