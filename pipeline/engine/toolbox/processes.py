"""Sub-workers. One runs inside the call that starts it, in its parent's workspace."""

import hashlib
import json
from collections.abc import Sequence

from pipeline.engine.journal import Process, Status
from pipeline.engine.patches import changed_files
from pipeline.engine.recipes import render
from pipeline.engine.search_path import missing
from pipeline.engine.tools import ToolContext, ToolError, delegates, reads


@delegates
async def process_create(context: ToolContext, task: str, recipe: str = "coding") -> str:
    """Give a self-contained task to a sub-worker, and wait for its report. It works in your
    workspace, and knows nothing but `task`."""
    known = context.recipes.recipe_names
    if recipe not in known:
        raise ToolError(missing("recipe", recipe, known))
    if not task.strip():
        raise ToolError("Say in `task` what the sub-worker should do.")
    # The id comes from the call, so that the same call resumes the same sub-worker.
    suffix = hashlib.sha256(_call_id(context).encode()).hexdigest()[:6]
    id = f"{context.process.id}.{suffix}"
    return await _delegate(context, id, recipe, task, inbox={})


@delegates
async def process_steer(context: ToolContext, id: str, message: str) -> str:
    """Answer a sub-worker that is IDLE, and wait for its next report."""
    child = await _child(context, id)
    call_id = _call_id(context)
    is_resumed_call = call_id in child.inbox
    if child.status in (Status.CLOSED, Status.BLOCKED) and not is_resumed_call:
        raise ToolError(f"{id} is {child.status}. Start another with process_create.")
    if not message.strip():
        raise ToolError("Give a message.")
    start = child.start
    return await _delegate(context, id, start.recipe, start.task, inbox={call_id: message})


@reads
async def process_status(context: ToolContext, id: str = "") -> str:
    """The status, cost and last report of one sub-worker, or of all."""
    ids = [id] if id else await context.sub_workers.child_ids()
    reports = []
    for child_id in ids:
        child = await _child(context, child_id)
        reports.append(child_report(child))
    return "\n".join(reports) or "You have started no sub-worker."


def child_report(child: Process, changed: Sequence[str] = ()) -> str:
    """The child's last reply and its verdict, as one message for its parent."""
    lines = []
    if child.stopped and child.stopped.text:
        lines.append(child.stopped.text)
    if child.verdict:
        content = json.dumps(child.verdict.content, ensure_ascii=False)
        lines.append(f"{child.verdict.tool}: {content}")
    return render("prompts/event.md", child=child, lines=lines, changed=changed)


async def _delegate(
    context: ToolContext,
    id: str,
    recipe: str,
    task: str,
    inbox: dict[str, str],
) -> str:
    child = await context.sub_workers.delegate(id, recipe, task, inbox)
    changed = changed_files(child.patch, context.process.patch)
    return child_report(child, changed)


async def _child(context: ToolContext, id: str) -> Process:
    known = await context.sub_workers.child_ids()
    if id not in known:
        raise ToolError(missing("sub-worker", id, known))
    return await context.sub_workers.child(id)


def _call_id(context: ToolContext) -> str:
    """The id of the running call. Those before a resumable one are saved, so it is the first."""
    return str(context.process.open_calls[0]["id"])
