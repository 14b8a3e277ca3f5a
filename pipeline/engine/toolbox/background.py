"""The tools for processes that outlive a call, such as a development server."""

from pipeline.engine.toolbox.sandbox_calls import command_output, reserve_seconds
from pipeline.engine.tools import ToolContext, lasting, tool

START_SECONDS = 15


@lasting
async def exec_start(context: ToolContext, command: str) -> str:
    """Start a command that keeps running, such as a server."""
    seconds = reserve_seconds(context, START_SECONDS)
    return await command_output(context, "start", command=command, seconds=seconds)


@tool
async def exec_output(context: ToolContext, id: int) -> str:
    """A started command's new output."""
    return await command_output(context, "output", id=id)


@tool
async def exec_stop(context: ToolContext, id: int) -> str:
    """Stop a started command."""
    return await command_output(context, "stop", id=id)
