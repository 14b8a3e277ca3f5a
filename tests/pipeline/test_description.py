import pytest

from pipeline.text.commands import parse, with_mentions_as_commands
from pipeline.text.description import LIMIT, with_section, without_section

WRITTEN = with_section("Above.  ", "Old\ntext.") + "\nBelow."


def test_only_the_section_is_replaced():
    assert with_section(WRITTEN, "New.") == with_section("Above.  ", "New.") + "\nBelow."
    assert without_section(WRITTEN) == "Above.\n\nBelow."


def test_new_line_ends_from_githubs_editor_are_no_edit():
    assert "New." in with_section(WRITTEN.replace("\n", "\r\n"), "New.")


@pytest.mark.parametrize(
    "body",
    [WRITTEN.replace("Old", "My"), WRITTEN.replace("<!-- /frankie", ""), "x" * (LIMIT - 10)],
    ids=["edited", "its end is gone", "no room"],
)
def test_a_persons_words_are_never_overwritten(body):
    assert with_section(body, "New.") == body


@pytest.mark.parametrize(
    ("comment", "same_as"),
    [
        ("@acme-bot", "/frankie"),
        ("Thanks.\n@Acme-Bot[bot], use Decimal", "/frankie use Decimal"),
        ("@acme-bot cancel", "/frankie_cancel"),
        ("@acme-bot: why is this red?", "/frankie ask why is this red?"),
        ("Ask @acme-bot", ""),
        ("@acme-bot-two go", ""),
        ("@acme-bot/team look", ""),
        ("> @acme-bot go", ""),
        ("```\n@acme-bot go\n```", ""),
    ],
)
def test_a_mention_at_the_start_of_a_line_is_a_command(comment, same_as):
    assert parse(with_mentions_as_commands(comment, "acme-bot")) == parse(same_as)
