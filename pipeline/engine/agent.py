"""The loop: drain the inbox, call the model, run the tools, save, repeat."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from pipeline.engine import batch, catalog, history, hooks, replies
from pipeline.engine.job import Engine, Job
from pipeline.engine.journal import Journal, Process, Status, Stop, Stopped, Woken
from pipeline.engine.recipes import Mode, Skill
from pipeline.engine.stuck_detection import safety_net
from pipeline.errors import LeaseLost, Unavailable
from pipeline.ports.sandbox import Sandbox

__all__ = ["Agent", "Engine", "Job", "work"]

DEEPEST = 2  # A sub-worker's sub-worker starts no more.
LONG_PAUSE_SECONDS = 900


async def work(engine: Engine, job: Job) -> Process:
    """Start or resume the job's process, and run it until it stops. Cancelling this suspends the process."""
    agent = Agent(engine, job, await Journal.open(engine.store, engine.lease, job.id))
    try:
        await agent.run()
    finally:
        await agent.sandbox.aclose()
    return agent.process


class Agent:
    def __init__(
        self, engine: Engine, job: Job, journal: Journal, sandbox: Sandbox | None = None
    ) -> None:
        self.engine, self.job, self.journal, self.process = engine, job, journal, journal.process
        self.now = engine.deadline.clock.now
        self.mode: Mode = "worker" if job.parent else "primary"
        self.recipe = engine.library.recipe(job.recipe).in_mode(self.mode)
        self.skills: dict[str, Skill] = {}
        self.equip()
        self.manuals = (
            engine.library.manuals(self.recipe)
            if self.tools.keys() & catalog.named(["manuals"])
            else {}
        )
        self.plan = (
            self.process.plan
        )  # Like the workspace, it is saved with the results that changed it.
        self.open_sandbox = job.open_sandbox
        self.sandbox = sandbox or job.open_sandbox(job.patch)

    async def loop(self) -> Stop:
        while True:
            await batch.run_open_calls(self)
            if (stop := self._ending()) and not await hooks.reopened(self, stop):
                closed = stop is Stop.TERMINATE and self.mode == "worker"
                return await self._stop(
                    stop, Status.CLOSED if closed else Status.IDLE, self.process.last_words
                )
            if status := self.job.halt():
                return await self._stop(Stop.INTERRUPT, status)
            if net := safety_net(self.process, self.now()):
                return await self._stop(net[0], Status.BLOCKED, net[1])
            await history.drain_inbox(self)
            if history.needs_compacting(self):
                await history.compact(self)
            if trouble := await replies.ask_model(self):
                return await self._stop(Stop.COLLAPSE, Status.BLOCKED, trouble)

    async def run(self) -> None:
        try:
            if await self._resume():
                await self.loop()
        except asyncio.CancelledError:
            if self.process.length and not self.process.stopped and not self.journal.in_doubt:
                with suppress(LeaseLost, Unavailable):
                    await self._stop(Stop.INTERRUPT, self.job.halt() or Status.SUSPENDED)
            raise

    def equip(self) -> None:
        """Settle the skills and the tools, which a person can change at any time."""
        names = (*self.recipe.skills, *self.job.skills)
        self.skills = {
            name: self.skills.get(name) or self.engine.library.skill(name) for name in names
        }
        barred = ("processes",) if self.job.depth >= DEEPEST else ()
        recipe = self.recipe.model_copy(
            update={"tools_remove": (*self.recipe.tools_remove, *barred)}
        )
        self.tools = catalog.tools_for(recipe, list(self.skills.values()), self.job.defaults)
        self.tools |= {tool.name: tool for tool in self.job.tools}

    def unheard(self) -> dict[str, str]:
        return {id: text for id, text in self.job.inbox.items() if id not in self.process.inbox}

    def child_job(self, id: str, recipe: str, task: str) -> Job:
        job = Job(
            id, recipe, task, self.open_sandbox, self.sandbox.patch, defaults=catalog.DEFAULTS
        )
        return replace(
            job,
            parent=self.process.id,
            depth=self.job.depth + 1,
            halt=self.job.halt,
            overview=self.job.overview,
        )

    async def delegate(self, id: str, recipe: str, task: str, inbox: Mapping[str, str]) -> Process:
        """Run a sub-worker in this workspace."""
        job = replace(self.child_job(id, recipe, task), inbox=inbox, skills=self.job.skills)
        journal = await Journal.open(self.engine.store, self.engine.lease, id)
        child = Agent(self.engine, replace(job, wake_patch=job.patch), journal, self.sandbox)
        try:
            await child.run()
        finally:
            self.sandbox = child.sandbox
        if child.process.status is Status.SUSPENDED:
            raise batch.Paused
        return child.process

    async def aside(self, job: Job) -> Process:
        """Run a process in a copy of this workspace."""
        return await work(self.engine, job)

    async def _resume(self) -> bool:
        """Take up the process where it was left. Answer False if its last stop still stands."""
        process = self.process
        quiet = self.now() - process.last.at if process.length else 0
        awake = not process.stopped or await self._wake(process.stopped)
        if process.length and self.sandbox.patch != process.patch:
            await self.sandbox.aclose()
            self.sandbox = self.open_sandbox(process.patch)
        if not awake:
            return False
        if not process.length or (quiet > LONG_PAUSE_SECONDS and self._replaceable()):
            await history.start(self)
        elif process.open_calls and not process.batch_saved:
            await batch.report_interrupted(self)
        await self.engine.watcher.planned(process)
        return True

    async def _wake(self, stopped: Stopped) -> bool:
        """A pause ends when the job is run again. New input wakes an idle process, and a blocked primary."""
        listening = stopped.status is Status.IDLE or (
            self.mode == "primary" and stopped.status is not Status.CLOSED
        )
        new_input = listening and bool(self.unheard())
        if new_input or stopped.status is Status.SUSPENDED:
            moved = new_input and not self.process.open_calls
            await self.journal.write(
                Woken(self.now(), new_input, self.job.wake_patch if moved else None)
            )
        return not self.process.stopped

    def _replaceable(self) -> bool:
        """A fresh worker has a new clock and no cold history to pay for. One with a result in hand is kept."""
        calls = [self.tools.get(call["name"]) for call in self.process.open_calls[:1]]
        delegating = self.process.batch_saved and any(tool and tool.resumable for tool in calls)
        return self.mode == "worker" and not delegating and not self._ending()

    def _ending(self) -> Stop | None:
        if self.process.verdict:
            return Stop.TERMINATE
        has_spoken = (
            self.process.messages[-1]["role"] == "assistant" and not self.process.open_calls
        )
        return Stop.NATURAL if has_spoken and not self.unheard() else None

    async def _stop(self, stop: Stop, status: Status, text: str = "") -> Stop:
        await self.journal.write(Stopped(self.now(), stop, status, text))
        return stop
