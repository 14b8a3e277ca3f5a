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
from handlers.agent.report import Report, Trouble
from handlers.agent.screen import Screen, typed_lines
from handlers.agent.session import Delivery, Session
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

OUTAGES = 3

HELP = """Type a message; while the agent works, it steers. Ctrl-C interrupts, and Ctrl-D leaves.
/pause   /resume   /stop   /skill add NAME [--once]   /skill list   /skill clear   /exit"""


@dataclass(frozen=True)
class Wishes:
    folder: Path
    task: str | None
    recipe: str | None
    skills: list[str]
    resume: str | None
    as_json: bool


def list_library(folder: Path, as_json: bool) -> None:
    library = checked_library(load_settings(), repository_root(folder))
    recipes = {name: library.recipe(name) for name in library.recipe_names}
    found = {
        "recipes": {name: recipe.description for name, recipe in recipes.items()},
        "manuals": {
            name: m.head.description
            for r in recipes.values()
            for name, m in library.manuals(r).items()
        },
        "skills": {name: library.skill(name).description for name in library.skill_names},
    }
    sections = (
        f"{kind}:" + "".join(f"\n  {n:20} {about}" for n, about in rows.items())
        for kind, rows in found.items()
    )
    Screen(sys.stdout).notice(json.dumps(found) if as_json else "\n".join(sections))


async def talk(wishes: Wishes) -> int:
    if wishes.task is not None and not wishes.task.strip():
        raise UserError("The task is empty. Say what to do, or leave it out for a chat.")
    settings, screen = load_settings(), Screen(sys.stderr if wishes.as_json else sys.stdout)
    async with opened(
        settings, repository_root(wishes.folder), wishes.recipe, wishes.resume, screen
    ) as session:
        for name in wishes.skills:
            session.add_skill(name)
        talk = _Talk(session, screen, settings.home / "agent", wishes.as_json)
        try:
            return await (talk.turn(wishes.task) if wishes.task else talk.chat(bool(wishes.resume)))
        except LeaseLost:
            raise UserError("This run has been resumed somewhere else.") from None


class _Talk:
    def __init__(self, session: Session, screen: Screen, folder: Path, as_json: bool) -> None:
        self.session, self.screen, self.folder, self.as_json = session, screen, folder, as_json
        self.id = f"{session.engine.lease.key.number:08x}"
        self.lines: asyncio.Queue[str | None] | None = None
        self.status = 0

    async def chat(self, resumed: bool) -> int:
        self.lines, at_keyboard = typed_lines(), sys.stdin.isatty()
        if at_keyboard:
            self.screen.notice(HELP)
        if resumed and (await self.session.process()).status in (Status.SUSPENDED, Status.RUNNING):
            await self.turn("Go on.")
        while (await self.session.process()).status is not Status.CLOSED:
            if at_keyboard:
                self.screen.prompt()
            if (line := await _interruptible(asyncio.create_task(self.lines.get()))) in (
                None,
                "/exit",
                "/stop",
            ):
                break
            if line == "/resume" or (line and not self._obey(line)):
                await self.turn("Go on." if line == "/resume" else line)
        if at_keyboard and (await self.session.process()).status in (
            Status.IDLE,
            Status.SUSPENDED,
            Status.BLOCKED,
        ):
            self.screen.notice(f"To go on: frankie agent --resume {self.id}")
        return self.status

    async def turn(self, text: str) -> int:
        if (await self.session.process()).status is Status.CLOSED:
            raise UserError(f"The run {self.id} was stopped for good. Start another.")
        trouble = await self._attempt(text)
        process = await self.session.process()
        delivery = await self.session.deliver(process) if process.length else Delivery([], b"", "")
        kept = self.folder / f"{self.id}.patch"
        if delivery.conflict:
            kept.write_bytes(delivery.patch)
        report = Report(self.id, process, self.session.engine.meter.spent, delivery, kept, trouble)
        if self.as_json:
            print(report.as_json(), flush=True)
        else:
            self.screen.notice(report.as_text(in_chat=bool(self.lines)))
        self.status = report.exit_status
        return self.status

    async def _attempt(self, text: str) -> Trouble | None:
        listening = asyncio.create_task(self._listen())
        try:
            await _interruptible(asyncio.create_task(self._work(text)))
        except (RunCapReached, DailyCapReached) as error:
            cap = "DOLLARS" if isinstance(error, RunCapReached) else "DAILY_DOLLARS"
            return Trouble(
                f"The next call could pass the cap on spending. Raise FRANKIE_LIMITS__{cap} to go on.",
                1,
            )
        except (Unavailable, Blocked) as error:
            return Trouble(f"Stopped: {error}", 2)
        finally:
            listening.cancel()
        return None

    async def _work(self, text: str) -> Process:
        for attempt in range(OUTAGES - 1):
            try:
                return await self.session.work(None if attempt else text)
            except Unavailable as error:
                self.screen.notice(f"Trying again: {error}.")
                await asyncio.sleep(min(60, max(error.retry_after, 4**attempt)))
        return await self.session.work(None)

    async def _listen(self) -> None:
        """Only a keyboard steers. Piped lines wait their turn."""
        while self.lines and sys.stdin.isatty():
            if (line := await self.lines.get()) in (None, "/exit"):
                self.session.halt(Status.SUSPENDED)
                self.lines.put_nowait(None)
                return
            if line and not self._obey(line):
                self.session.steer(line)

    def _obey(self, line: str) -> bool:
        """Answer False if the line is a message, as one that begins with a path is."""
        session = self.session
        match line.split():
            case ["/pause" | "/stop" as word]:
                session.halt(Status.SUSPENDED if word == "/pause" else Status.CLOSED)
            case ["/skill", "add", name, *once] if once in ([], ["--once"]):
                try:
                    session.add_skill(name, bool(once))
                except UserError as error:
                    self.screen.notice(str(error))
            case ["/skill", "clear"]:
                session.saved.skills.clear()
            case ["/skill", "list"]:
                added, known = session.saved.skills, session.engine.library.skill_names
                self.screen.notice(
                    f"Added: {', '.join(added) or 'none'}. Known: {', '.join(known) or 'none'}."
                )
            case [word, *_] if word[0] == "/" and word[1:].isalpha():
                self.screen.notice(HELP)
            case _:
                return False
        return True


async def _interruptible(task: "asyncio.Task[T]") -> "T | None":
    """Ctrl-C ends the task, and not the program."""
    loop = asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGINT, task.cancel)
    try:
        with suppress(asyncio.CancelledError):
            return await task
    finally:
        loop.remove_signal_handler(signal.SIGINT)
    return None
