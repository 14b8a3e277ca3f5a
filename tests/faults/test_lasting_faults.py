"""Faults that do not pass by themselves."""

import asyncio
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from app.store.sqlite import SqliteStore
from pipeline.ports.sandbox import LOST, SetUpFailed
from pipeline.run import TRIGGER, HandoffReason, State
from tests.faults import virtual_time, wire
from tests.faults.memory_sandbox import MemorySandbox, MemorySandboxes
from tests.faults.rig import SCRATCH, Faults, Rig
from tests.kit import HOUR, NEEDS_HUMAN, READY, notices, sticky


@pytest.fixture
def store():
    with (
        TemporaryDirectory(dir=SCRATCH) as folder,
        closing(SqliteStore(Path(folder, "db"))) as store,
    ):
        yield store


class DyingAtEachModelCall(Faults):
    async def at(self, machine, port, name, done):
        if port == "model":
            machine.kill()


class NonsenseAfterTheFirstLook(Faults):
    answer = b'{"errors": [1]}'
    looks = 0
    lasting = True

    async def spoil(self, method, url, body, real):
        is_look = b"closingIssuesReferences" in body
        self.looks += is_look
        if is_look and self.looks > 1 and self.lasting:
            return wire.Response(200, {"content-type": "application/json"}, self.answer)
        return await real()


class NoFieldsAfterTheFirstLook(NonsenseAfterTheFirstLook):
    answer = b'{"data": {"repository": {}}}'


@pytest.mark.parametrize("kind", [DyingAtEachModelCall, NonsenseAfterTheFirstLook])
def test_work_that_keeps_failing_ends_with_a_person(kind, store):
    async def story(faults):
        rig = Rig(store, faults)
        rig.pr.label(TRIGGER)
        await asyncio.sleep(HOUR)
        run = await store.run(rig.key_of(rig.pr))
        faults.lasting = False
        await asyncio.sleep(HOUR)
        await rig.close()
        return run.state, run.lifecycle.handoff.why, rig.pr.labels

    assert virtual_time.run(story(kind())) == (
        State.NEEDS_HUMAN,
        HandoffReason.FAILED,
        {NEEDS_HUMAN},
    )


def test_a_run_that_github_will_not_show_calls_a_person_and_goes_on_once_it_does(store):
    async def story(faults):
        rig = Rig(store, faults, flaws=())
        rig.pr.label(TRIGGER)
        await asyncio.sleep(HOUR)
        assert rig.pr.labels == {NEEDS_HUMAN}
        [notice] = notices(rig.pr)
        assert "GitHub will not show" in notice

        faults.lasting = False
        await rig.settle()
        await rig.close()
        assert (rig.pr.labels, rig.errors) == ({READY}, [])

    virtual_time.run(story(NoFieldsAfterTheFirstLook()))


async def always_lost_in_set_up(self, plan):
    raise SetUpFailed(LOST)


async def always_lost_in_checks(self, operation, real=MemorySandbox.call, **arguments):
    return {"error": LOST} if operation == "check" else await real(self, operation, **arguments)


@pytest.mark.parametrize(
    ("dying", "label", "words"),
    [
        ((MemorySandboxes, "set_up", always_lost_in_set_up), NEEDS_HUMAN, LOST),
        ((MemorySandbox, "call", always_lost_in_checks), READY, "not run"),
    ],
)
def test_a_sandbox_that_dies_each_time_is_not_tried_for_ever(
    dying, label, words, monkeypatch, store
):
    async def story():
        rig = Rig(store, flaws=())
        rig.pr.label(TRIGGER)
        await rig.settle()
        await rig.close()
        return rig.pr

    monkeypatch.setattr(*dying)
    pr = virtual_time.run(story())
    assert pr.labels == {label}
    assert words in sticky(pr)
