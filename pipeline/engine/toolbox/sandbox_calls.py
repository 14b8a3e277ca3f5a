"""How a tool reaches the sandbox."""

import asyncio
import base64
from typing import Any

from pipeline.engine.pictures import Picture, UnreadablePicture, fitted
from pipeline.engine.tools import ToolContext, ToolError
from pipeline.text.characters import without_escapes


async def call_sandbox(context: ToolContext, operation: str, /, **arguments: Any) -> dict[str, Any]:
    """Run one of the executor's operations. A refusal becomes an error for the model."""
    answer = await context.sandbox.call(operation, **arguments)
    if "error" in answer:
        raise ToolError(str(answer["error"]))
    return answer


async def sandbox_output(context: ToolContext, operation: str, /, **arguments: Any) -> str:
    answer = await call_sandbox(context, operation, **arguments)
    return str(answer["output"])


async def command_output(context: ToolContext, operation: str, /, **arguments: Any) -> str:
    """What a command printed, without its colours."""
    return without_escapes(await sandbox_output(context, operation, **arguments))


async def picture_from(encoded: object, name: str) -> Picture:
    """The picture that the sandbox sent in base64, fitted for the model."""
    try:
        return await asyncio.to_thread(fitted, base64.b64decode(str(encoded)))
    except (UnreadablePicture, ValueError) as error:
        raise ToolError(f"{name} cannot be shown, as {error}.") from error


def reserve_seconds(context: ToolContext, wanted: float) -> float:
    """The time that a command may take. Raises `OutOfTime` if the step has less than that left."""
    seconds = min(wanted, context.timeouts.command)
    context.deadline.need(seconds)
    return seconds
