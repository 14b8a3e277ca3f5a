"""A whole run at the usual size, and with ten times the spec, comments, change and repository."""

from collections.abc import AsyncIterator
from typing import NamedTuple

from evals import replies
from evals.bench.rig import Measurement, cpu_of, peak_megabytes, rigged, until_ready
from evals.bench.workload import CHANGE, SPEC, module, repository
from pipeline.run import TRIGGER

FILES = 500
SPEC_LINES = 50
COMMENTS = 20
NEW_FILES = 10


class _Cost(NamedTuple):
    seconds: float
    cpu: float
    megabytes: float  # Beyond those of the idle server.

    def __str__(self) -> str:
        cpu = f"{self.cpu:.2f} s of the server's CPU"
        return f"{self.seconds:.1f} s, {cpu}, {self.megabytes:.0f} MB above idle"


async def growth() -> AsyncIterator[Measurement]:
    usual = await _run(1)
    large = await _run(10)
    sizes = (
        f"{FILES} files, a spec of {SPEC_LINES} lines, {COMMENTS} comments, {NEW_FILES} new files"
    )
    yield Measurement(f"a run, label to ready: {sizes}", str(usual))
    ratios = [more / less for less, more in zip(usual, large, strict=True)]
    figure = f"{large}: {', '.join(f'{ratio:.1f}x' for ratio in ratios)}"
    yield Measurement("a run at ten times each of those", figure, "10x at most", max(ratios) <= 10)


async def _run(scale: int) -> _Cost:
    async with rigged() as rig:
        lines = (
            f"- Case {n}: a title with {n} words keeps each of them, in order.\n"
            for n in range(SPEC_LINES * scale)
        )
        pull = repository(rig, FILES * scale).open_pr(SPEC + "".join(lines))
        for number in range(COMMENTS * scale):
            pull.comment(
                f"Point {number}: the old links must go on working, so keep `words` as it is. " * 4
            )
        new = (
            replies.write(f"lib/new/module_{n}.py", module(-n, 10))
            for n in range(1, NEW_FILES * scale + 1)
        )
        rig.script.will(
            replies.BUILDER, sum(new, CHANGE), replies.run("python -m unittest"), replies.finish()
        )
        async with rig.served() as server:
            cpu = cpu_of(server.pid)
            megabytes = peak_megabytes(server.pid)
            pull.label(TRIGGER)
            seconds = await until_ready(pull)
            return _Cost(seconds, cpu_of(server.pid) - cpu, peak_megabytes(server.pid) - megabytes)
