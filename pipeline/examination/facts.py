"""What the stages of an examination find out, and a run keeps."""

from dataclasses import dataclass
from enum import StrEnum


class Purpose(StrEnum):
    """Why the examiner is called."""

    CRITERIA = "criteria"  # They are new, or amended.
    NAMES = "names"  # The builder has chosen the names that the spec left open.
    FRESH = "fresh"  # The builder has seen some of the tests.


@dataclass(frozen=True)
class Coverage:
    """The examiner's tests of one criterion, or why it has none."""

    criterion: str
    tests: tuple[str, ...] = ()  # Titles of tests, or paths that stand for all in a file.
    untestable: str = ""


@dataclass(frozen=True)
class Exam:
    """What the examiner has written so far."""

    criteria: tuple[str, ...] = ()  # Those that it was last given.
    files: str = ""  # The name under which its test files are stored. Empty if there are none.
    coverage: tuple[Coverage, ...] = ()
    needs_names: bool = False  # The spec leaves names to the builder, and it waits for those.
    signatures: tuple[str, ...] = ()  # Those that it was given.
    failure: str = ""  # Why its latest round gave nothing.
    controls: tuple[str, ...] = ()  # Titles of the tests that must fail, whatever the code does.
    unclear: tuple[str, ...] = ()  # What it left untested, as the spec can be read in two ways.


@dataclass(frozen=True)
class FailedTest:
    """All that the builder is told of a test."""

    name: str
    message: str
    source: str = ""  # Empty when a whole file failed to load.
    file: str = ""


@dataclass(frozen=True)
class PassedTest:
    name: str
    file: str
    passes_on_base: bool


@dataclass(frozen=True)
class ExamResult:
    """One run of the examiner's tests."""

    tree: str
    passed: tuple[PassedTest, ...] = ()
    failed: tuple[FailedTest, ...] = ()
    unknown: str = ""  # Why the run tells nothing.


@dataclass(frozen=True)
class Dispute:
    test: FailedTest
    argument: str


@dataclass(frozen=True)
class Ruling:
    test: str
    dropped: bool
    reason: str
