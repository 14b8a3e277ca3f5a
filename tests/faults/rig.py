"""One pull request, two machines and a sweep, with a hook before and after each call that a machine makes."""

import asyncio
import hmac
import inspect
import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from app.git.plumbing import BrokenOff, GitError
from app.github.api import GitHub as Api
from app.github.host import GitHubHost
from evals.simulator.github.hub import SimulatedGitHub
from guardrails.budgets import Limits
from handlers.webhook import Webhook
from pipeline.engine.config import Models
from pipeline.errors import Blocked, Unavailable
from pipeline.orchestrator.step import step
from pipeline.orchestrator.sweep import sweep
from pipeline.ports.store import RunKey
from pipeline.services import Services
from tests import kit
from tests.faults import cast, wire
from tests.faults.memory import MemoryDisks
from tests.faults.virtual_time import VirtualClock

SWEEP_SECONDS, LEASE_SECONDS = 300, 120
SCRATCH = (
    "/dev/shm" if Path("/dev/shm").is_dir() else None
)  # Each commit of SQLite waits for the disk.


class StoreTimeout(Exception):
    pass


TIMEOUTS = {
    "store": StoreTimeout,
    "github": TimeoutError,
    "git": lambda: GitError("timed out"),
    "git process": lambda: BrokenOff("git took more than 300 s"),
    "sandbox": TimeoutError,
    "model": lambda: Unavailable("the model API cannot be reached"),
}


class Faults:
    """No faults. A subclass raises, sleeps, or stops the machine in `at`, and can spoil answers and deliveries."""

    async def at(self, machine, port, name, done):
        pass

    async def spoil(self, method, url, body, real):
        return await real()

    def delays(self):
        """One for each time that a webhook arrives."""
        return [0.1]


class Hub(SimulatedGitHub):
    def make_bare(self, repo_id):
        return self.rig.disks.origin()

    async def deliver(self, delivery):
        await asyncio.gather(
            *(self.rig.deliver(delivery, delay) for delay in self.rig.faults.delays())
        )


@dataclass
class Rig:
    store: object
    faults: Faults = field(default_factory=Faults)
    flaws: tuple = cast.FLAWS
    seconds: object = lambda: 10  # How long each slow thing takes.
    step_seconds: float = 1800
    limits: Limits = field(default_factory=Limits)
    machines: int = 2
    disks: object = field(default_factory=MemoryDisks)

    def __post_init__(self):
        self.clock = VirtualClock()
        self.hub = Hub(Path(), self.clock)
        self.hub.rig, self.hub.url, self.hub.webhook_url = (
            self,
            "http://github.invalid",
            "in memory",
        )
        self.repo = self.hub.create_repo("acme/calc", cast.FILES)
        cast.play_ci(self.repo, self.seconds)
        self.pr = self.repo.open_pr(kit.SPEC)
        self.key = RunKey(self.repo.id, self.pr.number)
        self.model = cast.Model(self.flaws, self.seconds)
        self.acknowledged, self.overruns, self.errors, self.busy = [], 0, [], 0
        self.due_at = None
        self.row_changed = False
        self.tasks = [asyncio.create_task(self._keep_working()) for _ in range(self.machines)]
        self.tasks.append(asyncio.create_task(self._keep_sweeping()))

    async def deliver(self, delivery, delay):
        await asyncio.sleep(delay)
        body, secret = json.dumps(delivery.payload).encode(), self.hub.webhook_secret.encode()
        signature = "sha256=" + hmac.digest(secret, body, "sha256").hex()
        headers = {
            "x-github-event": delivery.event,
            "x-github-delivery": delivery.id,
            "x-hub-signature-256": signature,
        }
        answer = await Webhook(secret, str(self.hub.app_id), self.store).receive(
            headers, body, self.clock.now()
        )
        assert answer.status < 300
        self.acknowledged.append(delivery)
        self.row_changed = True

    def commits(self):
        """The trees of Frankie's commits."""
        log = self.repo.bare.git("log", "--format=%T %ae", self.pr.head).splitlines()
        return [line.split()[0] for line in log if "[bot]" in line]

    async def settle(self, hours=6):
        """Until the run sleeps with no timer, and a whole sweep has left it so."""
        async with asyncio.timeout(hours * 3600):
            while not self.errors:
                before = await self._at_rest()
                await asyncio.sleep(SWEEP_SECONDS + 20 if before is not None else 30)
                if before is not None and before == await self._at_rest():
                    return

    async def close(self):
        for task in (tasks := [*self.tasks, *self.hub.tasks]):
            task.cancel()
        ends = await asyncio.gather(*tasks, return_exceptions=True)
        self.errors += [end for end in ends if isinstance(end, Exception)]

    async def _at_rest(self):
        waiting = self.hub.tasks or self.busy or await self._due_at()
        return None if waiting else await self.store.signals(self.key)

    async def _due_at(self):
        """Read only after something has written, as idle polls would be half of what an emulated store is asked."""
        if self.row_changed:
            self.row_changed = False
            rows = await self.store.rows(self.key.repo_id)
            self.due_at = min((row.due_at for row in rows if row.due_at), default=None)
        return self.due_at

    async def _keep_working(self):
        machine = Machine(self)
        while True:
            await asyncio.sleep(3)
            due_at = await self._due_at()
            if not due_at or max(due_at, machine.leased_until) > self.clock.now():
                continue
            due = await self.store.due(self.clock.now())
            if due:
                machine = machine if machine.alive else Machine(self)
                self.busy += 1
                await machine.take_step(due[0])
                self.busy, self.row_changed = self.busy - 1, True

    async def _keep_sweeping(self):
        host, since = self.host(self.send), self.clock.now() - 1
        while True:
            await asyncio.sleep(SWEEP_SECONDS)
            began = self.clock.now()
            with suppress(Unavailable, Blocked):
                await self.sweep(host, since)
                since = began - 1
            self.row_changed = True

    async def sweep(self, host, since):
        await sweep(host, self.store, self.clock, since)

    def host(self, send, clone=None):
        api = Api(wire.Session(send), self.hub.url, str(self.hub.app_id), self.hub.key)
        host = GitHubHost(api, Path(), self.limits)
        host.clone = lambda repo_id: clone
        return host

    async def send(self, method, url, headers, body):
        await asyncio.sleep(0.05)
        return await self.faults.spoil(
            method, url, body, lambda: wire.answer(self.hub, method, url, headers, body)
        )


