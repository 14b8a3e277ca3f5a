"""The same scripted commands through Frankie and through mini-swe-agent, which has no sandbox."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from evals import replies
from evals.bench.rig import (
    PEERS,
    Measurement,
    Rig,
    cpu_of,
    family,
    has_ended,
    peak_megabytes,
    rigged,
)
from evals.bench.workload import LARGE, SPEC, repository
from evals.simulator.model.rules import Json
from evals.simulator.model.script import call, results
from evals.simulator.model.server import KEY, Turn
from evals.world import until
from pipeline.engine.config import Models
from pipeline.run import TRIGGER

# The first changes a file, so that there is a workspace to save after each of the others.
COMMANDS = [
    "echo '- Add nothing.' >> CHANGES.md; seq 1 200000",
    *(f"seq {n} {n + 499}" for n in range(1, 50)),
]
EDITS = [
    COMMANDS[0],
    *(f"echo '- Add nothing.' >> CHANGES.md; {command}" for command in COMMANDS[1:]),
]
ROUNDS = 3

_OFFLINE = {
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",
    "MSWEA_SILENT_STARTUP": "1",
    "MSWEA_COST_TRACKING": "ignore_errors",
}


@dataclass
class _Figures:
    milliseconds: float = 0
    cpu_milliseconds: float = 0
    megabytes: float = 0
    sandbox_megabytes: float = 0

    def __str__(self) -> str:
        return f"{self.milliseconds:.1f} ms ({self.cpu_milliseconds:.1f} of its own CPU)"


async def turns() -> AsyncIterator[Measurement]:
    half = "half of mini-swe-agent's"
    for kind, commands in (
        ("when each command changes a file", EDITS),
        ("between model requests", COMMANDS),
    ):
        mini, small, large = await _side_by_side(commands)
        for name, ours in (("7 files", small), (f"{LARGE:,} files", large)):
            figure = f"{ours} against {mini}: {ours.milliseconds / mini.milliseconds:.2f}x"
            yield Measurement(
                f"time {kind}, {name}", figure, half, ours.milliseconds <= mini.milliseconds / 2
            )
    for name, size in (
        ("a worker", small.megabytes),
        ("it and its sandbox", small.megabytes + small.sandbox_megabytes),
    ):
        figure = f"{size:.0f} MB against {mini.megabytes:.0f} MB: {size / mini.megabytes:.2f}x"
        yield Measurement(f"peak memory of {name}", figure, half, size <= mini.megabytes / 2)


async def _side_by_side(commands: list[str]) -> list[_Figures]:
    """They take turns, and each is judged by its middle round."""
    rounds = [
        (await _mini(commands), await _frankie(commands, 0), await _frankie(commands, LARGE))
        for _ in range(ROUNDS)
    ]
    return [
        sorted(side, key=lambda f: f.milliseconds)[ROUNDS // 2]
        for side in zip(*rounds, strict=True)
    ]


def _play(
    rig: Rig,
    commands: list[str],
    tool: str,
    run: Callable[[str], Turn],
    end: Turn,
    pid: Callable[[], int],
) -> _Figures:
    """The figures are filled in when the last request comes."""
    figures = _Figures()
    used = []

    def second(request: Json) -> Turn:
        used.append(cpu_of(pid()))
        return run(commands[1])

    def last(request: Json) -> Turn:
        assert commands[-1].split()[-1] in results(request), "The commands did not run."
        count = len(commands) - 1
        gaps = zip(rig.model.departures[-count:], rig.model.arrivals[-count:], strict=True)
        figures.milliseconds = 1000 * median(came - left for left, came in gaps)
        figures.cpu_milliseconds = 1000 * (cpu_of(pid()) - used[0]) / count
        figures.megabytes, *inside = map(peak_megabytes, family(pid()))
        figures.sandbox_megabytes = sum(inside)
        return end

    rig.script.will(tool, run(commands[0]), second, *map(run, commands[2:]), last)
    return figures


async def _frankie(commands: list[str], count: int) -> _Figures:
    async with rigged() as rig:
        repo = repository(rig, count)
        repo.ci.automatic = False
        async with rig.served() as server:
            figures = _play(
                rig,
                commands,
                replies.BUILDER,
                replies.run,
                replies.hand_off("That is all."),
                lambda: server.pid,
            )
            pull = repo.open_pr(SPEC)
            pull.label(TRIGGER)
            await until(lambda: has_ended(pull), 180)
        assert not rig.script.unplayed
    return figures


async def _mini(commands: list[str]) -> _Figures:
    def bash(command: str) -> Turn:
        return call("bash", command=command)

    async with rigged() as rig:
        figures = _play(
            rig,
            commands,
            "bash",
            bash,
            bash("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"),
            lambda: process.pid,
        )
        home = str(rig.home)
        env = _OFFLINE | {"PATH": os.environ["PATH"], "HOME": home, "MSWEA_GLOBAL_CONFIG_DIR": home}
        program = (PEERS / "mini/bin/python", Path(__file__).with_name("peers") / "mini.py")
        arguments = (rig.model.url, KEY, Models.worker, SPEC)
        process = await asyncio.create_subprocess_exec(
            *program, *arguments, env=env, cwd=home, stdout=sys.stderr
        )
        try:
            assert await process.wait() == 0 and not rig.script.unplayed
        finally:
            if process.returncode is None:
                process.kill()
    return figures
