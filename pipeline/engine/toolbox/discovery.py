"""Tools for finding out: about tools, manuals and recipes. They share one search."""

import json
import math
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from pipeline.engine.search_path import missing
from pipeline.engine.tools import ToolError, reads

if TYPE_CHECKING:
    from pipeline.engine.agent import Agent

BEST = 6

_FILLER = (
    "a about an and are can do for how i in is it my of on or should the this to what when with"
)


@reads
async def find_tools(agent: "Agent", query: str) -> str:
    """Search your tools by purpose."""
    return _listing(query, _tools(agent))


@reads
async def describe_tool(agent: "Agent", name: str) -> str:
    """A tool's description and schema."""
    if name not in agent.tools:
        raise ToolError(missing("tool", name, agent.tools))
    return json.dumps(agent.tools[name].definition)


@reads
async def recipe_describe(agent: "Agent", name: str = "") -> str:
    """Describe a recipe for process_create. With no name, list them."""
    library = agent.engine.library
    if not name:
        return _listing(
            "", {name: library.recipe(name).description for name in library.recipe_names}
        )
    return (
        library.recipe(name)
        .in_mode("worker")
        .model_dump_json(exclude_defaults=True, exclude={"profiles"})
    )


@reads
async def how_do_i(agent: "Agent", question: str) -> str:
    """Find the manuals and tools for a job. The best manual comes back whole."""
    entries = {f"manual {name}": about for name, about in _manuals(agent).items()}
    entries |= {f"tool {name}": about for name, about in _tools(agent).items()}
    bodies = {f"manual {name}": manual.text for name, manual in agent.manuals.items()}
    best = [f"\n\n{bodies[name]}" for name in search(question, entries, bodies) if name in bodies]
    return _listing(question, entries, bodies) + "".join(best[:1])


@reads
async def manual_list(agent: "Agent", query: str = "") -> str:
    """List the manuals, or those about `query`."""
    return _listing(query, _manuals(agent))


@reads
async def manual_read(agent: "Agent", name: str) -> str:
    """Read a manual."""
    if name not in agent.manuals:
        raise ToolError(missing("manual", name, agent.manuals))
    return agent.manuals[name].text


def search(query: str, entries: Mapping[str, str], bodies: Mapping[str, str]) -> list[str]:
    """The names that match best. A rare word counts for more, and a word that is only in the body for less."""
    heads = {name: _words(f"{name} {about}") for name, about in entries.items()}
    texts = {name: heads[name] | _words(bodies.get(name, "")) for name in entries}
    scores = dict.fromkeys(entries, 0.0)
    for word in _words(query):
        having = [name for name in entries if word in texts[name]]
        for name in having:
            scores[name] += math.log(1 + len(entries) / len(having)) * (
                3 if word in heads[name] else 1
            )
    return sorted((name for name in entries if scores[name]), key=lambda name: -scores[name])[:BEST]


def _words(text: str) -> set[str]:
    """Cut to their stems, roughly, so that `planning` finds `plans`."""
    words = set(re.findall(r"[^\W_]+", text.lower())) - set(_FILLER.split())
    return {re.sub(r"(?<=\w{2})(\w)\1?(ing|ed|es|s|e)?$", r"\1", word) for word in words}


def _listing(
    query: str, entries: Mapping[str, str], bodies: Mapping[str, str] | None = None
) -> str:
    names = search(query, entries, bodies or {}) if query.strip() else list(entries)
    return (
        "\n".join(f"{name}: {entries[name]}" for name in names)
        or f"Nothing matches. There are: {', '.join(entries)}."
    )


def _tools(agent: "Agent") -> dict[str, str]:
    return {name: tool.description for name, tool in agent.tools.items()}


def _manuals(agent: "Agent") -> dict[str, str]:
    heads = {name: manual.head for name, manual in agent.manuals.items()}
    return {
        name: h.description + f" ({', '.join(h.triggers)})" * bool(h.triggers)
        for name, h in heads.items()
    }
