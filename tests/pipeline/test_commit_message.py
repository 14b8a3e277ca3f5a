import pytest

from pipeline.text.commit_message import commit_message, in_convention, needs_sign_off, signed_off

CONVENTIONAL = ["feat: add sums", "fix(calc)!: mend sums", "Start the project"]


@pytest.mark.parametrize(
    ("message", "subjects", "expected"),
    [
        ("Add double\n\nWhy.\n", CONVENTIONAL, "chore: add double\n\nWhy.\n"),
        ("README tidied\n", CONVENTIONAL, "chore: README tidied\n"),
        ("feat(calc): add double\n", CONVENTIONAL, "feat(calc): add double\n"),
        ("Add double\n", ["fix: a one-off", "calc: add sums", "Mend sums"], "Add double\n"),
        ("Add double\n", [], "Add double\n"),
    ],
)
def test_a_message_is_changed_only_to_meet_a_convention_that_the_repository_keeps(
    message, subjects, expected
):
    assert in_convention(message, subjects) == expected


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("Fixes #12, closes acme/calc#3", "See #12, See acme/calc#3"),
        ("Thanks @someone, (@other-one) and @last.", "Thanks someone, (other-one) and last."),
        ("Add x [skip ci]\n\nskip-checks: true", "Add x"),
        ("Add x ***NO_CI***[skip azp][netlify skip][CF-Pages-Skip][no ci]", "Add x"),
        ("Add x [skip [skip ci]ci][skip\u200b ci]", "Add x"),
        ("Fixes [skip ci]#12 for @[ci skip]someone [skip @ci]", "See #12 for someone"),
        ("Add x\n\nCo-authored-by: A <a@example.com>\nreviewed-by: B <b@example.com>", "Add x"),
        ("[skip ci]", "Apply the spec"),
    ],
)
def test_a_message_closes_nothing_names_nobody_and_keeps_ci_on(written, expected):
    assert commit_message(written) == f"{expected}\n"


@pytest.mark.parametrize(
    "message",
    [
        "Bump @types/node and @my-scope/a.b to react@19\n",
        "Write to help@example.com or 1+frankie[bot]@users.noreply.github.com\n",
        "Use @pytest.fixture, @lru_cache, @retry(3) and `@property`\n",
        "Read items[skip] and rows[skip_count]\n",
        "Warn with ⚠\ufe0f\n",
    ],
)
def test_what_only_looks_like_a_mention_or_a_mark_stays(message):
    assert commit_message(message) == message


SIGNED = "Add sums\n\nSigned-off-by: A <a@example.com>\n"


@pytest.mark.parametrize(
    ("message", "recent", "files", "expected"),
    [
        ("Add x\n", [SIGNED, "Fix sums\n"], {}, True),
        (SIGNED, [], {}, True),
        ("Add x\n", [], {".github/dco.yml": b""}, True),
        ("Add x\n", [], {"CONTRIBUTING.md": b"Commit with `git commit -s`."}, True),
        ("Add x\n", [SIGNED, "Fix sums\n", "Start\n"], {"CONTRIBUTING.md": b"Be kind."}, False),
        ("Add x\n", [], {}, False),
    ],
)
def test_frankie_signs_off_where_the_repository_does(message, recent, files, expected):
    assert needs_sign_off(message, recent, files) is expected


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("fix: sums\n", "fix: sums\n\n"),
        (SIGNED, "Add sums\n\n"),
        ("Add sums\n\nRefs: 12\n", "Add sums\n\nRefs: 12\n"),
    ],
)
def test_the_only_sign_off_is_frankies_own(message, expected):
    assert signed_off(message, "F <f@localhost>") == f"{expected}Signed-off-by: F <f@localhost>\n"
