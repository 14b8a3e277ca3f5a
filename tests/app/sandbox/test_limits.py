"""A repository's tests that try for twice a limit end with its name, whoever runs Frankie."""

import os
import shutil
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from app.sandbox import bubblewrap, mounts
from pipeline.profile.model import RepoStep
from tests.app.sandbox.bench import sandbox, workbench

LIMITS = {
    "sandbox_processes": 20,
    "sandbox_memory_mb": 60,
    "sandbox_disk_mb": 10,
    "sandbox_output_mb": 1,
}
WAIT = "; sleep 100"
GREEDY = {
    "for n in $(seq 40); do sleep 100 & done; wait": "Stopped at the limit of 20 processes.",
    "python3 -c 'import time; held = b\"x\" * (120 << 20); time.sleep(100)'": (
        "Stopped at the memory limit of 60 MB."
    ),
    "python3 -c 'import mmap, time; m = mmap.mmap(-1, 120 << 20); "
    '[m.write(b"x" * 1024) for _ in range(120 << 10)]; '
    "time.sleep(100)'": ("Stopped at the memory limit of 60 MB."),
    "head -c 2M /dev/zero": "Stopped at the output limit of 1 MB.",
    "head -c 20M /dev/urandom > big" + WAIT: "Stopped at the disk limit of 10 MB.",
    "rm big; head -c 60M /dev/urandom > /dev/shm/big" + WAIT: "Stopped at the disk limit of 10 MB.",
}
NOBODY = 65534


def drop_root(sandboxes, folder, monkeypatch):
    """Start bubblewrap as nobody, who may be unable to read this Python or this checkout."""
    executor = str(
        shutil.copytree(Path(mounts.__file__).with_name("executor"), folder / "executor")
    )
    system = []
    for name in ("/usr", "/bin", "/lib", "/lib64"):
        system += ["--ro-bind-try", name, name]
    sandboxes.mounts = mounts.Mounts(
        [*system, "--ro-bind", executor, mounts.EXECUTOR], "/usr/bin:/bin"
    )
    usual = sandboxes.command

    def command(binds, *program):
        subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", folder / "home"], check=True)
        folder.chmod(0o755)
        drop = [shutil.which("setpriv"), f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        return [*drop, *usual(binds, *program)]

    monkeypatch.setattr(sandboxes, "command", command)
    monkeypatch.setattr(bubblewrap, "PYTHON", "/usr/bin/python3")


@pytest.mark.parametrize("user", ["this user", "nobody"])
async def test_each_limit_stops_the_command_names_itself_and_leaves_the_sandbox_usable(
    user, monkeypatch
):
    if user == "nobody" and (os.getuid() or not Path("/usr/bin/python3").exists()):
        pytest.skip("It takes root to become nobody, and the system's Python.")
    with tempfile.TemporaryDirectory() as name:
        async with (
            workbench(Path(name), settings=LIMITS) as (bench, head),
            sandbox(bench, head) as box,
        ):
            if user == "nobody":
                drop_root(bench.sandboxes, Path(name), monkeypatch)
            for command, cause in GREEDY.items():
                ran = await box.call("check", command=command, cwd=".", seconds=100, env={})
                assert (bool(ran["exit"]), ran["stopped"]) == (True, cause), command

            slow_removal = "sleep 1.5; rm /tmp/big; grep -l '^sleep' /proc/*/cmdline"
            after = await box.call("shell", command=slow_removal, seconds=100)
            assert after["output"] == "[exit status 1]"


async def test_a_check_past_its_own_time_limit_fails_with_the_cause_and_the_next_one_runs(tmp_path):
    slow = replace(RepoStep("echo started; sleep 100"), seconds=1)
    async with workbench(tmp_path, lint=[slow, "true"]) as (bench, head):
        stopped, following = await bench.try_out(head)

    assert (stopped.status, following.status) == ("failed", "passed")
    assert stopped.detail.startswith("Stopped at the time limit of 1 s.")


async def test_forked_workers_are_not_charged_for_the_memory_that_they_share(tmp_path):
    forks = "import os, time; held = b'x' * (25 << 20); os.fork(); os.fork(); time.sleep(0.5)"
    async with workbench(tmp_path, settings=LIMITS, lint=[f'python3 -c "{forks}"']) as (
        bench,
        head,
    ):
        assert [check.status for check in await bench.try_out(head)] == ["passed"]
