"""The post-completion hook: when a worker is done, another recipe looks at its work."""

import logging
from collections.abc import Awaitable, Callable

from guardrails.secrets import redact
from pipeline.engine.job import Job
from pipeline.engine.journal import HookBegan, HookEnded, Process, Status, Stop
from pipeline.engine.patches import changed_files, for_reading
from pipeline.engine.recipes import Hook, fill, render
from pipeline.engine.state import AgentState
from pipeline.engine.toolbox.processes import child_report
from pipeline.engine.tools import HandOffDecision
from pipeline.errors import LeaseLost, OutOfTime

log = logging.getLogger(__name__)

DIFF_LIMIT = 100_000

RunJob = Callable[[Job], Awaitable[Process]]


async def reopens_work(state: AgentState, stop: Stop, run_job: RunJob) -> bool:
    """Run the hook if it is due. Return whether the worker was sent its outcome, and so goes on."""
    hook = state.recipe.post_completion_hook
    process = state.process
    if not hook:
        return False
    if not process.hook_running and not _is_due(process, hook, stop):
        return False

    outcome = ""
    try:
        outcome = await _run(state, hook, run_job)
    except (OutOfTime, LeaseLost):
        raise
    except Exception as error:  # Whatever it is, the worker's result stands.
        reason = redact(str(error)) or type(error).__name__
        log.warning("The hook %s of %s failed: %s", hook.recipe, process.id, reason)
    if process.hook_running:
        await state.journal.write(HookEnded(state.now(), outcome))
    return bool(outcome)


def _is_due(process: Process, hook: Hook, stop: Stop) -> bool:
    if hook.trigger not in (stop, "both"):
        return False
    if process.hook_rounds >= hook.max_rounds:
        return False
    if process.after_hook:  # This stop may be only the answer to the hook's last outcome.
        return False
    if process.verdict and process.verdict.tool == HandOffDecision.tool:
        return False
    return bool(process.patch) or not hook.only_if_changed


async def _run(state: AgentState, hook: Hook, run_job: RunJob) -> str:
    """Run the hook in a copy of the workspace. Return what the worker must be told, if anything."""
    recipe = state.engine.library.recipe(hook.recipe).in_mode("worker")
    if recipe.post_completion_hook:
        raise ValueError("a hook's recipe may not have a hook of its own")
    process = state.process
    if not process.hook_running:
        # Counted first, so that a retry resumes this round and does not start another.
        await state.journal.write(HookBegan(state.now()))

    id = f"{process.id}.hook{process.hook_rounds}"
    child = await run_job(state.child_job(id, hook.recipe, _goal(process, hook)))
    stopped = child.stopped
    if stopped and stopped.status is Status.BLOCKED:
        raise ValueError(stopped.text)
    if stopped and stopped.stop is Stop.INTERRUPT:
        return ""
    if _is_settled(hook, child):
        return ""
    return render("prompts/hook-outcome.md", event=child_report(child))


def _is_settled(hook: Hook, child: Process) -> bool:
    """Whether the hook's verdict has all the values that let the worker's result stand."""
    if not hook.settled_by or not child.verdict:
        return False
    return hook.settled_by.items() <= child.verdict.content.items()


def _goal(process: Process, hook: Hook) -> str:
    said = [process.last_words]
    if process.verdict:
        said.append(str(process.verdict.content.get("summary", "")))
    diff = redact(for_reading(process.patch))
    if len(diff) > DIFF_LIMIT:
        diff = diff[:DIFF_LIMIT] + "\n[Cut here. Read the other files.]"
    values = {
        "task": "\n\n".join([process.start.task, *process.inbox.values()]),
        "final_text": "\n".join(filter(None, said)),
        "files": changed_files(process.patch),
        "diff": diff,
    }
    if not hook.goal:
        return render("prompts/hook-goal.md", **values)
    where = f"The recipe {process.start.recipe}: post_completion_hook.goal"
    return fill(hook.goal, where, **values)
