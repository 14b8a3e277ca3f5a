"""Faults that do not pass by themselves."""

import asyncio
from contextlib import closing

import pytest

from app.store.sqlite import SqliteStore
from pipeline.run import TRIGGER, State, Why
from tests.faults import virtual_time, wire
from tests.faults.rig import Faults, Rig
from tests.kit import HOUR, NEEDS_HUMAN


class DyingAtEachModelCall(Faults):
    async def at(self, machine, port, name, done):
        if port == "model":
            machine.kill()


class NonsenseAfterTheFirstLook(Faults):
    looks, lasting = 0, True

    async def spoil(self, method, url, body, real):
        self.looks += (is_look := b"closingIssuesReferences" in body)
        nonsense = wire.Response(200, {"content-type": "application/json"}, b'{"data": {"repository": {}}}')
        return nonsense if is_look and self.looks > 1 and self.lasting else await real()


@pytest.mark.parametrize("kind", [DyingAtEachModelCall, NonsenseAfterTheFirstLook])
def test_work_that_keeps_failing_ends_with_a_person(kind, tmp_path):
    async def story(store, faults):
        rig = Rig(store, faults)
        rig.pr.label(TRIGGER)
        await asyncio.sleep(HOUR)
        run, faults.lasting = await store.run(rig.key), False
        await asyncio.sleep(HOUR)
        await rig.close()
        return run.state, run.stop.why, rig.pr.labels

    with closing(SqliteStore(tmp_path / "db")) as store:
        assert virtual_time.run(story(store, kind())) == (State.NEEDS_HUMAN, Why.FAILED, {NEEDS_HUMAN})
