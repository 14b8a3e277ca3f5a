"""What the model sees. A history is only ever appended to; any other change starts a fresh one."""

from contextlib import suppress

from pipeline.engine import pictures
from pipeline.engine.journal import (
    PROCESSES_GONE,
    Process,
    Replied,
    Started,
    Told,
    blocks_of_type,
    text_block,
    text_of,
)
from pipeline.engine.meter import BYTES_PER_TOKEN
from pipeline.engine.patches import changed_files
from pipeline.engine.recipes import fill, render
from pipeline.engine.state import AgentState
from pipeline.ports.model import Block, Prompt, PromptTooLong

# A request may hold 100 pictures and, with the strictest provider, 20 MB. One more turn must fit.
MAX_PICTURES = 60
MAX_PICTURE_BYTES = 13_000_000


def prompt(process: Process, question: str = "") -> Prompt:
    """The next request. A question is added to this request only, and not to the history."""
    messages = process.messages
    if question:
        *earlier, last = messages
        content = [*last["content"], text_block(question)]
        messages = [*earlier, {"role": "user", "content": content}]
    # A picture is billed by its pixels, so the meter is told the size of as costly a text.
    size = process.size - process.picture_bytes + len(question)
    size += process.pictures * pictures.MAX_TOKENS * BYTES_PER_TOKEN
    start = process.start
    return Prompt(
        model=start.model,
        system=start.system,
        tools=start.tools,
        messages=messages,
        max_tokens=start.max_tokens,
        effort=start.effort,
        size=size,
    )


async def start(state: AgentState, summary: str = "", compacted: bool = False) -> None:
    """Begin a fresh history, with a recap of any work that has been done."""
    process = state.process
    job = state.job
    recap = job.overview
    has_changes = process.patch not in (b"", job.patch)
    if compacted or has_changes or process.plan.items:
        recap += "\n\n" + _recap(process, summary)

    entry = Started(
        state.now(),
        recipe=job.recipe,
        model=_model(state),
        effort=state.recipe.effort,
        max_tokens=state.recipe.max_tokens,
        system=_system_prompt(state),
        tools=[tool.definition for tool in state.tools.values()],
        task=job.task,
        patch=state.workspace.patch,
        parent=job.parent,
        skills=tuple(state.context.skills),
        recap=recap.strip(),
        compacted=compacted,
    )
    await state.journal.write(entry)


async def drain_inbox(state: AgentState) -> None:
    """Append new input, changes of skill, and instructions for the folders just entered."""
    state.refresh_tools()
    messages = state.new_messages()
    notes = _folder_instructions(state) | _skill_changes(state) | _lost_processes(state)
    shown = state.process.attachments
    attachments = tuple(one for one in state.job.attachments if one.id not in shown)
    if not messages and not notes and not attachments:
        return
    skills = tuple(state.context.skills)
    changed_skills = None if skills == state.process.skills else skills
    await state.journal.write(Told(state.now(), messages, notes, changed_skills, attachments))


def needs_compacting(state: AgentState) -> bool:
    """Whether the history is too long, or lacks a tool that a skill has added."""
    process = state.process
    offered = {tool["name"] for tool in process.start.tools}
    if process.skills != process.start.skills and state.tools.keys() - offered:
        return True
    if process.pictures > MAX_PICTURES or process.picture_bytes > MAX_PICTURE_BYTES:
        return True
    # One that was large from its start is left to grow, or it would be compacted on every turn.
    limit = max(state.recipe.compact_at, 1.5 * process.opening_tokens)
    return process.tokens > limit


async def compact(state: AgentState) -> None:
    """Replace the history with the model's summary of it.

    The old history stands until the new one is saved, so a crash loses only the summary.
    """
    summary = ""
    if len(state.process.messages) > 1:
        with suppress(PromptTooLong):
            summary = await _summarise(state)
    await start(state, summary, compacted=True)


async def _summarise(state: AgentState) -> str:
    engine = state.engine
    engine.deadline.need(engine.timeouts.model)
    request = prompt(state.process, render("prompts/summarise.md"))
    reply, cost = await engine.meter.complete(request)
    await state.journal.write(Replied(state.now(), [], reply.usage, cost, reply.stop_reason))
    return text_of(reply.content)


def _model(state: AgentState) -> str:
    """The recipe's model. A process keeps the one that it started with."""
    if state.process.length:
        return state.process.start.model
    models = state.engine.models
    return models.fast if state.recipe.model == "fast" else models.worker


def _folder_instructions(state: AgentState) -> dict[str, str]:
    """The instruction files that govern the last turn's paths and have not been sent."""
    paths = []
    for call in _recent_calls(state.process, turns=1):
        path = call["input"].get("path")
        if isinstance(path, str):
            paths.append(path)
    found = state.engine.library.instructions.about(paths)
    return {file: text for file, text in found.items() if file not in state.process.noted}


def _lost_processes(state: AgentState) -> dict[str, str]:
    """A note, if the model has started processes in a sandbox that has since been replaced."""
    lasting = {name for name, tool in state.tools.items() if tool.lasting}
    if state.workspace.has_processes or not lasting & state.process.tools_used:
        return {}
    return {PROCESSES_GONE: render("prompts/processes-gone.md")}


def _skill_changes(state: AgentState) -> dict[str, str]:
    before = state.process.skills
    now = state.context.skills
    notes = {}
    for name in before:
        if name not in now:
            notes[name] = render("prompts/skill-off.md", name=name)
    for name in now:
        if name not in before:
            notes[name] = _skill(state, name)
    return notes


def _recap(process: Process, summary: str) -> str:
    calls = _recent_calls(process, turns=10)
    return render(
        "prompts/recap.md",
        summary=summary,
        calls=[f"{call['name']} {call['input']}"[:200] for call in calls],
        files=changed_files(process.patch),
        plan=process.plan.for_model() if process.plan.items else "",
    )


def _recent_calls(process: Process, turns: int) -> list[Block]:
    calls = []
    for reply, _ in process.recent_turns(turns):
        calls += blocks_of_type("tool_use", reply["content"])
    return calls


def _system_prompt(state: AgentState) -> str:
    job = state.job
    values = {"recipe": job.recipe, "mode": state.mode, "tools": list(state.tools)}
    manuals = state.context.manuals
    parts = [
        render("prompts/engine.md", **values, manuals=manuals, in_stage=not job.depth),
        fill(state.recipe.prompt, f"The recipe {job.recipe}: prompt", **values),
    ]
    for name in state.context.skills:
        parts.append(_skill(state, name))
    parts += state.engine.library.instructions.for_prompt()
    return "\n\n".join(filter(None, parts))


def _skill(state: AgentState, name: str) -> str:
    skill = state.context.skills[name]
    return render("prompts/skill.md", skill=skill, runnable="skill_run" in state.tools)
