"""Real git and the real sandbox, with a hook around each git process and each sandbox request."""

import asyncio
import os
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from unittest.mock import patch

from app.git.clone import Clone
from app.git.plumbing import GitProcess
from app.sandbox.bubblewrap import Bubblewrap, _Sandbox
from app.settings import Settings
from evals.simulator.github.bare import Bare
from tests.faults.virtual_time import in_no_time


class RealDisks:
    """For one machine at a time.

    Its successor gets the same disk, as after a restart, or an empty one, as on AWS.
    """

    def __init__(self, folder, keeps_disk):
        self.folder = folder
        self.keeps_disk = keeps_disk
        self.machine = None
        self._lives = 0
        self._closing = ExitStack()
        self._patch(GitProcess, "run", self._hooked_git)
        self._patch(_Sandbox, "_ask", self._hooked_request)
        self._patch(_Sandbox, "call", in_no_time)
        self._patch(_Sandbox, "keep_environment", in_no_time)
        self._patch(_Sandbox, "aclose", _to_its_end)

    def origin(self):
        return Bare(self.folder / "origin.git")

    def equip(self, machine):
        self.machine = machine
        self._lives += 1
        home = self.folder / ("home" if self.keeps_disk else f"home-{self._lives}")
        sandboxes = Bubblewrap(Settings.model_construct(home=home))
        self._closing.callback(sandboxes.close)
        return _LocalClone(home / "clone.git", machine.rig.repo), sandboxes

    def close(self):
        self._closing.close()

    def _patch(self, owner, name, wrap):
        self._closing.enter_context(patch.object(owner, name, wrap(getattr(owner, name))))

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

    def _hooked_request(self, ask):
        def hooked(sandbox, request):
            call = partial(ask, sandbox, request)
            return self.machine.through("sandbox", request["operation"], call)

        return hooked


class _LocalClone(Clone):
    """The simulated GitHub has no port here, so git reaches its repository by path."""

    def __init__(self, folder, repo):
        super().__init__(folder)
        self.path = os.fspath(repo.bare.folder)

    def fetch(self, remote, *more):
        return super().fetch(replace(remote, url=self.path), *more)

    def push(self, remote, *more):
        return super().push(replace(remote, url=self.path), *more)


def _to_its_end(close):
    """A crash does not cut the closing short, as a sandbox dies with a real process."""
    return lambda sandbox: asyncio.shield(in_no_time(close)(sandbox))


def _at_once(coroutine):
    """Git is run from blocking code, and a hook that does not stall needs no event loop."""
    with suppress(StopIteration):
        coroutine.send(None)
        raise AssertionError("The hook waits.")
