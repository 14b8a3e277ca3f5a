import pytest

from pipeline.text.commands import Command, Verb, parse

START, CANCEL, MISTYPED = Command(Verb.START), Command(Verb.CANCEL), Command(Verb.MISTYPED)
FORCE = Command(Verb.START, force=True)


@pytest.mark.parametrize(
    ("comment", "command"),
    [
        ("/frankie", START),
        ("\ufeff /Frankie\xa0\r\n", START),
        ("Looks right now.\r\n\r\n/FRANKIE", START),
        ("```\n/frankie_cancel\n```\n/frankie", START),
        ("/frankie --force", FORCE),
        ("/frankie \u2014force", FORCE),
        ("/frankie \u2013Force", FORCE),
        ("/frankie --force use tabs", Command(Verb.START, "use tabs", force=True)),
        ("/frankie use tabs --force", Command(Verb.START, "use tabs", force=True)),
        (
            "/frankie add a --force flag to the tool",
            Command(Verb.START, "add a --force flag to the tool"),
        ),
        ("/frankie, use tabs\r\nand rename it", Command(Verb.START, "use tabs\nand rename it")),
        ("/frankie help me with the parser", Command(Verb.START, "help me with the parser")),
        ("/frankie allow empty names", Command(Verb.START, "allow empty names")),
        ("/frankie_cancel", CANCEL),
        ("frankie_cancel", CANCEL),
        ("/frankie cancel", CANCEL),
        ("/frankie stop now", CANCEL),
        ("/frankie Abort it, please!", CANCEL),
        ("/frankie pause please", Command(Verb.PAUSE)),
        ("/frankie stop, and use integers", Command(Verb.START, "stop, and use integers")),
        ("/frankie ask why twice", Command(Verb.ASK, "why twice")),
        ("/frankie Is `calc.py` safe?", Command(Verb.ASK, "Is `calc.py` safe?")),
        ("/frankie Can you rename it?", Command(Verb.START, "Can you rename it?")),
        ("/frankie Why not use ints?", Command(Verb.START, "Why not use ints?")),
        ("/frankie Is it slow? Fix it.", Command(Verb.START, "Is it slow? Fix it.")),
        ("/frankie review", Command(Verb.REVIEW)),
        ("/frankie review the error paths", Command(Verb.START, "review the error paths")),
        ("/frankie revert", Command(Verb.START, "revert")),
        ("/frankie Remember: use ints", Command(Verb.REMEMBER, "use ints")),
        ("/frankie remember the docs", Command(Verb.START, "remember the docs")),
        ("/frankie forget `l-0123ABCD`", Command(Verb.FORGET, "L-0123abcd")),
        ("/frankie forget the cache", Command(Verb.START, "forget the cache")),
        ("/frankie cancel this run please.", CANCEL),
        ("/frankie cancel, wrong branch", CANCEL),
        ("/frankie Cancel it - I will do it myself", CANCEL),
        (
            "/frankie cancel the request on close",
            Command(Verb.UNCLEAR_CANCEL, "cancel the request on close"),
        ),
        ("/frankie cancel() must be safe", Command(Verb.START, "cancel() must be safe")),
        ("/frankie-cancel please", CANCEL),
        ("/frankie Cancel.", CANCEL),
        ("/frankie stop", CANCEL),
        ("/frankie Pause", Command(Verb.PAUSE)),
        ("/frankie  skill   list", Command(Verb.SKILL_LIST)),
        ("/frankie skill add house-style", Command(Verb.SKILL_ADD, "house-style")),
        (
            "/frankie skill add house-style \u2014Once",
            Command(Verb.SKILL_ADD, "house-style --once"),
        ),
        ("/frankie budget $40.50", Command(Verb.BUDGET, "40.50")),
        ("/frankie allow G-0123abcd, G-89abcdef", Command(Verb.ALLOW, "G-0123abcd, G-89abcdef")),
        *[
            (typo, MISTYPED)
            for typo in ("/franky", "/frankie_cancle", "/frankie cancle", "/frankie --froce")
        ],
        *[
            (typo, MISTYPED)
            for typo in ("/frankie budget lots", "/frankie allow G-12", "/frankie skill")
        ],
    ],
)
def test_a_command_is_read_as_people_type_it(comment, command):
    assert parse(comment) == command


@pytest.mark.parametrize(
    "comment",
    [
        "",
        "Try /frankie here",
        "> /frankie",
        "`/frankie`",
        "```\n/frankie\n```",
        "~~~\n```\n/frankie\n~~~",
        "    /frankie",
        "<!--\n/frankie\n-->",
        "<pre>\n/frankie\n</pre>",
        "- Type:\n  ```\n  /frankie\n  ```",
        "1. ```\n   /frankie\n   ```",
        "Type ``this\n/frankie\nthere``",
        "<blockquote>\n/frankie\n</blockquote>",
        "/frankie/docs is the folder",
        "/retest",
    ],
)
def test_quoted_hidden_and_other_text_is_no_command(comment):
    assert parse(comment) is None
