"""What the stages find out, and a run keeps."""

from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar

from guardrails.verdict import ChangedTest, Finding
from pipeline.hashing import digest


@dataclass(frozen=True)
class Spec:
    text: str
    answers: str  # What writers have said in the conversation.
    files: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # Instructions and skills that name things which are gone.
    unread: tuple[str, ...] = ()  # On linked issues, submodules and LFS files that are missing.


@dataclass(frozen=True)
class Criterion:
    text: str
    credit: str = ""  # The writer whose request added or changed it.


@dataclass(frozen=True)
class Amendment:
    """A request's change to the criteria."""

    old: Criterion | None  # None if it adds one.
    new: Criterion | None  # None if it takes one away.


@dataclass(frozen=True)
class SpecReview:
    criteria: tuple[Criterion, ...] = ()
    gaps: tuple[str, ...] = ()
    assumptions: tuple[str, ...] = ()
    tests_to_change: frozenset[str] = frozenset()
    placement: str = "spec only"
    pointers: str = (
        ""  # What the gate learnt of the code, so that the builder need not find it again.
    )


class Cause(StrEnum):
    SPEC = "spec"
    LOCAL_CHECK = "local check"
    GUARD = "guard"
    CI = "CI"
    CRITERION = "criterion"
    EXAMINATION = "examination"
    REVIEW = "review"
    CONFLICT = "conflict"
    WITHDRAWN = "withdrawn"


@dataclass(frozen=True)
class Task:
    """One thing for the next worker to do."""

    id: str
    cause: Cause
    text: str


@dataclass(frozen=True)
class Candidate:
    """A change that is not pushed yet. These fields give the same commit again, bit for bit."""

    parent: str
    tree: str
    patch: str  # The stored patch's name. It applies to `parent`, merged with any `merging`.
    message: str
    at: int
    merging: str = ""  # The base commit being merged in.
    tasks: tuple[Task, ...] = ()  # What it does, to be done again if it is dropped.
    requests: frozenset[str] = frozenset()  # The ids of the feedback that its workers were given.


