import os

import pytest

from app.settings import Settings
from evals.suite.grader import grading_sandboxes
from tests.kit import frankie


@pytest.fixture(scope="session")
def sandboxes(tmp_path_factory):
    with grading_sandboxes(
        Settings.model_construct(home=tmp_path_factory.mktemp("home"))
    ) as opened:
        yield opened


@pytest.fixture
def env(tmp_path):
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(tmp_path),
        "FRANKIE_HOME": str(tmp_path / "home"),
    }


@pytest.fixture
def evaluate(tmp_path, env):
    """`frankie eval`, in the test's folder. A string of options is split at its spaces."""
    return lambda words, **more: frankie("eval", *words.split(), env=env | more, cwd=tmp_path)
