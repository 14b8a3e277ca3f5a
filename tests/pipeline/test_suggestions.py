import pytest

from pipeline.text.hidden import strip_hidden
from pipeline.text.suggestions import suggestion_in
from tests.pipeline.rules.builders import READER, comment, thread


def suggesting(text, **changes):
    return suggestion_in(
        thread(comment("inline:1", f"Try:\n```suggestion\n{text}```"), **changes), ()
    )


@pytest.mark.parametrize(
    ("before", "text", "after"),
    [
        (b"one\ntwo\nthree\n", "2\n  2.5 \n", b"one\n2\n  2.5 \nthree\n"),
        (b"one\ntwo\nthree\n", "", b"one\nthree\n"),
        (b"one\ntwo", "2\n", b"one\n2"),
        (b"\xef\xbb\xbfone\r\ntwo\r\n\xe9\r\n", "2\n3\n", b"\xef\xbb\xbfone\r\n2\r\n3\r\n\xe9\r\n"),
        (b"one\x0cuno\ntwo\n", "2\n", b"one\x0cuno\n2\n"),
        (b"zero\none\ntwo\n", "2\n", None),
        (b"one\n", "2\n", None),
    ],
    ids=["lines", "deletion", "no final newline", "BOM and CRLF", "form feed", "moved", "gone"],
)
def test_only_the_suggested_lines_change(before, text, after):
    assert suggesting(text).applied_to(before) == after


def test_a_range_is_replaced_whole():
    assert suggesting("1\n", start_line=1).applied_to(b"one\ntwo\nthree\n") == b"1\nthree\n"


def test_a_longer_fence_can_hold_a_code_block():
    found = suggestion_in(thread(comment("inline:1", "````suggestion\n```sh\nmake\n```\n````")), ())
    assert found.text == "```sh\nmake\n```\n"


def test_the_newest_suggestion_by_a_writer_counts():
    said = [comment(f"inline:{n}", f"```suggestion\n{n}\n```") for n in (1, 2)]
    others = [comment("inline:3", "```suggestion\n3\n```", by=READER), comment("inline:4", "Yes.")]
    assert suggestion_in(thread(*said, *others), ()).text == "2\n"


@pytest.mark.parametrize(
    ("text", "changes"),
    [
        ("2\n", {"outdated": True}),
        ("2\n", {"line": None}),
        ("2\n", {"hunk": "@@ -1 +0,0 @@\n-two"}),
        ("key = '[redacted]'\n", {}),
        ("2\n```\nor\n```suggestion\n3\n", {}),
    ],
    ids=["outdated", "on a file", "on a removed line", "held a secret", "a choice"],
)
def test_what_cannot_be_applied_exactly_is_left_to_a_worker(text, changes):
    assert suggesting(text, **changes) is None


def test_joiners_stay_in_a_suggestion_and_one_with_hidden_characters_goes_to_the_builder():
    def as_read(text):
        body = strip_hidden(f"```suggestion\n{text}```")
        return suggestion_in(thread(comment("inline:1", body)), ())

    shaped = "می\u200cخو\u0627\u0647م ⚠\ufe0f שלום\u200f\n"
    assert as_read(shaped).text == shaped
    assert as_read("is_\u200badmin\n") is None


def test_a_suggestion_puts_no_utf8_into_a_file_of_another_encoding():
    assert suggesting("größe\n").applied_to(b"\xe9\ntwo\n") is None
