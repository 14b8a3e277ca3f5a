"""Run the calls of one reply, and save their results with the workspace that they left."""

import asyncio
from collections.abc import Iterator
from itertools import groupby
from typing import TYPE_CHECKING

from guardrails.secrets import redact
from pipeline.engine.journal import Answered, Verdict
from pipeline.engine.recipes import render
from pipeline.engine.tools import ToolError
from pipeline.errors import OutOfTime, UserError
from pipeline.ports.model import Block

if TYPE_CHECKING:
    from pipeline.engine.agent import Agent

RESULT_LIMIT = 32_000  # Bytes.

Outcome = tuple[Block, Verdict | None]


class Paused(Exception):
    """A sub-worker was paused. Its call stays open, to go on when its parent does."""


async def run_open_calls(agent: "Agent") -> None:
    done: list[Outcome] = []
    try:
        for group in _groups(agent, agent.process.open_calls):
            if (tool := agent.tools.get(group[0]["name"])) and tool.resumable:
                await _save(agent, done)
            done += await _together(agent, group)
    except OutOfTime:  # What is done is saved, and the next step runs the rest.
        await _save(agent, done)
        raise
    except Paused:
        return
    if done:
        await _save(agent, done)


async def report_interrupted(agent: "Agent") -> None:
    text = render("prompts/interrupted.md")
    await _save(
        agent, [(_result(call, text, failed=True), None) for call in agent.process.open_calls]
    )


def _groups(agent: "Agent", calls: list[Block]) -> Iterator[list[Block]]:
    """Neighbours that only read go together. Any other call goes alone, so order is kept where it matters."""
    readers = {name for name, tool in agent.tools.items() if tool.read_only}
    return (
        list(run) for _, run in groupby(calls, lambda call: call["name"] in readers or call["id"])
    )


async def _together(agent: "Agent", calls: list[Block]) -> list[Outcome]:
    if len(calls) == 1:
        return [await _run(agent, calls[0])]
    tasks = [asyncio.create_task(_run(agent, call)) for call in calls]
    await asyncio.gather(*tasks, return_exceptions=True)  # None is left running when one fails.
    return [task.result() for task in tasks]


async def _run(agent: "Agent", call: Block) -> Outcome:
    agent.engine.watcher.calling(agent.process, call)
    try:
        if call["name"] not in agent.tools:
            raise ToolError(f"There is no tool {call['name']}. You have: {', '.join(agent.tools)}.")
        outcome = await agent.tools[call["name"]].call(agent, call["input"])
    except (ToolError, UserError) as error:
        return _result(call, await _fitted(agent, call, str(error)), failed=True), None
    if isinstance(outcome, Verdict):
        return _result(call, "Recorded."), outcome
    return _result(call, await _fitted(agent, call, outcome)), None


async def _fitted(agent: "Agent", call: Block, text: str) -> str:
    whole = redact(text).encode(errors="replace")
    text = whole.decode()
    if len(whole) <= RESULT_LIMIT:
        return text
    await agent.engine.store.put(agent.engine.lease, f"result/{call['id']}", whole)
    return render(
        "prompts/stored.md", id=call["id"], head=text[:2000], tail=text[-6000:], size=len(text)
    )


async def _save(agent: "Agent", done: list[Outcome]) -> None:
    """Empties `done`."""
    process = agent.process
    patch = None if agent.sandbox.patch == process.patch else agent.sandbox.patch
    plan = None if agent.plan == process.plan else agent.plan
    verdict = next((verdict for _, verdict in reversed(done) if verdict), None)
    await agent.journal.write(
        Answered(agent.now(), [result for result, _ in done], patch, verdict, plan)
    )
    done.clear()
    if plan:
        await agent.engine.watcher.planned(process)


def _result(call: Block, text: str, failed: bool = False) -> Block:
    block: Block = {
        "type": "tool_result",
        "tool_use_id": call["id"],
        "content": text or "(no output)",
    }
    return block | {"is_error": True} if failed else block
