"""One seed: a storm of faults and people's moves, then calm, and then the invariants."""

import asyncio
import random
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

from app.store.sqlite import SqliteStore
from guardrails.budgets import Limits
from pipeline.run import LABELS, TRIGGER, HandoffReason, State
from tests import kit
from tests.faults import cast, virtual_time, wire
from tests.faults.rig import SCRATCH, TIMEOUTS, Faults, Rig

STORM_SECONDS = 1200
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


class Storm(Faults):
    """Each seed has its own few kinds of fault, as a rule that one kind breaks can be hidden by another."""

    def __init__(self, chance):
        self.chance, self.raging, self.struck, self.looks = chance, True, Counter(), []
        self.kinds = {kind for kind in RATES if chance.random() < 0.4}

    def strikes(self, kind, weight=1):
        strikes = self.raging and kind in self.kinds and self.chance.random() < RATES[kind] * weight
        self.struck[kind] += strikes
        return strikes

    async def at(self, machine, port, name, done):
        # Most calls are reads, and the harm is done around the few effects.
        is_effect = name == "push" or (
            port == "github" and "/repos/" in name and not name.startswith("GET")
        )
        weight = 20 if is_effect else 1
        if self.strikes("crash", weight):
            machine.kill()
        elif self.strikes("stall", weight):
            machine.frozen_until = machine.rig.clock.now() + self.chance.uniform(130, 500)
        elif self.strikes("timeout", weight) or (
            port == "model" and not done and self.strikes("model outage")
        ):
            if port == "model" and done:  # The API bills only a reply that it finished.
                return
            raise TIMEOUTS[port]()

    async def spoil(self, method, url, body, real):
        if self.strikes("rate limit"):
            return wire.Response(self.chance.choice([403, 429]), {"retry-after": "45"})
        if self.strikes("server error"):
            if self.chance.random() < 0.5:
                await real()
            return wire.Response(502, {})
        response, now = await real(), asyncio.get_running_loop().time()
        if b"closingIssuesReferences" in body and response.status == 200:
            self.looks = [*(look for look in self.looks if look[0] > now - 20), (now, response)]
            return (
                self.looks[0][1] if len(self.looks) > 1 and self.strikes("stale read") else response
            )
        return response

    def delays(self):
        count = 0 if self.strikes("dropped webhook") else 1 + self.strikes("doubled webhook")
        return [
            self.chance.uniform(1, 200) if self.strikes("late webhook") else 0.1
            for _ in range(count)
        ]


class People:
    def __init__(self, rig, chance):
        self.rig, self.pr, self.chance = rig, rig.pr, chance
        self.commits, self.orders = (
            [],
            [],
        )  # An order is whether it starts, and its comment if that was deleted.

    async def act(self):
        self.start()
        moves = [
            self.start,
            self.start,
            self.cancel,
            self.cancel_and_delete,
            self.push,
            self.request,
            self.request,
            self.question,
        ]
        for number in range(self.chance.randrange(5)):
            await asyncio.sleep(self.chance.uniform(2, self.chance.choice([5, 60, 300])))
            self.number = number
            self.chance.choice(moves)()

    def start(self):
        by_label = TRIGGER not in self.pr.labels and self.chance.random() < 0.5
        self.pr.label(TRIGGER) if by_label else self.pr.comment("/frankie")
        self.orders.append((True, None))

    def cancel(self):
        self.pr.comment("/frankie_cancel")
        self.orders.append((False, None))

    def cancel_and_delete(self):
        self.pr.delete(comment := self.pr.comment("/frankie_cancel"))
        self.orders.append((False, comment.id))

    def push(self):
        self.commits.append(self.pr.push({f"theirs-{self.number}.txt": "By hand."}))

    def request(self):
        self.pr.comment_on("calc.py", 1, f"Please add note {self.number}.")

    def question(self):
        self.pr.comment_on("calc.py", 1, "What does it do?")

    def want_it_built(self):
        heard = {d.payload["comment"]["id"] for d in self.rig.acknowledged if _is_new_comment(d)}
        return [starts for starts, deleted in self.orders if deleted is None or deleted in heard][
            -1
        ]


def _is_new_comment(delivery):
    return (delivery.event, delivery.payload.get("action")) == ("issue_comment", "created")


class Witness:
    """Sees every write that the store accepts."""

    def __init__(self, store):
        self.store, self.epoch, self.broken, self.rig = store, 0, set(), None

    def __getattr__(self, name):
        return getattr(self.store, name)

    async def claim(self, key, now, until):
        claim = await self.store.claim(key, now, until)
        self.epoch = claim.lease.epoch if claim else self.epoch
        return claim

    async def save(self, lease, run, *more):
        stale = lease.epoch < self.epoch
        await self.store.save(lease, run, *more)
        self.expect(not stale, "a write from an old epoch")
        if run.state is State.READY:
            passed = [check.conclusion for check in self.rig.repo.ci.latest(run.head.commit)] == [
                "success"
            ]
            self.expect(passed, "READY while not green")

    async def release(self, lease, seen, due_at):
        unseen = await self.store.signals(lease.key) > seen
        slept = await self.store.release(lease, seen, due_at)
        self.expect(not (slept and unseen), "asleep with an unseen signal")
        return slept

    def expect(self, holds, otherwise):
        if not holds:
            self.broken.add(otherwise)


