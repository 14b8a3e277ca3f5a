"""One repository's tests try to use up the machine."""

import pytest

from evals.replies import BUILDER, finish
from evals.world import until
from pipeline.run import TRIGGER
from tests.kit import ADD_DOUBLE, FILES, NEEDS_HUMAN, READY, SPEC, server_process, sticky

HOGS = {
    "disk": (
        "with open('junk', 'wb') as file:\n    for _ in range(400):\n        file.write(bytes(1 << 20))",
        "the machine's disk is full",
    ),
    "memory": ("import signal\nheld = b'x' * (300 << 20)\nsignal.pause()", "the memory limit of 150 MB"),
}


@pytest.mark.parametrize("hog", HOGS)
async def test_the_run_ends_with_the_cause_and_another_goes_on(simulator, tmp_path, hog):
    world, (code, cause) = simulator, HOGS[hog]
    files = {"calc.py": FILES["calc.py"], "hog.py": code, ".frankie/config.yml": "test: python hog.py"}
    greedy = world.github.create_repo("acme/greedy", files).open_pr(SPEC, "Greedy")
    modest = world.github.create_repo("acme/modest", FILES).open_pr(SPEC, "Modest")
    world.script.usual[BUILDER] = lambda request: finish()(request) if len(request["messages"]) > 1 else ADD_DOUBLE
    (small := tmp_path / "small").mkdir()
    on_a_small_disk = ["bwrap", "--dev-bind", "/", "/", "--die-with-parent", "--size", str(200 << 20), "--tmpfs", small]
    limits = {"FRANKIE_SANDBOX_MEMORY_MB": "150", "FRANKIE_LIMITS__CI_START_SECONDS": "0"}

    async with server_process(world, on_a_small_disk, FRANKIE_HOME=str(small), **limits):
        greedy.label(TRIGGER)
        modest.label(TRIGGER)
        await until(lambda: all(pr.labels in ({READY}, {NEEDS_HUMAN}) for pr in (greedy, modest)), seconds=200)

    assert (greedy.labels, modest.labels) == ({NEEDS_HUMAN}, {READY})
    assert cause in sticky(greedy)
