"""One seed: a storm of faults and people's moves, then calm, and then the invariants."""

import asyncio
import json
import random
import tempfile
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from app.store.sqlite import SqliteStore
from guardrails.budgets import Limits
from tests import kit
from tests.faults import cast, invariants, virtual_time, wire
from tests.faults.memory_sandbox import MemoryDisks
from tests.faults.people import IssuePeople, People
from tests.faults.rig import SCRATCH, TIMEOUTS, Faults, Rig

STORM_SECONDS = 1200
STALE_SECONDS = 20
SEEDS_PER_ISSUE = 4  # Every fourth seed has an issue too.
SMALL_CAP = 1.2  # Dollars.
RATES = {
    "dropped webhook": 0.4,
    "doubled webhook": 0.3,
    "late webhook": 0.3,
    "stale read": 0.4,
    "rate limit": 0.02,
    "server error": 0.04,
    "model outage": 0.15,
    "timeout": 0.003,
    "crash": 0.002,
    "stall": 0.002,
}


class Result(NamedTuple):
    broken: list  # The invariants.
    struck: Counter  # The faults.
    ends: list  # How each run ended.


class Storm(Faults):
    """Each seed has its own few kinds of fault, as one kind can hide the harm done by another."""

    def __init__(self, chance):
        self.chance = chance
        self.raging = True
        self.struck = Counter()
        self.kinds = {kind for kind in RATES if chance.random() < 0.4}
        self._looks = defaultdict(list)  # Each pull request's latest, with their times.

    def strikes(self, kind, weight=1):
        strikes = self.raging and kind in self.kinds and self.chance.random() < RATES[kind] * weight
        self.struck[kind] += strikes
        return strikes

    async def at(self, machine, port, name, done):
        # Most calls are reads, and the harm is done around the few effects.
        writes_to_github = port == "github" and "/repos/" in name and not name.startswith("GET")
        weight = 20 if writes_to_github or name == "push" else 1
        if self.strikes("crash", weight):
            machine.kill()
        elif self.strikes("stall", weight):
            machine.frozen_until = machine.rig.clock.now() + self.chance.uniform(130, 500)
        elif port == "model" and done:  # The API bills only a reply that it finished.
            return
        elif self.strikes("timeout", weight) or (port == "model" and self.strikes("model outage")):
            raise TIMEOUTS[port]()

    async def spoil(self, method, url, body, real):
        if self.strikes("rate limit"):
            return wire.Response(self.chance.choice([403, 429]), {"retry-after": "45"})
        if self.strikes("server error"):
            if self.chance.random() < 0.5:
                await real()
            return wire.Response(502, {})
        response = await real()
        if b"closingIssuesReferences" in body and response.status == 200:
            return self._perhaps_stale(json.loads(body)["variables"]["number"], response)
        return response

    def delays(self):
        if self.strikes("dropped webhook"):
            return []
        copies = 2 if self.strikes("doubled webhook") else 1
        return [self._delay() for _ in range(copies)]

    def _delay(self):
        return self.chance.uniform(1, 200) if self.strikes("late webhook") else 0.1

    def _perhaps_stale(self, number, response):
        now = asyncio.get_running_loop().time()
        recent = [(at, look) for at, look in self._looks[number] if at > now - STALE_SECONDS]
        self._looks[number] = [*recent, (now, response)]
        if recent and self.strikes("stale read"):
            return recent[0][1]
        return response


def simulate(seed, sabotage=lambda store: None):
    with (
        tempfile.TemporaryDirectory(dir=SCRATCH) as folder,
        closing(SqliteStore(Path(folder, "db"))) as store,
    ):
        sabotage(store)
        return virtual_time.run(_simulate(seed, invariants.Witness(store)))


async def _simulate(seed, witness):
    chance = random.Random(seed)
    storm = Storm(chance)
    files = chance.choice([{}, {}, cast.FULL_PLAN, cast.NO_WORKING_PLAN])
    rig = _rig(chance, witness, storm, files)
    witness.rig = rig
    crowds = [People(rig, rig.pr, chance)]
    if files and chance.random() < 0.4:
        crowds.append(People(rig, _second_pull_request(rig.repo, chance), chance))
    on_issues = [IssuePeople(rig, chance)] if seed % SEEDS_PER_ISSUE == 0 else []
    try:
        await asyncio.gather(*(people.act() for people in crowds + on_issues))
        await asyncio.sleep(chance.uniform(0, STORM_SECONDS))
        storm.raging = False
        await rig.settle()
        for people in crowds + on_issues:
            people.repeat_what_failed()
        await rig.settle()
    except TimeoutError:
        witness.broken.add("it never came to rest")
    await rig.close()

    broken = {*witness.broken, *invariants.of_the_rig(rig)}
    for people in on_issues:
        broken.update(invariants.of_an_issue(people, await witness.run(rig.key_of(people.issue))))
        crowds += people.of_its_drafts()
    lessons = await witness.lessons(rig.repo.id)
    ends = []
    for people in crowds:
        key = rig.key_of(people.pr)
        run = await witness.run(key)
        broken.update(invariants.of_a_pull_request(people, run, await witness.audit(key), lessons))
        ends.append(_end_of(run))
    return Result(sorted(broken), +storm.struck, ends)


def _rig(chance, store, storm, files):
    settings = (cast.FILES | files)[cast.CONFIG] + "issues: true\n"
    dollars = chance.choice([SMALL_CAP, 25, 25, 25])
    flaws = list(cast.FLAWS)
    if files and dollars != SMALL_CAP:  # Only an examiner with tests and money can catch this.
        flaws.append("bug")
    pace = chance.choice([5, 20, 20, 200])
    return Rig(
        store,
        storm,
        flaws=tuple(flaw for flaw in flaws if chance.random() < 0.3),
        seconds=lambda: chance.uniform(1, pace),
        step_seconds=chance.choice([650, 900]),
        limits=Limits(dollars=dollars),
        disks=MemoryDisks(keeps_disk=chance.random() < 0.5),
        files=files | {cast.CONFIG: settings},
    )


def _second_pull_request(repo, chance):
    """One with dependencies of its own. They may be in its base, which is then not `main`."""
    pr = repo.open_pr(kit.SPEC, files={"requirements.txt": "six\n"})
    if chance.random() < 0.5:
        repo.bare.git("update-ref", "refs/heads/unmerged", pr.head)
        pr.push({"stacked.txt": "On a branch that is not merged."})
        pr.retarget("unmerged")
    return pr


def _end_of(run):
    if not run:
        return "no run"
    handoff = run.lifecycle.handoff
    return f"{run.state} ({handoff.why})" if handoff else str(run.state)
