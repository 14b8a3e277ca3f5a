"""Text into HTML. Nothing here can make a link, an image, or a tag that has attributes."""

import re
from collections.abc import Sequence

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape

_OWN_TAGS = re.compile(r"&lt;(/?(?:br|b|sub|details|summary))&gt;")


def _html(renderer: object, tokens: Sequence[Token], index: int, *_: object) -> str:
    return _OWN_TAGS.sub(r"<\1>", str(escape(tokens[index].content)))


_spans = MarkdownIt("zero").enable("backticks")
_comments = (
    MarkdownIt("commonmark", {"breaks": True})
    .enable("table")
    .disable(["link", "image", "autolink", "reference"])
)
_comments.add_render_rule("html_inline", _html)
_comments.add_render_rule("html_block", _html)


def spans(text: str) -> Markup:
    """Anyone's text, in which only code spans take effect."""
    return Markup(_spans.renderInline(text))


def comment(markdown: str) -> Markup:
    """What Frankie writes on a pull request, in which anyone else's text is escaped already."""
    return Markup(_comments.render(markdown))
