"""Small tools that need no workspace."""

import time
from typing import TYPE_CHECKING

from pipeline.engine.tools import Line, ToolError, reads, tool

if TYPE_CHECKING:
    from pipeline.engine.agent import Agent

WIDTH = 2000  # A longer line counts as several, so that all of it can be reached.
PAGE = 24_000


@reads
async def tool_result_read(agent: "Agent", id: str, start: Line = 1, pattern: str = "") -> str:
    """Read a stored result or log from line `start`, or only the lines that contain `pattern` (plain text)."""
    stored = await agent.engine.store.get(agent.engine.lease.key, f"result/{id}")
    if stored is None:
        raise ToolError(f"No result is stored as {id!r}.")
    whole = stored.decode(errors="replace").splitlines()
    folded = (line[at : at + WIDTH] for line in whole for at in range(0, len(line) or 1, WIDTH))
    lines = [
        (n, line)
        for n, line in enumerate(folded, 1)
        if n >= start and pattern.lower() in line.lower()
    ]
    page, room = list[str](), PAGE
    for number, line in lines:
        if (room := room - len(line.encode()) - 8) < 0:
            return "\n".join(
                [*page, f"[{len(lines) - len(page)} more lines: go on with start={number}]"]
            )
        page.append(f"{number}\t{line}")
    return "\n".join(page) or "No such lines."


@tool
async def notify(agent: "Agent", message: str) -> str:
    """Show the person a short message now. No answer comes."""
    agent.engine.watcher.notice(message)
    return "Shown."


@reads
async def current_time(agent: "Agent") -> str:
    """The date and time, in UTC."""
    return time.strftime("%A %Y-%m-%d %H:%M:%S UTC", time.gmtime(agent.now()))


@reads
async def whoami(agent: "Agent") -> str:
    """Your process id, recipe, model, parent, skills and cost so far."""
    process, start = agent.process, agent.process.start
    return (
        f"process: {process.id}\nrecipe: {start.recipe}\nmodel: {start.model}\nparent: {start.parent or 'none'}\n"
        f"skills: {', '.join(process.skills) or 'none'}\ncost: ${process.cost:.2f}"
    )
