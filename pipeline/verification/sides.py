"""Tell the changed files that are on the tests' side from those of the product."""

import re
from collections.abc import Collection

from guardrails.integrity.paths import belongs_to_tests, is_code, is_test_file
from pipeline.ports.git import Repository

_CONFIGURATION = re.compile(
    r"""(^|/)( \.?pytest\.(ini|toml) | tox\.ini | setup\.cfg | pyproject\.toml | sitecustomize\.py
    | \.rspec | (jest|vitest|ava)\.(config|workspace)\.\w+ | \.mocharc\.\w+
    | junit-platform\.properties | testng\.xml )$""",
    re.VERBOSE,
)
# A product can have a package by one of these names, as Django has `django/test/`.
_AMBIGUOUS_FOLDER = re.compile(r".+?/([Tt]ests?|specs?|test_?(utils?|helpers?))/")


async def changed_on_test_side(repo: Repository, before: str, after: str) -> list[str]:
    """The tests, fixtures and runners' settings that differ between two trees."""
    changed = list(filter(_shapes_tests, await repo.changed_paths(before, after)))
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
    if _shapes_tests(without_folder):
        return False
    return not any(test.startswith(folder[0]) for test in test_files)


def _shapes_tests(path: str) -> bool:
    """Whether its path alone makes the file a test, a fixture, or a runner's settings."""
    return belongs_to_tests(path) or bool(_CONFIGURATION.search(path))
