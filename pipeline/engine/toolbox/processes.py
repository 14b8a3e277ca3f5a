"""Sub-workers. One runs inside the call that starts it, in its parent's workspace."""

import hashlib
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pipeline.engine.journal import Journal, Process, Status
from pipeline.engine.patches import changed_files
from pipeline.engine.recipes import render
from pipeline.engine.search_path import missing
from pipeline.engine.tools import ToolError, delegates, reads

if TYPE_CHECKING:
    from pipeline.engine.agent import Agent


@delegates
async def process_create(agent: "Agent", task: str, recipe: str = "coding") -> str:
    """Give a self-contained task to a sub-worker, and wait for its report. It works in your workspace,
    and knows nothing but `task`."""
    if recipe not in (known := agent.engine.library.recipe_names):
        raise ToolError(missing("recipe", recipe, known))
    if not task.strip():
        raise ToolError("Say in `task` what the sub-worker should do.")
    id = f"{agent.process.id}.{hashlib.sha256(_call_id(agent).encode()).hexdigest()[:6]}"
    return await _delegate(agent, id, recipe, task, {})


@delegates
async def process_steer(agent: "Agent", id: str, message: str) -> str:
    """Answer a sub-worker that is IDLE, and wait for its next report."""
    child = await _child(agent, id)
    if _call_id(agent) not in child.inbox and child.status in (Status.CLOSED, Status.BLOCKED):
        raise ToolError(f"{id} is {child.status}. Start another with process_create.")
    if not message.strip():
        raise ToolError("Give a message.")
    return await _delegate(
        agent, id, child.start.recipe, child.start.task, {_call_id(agent): message}
    )


@reads
async def process_status(agent: "Agent", id: str = "") -> str:
    """The status, cost and last report of one sub-worker, or of all."""
    ids = [id] if id else await _children(agent)
    return (
        "\n".join([event(await _child(agent, id)) for id in ids])
        or "You have started no sub-worker."
    )


def event(child: Process, changed: Sequence[str] = ()) -> str:
    """The child's reply and its end, as one message."""
    verdict = (
        child.verdict
        and f"{child.verdict.tool}: {json.dumps(child.verdict.content, ensure_ascii=False)}"
    )
    reply = child.stopped and child.stopped.text
    return render(
        "prompts/event.md", child=child, lines=filter(None, [reply, verdict]), changed=changed
    )


async def _delegate(agent: "Agent", id: str, recipe: str, task: str, inbox: dict[str, str]) -> str:
    child = await agent.delegate(id, recipe, task, inbox)
    return event(child, changed_files(child.patch, agent.process.patch))


async def _children(agent: "Agent") -> list[str]:
    every = await agent.engine.store.processes(agent.engine.lease.key)
    return [id for id in every if id.rpartition(".")[0] == agent.process.id]


async def _child(agent: "Agent", id: str) -> Process:
    if id not in (known := await _children(agent)):
        raise ToolError(missing("sub-worker", id, known))
    return (await Journal.open(agent.engine.store, agent.engine.lease, id)).process


def _call_id(agent: "Agent") -> str:
    """The calls before a resumable one are saved before it runs, so it is the first that is open."""
    return str(agent.process.open_calls[0]["id"])
