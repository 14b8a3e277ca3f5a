"""The post-completion hook: when a worker is done, another recipe looks at its work."""

import logging
from typing import TYPE_CHECKING

from guardrails.secrets import redact
from pipeline.engine.journal import HookBegan, HookEnded, Process, Status, Stop
from pipeline.engine.patches import changed_files, for_reading
from pipeline.engine.recipes import Hook, fill, render
from pipeline.engine.toolbox.processes import event
from pipeline.engine.tools import HandOffDecision
from pipeline.errors import LeaseLost, OutOfTime

if TYPE_CHECKING:
    from pipeline.engine.agent import Agent

log = logging.getLogger(__name__)

DIFF_LIMIT = 100_000


async def reopened(agent: "Agent", stop: Stop) -> bool:
    """Run the hook if it is due. Answer True if the worker has been sent its outcome, and so goes on."""
    hook, process, outcome = agent.recipe.post_completion_hook, agent.process, ""
    if not hook or not (process.hook_running or _is_due(agent, hook, stop)):
        return False
    try:
        outcome = await _run(agent, hook)
    except (OutOfTime, LeaseLost):
        raise
    except Exception as error:  # Whatever it is, the worker's result stands.
        log.warning(
            "The hook %s of %s failed: %s",
            hook.recipe,
            process.id,
            redact(str(error)) or type(error).__name__,
        )
    if process.hook_running:
        await agent.journal.write(HookEnded(agent.now(), outcome))
    return bool(outcome)


def _is_due(agent: "Agent", hook: Hook, stop: Stop) -> bool:
    process = agent.process
    return (
        hook.trigger in (stop, "both")
        and process.hook_rounds < hook.max_rounds
        and not process.after_hook  # This stop may be only the answer to the hook's last outcome.
        and not (process.verdict and process.verdict.tool == HandOffDecision.tool)
        and bool(process.patch or not hook.only_if_changed)
    )


async def _run(agent: "Agent", hook: Hook) -> str:
    if agent.engine.library.recipe(hook.recipe).in_mode("worker").post_completion_hook:
        raise ValueError("a hook's recipe may not have a hook of its own")
    process = agent.process
    if (
        not process.hook_running
    ):  # Counted first, so that a retry resumes this round and does not start another.
        await agent.journal.write(HookBegan(agent.now()))
    id = f"{process.id}.hook{process.hook_rounds}"
    child = await agent.aside(agent.child_job(id, hook.recipe, _goal(process, hook)))
    if child.status is Status.BLOCKED and child.stopped:
        raise ValueError(child.stopped.text)
    content = child.verdict.content if child.verdict else {}
    settled = hook.settled_by and hook.settled_by.items() <= content.items()
    interrupted = child.stopped and child.stopped.stop is Stop.INTERRUPT
    return "" if settled or interrupted else render("prompts/hook-outcome.md", event=event(child))


def _goal(process: Process, hook: Hook) -> str:
    said = [
        process.last_words,
        str(process.verdict.content.get("summary", "")) if process.verdict else "",
    ]
    diff = redact(for_reading(process.patch))
    values = {
        "task": "\n\n".join([process.start.task, *process.inbox.values()]),
        "final_text": "\n".join(filter(None, said)),
        "files": changed_files(process.patch),
        "diff": diff[:DIFF_LIMIT]
        + "\n[Cut here. Read the other files.]" * (len(diff) > DIFF_LIMIT),
    }
    if hook.goal:
        return fill(
            hook.goal, f"The recipe {process.start.recipe}: post_completion_hook.goal", **values
        )
    return render("prompts/hook-goal.md", **values)
