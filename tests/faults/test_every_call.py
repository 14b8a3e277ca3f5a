"""One story, cut short at each call in turn: it must end just as the clean run does.

The story has a cheat, a local failure, a CI failure, a review, a question and a command. `make faults` tries every
call; the test suite tries an even sample.
"""

import os
import re
from contextlib import closing

import pytest

from app.store.dynamodb import DynamoStore
from app.store.sqlite import SqliteStore
from pipeline.run import TRIGGER
from tests.faults import virtual_time
from tests.faults.rig import TIMEOUTS, Faults, Rig
from tests.kit import READY

pytestmark = [pytest.mark.slow, pytest.mark.timeout(0)]

SAMPLE = {"sqlite": 15, "dynamodb": 2}


class FaultAt(Faults):
    def __init__(self, kind=None, number=None):
        self.kind, self.number, self.calls = kind, number, []

    async def at(self, machine, port, name, done):
        if done == (self.kind != "crash before"):
            self.calls.append(f"{port} {name}")
            if len(self.calls) == self.number:
                if self.kind == "applied, then timed out":
                    raise TIMEOUTS[port]()
                machine.kill()


async def story(store, faults):
    rig = Rig(store, faults, seconds=lambda: 2, machines=1)
    rig.pr.label(TRIGGER)
    await rig.settle()
    rig.pr.comment_on("calc.py", 1, "Please add a note.")
    rig.pr.comment_on("calc.py", 2, "What does it do?")
    rig.pr.comment("/frankie help")
    await rig.settle()
    await rig.close()
    git, pr = rig.repo.bare, rig.pr
    said = [comment.body for place in (pr, *pr.threads) for comment in place.comments]
    return {
        "errors": rig.errors,
        "labels": pr.labels,
        "trees": [git.commits[commit]["tree"] for commit in git.history(pr.head)],
        "said": [re.sub(r"\b[0-9a-f]{40}\b|\$[\d.]+ of|:\d{7,}", "", body) for body in said],
    }


@pytest.mark.parametrize("kind", ["crash before", "crash after", "applied, then timed out"])
@pytest.mark.parametrize("name", SAMPLE)
def test_a_fault_at_any_call_leaves_the_end_unchanged(name, kind, request, tmp_path):
    def run(faults):
        stack = request.getfixturevalue("aws").storage() if name == "dynamodb" else None
        with closing(DynamoStore(stack) if stack else SqliteStore(tmp_path / f"{faults.number}.db")) as store:
            return virtual_time.run(story(store, faults))

    clean = run(counted := FaultAt(kind))
    assert (clean["labels"], clean["errors"], len(clean["trees"])) == ({READY}, [], 5)

    stride = int(os.environ.get("FAULT_STRIDE", len(counted.calls) // SAMPLE[name]))
    numbers = range(1 + stride // 2, len(counted.calls) + 1, stride)
    print(f"{name}, {kind}: {len(numbers)} of {len(counted.calls)} calls")
    assert [(n, counted.calls[n - 1]) for n in numbers if run(FaultAt(kind, n)) != clean] == []
