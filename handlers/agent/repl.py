"""One task, or a chat."""

import asyncio
import json
import signal
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from app.git.working_copy import repository_root
from app.settings import load_settings
from handlers.agent.report import AgentFailure, AgentReport
from handlers.agent.screen import Screen, typed_lines
from handlers.agent.session import CopiedChange, Session
from handlers.agent.start import checked_library, opened
from pipeline.engine.journal import Process, Status
from pipeline.errors import (
    Blocked,
    DailyCapReached,
    LeaseLost,
    RunCapReached,
    Unavailable,
    UserError,
)

T = TypeVar("T")

TRIES_IN_OUTAGE = 3

HELP = """Type a message; while the agent works, it steers. Ctrl-C interrupts, and Ctrl-D leaves.
/pause   /resume   /stop   /skill add NAME [--once]   /skill list   /skill clear   /exit"""


@dataclass(frozen=True)
class AgentOptions:
    folder: Path
    task: str | None
    recipe: str | None
    skills: list[str]
    resume: str | None
    as_json: bool


def list_library(folder: Path, as_json: bool) -> None:
    library = checked_library(load_settings(), repository_root(folder))
    recipes = {}
    manuals = {}
    for name in library.recipe_names:
        recipe = library.recipe(name)
        recipes[name] = recipe.description
        for manual_name, manual in library.manuals(recipe).items():
            manuals[manual_name] = manual.head.description
    skills = {name: library.skill(name).description for name in library.skill_names}

    found = {"recipes": recipes, "manuals": manuals, "skills": skills}
    text = json.dumps(found) if as_json else _as_sections(found)
    Screen(sys.stdout).notice(text)


def _as_sections(found: dict[str, dict[str, str]]) -> str:
    lines = []
    for kind, descriptions in found.items():
        lines.append(f"{kind}:")
        for name, description in descriptions.items():
            lines.append(f"  {name:20} {description}")
    return "\n".join(lines)


async def talk(options: AgentOptions) -> int:
    """Do one task, or hold a chat. Return the exit status."""
    if options.task is not None and not options.task.strip():
        raise UserError("The task is empty. Say what to do, or leave it out for a chat.")
    settings = load_settings()
    screen = Screen(sys.stderr if options.as_json else sys.stdout)
    root = repository_root(options.folder)
    async with opened(settings, root, options.recipe, options.resume, screen) as session:
        for name in options.skills:
            session.add_skill(name)
        conversation = _Conversation(session, screen, settings.home / "agent", options.as_json)
        try:
            if options.task:
                return await conversation.turn(options.task)
            return await conversation.chat(resumed=bool(options.resume))
        except LeaseLost:
            raise UserError("This run has been resumed somewhere else.") from None


