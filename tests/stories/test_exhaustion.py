"""One repository's tests try for twice what the machine will give them."""

import os
import signal
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from app.sandbox.executor.processes import descendants
from evals.replies import BUILDER, finish
from evals.world import until
from pipeline.run import TRIGGER
from tests.kit import ADD_DOUBLE, FILES, NEEDS_HUMAN, READY, SPEC, server_process, sticky

NOBODY = 65534
DISK_MB = 160
LIMITS = {
    "FRANKIE_SANDBOX_PROCESSES": "20",
    "FRANKIE_SANDBOX_MEMORY_MB": "100",
    "FRANKIE_SANDBOX_OUTPUT_MB": "1",
    "FRANKIE_LIMITS__CI_START_SECONDS": "0",
}
HOGS = {
    "disk": (f"head -c {2 * DISK_MB}M /dev/zero > junk", "the machine's disk is full"),
    "processes": ("for n in $(seq 40); do sleep 100 & done; wait", "the limit of 20 processes"),
    "memory": (
        "python -c 'import time; held = b\"x\" * (200 << 20); time.sleep(100)'",
        "the memory limit of 100 MB",
    ),
    "output": ("yes | head -c 2M", "the output limit of 1 MB"),
}


def machine(home, user, key):
    """A command that runs another as `user`, with a small disk at `home` that only it sees."""
    view = ["bwrap", "--dev-bind", "/", "/", "--die-with-parent"]
    disk = ["--perms", "0777", "--size", str(DISK_MB << 20), "--tmpfs", home]
    if user == os.getuid():
        return [*view, *disk]
    # This Python, the checkout and the key may lie in folders that are closed to others.
    needed = [Path(sys.base_prefix), Path(sys.prefix), Path(__file__).parents[2], key]
    closed = sorted(
        {folder for path in needed for folder in path.parents if not folder.stat().st_mode & 1}
    )
    view += [word for folder in closed for word in ("--tmpfs", folder)]
    view += [word for path in needed for word in ("--dir", path.parent, "--ro-bind", path, path)]
    return [*view, *disk, "setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]


@asynccontextmanager
async def serving_as(user, world, home):
    home.mkdir()
    key = world.home / "app.pem"
    os.chown(key, user, -1)  # Only its owner can read it.
    under = [str(word) for word in machine(home, user, key)]
    async with server_process(
        world, under, FRANKIE_HOME=str(home), HOME=str(home), **LIMITS
    ) as wrapper:
        server = next(descendants(wrapper.pid))
        try:
            assert Path(f"/proc/{server}").stat().st_uid == user
            yield
        finally:
            os.kill(server, signal.SIGTERM)  # The wrapper may not signal another user's process.
            await wrapper.wait()


@pytest.mark.parametrize("user", [os.getuid(), NOBODY], ids=["this user", "nobody"])
@pytest.mark.parametrize("hog", HOGS)
async def test_the_run_ends_with_the_cause_and_another_goes_on(simulator, tmp_path, hog, user):
    if os.getuid() not in (0, user):
        pytest.skip("This user is unprivileged already, and it takes root to become another.")
    world, (script, cause) = simulator, HOGS[hog]
    files = {
        "calc.py": FILES["calc.py"],
        "hog.sh": script,
        ".frankie/config.yml": "test: sh hog.sh",
    }
    greedy = world.github.create_repo("acme/greedy", files).open_pr(SPEC, "Greedy")
    modest = world.github.create_repo("acme/modest", FILES).open_pr(SPEC, "Modest")
    world.script.usual[BUILDER] = lambda request: (
        finish()(request) if len(request["messages"]) > 1 else ADD_DOUBLE
    )

    async with serving_as(user, world, tmp_path / "small"):
        greedy.label(TRIGGER)
        modest.label(TRIGGER)
        await until(
            lambda: all(pr.labels in ({READY}, {NEEDS_HUMAN}) for pr in (greedy, modest)),
            seconds=200,
        )

    assert (greedy.labels, modest.labels) == ({NEEDS_HUMAN}, {READY}), sticky(modest)
    assert cause in sticky(greedy), sticky(greedy)
