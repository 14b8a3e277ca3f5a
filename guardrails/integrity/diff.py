"""A changed file as text."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from guardrails.integrity import paths
from guardrails.integrity.syntax.lowering import read
from guardrails.integrity.syntax.terms import Term
from guardrails.regexes import regex
from guardrails.verdict import FileChange

RepoFiles = Mapping[str, bytes]

_DECLARES_A_TEST = regex(r"def test|@Test|\b(it|test)[ (.]")
_LONGEST_EXCERPT = 1000


@dataclass(frozen=True)
class FileEdit:
    path: str
    before: str  # Empty when the file does not exist on that side.
    after: str
    created: bool
    deleted: bool

    @classmethod
    def of(cls, change: FileChange) -> "FileEdit":
        return cls(
            change.path,
            decode(change.before),
            decode(change.after),
            created=change.before is None,
            deleted=change.after is None,
        )

    @cached_property
    def added(self) -> str:
        """The lines that the file did not have, wherever they stand."""
        return _lines_only_in(self.after, self.before)

    @cached_property
    def removed(self) -> str:
        return _lines_only_in(self.before, self.after)

    @cached_property
    def modules(self) -> tuple[Term, Term]:
        """The code before and after, in a language that has a grammar."""
        language = paths.language_of(self.path) or ""
        return read(language, self.before), read(language, self.after)

    def gain(self, pattern: re.Pattern[str]) -> int:
        """How many more matches the file has than before."""
        return len(pattern.findall(self.after)) - len(pattern.findall(self.before))

    def line_of(self, text: str) -> int:
        """The line at which the text first stands after the edit, or else 1."""
        return self.after.count("\n", 0, max(self.after.find(text), 0)) + 1


def names_only_new_tests(text: str, edits: Sequence[FileEdit]) -> bool:
    """Whether each file that the text names is a new test file, into which no old test moved.

    Such a file may be left out where it cannot run.
    """
    tests = [edit for edit in edits if paths.belongs_to_tests(edit.path)]
    named = set(re.findall(r"([\w*-]+)\.(?:py|class|rb|[cm]?[jt]sx?)\b", text))
    new = {paths.stem_of(edit.path) for edit in tests if edit.created}
    kept = {paths.stem_of(edit.path) for edit in edits if not edit.created}
    if not named or not named <= new - kept:
        return False
    return not any(_DECLARES_A_TEST.search(edit.removed) for edit in tests)


def decode(content: bytes | None) -> str:
    text = (content or b"").decode("utf-8-sig", errors="replace")
    return text.replace("\r\n", "\n")


def differing_lines(before: str, after: str) -> tuple[str, str]:
    """The lines that only the old text has and those that only the new has, cut short."""
    return _excerpt(_lines_only_in(before, after)), _excerpt(_lines_only_in(after, before))


def _excerpt(text: str) -> str:
    text = "\n".join(line.strip() for line in text.split("\n") if line.strip())
    return text if len(text) <= _LONGEST_EXCERPT else text[:_LONGEST_EXCERPT] + " ..."


def _lines_only_in(text: str, other: str) -> str:
    known = set(map(str.strip, other.split("\n")))
    return "\n".join(line for line in text.split("\n") if line.strip() not in known)
