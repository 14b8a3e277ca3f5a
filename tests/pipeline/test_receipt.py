from guardrails.verdict import ChangedTest
from pipeline.facts import RED_ON_BASE, Criterion, Evidence, Proof, Receipt
from pipeline.messages.sticky import sticky
from pipeline.run import HandoffReason
from tests.pipeline.rules.builders import CANDIDATE, ready, snapshot, stopped, with_head

PATCH = b"diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-one\n+two ```\n"


def shown(**facts):
    receipt = Receipt(**{"commit": "head", "evidence": ()} | facts)
    return sticky(with_head(ready(), receipt=receipt), 0, snapshot())


def test_what_is_red_or_doubtful_comes_first_and_is_never_cut():
    green = [(f"job {n}", "passed") for n in range(200)]
    red = [(f"scan {n}", RED_ON_BASE) for n in range(40)]
    doubts = [f"Doubt {n}. " + "a_b " * 200 for n in range(60)]
    criteria = [Criterion(f"Criterion {n}. " + "[#1]|" * 95) for n in range(40)]
    evidence = [Evidence(criterion, True, Proof.READING, "a_b|" * 95) for criterion in criteria]
    text = shown(ci=(*green, *red), unverified=tuple(doubts), evidence=tuple(evidence))

    assert len(text) < 65_536 and "A section was cut" not in text
    assert all(f"`{name}` in CI: red" in text for name, _ in red)
    assert all(f"Doubt {n}." in text for n in range(60))
    assert text.index("scan 39") < text.index("Doubt 59.") < text.index("Criterion 0.")
    assert "Criterion 39." in text and "and 197 more in CI: passed" in text


def test_a_changed_expectation_shows_old_and_new():
    test = ChangedTest(
        "test_a.py", "test_sign", "expects more", "assert f() == -2", "assert f() == 1"
    )
    block = "  ```\n  - assert f() == -2\n  + assert f() == 1\n  ```"

    assert f"- `test_a.py::test_sign`: expects more\n{block}" in shown(changed_tests=(test,))


def offered(patch):
    return sticky(stopped(HandoffReason.BLOCKED, candidate=CANDIDATE), 0, snapshot(), patch)


def test_a_patch_is_offered_byte_for_byte():
    assert f"````\n{PATCH.decode()}````" in offered(PATCH)


def test_a_patch_that_a_comment_would_alter_or_leak_is_only_pointed_to():
    token = b"ghp_" + b"aB3dE6" * 6
    for patch in (PATCH.replace(b"two", new) for new in (b"\r", b"\xff", b"x" * 30_000, token)):
        assert "--patch" in offered(patch) and "diff --git" not in offered(patch)
