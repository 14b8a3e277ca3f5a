"""What the model sees. A history is only ever appended to; what cannot be appended takes a fresh one."""

from contextlib import suppress
from typing import TYPE_CHECKING

from pipeline.engine.journal import Process, Replied, Started, Told, text_of
from pipeline.engine.patches import changed_files
from pipeline.engine.recipes import fill, render
from pipeline.ports.model import Block, Prompt, PromptTooLong

if TYPE_CHECKING:
    from pipeline.engine.agent import Agent


def prompt(process: Process, question: str = "") -> Prompt:
    start, messages = process.start, process.messages
    if question:
        last = {
            "role": "user",
            "content": [*messages[-1]["content"], {"type": "text", "text": question}],
        }
        messages = [*messages[:-1], last]
    size = process.size + len(question)
    return Prompt(
        start.model, start.system, start.tools, messages, start.max_tokens, start.effort, size
    )


async def start(agent: "Agent", summary: str = "", compacted: bool = False) -> None:
    process, recipe, job = agent.process, agent.recipe, agent.job
    has_past = compacted or process.patch not in (b"", job.patch) or process.plan.items
    entry = Started(
        agent.now(),
        recipe=job.recipe,
        model=process.start.model if process.length else getattr(agent.engine.models, recipe.model),
        effort=recipe.effort,
        max_tokens=recipe.max_tokens,
        system=_system_prompt(agent),
        tools=[tool.definition for tool in agent.tools.values()],
        task=job.task,
        patch=agent.sandbox.patch,
        parent=job.parent,
        skills=tuple(agent.skills),
        recap=f"{job.overview}\n\n{_recap(agent, summary) if has_past else ''}".strip(),
        compacted=compacted,
    )
    await agent.journal.write(entry)


async def drain_inbox(agent: "Agent") -> None:
    """Append new input, changes of skill, and the instructions for folders that the last calls went into."""
    agent.equip()
    process, skills = agent.process, tuple(agent.skills)
    paths = [
        path
        for call in _recent_calls(process, 1)
        if isinstance(path := call["input"].get("path"), str)
    ]
    notes = {
        id: text
        for id, text in agent.engine.library.instructions.about(paths).items()
        if id not in process.noted
    }
    notes |= {
        name: render("prompts/skill-off.md", name=name)
        for name in process.skills
        if name not in skills
    }
    notes |= {name: _skill(agent, name) for name in skills if name not in process.skills}
    if (unheard := agent.unheard()) or notes:
        await agent.journal.write(
            Told(agent.now(), unheard, notes, None if skills == process.skills else skills)
        )


def needs_compacting(agent: "Agent") -> bool:
    """A history that was large from its start is left to grow, or it would be compacted on every turn."""
    process = agent.process
    has_new_tools = not agent.tools.keys() <= {tool["name"] for tool in process.start.tools}
    return has_new_tools or process.tokens > max(
        agent.recipe.compact_at, 1.5 * process.opening_tokens
    )


async def compact(agent: "Agent") -> None:
    """The old history stands until the new one is saved, so a crash on the way loses only the summary."""
    engine, summary = agent.engine, ""
    if len(agent.process.messages) > 1:
        engine.deadline.need(engine.timeouts.model)
        with suppress(PromptTooLong):
            reply, cost = await engine.meter.complete(
                prompt(agent.process, render("prompts/summarise.md"))
            )
            await agent.journal.write(
                Replied(agent.now(), [], reply.usage, cost, reply.stop_reason)
            )
            summary = text_of(reply.content)
    await start(agent, summary, compacted=True)


def _recap(agent: "Agent", summary: str) -> str:
    process = agent.process
    return render(
        "prompts/recap.md",
        summary=summary,
        calls=[f"{call['name']} {call['input']}"[:200] for call in _recent_calls(process, 10)],
        files=changed_files(process.patch),
        plan=process.plan.for_model() if process.plan.items else "",
    )


def _recent_calls(process: Process, turns: int) -> list[Block]:
    replies = [reply for reply, _ in process.recent][-turns:]
    return [block for reply in replies for block in reply["content"] if block["type"] == "tool_use"]


def _system_prompt(agent: "Agent") -> str:
    values = {"recipe": agent.job.recipe, "mode": agent.mode, "tools": list(agent.tools)}
    parts = [
        render("prompts/engine.md", **values, manuals=agent.manuals, in_stage=not agent.job.depth),
        fill(agent.recipe.prompt, f"The recipe {agent.job.recipe}: prompt", **values),
        *(_skill(agent, name) for name in agent.skills),
        *agent.engine.library.instructions.for_prompt(),
    ]
    return "\n\n".join(filter(None, parts))


def _skill(agent: "Agent", name: str) -> str:
    return render("prompts/skill.md", skill=agent.skills[name], runnable="skill_run" in agent.tools)