class CheckStatus(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    AS_ON_BASE = "fails as on the base"
    NOT_RUN = "not run"
    PARTLY_RUN = "partly run"  # Nothing that ran here failed. The rest is left to CI.


@dataclass(frozen=True)
class LocalCheck:
    kind: str
    command: str
    status: CheckStatus
    detail: str = ""
    tests_passed: int | None = None  # None when the runner gave no report.
    flaky: str = ""  # The tests that passed only when run again.
    proposed: bool = False  # A model proposed the command.
    needs_ci: bool = False  # New tests, or most of a long suite, have not run here.


@dataclass(frozen=True)
class Verification:
    tree: str
    checks: tuple[LocalCheck, ...]
    changed_tests: tuple[
        ChangedTest, ...
    ] = ()  # Those that passed before the change, and fare otherwise now.
    findings: tuple[Finding, ...] = ()  # On such tests, let through by a person.

    @property
    def failures(self) -> list[LocalCheck]:
        return [check for check in self.checks if check.status is CheckStatus.FAILED]

    @property
    def tests_passed(self) -> bool:
        tests = [check for check in self.checks if check.kind == "test"]
        if any(check.needs_ci for check in tests):
            return False
        return not self.failures and any(
            check.status is CheckStatus.PASSED or check.tests_passed for check in tests
        )


class Blame(StrEnum):
    OURS = "ours"
    FLAKY = "flaky"
    BASE = "base"
    PERSON = "person"


@dataclass(frozen=True)
class Diagnosis:
    """Why one attempt of one CI check is red."""

    check: str
    name: str
    blame: Blame
    reason: str
    excerpt: str = ""
    fingerprint: str = ""
    rerun: bool = False
    job: str = ""  # The same for each attempt of the check that is made against the same base.


@dataclass(frozen=True)
class Lesson:
    """A rule for the whole repository, which one of its writers has taught."""

    LONGEST_RULE: ClassVar[int] = 500

    rule: str
    teacher: str
    at: float
    comment: str  # The id of the comment that taught it.
    path: str = ""  # The file that it cites. It lapses while that is gone...
    symbol: str = ""  # ...or lacks this name.
    pull_request: int = 0

    @property
    def id(self) -> str:
        return f"L-{digest(self.comment)[:8]}"


class FeedbackStatus(StrEnum):
    TO_FIX = "to fix"
    FIXING = "fixing"  # Fixed in the candidate, which is not pushed yet.
    FIXED = "fixed"
    ANSWERED = "answered"
    DECLINED = "declined"
    ESCALATED = "escalated"
    NOTED = "noted"  # It asks for nothing.


@dataclass(frozen=True)
class Feedback:
    """A conversation comment, a review's body, an instruction, or one thread's new comments."""

    id: str
    author: str
    text: str
    at: float
    by_bot: bool = False
    is_instruction: bool = False
    thread: str = ""
    status: FeedbackStatus | None = None  # None until it is triaged.
    reply: str = ""
    bots_thread: bool = False  # No person has written in its thread, so Frankie may resolve that.
    exact: bool = False  # The fix is its suggestion block, just as it stands.
    wording: str = ""  # A digest of its comment, by which an edit is noticed.
    placeholder: bool = False  # A bot says only that it has not reviewed, or not yet.
    amendments: tuple[Amendment, ...] = ()
    tests_to_change: frozenset[str] = frozenset()  # Those that only its amendments overturn.
    lesson: Lesson | None = None  # Kept once it is fixed or answered, and not if it is withdrawn.

    @property
    def is_open(self) -> bool:
        return self.status in (FeedbackStatus.TO_FIX, FeedbackStatus.ESCALATED)

    @property
    def is_unfinished(self) -> bool:
        """Whether it can still be taken back: it is open, or its fix is not pushed yet."""
        return self.is_open or self.status is FeedbackStatus.FIXING


class Proof(StrEnum):
    """The kinds of evidence, the strongest first."""

    EXAM = "examiner's test"  # It fails without the change.
    TEST = "test"  # The builder's, which fails without the change.
    NEW_TEST = "new test"  # Without the change it only lacks a name, or cannot even be loaded.
    COMMAND = "command"  # The reviewer's, which fails without the change.
    KEPT_EXAM = "examiner's test, as before"  # It passes with and without the change.
    KEPT_TEST = "existing test"
    KEPT_COMMAND = "command, as before"  # It passes with and without the change.
    CI = "ci"
    READING = "reading"


@dataclass(frozen=True)
class Evidence:
    criterion: Criterion
    met: bool
    proof: Proof
    note: str
    names: tuple[str, ...] = ()  # The tests or the CI job.
    hangs: bool = False  # Without the change, the run of these tests does not finish.
    command: str = ""  # The reviewer's, if that is the proof.


@dataclass(frozen=True)
class Problem:
    """Something that a review has found wrong."""

    text: str
    command: str = ""  # It shows the problem by failing, as Frankie has seen it do.
    output: str = ""  # Of that command.
    criterion: str = ""  # The one that was found unmet, if that is the problem.
    sent: bool = False  # The builder has been told.
    resolution: str = ""  # Why it no longer stands.
    withdrawn: bool = False  # Its command still fails, but a later review holds that to be right.

    @property
    def blocks(self) -> bool:
        return bool(self.command) and not self.resolution


RED_ON_BASE = "red, as on the base"  # The result of a CI check, on a receipt.


@dataclass(frozen=True)
class BeforeAndAfter:
    """Pictures of a visible change. Without addresses, only the dashboard has them."""

    caption: str
    before_url: str = ""
    after_url: str = ""


@dataclass(frozen=True)
class Receipt:
    commit: str
    evidence: tuple[Evidence, ...]
    changed_tests: tuple[ChangedTest, ...] = ()
    ci: tuple[tuple[str, str], ...] = ()  # Each CI check with its result.
    unverified: tuple[str, ...] = ()
    allowed: tuple[str, ...] = ()  # The guard's findings that a person allowed.
    summary: str = ""  # What the whole pull request does.
    risks: tuple[str, ...] = ()  # And steps to take when it is deployed.
    concerns: tuple[str, ...] = ()  # What the reviews found, and nobody has settled.
    examination: tuple[str, ...] = ()  # What the examiner did.
    ci_doubts: tuple[str, ...] = ()
    pictures: BeforeAndAfter | None = None
    remarks: tuple[str, ...] = ()  # The reviewer's, which ask for no change.
