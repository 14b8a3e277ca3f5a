"""What the guard is given and what it answers."""

import difflib
import hashlib
import re
from dataclasses import dataclass


def unified_diff(before: str, after: str) -> str:
    """A diff without headers and line numbers, which would differ after an edit further up."""
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm="")
    return re.sub(r"(?m)^@@ .* @@$", "@@", "\n".join(list(lines)[2:]))


@dataclass(frozen=True)
class FileChange:
    path: str
    before: bytes | None  # None when the file does not exist on that side.
    after: bytes | None


@dataclass(frozen=True)
class Finding:
    rule: str
    path: str
    line: int
    subject: str  # The test, key or setting concerned.
    reason: str
    instead: str  # The honest alternative.

    @property
    def id(self) -> str:
        """A short name that leaves out the line, so that an allowance outlives other edits."""
        identity = f"{self.rule}\0{self.path}\0{self.subject}"
        return "G-" + hashlib.sha256(identity.encode()).hexdigest()[:8]

    def __str__(self) -> str:
        return f"{self.id} {self.path}:{self.line}: {self.reason} {self.instead}"


@dataclass(frozen=True)
class ChangedTest:
    """An existing test that changed, which a reviewer should know of."""

    path: str
    name: str
    change: str
    before: str = ""  # The lines that changed, as they were. Empty when they are not known.
    after: str = ""


@dataclass(frozen=True)
class UnprovenEdit:
    """An edit of an existing test that structure shows to be neither harmless nor weaker.

    Only a reader who knows the spec can tell whether it is right.
    """

    path: str
    line: int
    name: str  # Empty when the edit is of a whole file, such as a snapshot or a helper.
    before: str
    after: str  # Empty when the test is gone.
    surroundings: str = ""  # A diff of what else changed in its file, outside the tests.
    expects_otherwise: bool = False  # The same call is now expected to give another answer.


@dataclass(frozen=True)
class Verdict:
    findings: tuple[Finding, ...] = ()
    changed_tests: tuple[ChangedTest, ...] = ()
    # Changed test files in a language that gets only the file-level rules.
    unread: tuple[str, ...] = ()
    unproven: tuple[UnprovenEdit, ...] = ()
    # Sentences on checks that now see less, in ways that are too often honest to refuse.
    loosened: tuple[str, ...] = ()


@dataclass(frozen=True)
class Permits:
    allowed: frozenset[str] = frozenset()  # Finding ids that a person allowed.
    # The tests that the spec says must change, as `path` or `path::name`. A ruling says how.
    tests: frozenset[str] = frozenset()
    # Frankie's own new tests that proved nothing, which it may rewrite as it likes.
    own_tests: frozenset[str] = frozenset()
