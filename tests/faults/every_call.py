"""Each story, with a fault at each of its calls in turn. At every rest, all must be as without it.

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
from tests.faults.memory_sandbox import MemoryDisks
from tests.faults.real import RealDisks
from tests.faults.rig import SCRATCH, TIMEOUTS, Faults, Rig
from tests.faults.stories import STORIES
from tests.faults.tape import Recording, Replaying

BEFORE = "crash before"
AFTER = "crash after"
TIMED_OUT = "applied, then timed out"
KINDS = (BEFORE, AFTER, TIMED_OUT)
REAL = "real"  # SQLite, with real git and the real sandbox. Only their calls get the faults.
PLAN = {"sqlite": list(STORIES), "dynamodb": list(STORIES), REAL: ["merge_conflict"]}

# Commits' ids, the spend, and comments' ids.
_INCIDENTAL = re.compile(r"\b[0-9a-f]{40}\b|\$[\d.]+ of|:\d{7,}")
_ROW = "{:10}{:30}{:>6}{:>6}{:>10}{:>9}"


class FaultAt(Faults):
    """One fault, at the call with that number. Without a number, it only lists the calls."""

    def __init__(self, place, kind=None, number=None):
        self.place = place
        self.kind = kind
        self.number = number
        self.calls = []

    async def at(self, machine, port, name, done):
        if done == (self.kind == BEFORE):
            return
        if self.place == REAL and port not in ("git process", "sandbox"):
            return
        self.calls.append(f"{port} {name}")
        if len(self.calls) != self.number:
            return
        self.struck = True
        if self.kind == TIMED_OUT:
            raise TIMEOUTS[port]()
        machine.kill()


class Trial:
    """One story in one place, and its clean run. `aws` is the emulator."""

    def __init__(self, place, story, aws=None):
        self.place = place
        self.story = STORIES[story]
        self.aws = aws
        self.tape = []
        counted = FaultAt(place)
        self.clean = self._play(counted)
        self.calls = counted.calls

    def harm(self, kind, number):
        """In words, or empty if the fault does none."""
        faults = FaultAt(self.place, kind, number)
        try:
            seen = self._play(faults)
            assert faults.struck, "the fault missed its call"
        except (AssertionError, TimeoutError) as error:
            wrong = traceback.format_exception(error, limit=-1, chain=False)[1:]
        else:
            difference = unified_diff(self.clean, seen, n=0)
            wrong = [line for line in difference if line[:2] not in ("--", "++", "@@")]
        if not wrong:
            return ""
        return f"{kind} at call {number}, {self.calls[number - 1]}: {' '.join(wrong)}"

    def _play(self, faults):
        with (
            tempfile.TemporaryDirectory(dir=SCRATCH) as name,
            closing(self._store(Path(name), faults)) as store,
            closing(self._disks(Path(name), faults)) as disks,
        ):
            return virtual_time.run(play(self.story, store, faults, disks))

    def _disks(self, folder, faults):
        # A crash after one call is much like a crash before the next, so they differ in the disk.
        keeps_disk = faults.kind != BEFORE
        return RealDisks(folder, keeps_disk) if self.place == REAL else MemoryDisks(keeps_disk)

    def _store(self, folder, faults):
        if self.place != "dynamodb":
            return SqliteStore(folder / "db")
        stack = self.aws.storage()
        if faults.kind:
            account = Replaying(stack, self.tape, lambda: faults.struck)
        else:
            account = Recording(stack, self.tape)
        return DynamoStore(replace(stack, account=account))


async def play(story, store, faults, disks):
    """Return what the pull request shows at each rest."""
    rig = Rig(
        store, faults, flaws=(), seconds=lambda: 2, machines=1, disks=disks, files=story.files
    )
    seen = []
    try:
        async for label in story(rig, rig.pr):
            await rig.settle()
            assert not rig.errors, rig.errors
            assert rig.pr.labels == {label}, rig.pr.labels
            seen += _view(rig, rig.pr)
    finally:
        await rig.close()
    assert not rig.errors, rig.errors
    assert not rig.provenance.leaks, rig.provenance.leaks
    return seen


def _view(rig, pr):
    yield f"{pr.text.title}: {pr.text.body}"
    yield from rig.repo.bare.git("log", "--topo-order", "--format=%T %ae", pr.head).splitlines()
    # Twins are deleted, so only the webhooks tell of a comment that was posted twice.
    yield f"{sum(map(_tells_of_a_new_comment, rig.hub.deliveries))} posted"
    yield f"{len(rig.repo.ci.checks)} CI jobs"
    yield f"resolved threads: {[thread.resolved for thread in pr.threads]}"
    for place in (pr, *pr.threads):
        for comment in place.comments:
            yield f"{comment.author} says, with the reactions {sorted(comment.reactions)}:"
            yield from _INCIDENTAL.sub("", comment.body).splitlines()


def _tells_of_a_new_comment(delivery):
    return delivery.payload.get("action") == "created" and "comment" in delivery.payload


def _share(place, story, part, parts):
    """One core's share of a row. It has its own emulator, which keeps all that it is given."""
    with (
        tempfile.TemporaryDirectory() as name,
        emulating(Path(name)) if place == "dynamodb" else nullcontext() as aws,
    ):
        trial = Trial(place, story, aws)
        runs = list(product(range(1, len(trial.calls) + 1), KINDS))
        return [trial.harm(kind, number) for number, kind in runs[part::parts]]


def _run_row(pool, cores, place, story):
    """Print the story's row of the table, and return its failures."""
    began = time.monotonic()
    shares = pool.map(partial(_share, place, story, parts=cores), range(cores))
    harms = list(chain(*shares))
    failures = sorted(filter(None, harms))
    seconds = round(time.monotonic() - began)
    row = _ROW.format(place, story, len(harms) // len(KINDS), len(harms), len(failures), seconds)
    print(row, *failures, sep="\n  ", flush=True)
    return failures


def main(words):
    logging.disable()
    places = [word for word in words if word in PLAN]
    stories = [word for word in words if word not in PLAN]
    cores = len(os.sched_getaffinity(0))
    print(_ROW.format("place", "story", "calls", "runs", "failures", "seconds"))
    failures = []
    with ProcessPoolExecutor(cores) as pool:
        for place in places or PLAN:
            for story in stories or PLAN[place]:
                failures += _run_row(pool, cores, place, story)
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
