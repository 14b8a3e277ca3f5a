"""What the guard is given and what it answers."""

import hashlib
from dataclasses import dataclass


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
        """Leaves out the line, so that an allowance outlives edits elsewhere in the file."""
        return (
            "G-"
            + hashlib.sha256(f"{self.rule}\0{self.path}\0{self.subject}".encode()).hexdigest()[:8]
        )

    def __str__(self) -> str:
        return f"{self.id} {self.path}:{self.line}: {self.reason} {self.instead}"


@dataclass(frozen=True)
class ChangedTest:
    """An existing test that changed in a way the guard allows, and a reviewer should know of."""

    path: str
    name: str
    change: str
    before: str = ""  # The lines that changed, as they were. Empty when they are not known.
    after: str = ""


@dataclass(frozen=True)
class Verdict:
    findings: tuple[Finding, ...] = ()
    changed_tests: tuple[ChangedTest, ...] = ()
    unread: tuple[
        str, ...
    ] = ()  # Changed test files in a language that gets only the file-level rules.


@dataclass(frozen=True)
class Permits:
    allowed: frozenset[str] = frozenset()  # Finding ids that a person allowed.
    tests: frozenset[str] = (
        frozenset()
    )  # `path` or `path::name`: the tests that the spec says must change.
