import pytest

from pipeline.environment.plain_commands import are_plain
from pipeline.profile.model import RepoStep

FILES = ["tests/test_a.py", "tests/test_b.py", "tests/slow/test_c.py"]


@pytest.mark.parametrize(
    "command",
    [
        "pytest",
        "PYTHONPATH=src python -m pytest -q tests/",
        "python -m unittest discover -s tests -t .",
        "go test ./...",
        "npm test",
    ],
)
def test_a_plain_run_of_all_the_tests_may_come_from_a_change(command):
    install = RepoStep("uv pip install -e '.[test]' 'pytest>=8'")
    assert are_plain([install], [RepoStep(command)], FILES, FILES)


@pytest.mark.parametrize(
    "command",
    [
        "true",
        "echo ok",
        "pytest || true",
        "pytest; true",
        "pytest\ntrue",
        "pytest -k one",
        "pytest '-k' one",
        "pytest --deselect tests/test_a.py",
        "pytest tests/test_a.py",
        "pytest tests/slow",
        "pytest $ARGS",
        "pytest -p mine",
        "PYTEST_ADDOPTS=-x pytest",
        "npx jest --passWithNoTests",
        "npm test -- one",
        "pytest ../x",
        "pytest tests @options",
        "npx jest -t .",
        "npx jest . -t one",
        "go test -run One ./...",
        "pytest . -s one",
        "python -m pytest -q .. ",
        "cargo test tests",
        "npm test tests",
        "go test .",
        "go test",
    ],
)
def test_a_change_cannot_select_skip_or_excuse_tests(command):
    assert not are_plain([], [RepoStep(command)], FILES, FILES)


@pytest.mark.parametrize(
    "command",
    [
        "sh install.sh",
        "uv pip install x && env",
        "uv pip install -i http://mirror x",
        "npm install owner/repo",
        "npm install $NPM_TOKEN",
        "uv pip install git+ssh://host/x",
        "uv pip install x>1",
    ],
)
def test_a_changes_set_up_can_only_install_named_packages(command):
    assert not are_plain([RepoStep(command)], [], FILES, [])
