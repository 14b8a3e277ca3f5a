"""A repository, two machines and a sweep, with a hook before and after each call of a machine's."""

import asyncio
import hmac
import inspect
import json
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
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
from tests.faults.memory_sandbox import MemoryDisks
from tests.faults.provenance import SERVING, Provenance
from tests.faults.virtual_time import VirtualClock

SWEEP_SECONDS = 300
LEASE_SECONDS = 120
# Each commit of SQLite waits for the disk.
SCRATCH = "/dev/shm" if Path("/dev/shm").is_dir() else None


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
    """No faults.

    A subclass raises, sleeps or stops the machine in `at`, and can spoil answers and deliveries.
    """

    struck = False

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
        arrivals = [self.rig.deliver(delivery, delay) for delay in self.rig.faults.delays()]
        await asyncio.gather(*arrivals)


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
    files: dict = field(default_factory=dict)  # The repository's, where they are not as in `cast`.

    def __post_init__(self):
        self.clock = VirtualClock()
        self.hub = Hub(Path(), self.clock)
        self.hub.rig = self
        self.hub.url = "http://github.invalid"
        self.hub.webhook_url = "in memory"
        self.repo = self.hub.create_repo("acme/calc", cast.FILES | self.files)
        cast.play_ci(self.repo, self.seconds)
        self.pr = self.repo.open_pr(kit.SPEC)  # The one that a story is about.
        self.model = cast.Model(self.flaws, self.seconds)
        self.provenance = Provenance()

        self.acknowledged = []
        self.errors = []
        self.overruns = 0
        self._busy = 0
        self._next_due = None
        self._rows_changed = False
        self._unread = {}
        self._tasks = [asyncio.create_task(self._keep_working()) for _ in range(self.machines)]
        self._tasks.append(asyncio.create_task(self._keep_sweeping()))

    def key_of(self, pr):
        return RunKey(self.repo.id, pr.number)

    async def deliver(self, delivery, delay):
        await asyncio.sleep(delay)
        body = json.dumps(delivery.payload).encode()
        secret = self.hub.webhook_secret.encode()
        headers = {
            "x-github-event": delivery.event,
            "x-github-delivery": delivery.id,
            "x-hub-signature-256": "sha256=" + hmac.digest(secret, body, "sha256").hex(),
        }
        webhook = Webhook(secret, str(self.hub.app_id), self.store)
        answer = await webhook.receive(headers, body, self.clock.now())
        assert answer.status < 300
        self.acknowledged.append(delivery)
        self._rows_changed = True

    def commits(self):
        """The trees of Frankie's commits."""
        log = self.repo.bare.git("log", "--format=%T %ae", self.pr.head).splitlines()
        return [line.split()[0] for line in log if "[bot]" in line]

    async def settle(self, hours=6):
        """Wait until every run sleeps with no timer, and a whole sweep has left them so."""
        async with asyncio.timeout(hours * 3600):
            while not self.errors:
                before = await self._signals_at_rest()
                if before is None:
                    await asyncio.sleep(30)
                    continue
                await asyncio.sleep(SWEEP_SECONDS + 20)
                if before == await self._signals_at_rest():
                    return

    async def close(self):
        tasks = [*self._tasks, *self.hub.tasks]
        for task in tasks:
            task.cancel()
        ends = await asyncio.gather(*tasks, return_exceptions=True)
        self.errors += [end for end in ends if isinstance(end, Exception)]

    async def sweep(self, host, since):
        _, self._unread = await sweep(host, self.store, self.clock, since, self._unread)

    def host(self, send, clone=None):
        api = Api(wire.Session(send), self.hub.url, str(self.hub.app_id), self.hub.key)
        host = GitHubHost(api, Path(), self.limits)
        host.clone = lambda repo_id: clone
        return host

    async def send(self, method, url, headers, body):
        await asyncio.sleep(0.05)
        answer = partial(wire.answer, self.hub, method, url, headers, body)
        return await self.faults.spoil(method, url, body, answer)

    async def _signals_at_rest(self):
        """Each run's count of signals, or None if there is work to come."""
        if self.hub.tasks or self._busy or await self._due_at():
            return None
        places = [*self.repo.pulls.values(), *self.repo.issue_pages.values()]
        return [await self.store.signals(self.key_of(place)) for place in places]

    async def _due_at(self):
        """Read only after a write, as idle polls would be half of what the store is asked."""
        if self._rows_changed:
            self._rows_changed = False
            rows = await self.store.rows(self.repo.id)
            self._next_due = min((row.due_at for row in rows if row.due_at), default=None)
        return self._next_due

    async def _keep_working(self):
        machine = Machine(self)
        while True:
            await asyncio.sleep(3)
            due_at = await self._due_at()
            if not due_at or max(due_at, machine.leased_until) > self.clock.now():
                continue
            due = await self.store.due(self.clock.now())
            if not due:
                continue
            if not machine.alive:
                machine = Machine(self)
            self._busy += 1
            await machine.take_step(due[0])
            self._busy -= 1
            self._rows_changed = True

    async def _keep_sweeping(self):
        host = self.host(self.send)
        since = self.clock.now() - 1
        while True:
            await asyncio.sleep(SWEEP_SECONDS)
            began = self.clock.now()
            with suppress(Unavailable, Blocked):
                await self.sweep(host, since)
                since = began - 1
            self._rows_changed = True


class Machine:
    """One life of one worker process."""

    def __init__(self, rig):
        self.rig = rig
        self.alive = True
        self.frozen_until = 0
        self.leased_until = 0  # After a step that broke off, it asks for no work until then.
        self._stepping = None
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
        rig = self.rig
        began = rig.clock.now()
        SERVING.set(key.number)
        stepping = asyncio.create_task(step(self.services, key, rig.step_seconds))
        self._stepping = stepping
        try:
            await asyncio.wait([stepping])
        finally:
            stepping.cancel()

        error = None if stepping.cancelled() else stepping.exception()
        if stepping.cancelled() or error:
            self.leased_until = rig.clock.now() + LEASE_SECONDS - 5
        if error and type(error) is not StoreTimeout:
            rig.errors.append(error)
        has_stalled = self.frozen_until >= began
        if rig.clock.now() - began > rig.step_seconds and not has_stalled:
            rig.overruns += 1

    def kill(self):
        self.alive = False
        self._stepping.cancel()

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
        if not self.alive:  # Nothing that a dead process would do on its way out may happen.
            raise asyncio.CancelledError

    async def _send(self, method, url, headers, body):
        name = f"{method} {url.removeprefix(self.rig.hub.url)}"
        send = partial(self.rig.send, method, url, headers, body)
        return await self.through("github", name, send)


class _Hooked:
    """A port whose asynchronous methods go through a machine's hooks."""

    def __init__(self, target, machine, port, only):
        self._target = target
        self._machine = machine
        self._port = port
        self._only = only

    def __getattr__(self, name):
        method = getattr(self._target, name)
        is_exempt = self._only and name not in self._only
        if is_exempt or not inspect.iscoroutinefunction(method):
            return method

        def hooked(*arguments, **named):
            if self._port == "store":
                self._machine.rig.provenance.note_store_call(name, arguments)
            return self._machine.through(self._port, name, partial(method, *arguments, **named))

        return hooked
