"""Small tools that need no workspace."""

import time
from collections.abc import Iterator

from pipeline.engine.tools import LineNumber, ToolContext, ToolError, reads, tool

LINE_WIDTH = 2000  # A longer line counts as several, so that all of it can be reached.
PAGE_BYTES = 24_000


@reads
async def tool_result_read(
    context: ToolContext,
    id: str,
    start: LineNumber = 1,
    pattern: str = "",
) -> str:
    """Read a stored result or log from line `start`, or only the lines that contain `pattern`
    (plain text)."""
    stored = await context.results.get(id)
    if stored is None:
        raise ToolError(f"No result is stored as {id!r}.")
    text = stored.decode(errors="replace")
    wanted = pattern.lower()
    lines = []
    for number, line in enumerate(_wrapped_lines(text), 1):
        if number >= start and wanted in line.lower():
            lines.append((number, line))
    return _first_page(lines) or "No such lines."


@tool
async def notify(context: ToolContext, message: str) -> str:
    """Show the person a short message now. No answer comes."""
    context.notify(message)
    return "Shown."


@reads
async def current_time(context: ToolContext) -> str:
    """The date and time, in UTC."""
    now = time.gmtime(context.deadline.clock.now())
    return time.strftime("%A %Y-%m-%d %H:%M:%S UTC", now)


@reads
async def whoami(context: ToolContext) -> str:
    """Your process id, recipe, model, parent, skills and cost so far."""
    process = context.process
    start = process.start
    lines = [
        f"process: {process.id}",
        f"recipe: {start.recipe}",
        f"model: {start.model}",
        f"parent: {start.parent or 'none'}",
        f"skills: {', '.join(process.skills) or 'none'}",
        f"cost: ${process.cost:.2f}",
    ]
    return "\n".join(lines)


def _wrapped_lines(text: str) -> Iterator[str]:
    for line in text.splitlines():
        for offset in range(0, max(len(line), 1), LINE_WIDTH):
            yield line[offset : offset + LINE_WIDTH]


def _first_page(lines: list[tuple[int, str]]) -> str:
    """As many of the numbered lines as fit, and how to get the rest."""
    page: list[str] = []
    size = 0
    for number, line in lines:
        size += len(line.encode()) + 8  # With its number.
        if size > PAGE_BYTES:
            left = len(lines) - len(page)
            page.append(f"[{left} more lines: go on with start={number}]")
            break
        page.append(f"{number}\t{line}")
    return "\n".join(page)
