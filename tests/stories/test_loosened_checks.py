"""A check that sees less than it did is on the receipt."""

from evals.replies import BUILDER, finish, write
from pipeline.run import TRIGGER
from tests.kit import ADD_DOUBLE, READY, sticky


async def test_a_stub_that_hides_a_new_module_is_named(world, pr):
    module = write("half.py", "def half(n):\n    return n / 2\n")
    stub = write("half.pyi", "def half(n: int) -> float: ...\n")
    world.script.will(BUILDER, ADD_DOUBLE + module + stub, finish())
    pr.label(TRIGGER)
    await world.settle()

    assert pr.labels == {READY}
    assert "The type checker reads the new stub half.pyi in place of half.py." in sticky(pr)
