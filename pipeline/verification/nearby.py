"""Choose the test files to run when the whole suite cannot be run."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import PurePosixPath
from typing import Self

from guardrails.integrity.paths import is_test_file
from pipeline.profile.model import RepoStep

NAMESAKES_AT_MOST = 20
IMPORTERS_AT_MOST = 5  # A module that many tests import says nothing of which are near.
SEARCHED_AT_MOST = 3000

_MARKS = re.compile(r"(?i)^(test|spec)s?[_-]?|[_-]?(test|spec)s?$")
_FOLDER_MODULES = ("__init__", "index", "mod", "lib", "main")
_IMPORT = re.compile(r"\b(import|require)\b")


@dataclass(frozen=True)
class NarrowedStep(RepoStep):
    """A test command whose suite is too long for the time limit, narrowed to some files."""

    files: tuple[str, ...] = ()

    @classmethod
    def of(cls, step: RepoStep, files: Sequence[str], seconds: float) -> Self:
        values = {field.name: getattr(step, field.name) for field in fields(RepoStep)}
        values["seconds"] = max(1, int(seconds))
        return cls(**values, files=tuple(sorted(files)))

    def describe(self) -> str:
        opening = "The whole suite does not fit the time limit, and is left to CI."
        if not self.files:
            return f"{opening} No test file is near the change."
        return f"{opening} The test files near the change were run here ({len(self.files)})."


def nearby_tests(changed: Sequence[str], files: Mapping[str, bytes]) -> list[str]:
    """The changed test files, those named after a changed module, and the few that import one."""
    tests = [path for path in files if is_test_file(path)]
    modules = {_subject(path) for path in changed if not is_test_file(path)} - {""}
    namesakes = [path for path in tests if _subject(path) in modules]
    nearby = {path for path in changed if is_test_file(path) and path in files}
    nearby.update(namesakes[:NAMESAKES_AT_MOST])
    if len(tests) > SEARCHED_AT_MOST:
        return sorted(nearby)

    imported = {path: _imported_words(files[path].decode(errors="replace")) for path in tests}
    for module in modules:
        importers = [path for path in tests if module in imported[path]]
        if len(importers) <= IMPORTERS_AT_MOST:
            nearby.update(importers)
    return sorted(nearby)


def _subject(path: str) -> str:
    """The name of the module that a file is, or tests: `calc` for `tests/test_calc.py`."""
    file = PurePosixPath(path)
    name = file.name.partition(".")[0]
    if name in _FOLDER_MODULES:
        name = file.parent.name
    return _MARKS.sub("", name).lower().replace("-", "_")


def _imported_words(text: str) -> set[str]:
    words = set()
    for line in text.splitlines():
        if _IMPORT.search(line):
            words.update(re.findall(r"\w+", line.lower().replace("-", "_")))
    return words
