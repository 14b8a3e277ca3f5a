import math
from contextlib import aclosing, closing
from dataclasses import replace
from functools import partial

import git
import pytest
from pydantic import SecretStr

from app.claude import Claude
from app.git.working_copy import WorkingCopy
from app.sandbox.bubblewrap import Bubblewrap
from app.settings import Settings
from app.store.sqlite import SqliteStore
from evals.simulator.clock import SkippingClock
from evals.simulator.model.script import results
from evals.simulator.model.server import KEY, ModelServer
from guardrails.budgets import Limits
from pipeline.engine.agent import work
from pipeline.engine.catalog import DEFAULTS
from pipeline.engine.config import Models, Timeouts
from pipeline.engine.job import Engine, Job
from pipeline.engine.journal import Journal
from pipeline.engine.library import Library
from pipeline.engine.meter import Meter
from pipeline.ports.clock import Deadline
from pipeline.ports.sandbox import Source
from pipeline.ports.store import Address, RunKey, Signal


class Rig:
    """The engine with a real store, sandbox and SDK. The model says its lines in order."""

    def __init__(self, folder):
        self.folder, self.clock = folder, SkippingClock()
        self.model = ModelServer(self.clock, self._next_line)
        self.lines = []
        self.limits = Limits()
        self.files = {}  # The default branch's.

    async def _next_line(self, request):
        if not self.lines:
            raise LookupError(f"The model has no line left. It was told: {results(request)}")
        line = self.lines.pop(0)
        turn = line(request) if callable(line) else line
        return await turn if hasattr(turn, "__await__") else turn

    def library(self):
        return Library(
            {path: text.encode() for path, text in self.files.items()}, self.folder / "library"
        )

    def recipe(self, text, name="mine"):
        self.files[f".frankie/recipes/{name}.yaml"] = text

    async def run(self, *lines, recipe="coding", until=math.inf, watcher=None, **changes):
        self.lines += lines
        deadline = Deadline(self.clock, until)
        engine = Engine(
            self.store, self.lease, self.meter, deadline, self.library(), Models(), Timeouts()
        )
        job = Job("p", recipe, "Add double.", self.open_sandbox, defaults=DEFAULTS)
        return await work(
            replace(engine, watcher=watcher or engine.watcher, limits=self.limits),
            replace(job, **changes),
        )

    async def process(self, id="p"):
        return (await Journal.open(self.store, self.lease, id)).process

    async def processes(self):
        return await self.store.processes(self.lease.key)

    @property
    def requests(self):
        return [exchange.request for exchange in self.model.exchanges]

    def told(self, number=-1):
        return results(self.requests[number])

    def system(self, number=-1):
        return self.requests[number]["system"][0]["text"]

    def tools(self, number=-1):
        return {tool["name"] for tool in self.requests[number]["tools"]}


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    """Lazy, as most workers never open their sandbox."""
    root = tmp_path_factory.mktemp("source")
    git.Repo.init(root)
    (root / "calc.py").write_text("def add(a, b):\n    return a + b\n")
    copy, made = WorkingCopy(tmp_path_factory.mktemp("clone"), root, root / "home"), []

    async def bundle(file):
        if not made:
            made.append(await copy.snapshot())
        await copy.bundle(made[0], file)

    return Source("calc", bundle)


@pytest.fixture(scope="session")
def sandboxes(tmp_path_factory):
    with closing(
        Bubblewrap(Settings.model_construct(home=tmp_path_factory.mktemp("home")))
    ) as sandboxes:
        yield sandboxes


@pytest.fixture
async def rig(tmp_path, source, sandboxes):
    rig = Rig(tmp_path)
    async with rig.model.running():
        settings = Settings.model_construct(
            anthropic_api_key=SecretStr(KEY), anthropic_base_url=rig.model.url
        )
        async with aclosing(Claude(settings, 120)) as claude:
            with closing(SqliteStore(tmp_path / "store.db")) as rig.store:
                await rig.store.signal(
                    Signal(Address(key := RunKey(1, 1), 0, "acme/calc"), creates=True), 0
                )
                rig.lease = (await rig.store.claim(key, 1, 0)).lease
                rig.meter = Meter(claude, rig.store, rig.lease, rig.clock, 0)
                rig.open_sandbox = partial(sandboxes.open, source, None)
                yield rig
    assert [refusal for refusal in rig.model.refusals if "too long" not in refusal] == []
    assert rig.lines == []
