"""Show Frankie's comments in a terminal."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.markdown import Markdown

# Frankie writes code only as `fenced` and `code` do, and escapes all markup in others' words.
_CODE_OR_MARKUP = re.compile(
    r"(?P<kept>^[ ]*(?P<fence>`{3,})\w*\n.*?^[ ]*(?P=fence)$|\\.|`[^`\n]+`)"
    r"|<!--.*?-->|</?(?:sub|details|summary)>|(?P<line_break><br>)",
    re.DOTALL | re.MULTILINE,
)


def comment(body: str) -> "Markdown":
    """A comment without GitHub's few HTML tags, which mean nothing here. Those in code stay."""
    from rich.markdown import Markdown  # Slow to import, and `printable` has no use for it.

    plain = _CODE_OR_MARKUP.sub(_without_markup, body)
    return Markdown(printable(plain), hyperlinks=False)


def _without_markup(found: re.Match[str]) -> str:
    if found["line_break"]:
        return "  \n   "
    return found["kept"] or ""


def printable(text: str) -> str:
    """The text without control characters, by which a log or a model could drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", text.replace("\r\n", "\n"))
