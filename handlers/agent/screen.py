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

# The model's words must not drive the terminal.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Screen(Watcher):
    def __init__(self, out: TextIO) -> None:
        self._out = out
        self._mid_line = False
        self._plans: dict[str, tuple[str, ...]] = {}
        self._last_turn: tuple[str, int] | None = None

    def text(self, process: Process, text: str) -> None:
        if process.start.parent:  # What a sub-worker says is for its parent.
            return
        turn = (process.id, process.turns)
        self._write(text, fresh_line=turn != self._last_turn)
        self._last_turn = turn

    def calling(self, process: Process, call: Block) -> None:
        name = call["name"]
        if name.startswith("todo_"):
            return
        texts = [value for value in call["input"].values() if isinstance(value, str)]
        if name == CodeReview.tool:  # Nowhere else would the person learn why the work goes on.
            line = " ".join(texts)
        else:
            line = textwrap.shorten(" ".join([name, *texts[:1]]), 100, placeholder="…")
        self.notice(f"{_margin(process)}· {line}")

    async def planned(self, process: Process) -> None:
        plan = process.plan.for_people()
        if plan == self._plans.get(process.id, ()):
            return
        self._plans[process.id] = plan
        for line in plan or ["✓ The plan is finished."]:
            self.notice(_margin(process) + line)

    def notice(self, text: str) -> None:
        self._write(f"{text}\n", fresh_line=True)

    def prompt(self) -> None:
        self._write("\n> ", fresh_line=True)
        self._mid_line = False

    def _write(self, text: str, fresh_line: bool) -> None:
        if fresh_line and self._mid_line:
            self._out.write("\n")
        self._out.write(_CONTROL.sub("", text))
        self._out.flush()
        self._mid_line = not text.endswith("\n")


def _margin(process: Process) -> str:
    return f"    {process.start.recipe} " if process.start.parent else "  "


def typed_lines() -> "asyncio.Queue[str | None]":
    """The lines of standard input, with None at its end."""
    lines = asyncio.Queue[str | None]()
    loop = asyncio.get_running_loop()

    def read() -> None:
        # Unbuffered: at exit, Python aborts if a thread holds the lock of sys.stdin.
        with suppress(RuntimeError), os.fdopen(sys.stdin.fileno(), "rb", 0, closefd=False) as typed:
            for line in typed:
                text = line.decode("utf-8-sig", "replace").strip()
                loop.call_soon_threadsafe(lines.put_nowait, text)
            loop.call_soon_threadsafe(lines.put_nowait, None)

    threading.Thread(target=read, daemon=True).start()
    return lines
