"""Each story, with a fault at each of its calls in turn: wherever it comes to rest, all must be as in the clean run.

python -m tests.faults.every_call [PLACE or STORY ...] runs them on every core, and prints a table.
"""

import logging
import os
import re
import sys
import tempfile
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, nullcontext
from dataclasses import replace
from difflib import unified_diff
from functools import partial
from itertools import chain, product
from pathlib import Path

from app.store.dynamodb import DynamoStore
from app.store.sqlite import SqliteStore
from tests.aws.emulator import emulating
from tests.faults import virtual_time
from tests.faults.memory import MemoryDisks
from tests.faults.real import RealDisks
from tests.faults.rig import SCRATCH, TIMEOUTS, Faults, Rig
from tests.faults.stories import STORIES
from tests.faults.tape import Recording, Replaying

KINDS = BEFORE, AFTER, TIMED_OUT = "crash before", "crash after", "applied, then timed out"
REAL = "real"  # SQLite, with real git and the real sandbox. Only their calls get the faults.
PLAN = {"sqlite": list(STORIES), "dynamodb": list(STORIES), REAL: ["merge_conflict"]}

_INCIDENTAL = re.compile(
    r"\b[0-9a-f]{40}\b|\$[\d.]+ of|:\d{7,}"
)  # Commits' ids, the spend, and comments' ids.


class FaultAt(Faults):
    def __init__(self, place, kind=None, number=None):
        self.place, self.kind, self.number, self.calls, self.struck = place, kind, number, [], False

    async def at(self, machine, port, name, done):
        if done == (self.kind != BEFORE) and (
            self.place != REAL or port in ("git process", "sandbox")
        ):
            self.calls.append(f"{port} {name}")
            if len(self.calls) == self.number:
                self.struck = True
                if self.kind == TIMED_OUT:
                    raise TIMEOUTS[port]()
                machine.kill()


class Trial:
    """One story in one place, and its clean run. `aws` is the emulator."""

    def __init__(self, place, story, aws=None):
        self.place, self.story, self.aws, self.tape = place, STORIES[story], aws, []
        self.clean = self._play(counted := FaultAt(place))
        self.calls = counted.calls

    def harm(self, kind, number):
        """In words, or empty if the fault does none."""
        try:
            seen = self._play(faults := FaultAt(self.place, kind, number))
            assert faults.struck, "the fault missed its call"
        except (AssertionError, TimeoutError) as error:
            wrong = traceback.format_exception(error, limit=-1, chain=False)[1:]
        else:
            wrong = [
                line
                for line in unified_diff(self.clean, seen, n=0)
                if line[:2] not in ("--", "++", "@@")
            ]
        return (
            f"{kind} at call {number}, {self.calls[number - 1]}: {' '.join(wrong)}" if wrong else ""
        )

    def _play(self, faults):
        with (
            tempfile.TemporaryDirectory(dir=SCRATCH) as name,
            closing(self._store(Path(name), faults)) as store,
        ):
            # A crash after one call is much like a crash before the next, so the two kinds differ in the disk.
            disks = (
                RealDisks(Path(name), keeps_disk=faults.kind != BEFORE)
                if self.place == REAL
                else MemoryDisks()
            )
            with closing(disks):
                return virtual_time.run(_play(self.story, store, faults, disks))

    def _store(self, folder, faults):
        if self.place != "dynamodb":
            return SqliteStore(folder / "db")
        stack = self.aws.storage()
        account = (
            Replaying(stack, self.tape, lambda: faults.struck)
            if faults.kind
            else Recording(stack, self.tape)
        )
        return DynamoStore(replace(stack, account=account))


async def _play(story, store, faults, disks):
    """What the pull request shows at each rest."""
    rig, seen = Rig(store, faults, flaws=(), seconds=lambda: 2, machines=1, disks=disks), []
    try:
        async for label in story(rig, rig.pr):
            await rig.settle()
            assert (rig.pr.labels, rig.errors) == ({label}, []), f"{rig.pr.labels} {rig.errors}"
            seen += _view(rig, rig.pr)
    finally:
        await rig.close()
    assert not rig.errors, rig.errors
    return seen


def _view(rig, pr):
    yield f"{pr.text.title}: {pr.text.body}"
    yield from rig.repo.bare.git("log", "--topo-order", "--format=%T %ae", pr.head).splitlines()
    # Twins are deleted, so only the webhooks tell of a comment that was posted twice.
    yield f"{sum(d.payload.get('action') == 'created' and 'comment' in d.payload for d in rig.hub.deliveries)} posted"
    yield f"{len(rig.repo.ci.checks)} CI jobs; resolved threads: {[thread.resolved for thread in pr.threads]}"
    for comment in (comment for place in (pr, *pr.threads) for comment in place.comments):
        yield f"{comment.author} says, with the reactions {sorted(comment.reactions)}:"
        yield from _INCIDENTAL.sub("", comment.body).splitlines()


def _share(place, story, part, parts):
    """One core's share of a row. It has an emulator of its own, which keeps all that it is given."""
    with (
        tempfile.TemporaryDirectory() as name,
        emulating(Path(name)) if place == "dynamodb" else nullcontext() as aws,
    ):
        trial = Trial(place, story, aws)
        runs = list(product(range(1, len(trial.calls) + 1), KINDS))
        return len(trial.calls), [trial.harm(kind, number) for number, kind in runs[part::parts]]


def main(words):
    logging.disable()
    places, stories = (
        [word for word in words if word in PLAN],
        [word for word in words if word not in PLAN],
    )
    plan = [(place, story) for place in places or PLAN for story in stories or PLAN[place]]
    row, cores, failed = (
        "{:10}{:30}{:>6}{:>6}{:>10}{:>9}".format,
        len(os.sched_getaffinity(0)),
        False,
    )
    print(row("place", "story", "calls", "runs", "failures", "seconds"))
    with ProcessPoolExecutor(cores) as pool:
        for place, story in plan:
            began, shares = (
                time.monotonic(),
                pool.map(partial(_share, place, story, parts=cores), range(cores)),
            )
            calls, harms = zip(*shares, strict=True)
            failures = sorted(filter(None, chain(*harms)))
            counts = calls[0], sum(map(len, harms)), len(failures), round(time.monotonic() - began)
            print(row(place, story, *counts), *failures, sep="\n  ", flush=True)
            failed |= bool(failures)
    return failed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
