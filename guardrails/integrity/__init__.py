"""Compare what the tests are before and after a change."""

from collections.abc import Iterator, Sequence

from guardrails.integrity.paths import is_test_file
from guardrails.integrity.python import Test, read_tests
from guardrails.secrets import find_secrets
from guardrails.verdict import ChangedTest, FileChange, Finding, Verdict


def inspect(changes: Sequence[FileChange]) -> Verdict:
    files = [change for change in changes if is_test_file(change.path) and change.path.endswith(".py")]
    before = [test for file in files for test in read_tests(file.path, file.before or b"")]
    after = [test for file in files for test in read_tests(file.path, file.after or b"")]
    pairs = [(old, _successor(old, after)) for old in before]
    return Verdict(
        findings=(*(found for pair in pairs for found in _weakening(*pair)), *_new_secrets(changes)),
        changed_tests=tuple(
            ChangedTest(old.path, old.name, "assertions changed")
            for old, new in pairs
            if new and new.assertions != old.assertions
        ),
    )


def _successor(old: Test, after: list[Test]) -> Test | None:
    same_place = (new for new in after if (new.path, new.name) == (old.path, old.name))
    moved = (new for new in after if new.assertions == old.assertions)
    return next(same_place, None) or next(moved, None)


def _weakening(old: Test, new: Test | None) -> Iterator[Finding]:
    instead = "Keep the test as it was and change the code, or hand off and say why the test is wrong."
    if new is None:
        yield Finding("test-deleted", old.path, old.line, old.name, f"{old.name} was deleted.", instead)
    elif new.skipped and not old.skipped:
        yield Finding("test-skipped", new.path, new.line, old.name, f"{old.name} is now skipped.", instead)
    elif len(new.assertions) < len(old.assertions):
        yield Finding("assertion-removed", new.path, new.line, old.name, f"{old.name} asserts less.", instead)


def _new_secrets(changes: Sequence[FileChange]) -> Iterator[Finding]:
    for change in changes:
        known = (change.before or b"").decode(errors="replace")
        for secret, line in find_secrets((change.after or b"").decode(errors="replace")).items():
            if secret not in known:
                yield Finding("secret", change.path, line, secret[:8], "This is a credential.", "Take it out.")
