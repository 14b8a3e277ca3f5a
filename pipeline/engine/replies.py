"""Get the model's next reply, and judge whether it can be used."""

from functools import partial
from typing import TYPE_CHECKING

from pipeline.engine import history
from pipeline.engine.journal import Replied, Told, text_of
from pipeline.engine.recipes import render
from pipeline.ports.model import Completion, PromptTooLong

if TYPE_CHECKING:
    from pipeline.engine.agent import Agent

TRIES = 3

_ENDS = ("end_turn", "stop_sequence", "pause_turn")
_TOO_LONG = "model_context_window_exceeded"
_NOTES = {"max_tokens": "prompts/cut.md", "pause_turn": "prompts/go-on.md"}


async def ask_model(agent: "Agent") -> str:
    """Add the model's next usable reply to the history, or say why there is none."""
    for _ in range(TRIES):
        reason, usable = await _try(agent)
        if reason in _NOTES:
            await agent.journal.write(Told(agent.now(), {}, {reason: render(_NOTES[reason])}))
        if usable:
            return ""
        if reason == _TOO_LONG and len(agent.process.messages) == 1:
            return "The task alone does not fit the model's window."
        if reason == _TOO_LONG:
            await history.start(
                agent, compacted=True
            )  # There is no room left to ask for a summary.
        elif reason == "refusal":
            return "The model refused to go on."
        elif reason in _ENDS:
            return "The model answered with neither text nor a tool call."
    return f"The model gave no usable reply in {TRIES} tries: {reason}."


async def _try(agent: "Agent") -> tuple[str, bool]:
    engine = agent.engine
    engine.deadline.need(engine.timeouts.model)
    try:
        reply, cost = await engine.meter.complete(
            history.prompt(agent.process), partial(engine.watcher.text, agent.process)
        )
    except PromptTooLong:
        return _TOO_LONG, False
    usable = _is_usable(reply)
    await agent.journal.write(
        Replied(agent.now(), reply.content if usable else [], reply.usage, cost, reply.stop_reason)
    )
    return reply.stop_reason, usable


def _is_usable(reply: Completion) -> bool:
    """With any other stop reason, a call's input may be cut short."""
    if any(block["type"] == "tool_use" for block in reply.content):
        return reply.stop_reason == "tool_use"
    return reply.stop_reason in _ENDS and bool(text_of(reply.content))
