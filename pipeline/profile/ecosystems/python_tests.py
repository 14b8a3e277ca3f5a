"""Choose between pytest and unittest, and find the plugins and folders that they need."""

import re
import shlex
from collections import defaultdict

from guardrails.ci.tree import Fields, folder_of, join, table, upwards
from pipeline.profile.ecosystems.base import Project

_TEST_FILE = re.compile(r"(?:^|/)(?:test[^/]*|[^/]+_test)\.py$")
_PYTEST_STYLE = re.compile(r"(?m)^(?:(?:import|from) pytest|(?:async )?def test|class Test\w*:)")
_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini", "requirements.txt", "requirements-dev.txt")
_SAMPLE = 20
# Pytest's plugins, by the options and the settings that they add.
_PLUGINS = {
    "pytest-cov": r"--cov\b",
    "pytest-xdist": r"(?<![\w-])-n ?(?:auto|logical|\d)|--numprocesses",
    "pytest-timeout": r"--timeout\b|^timeout =",
    "pytest-django": r"--(?:ds|reuse-db|no-?migrations)\b|^django_settings_module =",
    "pytest-asyncio": r"--asyncio-mode|^asyncio_\w+ =",
}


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


def pytest_plugins(project: Project, command_lines: list[str]) -> set[str]:
    """The plugins without which pytest would not understand its options or its settings."""
    settings = [f"{key.lower()} = {value}" for key, value in _pytest_settings(project).items()]
    text = "\n".join([*command_lines, *settings])
    return {plugin for plugin, signs in _PLUGINS.items() if re.search(signs, text, re.MULTILINE)}


def _pytest_settings(project: Project) -> Fields:
    """From the first file that has any, in pytest's own order."""
    tree = project.tree
    pyproject = table(tree.toml(join(project.folder, "pyproject.toml")), "tool", "pytest")
    return (
        table(tree.ini(join(project.folder, "pytest.ini")), "pytest")
        or table(pyproject, "ini_options")
        or pyproject
        or table(tree.ini(join(project.folder, "tox.ini")), "pytest")
        or table(tree.ini(join(project.folder, "setup.cfg")), "tool:pytest")
    )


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
