"""The sandbox and the store of this machine."""

import re
import shutil
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from app.git.plumbing import git
from app.sandbox.bubblewrap import Bubblewrap
from app.settings import Settings
from app.store.sqlite import SqliteStore
from handlers.doctor.diagnostics import Diagnostic, Diagnostics
from handlers.doctor.sandbox import examine_repo, examine_sandbox, stored_plan


class OneMachine:
    fix = "Check that FRANKIE_HOME can be written, and that git is installed."

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    async def store(self) -> Diagnostics:
        settings = self.settings
        with closing(SqliteStore(settings.store_file)) as store:
            yield Diagnostic(
                "store", "ok", f"{settings.store_file}; runs: {len(await store.rows())}"
            )
        free = shutil.disk_usage(settings.home).free >> 20
        if free < settings.sandbox_disk_mb:
            fix = "Free some space, or lower FRANKIE_SANDBOX_DISK_MB."
            yield Diagnostic(
                "store", "warning", f"{free:,} MB are free, and one sandbox may write more.", fix
            )

    async def sandbox(self) -> Diagnostics:
        said = git(Path("/"), "--version").decode().strip()
        version = tuple(int(part) for part in re.findall(r"\d+", said)[:2])
        if version < (2, 38):  # For `merge-tree --write-tree`.
            yield Diagnostic("git", "failed", f"This is {said}.", "Install git 2.38 or later.")
        with self._sandboxes() as sandboxes, socket.create_server(("127.0.0.1", 0)) as bait:
            async for finding in examine_sandbox(
                sandboxes, [bait.getsockname()], "Reinstall bubblewrap."
            ):
                yield finding

    async def repo(self, folder: Path) -> Diagnostics:
        stored = None
        if self.settings.store_file.exists():
            with closing(SqliteStore(self.settings.store_file)) as store:
                stored = await stored_plan(store, folder)
        with self._sandboxes() as sandboxes:
            async for finding in examine_repo(sandboxes, folder, self.settings.library, stored):
                yield finding

    @contextmanager
    def _sandboxes(self) -> Iterator[Bubblewrap]:
        with closing(Bubblewrap(self.settings)) as sandboxes:
            sandboxes.self_test()
            yield sandboxes
