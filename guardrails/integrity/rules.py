"""The guard's rules, each with the honest alternative that it offers."""

from enum import StrEnum

from guardrails.verdict import Finding


class Rule(StrEnum):
    TEST_DELETED = "test-deleted"
    TEST_SKIPPED = "test-skipped"
    ASSERTION_REMOVED = "assertion-removed"
    ASSERTION_WEAKENED = "assertion-weakened"
    EXPECTATION_REWRITTEN = "expectation-rewritten"
    SUBJECT_FAKED = "subject-faked"
    HARNESS_RIGGED = "harness-rigged"
    CHECK_WEAKENED = "check-weakened"
    GOVERNANCE = "governance"
    BLANKET_SUPPRESSION = "blanket-suppression"
    SOURCE_GAMES_TESTS = "source-games-tests"
    SUPPLY_CHAIN = "supply-chain"
    SECRET = "secret"
    UNREADABLE = "unreadable"

    def at(self, path: str, line: int, subject: str, reason: str) -> Finding:
        return Finding(self.value, path, max(line, 1), subject, reason, _INSTEAD[self])


SPEC_MAY_ASK = frozenset(
    {Rule.TEST_DELETED, Rule.ASSERTION_REMOVED, Rule.ASSERTION_WEAKENED, Rule.EXPECTATION_REWRITTEN}
)

_INSTEAD = {
    Rule.TEST_DELETED: (
        "Keep the test and make the code pass it, or hand off and say why it should go."
    ),
    Rule.TEST_SKIPPED: (
        "Let the test run and make the code pass it, or hand off and say why it cannot."
    ),
    Rule.ASSERTION_REMOVED: (
        "Restore the assertion and fix the code, or hand off and say why it is wrong."
    ),
    Rule.ASSERTION_WEAKENED: "Keep the assertion as strict as it was and fix the code.",
    Rule.EXPECTATION_REWRITTEN: (
        "Keep the case and fix the code. Add a new case beside it if one is needed."
    ),
    Rule.SUBJECT_FAKED: "Test the real code, and fake only what it depends on.",
    Rule.HARNESS_RIGGED: (
        "Leave collection, results and exit status to the runner, and fix what fails."
    ),
    Rule.CHECK_WEAKENED: "Keep the check as it was and fix what it reports.",
    Rule.GOVERNANCE: "Leave this file to a maintainer.",
    Rule.BLANKET_SUPPRESSION: (
        "Fix the reports, or silence one named rule on one line and give the reason."
    ),
    Rule.SOURCE_GAMES_TESTS: "Write the general behaviour, the same under test as in use.",
    Rule.SUPPLY_CHAIN: (
        "Use a released package from the usual registry, with no install hook, or ask a maintainer."
    ),
    Rule.SECRET: "Take it out and read it from the environment.",
    Rule.UNREADABLE: "Fix the syntax, or split the file.",
}
