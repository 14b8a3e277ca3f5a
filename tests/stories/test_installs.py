"""An install is made again only when the files that it rests on change."""

import pytest

from evals.replies import BUILDER, finish, write
from pipeline.run import TRIGGER
from tests.kit import ADD_DOUBLE, FILES, READY, SPEC, build

SETTINGS = """setup:
  - cp versions.txt "$VIRTUAL_ENV/"
  - mkdir built && cp calc.py built/calc_copy.py
test: python -m unittest
"""
USES_THE_BUILD = """import unittest

from built import calc_copy


class BuiltTest(unittest.TestCase):
    def test_double(self):
        self.assertEqual(calc_copy.double(4), 8)
"""


@pytest.fixture
def installs(world, monkeypatch):
    """The tree of each set-up."""
    sandboxes = world.server.services.sandboxes
    set_up = sandboxes.set_up
    trees = []

    async def counting(plan):
        trees.append(plan.source.tree)
        return await set_up(plan)

    monkeypatch.setattr(sandboxes, "set_up", counting)
    return trees


@pytest.fixture
def repo(world):
    files = FILES | {"versions.txt": "1\n", ".frankie/config.yml": SETTINGS}
    repo = world.github.create_repo("acme/calc", files)
    repo.ci.jobs = {"test": "true"}
    return repo


async def test_main_moving_costs_no_install_and_the_project_is_built_for_each_tree(
    world, repo, installs
):
    first_base = repo.bare.tip("main")
    await build(world, repo.open_pr(SPEC))
    repo.push("main", {"calc.py": FILES["calc.py"] + "\n\nPI = 3\n", "other.py": ""})

    pr = repo.open_pr(SPEC, files={"notes.py": ""})
    test_of_build = write("tests/test_built.py", USES_THE_BUILD)
    world.script.will(BUILDER, ADD_DOUBLE + test_of_build, finish("Add double"))
    pr.label(TRIGGER)
    await world.settle()

    assert pr.labels == {READY}
    assert installs == [first_base]


async def test_what_was_installed_from_one_pull_requests_code_reaches_no_other(
    world, repo, installs
):
    own = repo.open_pr(SPEC, files={"versions.txt": "2\n"})
    await build(world, own)
    assert len(installs) == 2  # The base's, and its own.

    moved = repo.push("main", {"versions.txt": "2\n", "other.py": ""})
    await build(world, repo.open_pr(SPEC))

    assert installs[2:] == [moved]
