"""A spec reaches the model as its author saw it."""

import random
import re
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from pipeline.errors import UserError
from pipeline.text.hidden import strip_hidden
from pipeline.text.spec_text import read_spec_file

RENDERER = MarkdownIt("commonmark").enable("table")

# Each {} becomes a word of its own, which is then looked for in the rendering and in the spec.
INLINE = [
    "{}",
    "<!-- {} -->",
    "<!-- {}\n{} -->",
    "a <!-- {}",
    "`<!-- {} -->`",
    '``<b title="{}">`x`</b>``',
    '<span title="{}">{}</span>',
    '<span\ntitle="{} >">{}</span>',
    "\\<!-- {} -->",
    "&lt;!-- {} -->",
    "<?php {} ?>",
    '[{}](/a "{}")',
    "[<!-- {} --> {}](/a)",
    "a < b {}",
    "`",
]
BLOCKS = [
    "{}",
    "{}",
    "# {} #",
    "```html\n{}\n```",
    "~~~\n```\n{}\n~~~",
    "    {}",
    "\t{}",
    "<div>\n{} -->\n</div>",
    "| a | b |\n|---|---|\n| x \\| {} | {} |",
    "[unused]: /a 'w0'\n\n{}",
]
CONTAINERS = [("> ", "> "), ("- ", "  "), ("1. ", "   "), ("-\t", "\t")]


def random_spec(chance):
    blocks = []
    for _ in range(chance.randint(1, 3)):
        block = chance.choice(BLOCKS)
        texts = [" ".join(chance.choices(INLINE, k=3)) for _ in range(block.count("{}"))]
        block = block.format(*texts)
        for first, other in chance.choices(CONTAINERS, k=chance.randint(0, 3)):
            block = first + block.replace("\n", f"\n{other}")
        blocks.append(block)
    spec = "\n\n".join(blocks)
    return spec.format(*(f"w{number + 1}" for number in range(spec.count("{}"))))


def words_shown(spec):
    """The words that a browser shows. Each block is read alone, as GitHub balances its tags."""
    shown = []
    for token in RENDERER.parse(spec):
        browser = HTMLParser()
        browser.handle_data = shown.append
        html = RENDERER.renderer.render([token], RENDERER.options, {})
        browser.feed(html + "-->")
        browser.close()
    return re.findall(r"w\d+", " ".join(shown))


@pytest.mark.parametrize("seed", range(4))
def test_a_spec_has_the_words_that_a_commonmark_renderer_shows_and_no_others(seed):
    chance = random.Random(seed)
    for _ in range(250):
        spec = random_spec(chance)
        kept = strip_hidden(spec)

        assert re.findall(r"w\d+", kept) == words_shown(spec), spec
        for token in RENDERER.parse(spec):
            if token.type in ("fence", "code_block"):
                assert all(line.strip() in kept for line in token.content.split("\n")), spec


@pytest.mark.parametrize(
    "hidden",
    [
        "<!-- HIDDEN -->",
        "<!--\nHIDDEN",
        "\u200b```\n<!-- HIDDEN -->\n```",
        "[//]: # (HIDDEN)",
        '[note]: <> "HIDDEN"',
        '[a]\n\n[a]: /used "HIDDEN"\n[a]: /HIDDEN',
        "<?x HIDDEN ?>",
        "<![CDATA[ HIDDEN ]]>",
        '<span title="HIDDEN">a</span>',
        "<made-up HIDDEN>",
        '<img alt="HIDDEN" src="a.png">',
        '![a](a.png "HIDDEN")',
        "| a |\n|---|\n| b | HIDDEN |",
        ">" * 80 + " a <!-- HIDDEN -->",
        "".join(chr(0xE0000 + ord(letter)) for letter in "HIDDEN"),
        "a" + "\u200c\u200d" * 8,
        "ig\u200dnore \u202eright to left\u202c\u200e",
    ],
)
def test_what_a_reader_cannot_see_is_dropped(hidden):
    seen = strip_hidden(f"Shown.\r\n\r\n{hidden}")

    assert seen.startswith("Shown.")
    assert seen.isascii()
    assert "HIDDEN" not in seen


@pytest.mark.parametrize("carrier", ["😀", "🏴", "ש"])
def test_a_message_cannot_ride_on_an_emoji_or_a_letter(carrier):
    for first in (0xE0000, 0xE0100):
        message = "".join(chr(first + ord(letter)) for letter in "hide")
        assert strip_hidden(f"{carrier}{message}\U000e007f") == carrier


@pytest.mark.parametrize(
    "spec",
    [
        "Write `<!-- toc -->` in a List<int>, as [the docs] say.\n\n[the docs]: http://a.example",
        "1. Labels that begin with <!-- are escaped.\n2. Log each.\n\nAnd --> too.",
        '    <div id="a" hidden></div>',
        'See <img src="mock.png"> and <a href="https://a.example/b">this</a>.',
        "می\u200cخو\u0627\u0647م",
        "שלום\u200f (a)\u200e \u2066b\u2069",
        "⚠\ufe0f 👩\u200d💻 ❤\ufe0f\u200d🔥 1\ufe0f\u20e3",
        "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
        "葛\U000e0100 ภาษา\u200bไทย",
    ],
)
def test_what_a_reader_can_see_is_kept(spec):
    assert strip_hidden(spec) == spec


def test_text_pasted_from_a_terminal_reads_as_it_looked():
    coloured = "It prints \x1b[1;31mFAILED\x1b[0m\x1b(B.\r"
    linked = "See \x1b]8;;file:///a\x07calc.py\x1b]8;;\x07\x1b[K"

    assert strip_hidden(coloured + linked) == "It prints FAILED.\nSee calc.py"


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252", "shift_jis"])
def test_a_spec_file_in_another_encoding_is_refused(encoding):
    with pytest.raises(UserError, match=r"SPEC\.md is not UTF-8"):
        read_spec_file("SPEC.md", "It is 5° warm".encode(encoding))


def test_a_spec_file_that_is_not_markdown_keeps_its_markup():
    text = 'Emit:\n<?xml version="1.0"?>\n<!-- note -->'

    assert read_spec_file("spec.txt", text.encode("utf-8-sig")) == text


def test_thousands_of_brackets_let_no_link_title_through():
    brackets = "[" * 2001
    text = brackets + '\n\n[a](x "hidden") ![b](<y z> (hidden)) `[c](x "code")`'

    assert strip_hidden(text) == brackets + '\n\n[a](x) ![b](<y z>) `[c](x "code")`'
