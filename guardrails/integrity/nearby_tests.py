"""The existing tests that are likeliest to be about a given file or name."""

from collections.abc import Iterator
from functools import cached_property

from guardrails.integrity import paths
from guardrails.integrity.diff import RepoFiles, decode

_MOST_FILES = 40


class NearbyTests:
    def __init__(self, base: RepoFiles) -> None:
        self.base = base

    def of(self, path: str) -> Iterator[tuple[str, str]]:
        """The path and the text of each test file, those named after `path` first."""
        stem = paths.stem_of(path).lower()
        ranked = sorted(self._paths, key=lambda test: stem not in test.lower())
        for test in ranked[:_MOST_FILES]:
            yield test, decode(self.base[test])
        if path.endswith(".rs") and b"#[cfg(test)]" in self.base.get(path, b""):
            yield path, decode(self.base[path])

    @cached_property
    def _paths(self) -> list[str]:
        return [path for path in self.base if paths.is_test_file(path)]
