"""Get the model's next reply, and judge whether it can be used."""

from functools import partial

from pipeline.engine import history
from pipeline.engine.journal import Replied, Told, blocks_of_type, text_of
from pipeline.engine.recipes import render
from pipeline.engine.state import AgentState
from pipeline.ports.model import MALFORMED, Completion, PromptTooLong

TRIES = 3

_NATURAL_ENDS = ("end_turn", "stop_sequence", "pause_turn")
_TOO_LONG = "model_context_window_exceeded"

# What the model is told after a reply with such a stop reason.
_NOTES = {
    "max_tokens": "prompts/cut.md",
    "pause_turn": "prompts/go-on.md",
    MALFORMED: "prompts/malformed.md",
}


async def ask_model(state: AgentState) -> str:
    """Add the model's next usable reply to the history, or return why there is none."""
    for _ in range(TRIES):
        reason, usable = await _ask_once(state)
        # An empty reply is common enough after a tool result, and a word is enough to get past it.
        is_empty = reason in _NATURAL_ENDS and not usable
        if is_empty or reason in _NOTES:
            note = render(_NOTES.get(reason, "prompts/go-on.md"))
            await state.journal.write(Told(state.now(), {}, {reason: note}))
        if usable:
            return ""
        if reason == "refusal":
            return "The model refused to go on."
        if reason == _TOO_LONG:
            if len(state.process.messages) == 1:
                return "The task alone does not fit the model's window."
            await history.start(state, compacted=True)  # There is no room to ask for a summary.
    if is_empty:
        return f"In {TRIES} tries, the model answered with neither text nor a tool call."
    return f"The model gave no usable reply in {TRIES} tries: {reason}."


async def _ask_once(state: AgentState) -> tuple[str, bool]:
    """Make one call and record it. Return its stop reason, and whether the reply can be used."""
    engine = state.engine
    engine.deadline.need(engine.timeouts.model)
    request = history.prompt(state.process)
    on_text = partial(engine.watcher.text, state.process)
    try:
        reply, cost = await engine.meter.complete(request, on_text)
    except PromptTooLong:
        return _TOO_LONG, False

    usable = _is_usable(reply)
    content = reply.content if usable else []
    await state.journal.write(Replied(state.now(), content, reply.usage, cost, reply.stop_reason))
    return reply.stop_reason, usable


def _is_usable(reply: Completion) -> bool:
    if blocks_of_type("tool_use", reply.content):
        return reply.stop_reason == "tool_use"  # With any other, a call's input may be cut short.
    return reply.stop_reason in _NATURAL_ENDS and bool(text_of(reply.content))
