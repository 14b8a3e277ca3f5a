import re

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from handlers.terminal import comment
from pipeline.text.commands import parse
from pipeline.text.markdown import (
    code,
    escape_markdown,
    fenced,
    inert_paragraphs,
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


def test_colours_are_not_posted_and_joiners_are():
    assert escape_markdown("\x1b[31mred\x1b[0m") == "red"
    assert escape_markdown("👩\u200d💻") == "👩\u200d💻"


def test_a_terminal_loses_frankies_own_tags_and_keeps_those_in_code():
    body = f"<!-- marker --><sub>Emit</sub> {code('<br><!-- x -->')}\n\n{fenced('got <details>')}"

    shown = comment(body).markup

    assert shown == "Emit `<br><!-- x -->`\n\n```\ngot <details>\n```"