class _Conversation:
    def __init__(self, session: Session, screen: Screen, folder: Path, as_json: bool) -> None:
        self.session = session
        self.screen = screen
        self.folder = folder
        self.as_json = as_json
        self.id = f"{session.engine.lease.key.number:08x}"
        self.lines: asyncio.Queue[str | None] | None = None
        self.exit_status = 0

    async def chat(self, resumed: bool) -> int:
        self.lines = typed_lines()
        at_keyboard = sys.stdin.isatty()
        if at_keyboard:
            self.screen.notice(HELP)
        if resumed and await self._status() in (Status.SUSPENDED, Status.RUNNING):
            await self.turn("Go on.")

        while await self._status() is not Status.CLOSED:
            if at_keyboard:
                self.screen.prompt()
            line = await _interruptible(asyncio.create_task(self.lines.get()))
            if line in (None, "/exit", "/stop"):
                break
            if line == "/resume":
                await self.turn("Go on.")
            elif line and not self._run_command(line):
                await self.turn(line)

        can_resume = await self._status() in (Status.IDLE, Status.SUSPENDED, Status.BLOCKED)
        if at_keyboard and can_resume:
            self.screen.notice(f"To go on: frankie agent --resume {self.id}")
        return self.exit_status

    async def turn(self, text: str) -> int:
        """Work until the agent stops, copy its change back, and report."""
        if await self._status() is Status.CLOSED:
            raise UserError(f"The run {self.id} was stopped for good. Start another.")
        failure = await self._attempt(text)

        process = await self.session.process()
        change = CopiedChange([], b"", "")
        if process.length:
            change = await self.session.copy_back(process)
        patch_file = self.folder / f"{self.id}.patch"
        if change.conflict:
            patch_file.write_bytes(change.patch)

        cost = self.session.engine.meter.spent
        report = AgentReport(self.id, process, cost, change, patch_file, failure)
        if self.as_json:
            print(report.as_json(), flush=True)
        else:
            self.screen.notice(report.as_text(in_chat=bool(self.lines)))
        self.exit_status = report.exit_status
        return self.exit_status

    async def _status(self) -> Status:
        process = await self.session.process()
        return process.status

    async def _attempt(self, text: str) -> AgentFailure | None:
        listening = asyncio.create_task(self._listen())
        try:
            await _interruptible(asyncio.create_task(self._work(text)))
        except RunCapReached:
            return _cap_reached("FRANKIE_LIMITS__DOLLARS")
        except DailyCapReached:
            return _cap_reached("FRANKIE_LIMITS__DAILY_DOLLARS")
        except (Unavailable, Blocked) as error:
            return AgentFailure(f"Stopped: {error}", exit_status=2)
        finally:
            listening.cancel()
        return None

    async def _work(self, text: str) -> Process:
        for attempt in range(TRIES_IN_OUTAGE - 1):
            try:
                return await self.session.work(None if attempt else text)
            except Unavailable as error:
                self.screen.notice(f"Trying again: {error}.")
                await asyncio.sleep(min(60, max(error.retry_after, 4**attempt)))
        return await self.session.work(None)

    async def _listen(self) -> None:
        """Take lines that are typed while the agent works. Piped lines wait their turn."""
        while self.lines and sys.stdin.isatty():
            line = await self.lines.get()
            if line in (None, "/exit"):
                self.session.halt(Status.SUSPENDED)
                self.lines.put_nowait(None)
                return
            if line and not self._run_command(line):
                self.session.steer(line)

    def _run_command(self, line: str) -> bool:
        """Carry out a `/command`. Return False for a message, which may begin with a path."""
        match line.split():
            case ["/pause"]:
                self.session.halt(Status.SUSPENDED)
            case ["/stop"]:
                self.session.halt(Status.CLOSED)
            case ["/skill", "add", name]:
                self._add_skill(name, once=False)
            case ["/skill", "add", name, "--once"]:
                self._add_skill(name, once=True)
            case ["/skill", "clear"]:
                self.session.saved.skills.clear()
            case ["/skill", "list"]:
                self._list_skills()
            case [word, *_] if word[0] == "/" and word[1:].isalpha():
                self.screen.notice(HELP)
            case _:
                return False
        return True

    def _add_skill(self, name: str, once: bool) -> None:
        try:
            self.session.add_skill(name, once)
        except UserError as error:
            self.screen.notice(str(error))

    def _list_skills(self) -> None:
        added = ", ".join(self.session.saved.skills) or "none"
        known = ", ".join(self.session.engine.library.skill_names) or "none"
        self.screen.notice(f"Added: {added}. Known: {known}.")


def _cap_reached(variable: str) -> AgentFailure:
    text = f"The next call could pass the cap on spending. Raise {variable} to go on."
    return AgentFailure(text, exit_status=1)


async def _interruptible(task: "asyncio.Task[T]") -> "T | None":
    """Await the task. Ctrl-C cancels it and gives None, and the program goes on."""
    loop = asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGINT, task.cancel)
    try:
        with suppress(asyncio.CancelledError):
            return await task
    finally:
        loop.remove_signal_handler(signal.SIGINT)
    return None
