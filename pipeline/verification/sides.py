"""Tell the changed files that are on the tests' side from those of the product."""

import re
import tomllib
from collections.abc import Collection
from configparser import ConfigParser
from configparser import Error as ConfigError

from guardrails.integrity.paths import is_code, is_test_file, name_of
from guardrails.verdict import FileChange
from pipeline.ports.git import Repository
from pipeline.verification.regressions import shapes_tests

# A product can have a package by one of these names, as Django has `django/test/`.
_AMBIGUOUS_FOLDER = re.compile(r".+?/([Tt]ests?|specs?|test_?(utils?|helpers?))/")
_PYTEST_SECTIONS = {"setup.cfg": "tool:pytest", "tox.ini": "pytest"}


async def changed_on_test_side(repo: Repository, before: str, after: str) -> list[str]:
    """The tests, fixtures and runners' settings that differ between two trees."""
    changed = list(filter(shapes_tests, await repo.changed_paths(before, after)))
    if not any(_AMBIGUOUS_FOLDER.match(path) for path in changed):
        return changed
    paths = [*await repo.blobs(before), *changed]
    test_files = list(filter(is_test_file, paths))
    return [path for path in changed if not is_product_code(path, test_files)]


def is_product_code(path: str, test_files: Collection[str]) -> bool:
    """Whether the file only looks like the tests', by an inner folder that holds no test."""
    folder = _AMBIGUOUS_FOLDER.match(path)
    if not folder or not is_code(path):
        return False
    without_folder = folder[0][: folder.start(1)] + path.removeprefix(folder[0])
    if shapes_tests(without_folder):
        return False
    return not any(test.startswith(folder[0]) for test in test_files)


def leaves_runner_alone(change: FileChange) -> bool:
    """Whether the file holds many tools' settings, and the change leaves pytest's as they were."""
    name = name_of(change.path)
    if name != "pyproject.toml" and name not in _PYTEST_SECTIONS:
        return False
    try:
        return _pytest_settings(name, change.before) == _pytest_settings(name, change.after)
    except (ValueError, AttributeError, ConfigError):
        return False


def _pytest_settings(name: str, content: bytes | None) -> object:
    text = (content or b"").decode()
    if name == "pyproject.toml":
        return tomllib.loads(text).get("tool", {}).get("pytest")
    parser = ConfigParser(interpolation=None)
    parser.read_string(text)
    section = _PYTEST_SECTIONS[name]
    return dict(parser[section]) if section in parser else None
