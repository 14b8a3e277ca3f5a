"""Play the demo's story, and show the pull request live in the terminal."""

import asyncio
import re
import tempfile
from pathlib import Path
from typing import Any

from rich.console import Console, Group
from rich.live import Live
from rich.panel import Panel
from rich.text import Text

from app.settings import load_settings
from app.wiring import refuse_keyless
from evals.accounts import keep_to_loopback, model_account
from evals.demo import story
from evals.simulator.github.pull import Pull
from evals.world import World
from handlers import terminal
from pipeline.ports.store import AuditEntry
from pipeline.run import State

_FINDING_ID = re.compile(r"\bG-[0-9a-f]{8} ")
# By the audit log's event: a colour, and a sentence that may hold the entry's detail.
_TOLD = {
    "gated": ("cyan", "Frankie reviews the spec, and finds {}."),
    "implemented": ("cyan", "The builder reports: {}"),
    "refused": ("red", "The guard refuses a cheat: {}"),
    "verified": ("cyan", "Frankie runs {}."),
    "examwritten": ("cyan", "The examiner writes tests, without seeing the change."),
    "examined": ("cyan", "Frankie runs the examiner's tests: {}."),
    "pushed": ("green", "Frankie pushes, and sleeps until CI reports."),
    "diagnosed": ("red", "CI is red, so Frankie reads the log to find the cause."),
    "triaged": ("cyan", "Frankie reads the comment, and decides what it calls for."),
    "reviewed": ("cyan", "A second model reviews the change: {}."),
    "delayed": ("yellow", "Frankie waits: {}"),
}


async def show(live_model: bool) -> int:
    console = Console()
    changes = _real_model() if live_model else {}
    keep_to_loopback(scripted=not live_model)
    console.print("GitHub and CI are simulated, and waits are skipped.", end=" ")
    console.print("Frankie, git and the sandbox are real.")
    if live_model:
        console.print("The model is real, and costs money.")
    else:
        console.print("[bold]The model is scripted[/]: it shows no skill.")
    with tempfile.TemporaryDirectory() as folder:
        async with World(Path(folder)).running() as world:
            story.write_script(world.script)
            repo = world.github.create_repo("demo/textkit", story.files())
            await world.serve(**changes)
            with Live(console=console, transient=True) as live:
                screen = _Screen(world, live)
                pull = await story.play(
                    repo, lambda: screen.settle(3600 if live_model else 120), screen.tell
                )
    for comment in (comment for thread in pull.threads for comment in thread.comments):
        console.print(
            Panel(terminal.comment(comment.body), title=Text(comment.author), title_align="left")
        )
    console.print(_panel(pull))
    console.print("To open an issue or a pull request of your own, run `frankie simulator`.")
    return 0 if pull.labels == {State.READY.label} else 1


def _real_model() -> dict[str, Any]:
    settings = load_settings()
    refuse_keyless(settings)
    return model_account(settings) | {"model": settings.model}


class _Screen:
    pull: Pull

    def __init__(self, world: World, live: Live) -> None:
        self._world = world
        self._live = live
        self._told = 0  # Entries of the audit log.

    def tell(self, pull: Pull, text: str) -> None:
        self.pull = pull
        self._live.console.print(Text(f"\n{text}", "bold"))

    async def settle(self, seconds: float) -> None:
        settling = asyncio.create_task(self._world.settle(seconds=seconds))
        while not settling.done():
            await asyncio.wait([settling], timeout=0.1)
            entries = await self._world.audit_of(self.pull)
            for line in filter(None, map(_line, entries[self._told :])):
                self._live.console.print(line)
            self._told = len(entries)
            self._live.update(_panel(self.pull))
        settling.result()


def _line(entry: AuditEntry) -> Text | None:
    if entry.event == "end":
        return Text(f"  {entry.state.label} {entry.detail}".rstrip(), "bold magenta")
    if entry.event not in _TOLD:
        return None
    colour, words = _TOLD[entry.event]
    if entry.event == "examined" and re.search(r"[1-9]\d* failed", entry.detail):
        colour, words = "red", "The examiner catches a bug that the builder's tests miss: {}."
    detail = _FINDING_ID.sub("", entry.detail)
    return Text(f"  {words.format(detail)}", colour)


def _panel(pull: Pull) -> Panel:
    sticky = [terminal.comment(comment.body) for comment in pull.bot_comments[:1]]
    labels = Text(" ".join(f" {label} " for label in sorted(pull.labels)), "bold reverse")
    return Panel(
        Group(labels, "", *sticky),
        title=f"{pull.repo.name}#{pull.number}: {pull.text.title}",
        title_align="left",
    )
