"""How a permit, the guard and a runner's report name the same test."""

import re
from dataclasses import dataclass
from typing import Self

_SEPARATOR = re.compile(r"::| > ")
_CASE = re.compile(r"(?s)\[.*\]$")


@dataclass(frozen=True)
class TestId:
    """A test file, a group of tests in it, or one test."""

    __test__ = False  # Or pytest would collect it.

    path: str
    titles: tuple[str, ...] = ()  # From the outermost group inwards.

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read `path`, or `path::group::test`."""
        path, _, title = text.partition("::")
        return cls.of(path, title)

    @classmethod
    def of(cls, path: str, title: str) -> Self:
        return cls(path, tuple(_SEPARATOR.split(title)) if title else ())

    def covers(self, test: "TestId") -> bool:
        """Whether `test` is this one, one of its cases, or in this file or group.

        The groups around a test may be left out, or joined to it by spaces.
        """
        if self.path != test.path:
            return False
        count = len(self.titles)
        for start in range(len(test.titles) - count + 1):
            if all(map(_is_same, self.titles, test.titles[start : start + count])):
                return True
        return _is_same(" ".join(self.titles), " ".join(test.titles))


def _is_same(one: str, other: str) -> bool:
    """A title with a case, such as `test_add[1-2]`, matches the bare title but no other case."""
    return one in (other, _CASE.sub("", other)) or _CASE.sub("", one) == other
