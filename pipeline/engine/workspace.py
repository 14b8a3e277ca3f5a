"""The tools that every recipe can draw on. All but the last run in the sandbox."""

from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from pipeline.engine.tools import ToolError, tool

if TYPE_CHECKING:
    from pipeline.engine.agent import Agent

Line = Annotated[int, Field(ge=1)]


@tool
async def file_read(agent: "Agent", path: str, start: Line = 1, lines: Line = 600) -> str:
    """Read a text file, from line `start`. Each line is preceded by its number and a tab."""
    return await _ask(agent, "read", path=path, start=start, lines=lines)


@tool
async def file_write(agent: "Agent", path: str, content: str) -> str:
    """Create a file, or replace all of it. To change part of a file, use file_edit."""
    return await _ask(agent, "write", path=path, content=content)


@tool
async def file_edit(agent: "Agent", path: str, old: str, new: str) -> str:
    """Replace `old`, which must match exactly one place in the file, white space included."""
    return await _ask(agent, "edit", path=path, old=old, new=new)


@tool
async def file_grep(agent: "Agent", pattern: str, path: str = ".", context: Annotated[int, Field(ge=0)] = 0) -> str:
    """Search files with a Perl-style regular expression. `path` is a file, a folder or a glob such as `*.py`.
    `context` adds that many lines around each match."""
    return await _ask(agent, "grep", pattern=pattern, path=path, context=context)


@tool
async def file_list(agent: "Agent", path: str = ".") -> str:
    """List the repository's files under a folder, or those that match a glob."""
    return await _ask(agent, "list", path=path)


@tool
async def exec_run(agent: "Agent", command: str, seconds: Annotated[int, Field(ge=1)] = 120) -> str:
    """Run a bash command at the repository's root. There is no network, and nothing outlives the command.
    A file that a command creates joins your change only after `git add`."""
    limit = min(seconds, agent.engine.allowances.command)
    agent.engine.deadline.need(limit)
    return await _ask(agent, "shell", command=command, seconds=limit)


@tool
async def tool_result_read(agent: "Agent", id: str, start: Line = 1, pattern: str = "") -> str:
    """Read a stored result or log from line `start`, or only the lines that contain `pattern` (plain text)."""
    stored = await agent.engine.store.get(agent.engine.lease.key, f"result/{id}")
    if stored is None:
        raise ToolError(f"No result is stored as {id!r}.")
    numbered = enumerate(stored.decode(errors="replace").splitlines(), 1)
    lines = [f"{n}\t{line[:2000]}" for n, line in numbered if n >= start and pattern.lower() in line.lower()]
    page = "\n".join(lines[:400])[:24_000]
    more = len(lines) - page.count("\n") - 1
    return page + (f"\n[{more} more lines: raise `start`]" if more > 0 else "") or "No such lines."


async def _ask(agent: "Agent", operation: str, **arguments: Any) -> str:
    answer = await agent.sandbox.call(operation, **arguments)
    if "error" in answer:
        raise ToolError(str(answer["error"]))
    return str(answer["output"])


TOOLS = {t.name: t for t in (file_read, file_write, file_edit, file_grep, file_list, exec_run, tool_result_read)}
DEFAULT_TOOLS = ("tool_result_read",)
