"""What the benchmark's parts share: the simulator, a server to watch, and ways to measure."""

import tempfile
import time
from asyncio.subprocess import Process
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from aiohttp import web

from evals import replies
from evals.bench.workload import CRITERIA
from evals.processes import server_process
from evals.simulator.github.pull import Pull
from evals.simulator.model.server import ModelServer
from evals.world import World, until
from pipeline.run import State

LATENCY = 0.05
PEERS = Path(__file__).parents[2] / ".cache/peers"


@dataclass(frozen=True)
class Measurement:
    measure: str
    figure: str
    target: str = ""
    holds: bool = True


BenchPart = Callable[[], AsyncIterator[Measurement]]


class TimedModel(ModelServer):
    """Notes when each request came and was answered, so that the simulator's time is left out."""

    def __init__(self, world: World) -> None:
        super().__init__(world.clock, world.script)
        self.arrivals: list[float] = []
        self.departures: list[float] = []

    async def _messages(self, http: web.Request) -> web.Response:
        await http.read()
        self.arrivals.append(time.perf_counter())
        response = await super()._messages(http)
        self.departures.append(time.perf_counter())
        return response


class Rig(World):
    model: TimedModel

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.model = TimedModel(self)
        self.github.latency = LATENCY
        self.script.usual.update(replies.USUAL)
        self.script.usual[replies.GATE] = replies.accept(*CRITERIA)

    @asynccontextmanager
    async def served(self) -> AsyncIterator[Process]:
        """Once the server has started and swept, and is doing nothing."""
        async with server_process(self, FRANKIE_LOG_LEVEL="warning") as process:
            await self.rest(process)
            yield process

    async def rest(self, process: Process) -> None:
        while True:
            calls = len(self.github.calls)
            cpu = cpu_of(process.pid)
            await self.clock.sleep_until(self.clock.now() + 0.4)
            if (
                calls == len(self.github.calls)
                and cpu_of(process.pid) - cpu < 0.005
                and not self.github.tasks
            ):
                return

    async def until_asked(self) -> float:
        """The seconds from now to the next request to the model."""
        began = time.perf_counter()
        count = len(self.model.arrivals)
        await until(lambda: len(self.model.arrivals) > count)
        return self.model.arrivals[count] - began


@asynccontextmanager
async def rigged() -> AsyncIterator[Rig]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        rig = Rig(Path(folder))
        async with rig.running():
            yield rig
            assert not rig.model.refusals, rig.model.refusals[0]


async def seconds_until(condition: Callable[[], object], limit: float = 60) -> float:
    began = time.perf_counter()
    await until(condition, limit)
    return time.perf_counter() - began


def has_ended(pull: Pull) -> bool:
    return len(pull.labels) == 1 and pull.labels <= {
        s.label for s in State if s is not State.BUILDING
    }


async def until_ready(pull: Pull, limit: float = 180) -> float:
    seconds = await seconds_until(lambda: has_ended(pull), limit)
    assert pull.labels == {State.READY.label}, pull.bot_comments[0].body
    return seconds


def within(measure: str, seconds: Sequence[float], target: float) -> Measurement:
    figure = f"{median(seconds):.2f} s (slowest of {len(seconds)}: {max(seconds):.2f})"
    return Measurement(measure, figure, f"{target:g} s", median(seconds) <= target)


def cpu_of(pid: int) -> float:
    """The seconds used by the process's living threads."""
    return (
        sum(int(proc(thread, "schedstat").partition(" ")[0] or 0) for thread in _threads(pid)) / 1e9
    )


def peak_megabytes(pid: int) -> float:
    return int(proc(pid, "status").partition("VmHWM:")[2].partition("kB")[0] or 0) / 1024


def family(pid: int) -> Iterator[int]:
    yield pid
    for thread in _threads(pid):
        for child in proc(pid, f"task/{thread}/children").split():
            yield from family(int(child))


def proc(pid: int, file: str) -> str:
    """Empty once the process is gone."""
    with suppress(OSError):
        return Path(f"/proc/{pid}/{file}").read_text()
    return ""


def _threads(pid: int) -> list[int]:
    with suppress(OSError):
        return [int(thread.name) for thread in Path(f"/proc/{pid}/task").iterdir()]
    return []
