"""What the commands share."""

import asyncio
import signal
import sys
from collections.abc import Awaitable

import msgspec
from rich.console import Console
from rich.markdown import Markdown

from handlers.terminal import printable

INTERRUPTED = 130


def print_json(value: object) -> None:
    print(msgspec.json.format(msgspec.json.encode(value)).decode())


def print_markdown(text: str) -> None:
    """Rendered in a terminal; left as it is in a pipe, for a job summary or a comment."""
    if sys.stdout.isatty():
        Console().print(Markdown(text, hyperlinks=False))
    else:
        print(text)


def progress(text: str) -> None:
    print(printable(" ".join(text.split())), file=sys.stderr, flush=True)


async def unless_interrupted(work: Awaitable[None]) -> bool:
    """Whether the work finished. On SIGINT or SIGTERM it is cancelled, and may tidy up."""
    task = asyncio.ensure_future(work)

    def cancel_once() -> None:
        if not task.cancelling():
            task.cancel()

    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, cancel_once)
    await asyncio.wait([task])
    if task.cancelled():
        return False
    task.result()
    return True
