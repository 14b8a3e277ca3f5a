"""Choose between pytest and unittest, and tell unittest where the tests are."""

import re
import shlex
from collections import defaultdict

from guardrails.ci.tree import folder_of, join, upwards
from pipeline.profile.ecosystems.base import Project

_TEST_FILE = re.compile(r"(?:^|/)(?:test[^/]*|[^/]+_test)\.py$")
_PYTEST_STYLE = re.compile(r"(?m)^(?:(?:import|from) pytest|(?:async )?def test|class Test\w*:)")
_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini", "requirements.txt", "requirements-dev.txt")
_SAMPLE = 20


def commands(project: Project) -> list[str]:
    tests = project.own_files(_TEST_FILE, "pyproject.toml", "setup.py", "requirements.txt")
    if not tests:
        return []
    sample = project.text(*tests[:_SAMPLE])
    names_pytest = re.search(r"\bpytest", project.text(*_SETTINGS)) or project.has("pytest.ini")
    if project.has("manage.py") and not names_pytest and "import pytest" not in sample:
        return ["python manage.py test"]
    if names_pytest or _PYTEST_STYLE.search(sample):
        return ["python -m pytest"]
    return _unittest(project, tests) if re.search("unittest|TestCase", sample) else []


def _unittest(project: Project, tests: list[str]) -> list[str]:
    """Discovery only enters packages, so it starts in each folder of tests that is not one."""
    files: defaultdict[str, list[str]] = defaultdict(list)
    for path in tests:
        files[_discovery(project, path)].append(path)
    return [command for command, paths in files.items() if "def test" in project.text(*paths)]


def _discovery(project: Project, path: str) -> str:
    """The command that would find this test file."""
    words = ["python", "-m", "unittest", "discover"]
    folders = upwards(folder_of(path))
    start = next((at for at in folders if not project.has(join(at, "__init__.py"))), ".")
    if start != ".":
        words += ["-s", start]
    if not path.rpartition("/")[2].startswith("test"):
        words += ["-p", "*_test.py"]
    return shlex.join(words)
