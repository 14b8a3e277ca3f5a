"""Run the calls of one reply, and save their results with the workspace that they left."""

import asyncio
from dataclasses import dataclass

from guardrails.secrets import redact
from pipeline.engine.journal import Answered, WorkerVerdict, text_block
from pipeline.engine.recipes import render
from pipeline.engine.state import AgentState
from pipeline.engine.tools import Illustrated, ToolError
from pipeline.errors import OutOfTime, UserError
from pipeline.ports.model import Block

RESULT_LIMIT = 32_000  # Bytes.


class Paused(Exception):
    """A sub-worker was paused. Its call stays open, to go on when its parent does."""


@dataclass(frozen=True)
class _Answer:
    result: Block
    verdict: WorkerVerdict | None = None


async def run_open_calls(state: AgentState) -> None:
    unsaved: list[_Answer] = []
    try:
        for group in _groups(state, state.process.open_calls):
            tool = state.tools.get(group[0]["name"])
            if tool and tool.resumable:
                await _save(state, unsaved)
                unsaved = []
            unsaved += await _run_together(state, group)
    except OutOfTime:  # What is done is saved, and the next step runs the rest.
        await _save(state, unsaved)
        raise
    except Paused:
        return
    if unsaved:
        await _save(state, unsaved)


async def report_interrupted(state: AgentState) -> None:
    """Answer the calls that a crash or a cancel left open."""
    text = render("prompts/interrupted.md")
    answers = [_failure(call, text) for call in state.process.open_calls]
    await _save(state, answers)


def _groups(state: AgentState, calls: list[Block]) -> list[list[Block]]:
    """Put neighbours that only read together. Any other call goes alone, to keep its place."""
    read_only = {name for name, tool in state.tools.items() if tool.read_only}
    groups: list[list[Block]] = []
    after_read = False
    for call in calls:
        is_read = call["name"] in read_only
        if is_read and after_read:
            groups[-1].append(call)
        else:
            groups.append([call])
        after_read = is_read
    return groups


async def _run_together(state: AgentState, calls: list[Block]) -> list[_Answer]:
    if len(calls) == 1:
        return [await _run(state, calls[0])]
    tasks = [asyncio.create_task(_run(state, call)) for call in calls]
    await asyncio.gather(*tasks, return_exceptions=True)  # None is left running when one fails.
    return [task.result() for task in tasks]


async def _run(state: AgentState, call: Block) -> _Answer:
    state.engine.watcher.calling(state.process, call)
    tool = state.tools.get(call["name"])
    if not tool:
        known = ", ".join(state.tools)
        return _failure(call, f"There is no tool {call['name']}. You have: {known}.")

    if tool.lasting:
        state.workspace.has_processes = True
    try:
        output = await tool.call(state.context, call["input"])
    except (ToolError, UserError) as error:
        return _failure(call, await _shortened(state, call, str(error)))
    if isinstance(output, WorkerVerdict):
        return _Answer(_result(call, "Recorded."), output)
    if isinstance(output, Illustrated):
        caption = text_block(await _shortened(state, call, output.text))
        images = [picture.block for picture in output.pictures]
        return _Answer(_result(call, [caption, *images]))
    return _Answer(_result(call, await _shortened(state, call, output)))


async def _shortened(state: AgentState, call: Block, text: str) -> str:
    """The text without secrets. A long one is stored, and only its two ends are returned."""
    encoded = redact(text).encode(errors="replace")
    text = encoded.decode()
    if len(encoded) <= RESULT_LIMIT:
        return text
    await state.context.results.put(call["id"], encoded)
    return render(
        "prompts/stored.md",
        id=call["id"],
        head=text[:2000],
        tail=text[-6000:],
        size=len(text),
    )


async def _save(state: AgentState, answers: list[_Answer]) -> None:
    process = state.process
    patch = state.workspace.patch
    plan = state.context.plan
    plan_changed = plan != process.plan
    verdicts = [answer.verdict for answer in answers if answer.verdict]
    entry = Answered(
        state.now(),
        results=[answer.result for answer in answers],
        patch=None if patch == process.patch else patch,
        verdict=verdicts[-1] if verdicts else None,
        plan=plan if plan_changed else None,
    )
    await state.journal.write(entry)
    if plan_changed:
        await state.engine.watcher.planned(process)


def _result(call: Block, content: str | list[Block]) -> Block:
    return {
        "type": "tool_result",
        "tool_use_id": call["id"],
        "content": content or "(no output)",
    }


def _failure(call: Block, text: str) -> _Answer:
    return _Answer(_result(call, text) | {"is_error": True})