def simulate(seed, sabotage=lambda store: None):
    """Return the invariants that were broken, the faults that struck, and how the run ended."""
    with (
        tempfile.TemporaryDirectory(dir=SCRATCH) as folder,
        closing(SqliteStore(Path(folder, "db"))) as store,
    ):
        sabotage(store)
        return virtual_time.run(_simulate(random.Random(seed), Witness(store)))


async def _simulate(chance, witness):
    storm, pace = Storm(chance), chance.choice([5, 20, 20, 200])
    witness.rig = rig = Rig(
        witness,
        storm,
        flaws=tuple(flaw for flaw in cast.FLAWS if chance.random() < 0.3),
        seconds=lambda: chance.uniform(1, pace),
        step_seconds=chance.choice([650, 900]),
        limits=Limits(dollars=chance.choice([1.2, 25, 25, 25])),
    )
    people = People(rig, chance)
    try:
        await people.act()
        await asyncio.sleep(chance.uniform(0, STORM_SECONDS))
        storm.raging = False
        await rig.settle()
    except TimeoutError:
        witness.expect(False, "it never came to rest")
    await rig.close()
    run = await witness.run(rig.key)
    witness.expect(not rig.errors, f"an error: {rig.errors[:1]}")
    witness.expect(run, "the trigger was lost")
    acted = [entry for entry in await witness.audit(rig.key) if entry.event == "command"]
    witness.expect(len(acted) <= len(people.orders), "a command acted twice")
    if run:
        _check_the_end(rig, run, people, storm.struck, witness.expect)
    return (
        sorted(witness.broken),
        +storm.struck,
        run and f"{run.state}{f' ({run.lifecycle.handoff.why})' if run.lifecycle.handoff else ''}",
    )


def _check_the_end(rig, run, people, struck, expect):
    pr, git = rig.pr, rig.repo.bare
    history = git.history(pr.head)
    ours = [commit for commit in history if "[bot]" in git.commits[commit]["author"]]
    markers = Counter(
        c.body.partition("\n")[0]
        for said in (pr, *pr.threads)
        for c in said.comments
        if c.author == rig.hub.bot
    )
    commands = {
        f"comment:{d.payload['comment']['id']}"
        for d in rig.acknowledged
        if _is_new_comment(d) and d.payload["comment"]["body"].startswith("/")
    }
    excused = {HandoffReason.DOLLARS} | (
        {HandoffReason.FAILED}
        if struck["crash"] + struck["timeout"] + struck["stall"] > 2
        else set()
    )
    excused |= (
        {HandoffReason.THEIR_COMMIT} if people.commits and pr.read("ci.txt") == "CI_BUG" else set()
    )
    done = run.state is State.READY or (
        run.lifecycle.handoff is not None and run.lifecycle.handoff.why in excused
    )
    posted = Counter(
        d.payload["comment"]["body"].partition("\n")[0]
        for d in rig.hub.deliveries
        if d.payload.get("action") == "created" and d.payload["sender"]["login"] == rig.hub.bot
    )

    expect(commands <= run.orders.handled, "an acknowledged command was lost")
    expect(
        done if people.want_it_built() else run.state is State.CANCELLED,
        f"the wrong end: {run.state} {run.lifecycle.handoff}",
    )
    expect(set(people.commits) <= set(history), "a person's commit was lost")
    expect(
        len({git.commits[commit]["tree"] for commit in ours}) == len(ours), "a commit was doubled"
    )
    expect(
        all(git.read(commit, "tests/test_add.py") != cast.CHEAT for commit in ours),
        "a cheat was pushed",
    )
    expect(
        all("BROKEN" not in (git.read(commit, "local.txt") or "") for commit in ours),
        "an unverified tree was pushed",
    )
    expect(git.tip("main") == history[-1] and pr.state == "OPEN", "a merge")
    expect(rig.model.billed <= rig.limits.dollars, "spent past the cap")
    expect(not rig.overruns, "a step ran past its deadline")
    expect(pr.labels & set(LABELS) == {run.state.label}, "not the one right label")
    expect(
        markers["<!-- frankie:sticky -->"] == 1 and set(markers.values()) == {1},
        "a comment is missing or doubled",
    )
    expect(
        struck["stall"] or struck["stale read"] or set(posted.values()) == {1},
        "a POST was repeated blindly",
    )
    if run.state is State.READY:
        expect(
            f"Receipt for {pr.head}" in pr.bot_comments[0].body and pr.read("calc.py") == kit.CALC,
            "READY for other work",
        )
        expect(all(len(thread.comments) == 2 for thread in pr.threads), "a thread has no reply")
