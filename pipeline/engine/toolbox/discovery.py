"""Tools for finding out about tools, manuals and recipes. They share one search."""

import json
import math
import re
from collections.abc import Mapping

from pipeline.engine.search_path import missing
from pipeline.engine.tools import ToolContext, ToolError, reads

MAX_MATCHES = 6
HEADING_WEIGHT = 3

_STOP_WORDS = (
    "a about an and are can do for how i in is it my of on or should the this to what when with"
)
_WORD = re.compile(r"[^\W_]+")
_ENDING = re.compile(r"(?<=\w{2})(\w)\1?(ing|ed|es|s|e)?$")


@reads
async def find_tools(context: ToolContext, query: str) -> str:
    """Search your tools by purpose."""
    return _listing(query, _tools(context), {})


@reads
async def describe_tool(context: ToolContext, name: str) -> str:
    """A tool's description and schema."""
    if name not in context.tools:
        raise ToolError(missing("tool", name, context.tools))
    return json.dumps(context.tools[name].definition)


@reads
async def recipe_describe(context: ToolContext, name: str = "") -> str:
    """Describe a recipe for process_create. With no name, list them."""
    recipes = context.recipes
    if name:
        recipe = recipes.recipe(name).in_mode("worker")
        return recipe.model_dump_json(exclude_defaults=True, exclude={"profiles"})
    descriptions = {known: recipes.recipe(known).description for known in recipes.recipe_names}
    return _listing("", descriptions, {})


@reads
async def how_do_i(context: ToolContext, question: str) -> str:
    """Find the manuals and tools for a job. The best manual comes back whole."""
    entries = {}
    bodies = {}
    for name, description in _manuals(context).items():
        entries[f"manual {name}"] = description
        bodies[f"manual {name}"] = context.manuals[name].text
    for name, description in _tools(context).items():
        entries[f"tool {name}"] = description

    listing = _listing(question, entries, bodies)
    for name in search(question, entries, bodies):
        if name in bodies:
            return f"{listing}\n\n{bodies[name]}"
    return listing


@reads
async def manual_list(context: ToolContext, query: str = "") -> str:
    """List the manuals, or those about `query`."""
    return _listing(query, _manuals(context), {})


@reads
async def manual_read(context: ToolContext, name: str) -> str:
    """Read a manual."""
    if name not in context.manuals:
        raise ToolError(missing("manual", name, context.manuals))
    return context.manuals[name].text


def search(query: str, entries: Mapping[str, str], bodies: Mapping[str, str]) -> list[str]:
    """The names that match best. A rare word counts for more, and one in a body for less."""
    headings = {}
    texts = {}
    for name, description in entries.items():
        headings[name] = _stems(f"{name} {description}")
        texts[name] = headings[name] | _stems(bodies.get(name, ""))

    scores = dict.fromkeys(entries, 0.0)
    for stem in _stems(query):
        matches = [name for name in entries if stem in texts[name]]
        for name in matches:
            rarity = math.log(1 + len(entries) / len(matches))
            weight = HEADING_WEIGHT if stem in headings[name] else 1
            scores[name] += rarity * weight

    found = [name for name in entries if scores[name]]
    found.sort(key=lambda name: -scores[name])
    return found[:MAX_MATCHES]


def _stems(text: str) -> set[str]:
    """The words cut roughly to their stems, so that `planning` finds `plans`."""
    words = set(_WORD.findall(text.lower()))
    words -= set(_STOP_WORDS.split())
    return {_ENDING.sub(r"\1", word) for word in words}


def _listing(query: str, entries: Mapping[str, str], bodies: Mapping[str, str]) -> str:
    names = list(entries)
    if query.strip():
        names = search(query, entries, bodies)
    if not names:
        return f"Nothing matches. There are: {', '.join(entries)}."
    return "\n".join(f"{name}: {entries[name]}" for name in names)


def _tools(context: ToolContext) -> dict[str, str]:
    return {name: tool.description for name, tool in context.tools.items()}


def _manuals(context: ToolContext) -> dict[str, str]:
    descriptions = {}
    for name, manual in context.manuals.items():
        description = manual.head.description
        if manual.head.triggers:
            description += f" ({', '.join(manual.head.triggers)})"
        descriptions[name] = description
    return descriptions
