"""Markdown on its way out: post anyone else's words so that they stay words."""

import re

from pipeline.text.characters import without_escapes as without_escapes
from pipeline.text.characters import without_invisible
from pipeline.text.commit_message import commit_message as commit_message
from pipeline.text.hidden import strip_hidden as strip_hidden

_SPAN_OR_MARKUP = re.compile(
    r"(?P<span>(?<!\S)\(?`[^`\n]+`(?!`))"
    r"|[\\`*_~\[\]<>|#&$!@]"
    r"|(?<=frankie)-"  # A command needs no slash: frankie-cancel.
    r"|(?<=(?i:gh))-(?=\d)"  # An issue's number: GH-12.
    r"|:(?=//)|(?<=(?i:www))\."  # A bare link would swallow the backslash of a tag right after it.
    r"|^[-=](?=[-= ]*$)"  # A rule, or the underline of a heading.
)


def escape_markdown(text: str, limit: int = 2000) -> str:
    """One line in which only code spans take effect: no mention, command, link, image or HTML."""
    line = _one_line(without_invisible(text), limit)
    escaped = _SPAN_OR_MARKUP.sub(_escape, line)
    return re.sub("^/", r"\\/", escaped)


def _escape(found: re.Match[str]) -> str:
    mark = found[0]
    if found["span"]:
        return mark
    if mark in "@#-":
        # GitHub looks for mentions and issue numbers in the rendered text, past any backslash.
        return f"\\{mark}\u200b"
    return f"\\{mark}"


def inert_paragraphs(text: str, limit: int = 6000) -> str:
    """As `escape_markdown`, but lines and code blocks stay apart."""
    blocks = []
    for index, part in enumerate(re.split(r"(?m)^[ \t]*```.*$", clip(text, limit))):
        is_code = index % 2 == 1
        if is_code:
            blocks.append(fenced(part))
        else:
            lines = [escape_markdown(line, limit) for line in part.splitlines()]
            blocks.append("\n".join(lines).strip())
    return "\n\n".join(block for block in blocks if block)


def fenced(text: str, limit: int = 6000) -> str:
    """A code block that nothing in the text can close."""
    body = clip(text.replace("\r", "").strip("\n"), limit)
    # Other bots take a line such as /approve for a command even in a code block.
    body = re.sub(r"(?m)^(?=/[\w-]+(\s|$))", " ", body)
    longest_run = max(map(len, re.findall("`+", body)), default=0)
    fence = "`" * max(3, longest_run + 1)
    return f"{fence}\n{body}\n{fence}"


def code(text: str) -> str:
    """A short code span."""
    line = _one_line(text.replace("`", "'"), 200)
    return f"`{line}`"


def clip(text: str, limit: int) -> str:
    """Both ends of a text that is over the limit, and how much is missing between them."""
    if len(text) <= limit:
        return text
    head = limit // 2
    return f"{text[:head]}\n[{len(text) - limit:,} characters cut]\n{text[head - limit :]}"


def _one_line(text: str, limit: int) -> str:
    return clip(" ".join(text.split()), limit).replace("\n", " ")
