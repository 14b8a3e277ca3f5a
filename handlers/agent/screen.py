"""What a person sees of the agent, and what they type."""

import asyncio
import os
import re
import sys
import textwrap
import threading
from contextlib import suppress
from typing import TextIO

from pipeline.engine.job import Watcher
from pipeline.engine.journal import Process
from pipeline.engine.toolbox.endings import CodeReview
from pipeline.ports.model import Block

_CONTROL = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"
)  # The model's words must not drive the terminal.


class Screen(Watcher):
    def __init__(self, out: TextIO) -> None:
        self._out, self._mid_line = out, False
        self._plans: dict[str, tuple[str, ...]] = {}
        self._speaker: tuple[str, int] | None = None

    def text(self, process: Process, text: str) -> None:
        if not process.start.parent:  # What a sub-worker says is for its parent.
            self._write(text, fresh_line=self._speaker != (process.id, process.turns))
            self._speaker = (process.id, process.turns)

    def calling(self, process: Process, call: Block) -> None:
        name, words = (
            call["name"],
            [value for value in call["input"].values() if isinstance(value, str)],
        )
        if name == CodeReview.tool:  # Nowhere else would the person learn why the work goes on.
            self.notice(f"{_margin(process)}· {' '.join(words)}")
        elif not name.startswith("todo_"):
            self.notice(
                f"{_margin(process)}· {textwrap.shorten(' '.join([name, *words[:1]]), 100, placeholder='…')}"
            )

    async def planned(self, process: Process) -> None:
        if (plan := process.plan.for_people()) != self._plans.get(process.id, ()):
            self._plans[process.id] = plan
            self.notice(
                "\n".join(
                    f"{_margin(process)}{line}" for line in plan or ["✓ The plan is finished."]
                )
            )

    def notice(self, text: str) -> None:
        self._write(f"{text}\n", fresh_line=True)

    def prompt(self) -> None:
        self._write("\n> ", fresh_line=True)
        self._mid_line = False

    def _write(self, text: str, fresh_line: bool) -> None:
        self._out.write("\n" * (fresh_line and self._mid_line) + _CONTROL.sub("", text))
        self._out.flush()
        self._mid_line = not text.endswith("\n")


def _margin(process: Process) -> str:
    return f"    {process.start.recipe} " if process.start.parent else "  "


def typed_lines() -> "asyncio.Queue[str | None]":
    """Standard input, with None at its end."""
    lines, loop = asyncio.Queue[str | None](), asyncio.get_running_loop()

    def read() -> None:
        # Unbuffered: at exit, Python aborts if a thread holds the lock of sys.stdin.
        with suppress(RuntimeError), os.fdopen(sys.stdin.fileno(), "rb", 0, closefd=False) as typed:
            for line in typed:
                loop.call_soon_threadsafe(
                    lines.put_nowait, line.decode("utf-8-sig", "replace").strip()
                )
            loop.call_soon_threadsafe(lines.put_nowait, None)

    threading.Thread(target=read, daemon=True).start()
    return lines
