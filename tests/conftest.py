import os
import signal

import hypothesis
import pytest

from evals import replies
from evals.world import World
from tests import kit
from tests.contracts.github_schemas import check_traffic

# No test may reach a real account, whatever the shell holds.
for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "AWS_", "FRANKIE_"))]:
    del os.environ[name]
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
# Stories press Ctrl-C, which the children of a test run in the background would ignore.
signal.signal(signal.SIGINT, signal.default_int_handler)

# No test may depend on the machine's speed, or on chance.
hypothesis.settings.register_profile(
    "steady",
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("steady")


@pytest.fixture
def chosen_store(request, monkeypatch):
    """SQLite, except for a story that is marked with `kit.on_both_stores`."""
    if getattr(request, "param", "sqlite") == "dynamodb":
        from app.store.dynamodb import DynamoStore

        stack = request.getfixturevalue("aws").storage()
        monkeypatch.setattr("app.wiring.SqliteStore", lambda file: DynamoStore(stack))


@pytest.fixture
async def simulator(tmp_path, chosen_store):
    """A world where Frankie is not started yet. Its model passes the spec and approves."""
    async with World(tmp_path / "world").running() as world:
        world.script.usual = replies.USUAL | {replies.GATE: replies.accept(kit.CRITERION)}
        yield world
    assert world.model.refusals == []
    assert world.script.unplayed == []
    check_traffic(world.github)


@pytest.fixture
async def world(simulator, caplog):
    await simulator.serve()
    await simulator.settle()
    yield simulator
    assert [record.getMessage() for record in caplog.get_records("call") if record.exc_info] == []


@pytest.fixture
async def repo(world):
    return world.github.create_repo("acme/calc", kit.FILES)


@pytest.fixture
async def pr(repo):
    return repo.open_pr(kit.SPEC, "Add double")


@pytest.fixture
async def ready_pr(world, pr):
    await kit.build(world, pr)
    assert pr.labels == {kit.READY}
    return pr


@pytest.fixture(scope="session")
def aws(tmp_path_factory):
    from tests.aws.emulator import emulating

    with emulating(tmp_path_factory.mktemp("aws")) as emulator:
        yield emulator
