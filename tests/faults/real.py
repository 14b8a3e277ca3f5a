"""Real git and the real sandbox for the rig, with a hook around each git process and each request to a sandbox."""

import asyncio
import os
from contextlib import ExitStack, suppress
from dataclasses import replace
from unittest.mock import patch

from app.git.clone import Clone
from app.git.plumbing import GitProcess
from app.sandbox.bubblewrap import Bubblewrap, _Sandbox
from app.settings import Settings
from evals.simulator.github.bare import Bare
from tests.faults.virtual_time import in_no_time


class RealDisks:
    """For one machine at a time. Its successor gets the same disk, as after a restart, or an empty one, as on AWS."""

    def __init__(self, folder, keeps_disk):
        self.folder, self.keeps_disk, self.lives, self.closing = folder, keeps_disk, 0, ExitStack()
        self.closing.enter_context(
            patch.object(GitProcess, "run", self._hooked_git(GitProcess.run))
        )
        self.closing.enter_context(patch.object(_Sandbox, "_ask", self._hooked(_Sandbox._ask)))
        for name in ("call", "keep_environment"):
            self.closing.enter_context(
                patch.object(_Sandbox, name, in_no_time(getattr(_Sandbox, name)))
            )
        close = in_no_time(
            _Sandbox.aclose
        )  # To its end, as a sandbox dies with a real process that crashes.
        self.closing.enter_context(
            patch.object(_Sandbox, "aclose", lambda box: asyncio.shield(close(box)))
        )

    def origin(self):
        return Bare(self.folder / "origin.git")

    def equip(self, machine):
        self.machine, self.lives = machine, self.lives + 1
        home = self.folder / f"home-{self.keeps_disk or self.lives}"
        sandboxes = Bubblewrap(Settings.model_construct(home=home))
        self.closing.callback(sandboxes.close)
        return _LocalClone(home / "clone.git", machine.rig.repo), sandboxes

    def close(self):
        self.closing.close()

    def _hooked_git(self, run):
        def hooked(process):
            name = process.arguments[0]
            _at_once(self.machine.hook("git process", name, done=False))
            output = run(process)
            if name == "push":
                self.machine.rig.repo.notice_pushes(self.machine.rig.hub.bot)
            _at_once(self.machine.hook("git process", name, done=True))
            return output

        return hooked

    def _hooked(self, ask):
        return lambda box, request: self.machine.through(
            "sandbox", request["operation"], lambda: ask(box, request)
        )


class _LocalClone(Clone):
    """The simulated GitHub has no port here, so git reaches its repository by path."""

    def __init__(self, folder, repo):
        super().__init__(folder)
        self.path = os.fspath(repo.bare.folder)

    def fetch(self, remote, *more):
        return super().fetch(replace(remote, url=self.path), *more)

    def push(self, remote, *more):
        return super().push(replace(remote, url=self.path), *more)


def _at_once(coroutine):
    """Git is run from blocking code, and a hook that does not stall needs no event loop."""
    with suppress(StopIteration):
        coroutine.send(None)
        raise AssertionError("The hook waits.")
