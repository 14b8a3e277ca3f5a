import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from pipeline.text.commands import parse
from pipeline.text.markdown import (
    code,
    commit_message,
    escape_markdown,
    fenced,
    inert_paragraphs,
    strip_hidden,
)

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [
    "`",
    "``",
    "```",
    "~~~",
    "\n",
    "\r",
    " ",
    "    ",
    "\\",
    "(",
    "- ",
    "> ",
    "|",
    "---",
    "x",
    "\u2028",
    "&#64;a",
]
PIECES += [
    "@someone",
    "<img src=x>",
    "<!-- x -->",
    "![x](http://a.example/x)",
    "/frankie",
    "frankie_cancel",
    "#12",
    "GH-12",
]


@settings(derandomize=True, max_examples=1500, deadline=None)
@given(
    st.lists(st.sampled_from(PIECES), max_size=12).map("".join),
    st.sampled_from([escape_markdown, inert_paragraphs, fenced, code]),
)
def test_posted_text_stays_text(text, as_text):
    posted = as_text(text)
    tokens = [
        token for block in MARKDOWN.parse(posted) for token in (block, *(block.children or ()))
    ]

    assert not {token.type for token in tokens} & {
        "html_block",
        "html_inline",
        "image",
        "link_open",
    }
    assert not any(
        re.search(r"@\w|#\d|GH-\d", token.content) for token in tokens if token.type == "text"
    )
    assert parse(posted) is None


def test_what_only_github_would_render_is_escaped_too():
    assert escape_markdown("www.a.example<img src=x>") == "www\\.a.example\\<img src=x\\>"
    assert inert_paragraphs("Ready\n===\n- a list\n---") == "Ready\n\\===\n- a list\n\\-\u200b--"


def test_code_spans_and_blocks_survive_posting():
    text = "Use `a<b>` *now*.\n```python\nx = [1]\n```"

    assert inert_paragraphs(text) == "Use `a<b>` \\*now\\*.\n\n```\nx = [1]\n```"


@pytest.mark.parametrize(
    "hidden",
    [
        "<!-- HIDDEN -->",
        "<!--\nHIDDEN",
        "<!\u200b-- HIDDEN -->",
        "[//]: # (HIDDEN)",
        '[note]: <> "HIDDEN"',
        '[unused]: http://a.example "HIDDEN"',
        "<?x HIDDEN ?>",
        "<![CDATA[ HIDDEN ]]>",
        '<span title="HIDDEN">a</span>',
        "".join(chr(0xE0000 + ord(letter)) for letter in "HIDDEN"),
    ],
)
def test_what_a_reader_cannot_see_is_dropped(hidden):
    seen = strip_hidden(f"Shown.\r\n\r\n{hidden}")

    assert seen.startswith("Shown.") and seen.isascii() and "HIDDEN" not in seen


def test_what_a_reader_can_see_is_kept():
    spec = "Write `<!-- toc -->` in a List<int>, as [the docs] say:\n\n```html\n<!-- end -->\n```\n\n[the docs]: http://a.example"

    assert strip_hidden(spec) == spec


def test_a_commit_message_closes_nothing_mentions_nobody_and_keeps_ci_on():
    message = (
        "Add x [skip ci]\n\nFixes #12, closes acme/calc#3, thanks @someone\n\nskip-checks: true"
    )

    assert commit_message(message) == "Add x \n\nSee #12, See acme/calc#3, thanks someone\n"
    assert "skip ci" not in commit_message("Add x [skip [skip ci]ci] [skip\u200b ci]")
    assert (
        commit_message("Fixes [skip ci]#12 for @[ci skip]someone [skip @ci]")
        == "See #12 for someone\n"
    )


def test_text_pasted_from_a_terminal_reads_as_it_looked():
    pasted = "It prints \x1b[1;31mFAILED\x1b[0m\x1b(B.\rSee \x1b]8;;file:///a\x07calc.py\x1b]8;;\x07\x1b[K"

    assert strip_hidden(pasted) == "It prints FAILED.\nSee calc.py"
    assert escape_markdown("\x1b[31mred\x1b[0m") == "red"
