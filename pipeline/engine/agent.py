"""The loop: drain the inbox, call the model, run the tools, save, repeat."""

import asyncio
from collections.abc import Mapping
from contextlib import aclosing, suppress
from dataclasses import replace
from functools import partial

from pipeline.engine import batch, history, hooks, replies
from pipeline.engine.job import Engine, Job
from pipeline.engine.journal import Journal, Process, Status, Stop, Stopped, Woken
from pipeline.engine.state import AgentState
from pipeline.engine.stuck_detection import forced_stop
from pipeline.engine.workspace import Workspace
from pipeline.errors import LeaseLost, Unavailable

__all__ = ["Engine", "Job", "work"]

LONG_PAUSE_SECONDS = 900


async def work(engine: Engine, job: Job) -> Process:
    """Start or resume the job's process, and run it until it stops.

    Cancelling this suspends the process.
    """
    async with aclosing(Workspace(job.open_sandbox, job.patch)) as workspace:
        return await _work_in(workspace, engine, job)


async def _work_in(workspace: Workspace, engine: Engine, job: Job) -> Process:
    journal = await Journal.open(engine.store, engine.lease, job.id)
    await _Agent(engine, job, journal, workspace).run()
    return journal.process


class _Agent:
    def __init__(self, engine: Engine, job: Job, journal: Journal, workspace: Workspace) -> None:
        self.engine = engine
        self.job = job
        self.journal = journal
        self.process = journal.process
        self.state = AgentState(engine, job, journal, workspace, sub_workers=self)

    async def run(self) -> None:
        try:
            if await self._resume():
                await self._loop()
        except asyncio.CancelledError:
            is_running = self.process.length and not self.process.stopped
            if is_running and not self.journal.in_doubt:
                with suppress(LeaseLost, Unavailable):
                    await self._stop(Stop.INTERRUPT, self.job.halt() or Status.SUSPENDED)
            raise

    async def _loop(self) -> None:
        state = self.state
        while True:
            await batch.run_open_calls(state)

            ending = self._ending()
            if ending and not await hooks.reopens_work(state, ending, partial(work, self.engine)):
                return await self._finish(ending)
            halted = self.job.halt()
            if halted:
                return await self._stop(Stop.INTERRUPT, halted)
            forced = forced_stop(self.process, self.engine.limits, self.job.max_dollars)
            if forced:
                return await self._stop(forced.stop, Status.BLOCKED, forced.reason)

            await history.drain_inbox(state)
            if history.needs_compacting(state):
                await history.compact(state)
            failure = await replies.ask_model(state)
            if failure:
                return await self._stop(Stop.COLLAPSE, Status.BLOCKED, failure)

    async def delegate(self, id: str, recipe: str, task: str, inbox: Mapping[str, str]) -> Process:
        """Start or resume a sub-worker in this workspace, and run it until it stops."""
        job = self.state.child_job(id, recipe, task)
        job = replace(job, inbox=inbox, skills=self.job.skills, wake_patch=job.patch)
        child = await _work_in(self.state.workspace, self.engine, job)
        if child.status is Status.SUSPENDED:
            raise batch.Paused
        return child

    async def child_ids(self) -> list[str]:
        ids = await self.engine.store.processes(self.engine.lease.key)
        return [id for id in ids if id.rpartition(".")[0] == self.process.id]

    async def child(self, id: str) -> Process:
        journal = await Journal.open(self.engine.store, self.engine.lease, id)
        return journal.process

    async def _resume(self) -> bool:
        """Take up the process where it was left. Return False if its last stop still stands."""
        if self.process.length:
            if not await self._restore():
                return False
        else:
            await history.start(self.state)
        await self.engine.watcher.planned(self.process)
        return True

    async def _restore(self) -> bool:
        """Bring back the workspace of a process that has run before. Return whether it goes on."""
        process = self.process
        pause = self.state.now() - process.last.at
        self.journal.note_pause(pause)
        if process.stopped:
            await self._wake_if_due(process.stopped)
        if self.state.workspace.patch != process.patch:
            await self.state.workspace.reopen(process.patch)
        if process.stopped:
            return False

        if pause > LONG_PAUSE_SECONDS and self._is_replaceable():
            await history.start(self.state)
        elif process.open_calls and not process.batch_saved:
            await batch.report_interrupted(self.state)
        return True

    async def _wake_if_due(self, stopped: Stopped) -> None:
        """End a suspension. New input also wakes an idle process, and a blocked primary."""
        if self.state.mode == "primary":
            takes_input = stopped.status is not Status.CLOSED
        else:
            takes_input = stopped.status is Status.IDLE
        new_input = takes_input and bool(self.state.new_messages())
        if not new_input and stopped.status is not Status.SUSPENDED:
            return

        patch = None
        if new_input and not self.process.open_calls:
            patch = self.job.wake_patch
        await self.journal.write(Woken(self.state.now(), new_input, patch))

    def _is_replaceable(self) -> bool:
        """Whether a fresh worker may take over, which has no cold history to pay for.

        One that has finished, or is waiting for a sub-worker, is kept.
        """
        if self.state.mode != "worker" or self._ending():
            return False
        return not self._is_delegating()

    def _is_delegating(self) -> bool:
        calls = self.process.open_calls
        if not calls or not self.process.batch_saved:
            return False
        tool = self.state.tools.get(calls[0]["name"])
        return tool is not None and tool.resumable

    def _ending(self) -> Stop | None:
        """How the model has ended its work, if it has."""
        if self.process.verdict:
            return Stop.TERMINATE
        spoke_last = self.process.messages[-1]["role"] == "assistant"
        if spoke_last and not self.process.open_calls and not self.state.new_messages():
            return Stop.NATURAL
        return None

    async def _finish(self, ending: Stop) -> None:
        is_closed = ending is Stop.TERMINATE and self.state.mode == "worker"
        status = Status.CLOSED if is_closed else Status.IDLE
        await self._stop(ending, status, self.process.last_words)

    async def _stop(self, stop: Stop, status: Status, text: str = "") -> None:
        await self.journal.write(Stopped(self.state.now(), stop, status, text))
