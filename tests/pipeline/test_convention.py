import pytest

from pipeline.text.commit_convention import in_convention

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
