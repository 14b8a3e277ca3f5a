"""Choose between pytest and unittest, and tell unittest where the tests are."""

import re
import shlex
from collections import defaultdict

from guardrails.ci.tree import folder_of, join, upwards
from pipeline.profile.ecosystems.base import Project

_TEST_FILE = re.compile(r"(?:^|/)(?:test[^/]*|[^/]+_test)\.py$")

_PYTEST_STYLE = re.compile(r"(?m)^(?:(?:import|from) pytest|(?:async )?def test|class Test\w*:)")
_SAMPLE = 20


def commands(project: Project) -> list[str]:
    tests = project.own_files(_TEST_FILE, "pyproject.toml", "setup.py", "requirements.txt")
    sample = project.text(*tests[:_SAMPLE])
    settings = project.text(
        "pyproject.toml", "setup.cfg", "tox.ini", "requirements.txt", "requirements-dev.txt"
    )
    if _PYTEST_STYLE.search(sample) or (
        tests and (re.search(r"\bpytest", settings) or project.has("pytest.ini"))
    ):
        return ["python -m pytest"]
    if tests and project.has("manage.py"):
        return ["python manage.py test"]
    return _unittest(project, tests) if re.search("unittest|TestCase", sample) else []


def _unittest(project: Project, tests: list[str]) -> list[str]:
    """Discovery only enters packages, so it starts once in each folder that holds tests and is not one."""
    files: defaultdict[str, list[str]] = defaultdict(list)
    for path in tests:
        files[_discovery(project, path)].append(path)
    return [
        command
        for command, paths in files.items()
        if any("def test" in project.text(path) for path in paths)
    ]


def _discovery(project: Project, path: str) -> str:
    root = next(
        (at for at in upwards(folder_of(path)) if not project.has(join(at, "__init__.py"))), "."
    )
    start = [] if root == "." else ["-s", root]
    pattern = [] if path.rpartition("/")[2].startswith("test") else ["-p", "*_test.py"]
    return shlex.join(["python", "-m", "unittest", "discover", *start, *pattern])
