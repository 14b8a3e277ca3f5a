"""The tools that read and change files in the sandbox."""

from typing import Annotated

from pydantic import Field

from pipeline.engine import pictures
from pipeline.engine.toolbox.sandbox_calls import call_sandbox, picture_from, sandbox_output
from pipeline.engine.tools import Illustrated, LineNumber, ToolContext, reads, tool


@reads
async def file_read(
    context: ToolContext,
    path: str,
    start: LineNumber = 1,
    lines: LineNumber = 600,
) -> str | Illustrated:
    """Read a picture, or a text file from line `start`. Each line is preceded by its number and a
    tab."""
    if path.lower().endswith(pictures.EXTENSIONS):
        answer = await call_sandbox(context, "read_bytes", path=path, limit=pictures.MAX_FILE_BYTES)
        return Illustrated(path, [await picture_from(answer.get("content"), path)])
    return await sandbox_output(context, "read", path=path, start=start, lines=lines)


@tool
async def file_write(context: ToolContext, path: str, content: str) -> str:
    """Create a file, or replace all of it. To change part of a file, use file_edit."""
    return await sandbox_output(context, "write", path=path, content=content)


@tool
async def file_edit(context: ToolContext, path: str, old: str, new: str) -> str:
    """Replace `old`, which must match exactly one place in the file, white space included."""
    return await sandbox_output(context, "edit", path=path, old=old, new=new)


@reads
async def file_grep(
    tool_context: ToolContext,
    pattern: str,
    path: str = ".",
    context: Annotated[int, Field(ge=0)] = 0,
) -> str:
    """Search files with a Perl-style regular expression. `path` is a file, a folder or a glob
    such as `*.py`. `context` adds that many lines around each match."""
    return await sandbox_output(tool_context, "grep", pattern=pattern, path=path, context=context)


@reads
async def file_list(context: ToolContext, path: str = ".") -> str:
    """List the repository's files under a folder, or those that match a glob."""
    return await sandbox_output(context, "list", path=path)