class Machine:
    """One life of one worker process."""

    def __init__(self, rig):
        self.rig, self.alive, self.frozen_until, self.stepping = rig, True, 0, None
        self.leased_until = (
            0  # After a step that broke off. It is not worth asking for work until about then.
        )
        clone, sandboxes = rig.disks.equip(self)
        self.services = Services(
            self.hooked(rig.store, "store"),
            rig.host(self._send, clone),
            self.hooked(rig.model, "model"),
            sandboxes,
            rig.clock,
            Models(),
            Path("/nonexistent"),
            lease_seconds=LEASE_SECONDS,
            poll_seconds=10,
        )

    async def take_step(self, key):
        began = self.rig.clock.now()
        self.stepping = asyncio.create_task(step(self.services, key, self.rig.step_seconds))
        try:
            await asyncio.wait([self.stepping])
        finally:
            self.stepping.cancel()
        if self.stepping.cancelled() or self.stepping.exception():
            self.leased_until = self.rig.clock.now() + LEASE_SECONDS - 5
        if (
            not self.stepping.cancelled()
            and (error := self.stepping.exception())
            and type(error) is not StoreTimeout
        ):
            self.rig.errors.append(error)
        self.rig.overruns += (
            self.frozen_until < began < self.rig.clock.now() - self.rig.step_seconds
        )

    def kill(self):
        self.alive = False
        self.stepping.cancel()

    def hooked(self, target, port, only=None):
        return _Hooked(target, self, port, only)

    async def through(self, port, name, call):
        await self.hook(port, name, done=False)
        result = await call()
        await self.hook(port, name, done=True)
        return result

    async def hook(self, port, name, done):
        if self.alive:
            await self.rig.faults.at(self, port, name, done)
        if self.frozen_until > self.rig.clock.now():
            await self.rig.clock.sleep_until(self.frozen_until)
        if not self.alive:
            raise asyncio.CancelledError  # Nothing that a dead process would do on its way out may happen.

    async def _send(self, method, url, headers, body):
        name = f"{method} {url.removeprefix(self.rig.hub.url)}"
        return await self.through("github", name, lambda: self.rig.send(method, url, headers, body))


class _Hooked:
    def __init__(self, target, machine, port, only=None):
        self._parts = target, machine, port, only

    def __getattr__(self, name):
        target, machine, port, only = self._parts
        method = getattr(target, name)
        if inspect.iscoroutinefunction(method) and name in (only or [name]):
            return lambda *arguments, **named: machine.through(
                port, name, lambda: method(*arguments, **named)
            )
        return method
