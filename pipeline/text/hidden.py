"""Markdown on its way in: take out what its rendering hides, and change nothing else."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from guardrails.secrets import redact
from pipeline.text.characters import without_invisible

# Stands in a suggestion for what was taken out of it, as it can then not be applied as it stands.
REMOVED = "[hidden characters removed]"

_MOST_BRACKETS = 2000
_DEEPEST = 50  # The parser passes over what is nested deeper.

# As a browser reads raw HTML: a comment that is never closed runs to the end.
_MARKUP = re.compile(
    r"<!---?>|<!--.*?(?:-->|\Z)|<\?.*?(?:\?>|\Z)|<!\[CDATA\[.*?(?:\]\]>|\Z)|<![^>]*>?"
    r"""|</?(?P<tag>[a-zA-Z][\w-]*+)(?P<attributes>(?:"[^"]*+"|'[^']*+'|[^>])*+)(?:>|\Z)""",
    re.DOTALL,
)
_ADDRESS = re.compile(r"""(?i)\s(?:href|src)\s*=\s*(?:"[^"\s]*"|'[^'\s]*'|[^\s"'<>]+)""")
_TAGS_WITH_ADDRESS = ("a", "img", "source", "video")
_QUOTED = r"""(?s:"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|\((?:\\.|[^()\\])*+\))"""
_LINK_TITLE = re.compile(rf"(?<=\S)\s+{_QUOTED}\s*(?=\)\Z)")
_LINK_END = re.compile(
    r"\]\(\s*+(?:<[^<>\n]*+>|(?:(?!\]\()\S)++)(?P<title>\s++" + _QUOTED + r")\s*+\)"
)
_DEFINITION = re.compile(r"(?s)\[(?:\\.|[^\]\\])*\]:\s*(?:<[^>\n]*>|\S+)")

_InlineRule = Callable[[StateInline, bool], bool]


class _Edit(NamedTuple):
    start: int
    end: int
    text: str = ""


@lru_cache(maxsize=512)  # Each look at a pull request reads all of its comments again.
def strip_hidden(markdown: str) -> str:
    """What a reader of the rendered text can see, which is all that its approver has approved."""
    text = re.sub(r"\r\n?", "\n", markdown).replace("\0", "").removeprefix("\ufeff")
    pieces = []
    position = 0
    for edit in sorted(_Source(text).edits()):
        pieces += [text[position : edit.start], edit.text]
        position = max(position, edit.end)
    pieces.append(text[position:])
    return plain_text("".join(pieces))


def plain_text(text: str) -> str:
    """As `strip_hidden`, for text that is shown as it was typed, such as a title or a .txt file."""
    visible = redact(without_invisible(text)).rstrip()
    return re.sub(r"\A\s*\n", "", visible)  # The first line's indentation can make it code.


@lru_cache(maxsize=512)  # A look parses on a thread, and the rules then ask again.
def code_lines(markdown: str) -> frozenset[int]:
    """The lines, counted from 0, that begin inside a code block or a code span."""
    lines: set[int] = set()
    for token in _parse(markdown):
        first, end = token.map or (0, 0)
        if token.type in ("fence", "code_block"):
            lines.update(range(first, end))
        for child in token.children or ():
            if child.type == "code_inline" and "span" in child.meta:
                opens, closes = (token.content.count("\n", 0, at) for at in child.meta["span"])
                lines.update(range(first + opens + 1, first + closes + 1))
    return frozenset(lines)


def prose(markdown: str) -> str:
    """The words that a reader sees, with an ellipsis for code and between blocks."""
    pieces = []
    for token in _parse(markdown):
        for child in token.children or ():
            if child.type == "text":
                pieces.append(child.content)
            elif child.type in ("softbreak", "hardbreak"):
                pieces.append(" ")
            elif child.type == "code_inline":
                pieces.append("…")
        pieces.append("\n…")
    return "".join(pieces)


def fenced_blocks(markdown: str, language: str) -> list[str]:
    """The content of each fenced block in that language, but for those that are only quoted."""
    blocks = []
    quotes = 0
    for token in _parse(markdown):
        if token.tag == "blockquote":
            quotes += token.nesting
        if token.type == "fence" and token.info.strip() == language and not quotes:
            blocks.append(token.content)
    return blocks


class _Source:
    """Finds the places in a text that its tokens came from. The parser gives only their lines."""

    def __init__(self, text: str) -> None:
        self._text = text
        line_ends = [found.end() for found in re.finditer("\n", text)]
        self._starts = [0, *line_ends, len(text) + 1]
        self._cell_end = 0

    def edits(self) -> Iterator[_Edit]:
        tokens = _parse(self._text)
        linked = _linked_labels(tokens)
        row = None
        for token in tokens:
            if token.type == "tr_open":
                row = token
                self._cell_end = self._span(row)[0]
            elif token.type == "tr_close" and row:
                yield from self._surplus_cells(row)
                row = None
            elif token.type == "inline" and row:
                yield from self._in_cell(token, row)
            elif token.type == "definition":
                yield self._definition(token, is_used=token.meta["id"] in linked)
                linked.discard(token.meta["id"])  # Only the first one of a label is used.
            elif token.map:
                yield from self._in_block(token)

    def _in_block(self, token: Token) -> Iterator[_Edit]:
        start, end = self._span(token)
        if token.type == "inline":
            yield from self._placed(token, list(_inline_edits(token)))
        elif token.type == "html_block":
            yield from self._placed(token, list(_html_edits(token.content)))
        elif token.type == "fence" and token.info.strip() == "suggestion":
            yield _Edit(start, end, without_invisible(self._text[start:end], REMOVED))
        elif token.nesting == 1 and token.level == _DEEPEST - 1:
            yield from _html_edits(self._text[start:end], start)

    def _placed(self, token: Token, edits: list[_Edit]) -> Iterator[_Edit]:
        """Move edits of a token's content onto the text, where quotes and lists indent it."""
        if not edits or not token.map:
            return
        places: list[int] = []
        for number, line in enumerate(token.content.split("\n"), token.map[0]):
            line_start = self._line(number)
            line_end = self._line(number + 1) - 1
            words = line.lstrip()  # The parser may have turned a tab into spaces.
            at = max(line_start, self._text.rfind(words, line_start, line_end))
            places += [at] * (len(line) - len(words))
            places += range(at, at + len(words) + 1)
        for edit in edits:
            yield _Edit(places[edit.start], places[edit.end - 1] + 1, edit.text)

    def _in_cell(self, cell: Token, row: Token) -> Iterator[_Edit]:
        typed = cell.content.replace("|", r"\|")
        start = self._text.find(typed, self._cell_end, self._span(row)[1])
        if start < 0:
            return
        self._cell_end = start + len(typed)

        def place(at: int) -> int:
            return start + at + cell.content.count("|", 0, at)

        for edit in _inline_edits(cell):
            yield _Edit(place(edit.start), place(edit.end), edit.text)

    def _surplus_cells(self, row: Token) -> Iterator[_Edit]:
        """A table shows no more cells in a row than its heading has."""
        _, end = self._span(row)
        if self._text[self._cell_end : end].strip("|> \t"):
            yield _Edit(self._cell_end, end, " |")

    def _definition(self, token: Token, is_used: bool) -> _Edit:
        start, end = self._span(token)
        start = self._text.index("[", start)
        address = _DEFINITION.match(self._text, start, end)
        return _Edit(address.end() if is_used and address else start, end)

    def _span(self, token: Token) -> tuple[int, int]:
        """Where a token's lines start and end, without the last line's end."""
        first, end = token.map or (0, 1)
        return self._line(first), self._line(end) - 1

    def _line(self, number: int) -> int:
        return self._starts[min(number, len(self._starts) - 1)]


def _linked_labels(tokens: list[Token]) -> set[str]:
    labels = set()
    for token in tokens:
        labels |= {child.meta.get("label", "") for child in token.children or ()}
    return labels


def _inline_edits(token: Token) -> Iterator[_Edit]:
    for child in token.children or ():
        start, end = child.meta.get("span", (0, 0))
        if child.type == "html_inline":
            yield from _html_edits(child.content, start)
        elif child.type in ("link_open", "image") and child.attrs.get("title"):
            title = _LINK_TITLE.search(token.content, start, end)
            if title:
                yield _Edit(*title.span())
        elif child.type == "link_title":
            yield _Edit(start, end)


def _html_edits(html: str, offset: int = 0) -> Iterator[_Edit]:
    """Comments go whole. A tag keeps only its name, and where it links or what it shows."""
    for found in _MARKUP.finditer(html):
        if not found["tag"]:
            yield _Edit(offset + found.start(), offset + found.end())
        elif found["attributes"].strip(" /"):
            address = _ADDRESS.search(found["attributes"])
            kept = address[0] if address and found["tag"].lower() in _TAGS_WITH_ADDRESS else ""
            start, end = found.span("attributes")
            yield _Edit(offset + start, offset + end, kept.replace("\n", " "))


def _noting_span(rule: _InlineRule) -> _InlineRule:
    """The rule, changed to note in its token which part of the paragraph that came from."""

    def noting(state: StateInline, silent: bool) -> bool:
        start = state.pos
        count = len(state.tokens)
        if not rule(state, silent):
            return False
        made = [token for token in state.tokens[count:] if token.type != "text"]
        if made:
            made[0].meta["span"] = (start, state.pos)
        return True

    return noting


def _link_title(state: StateInline, silent: bool) -> bool:
    """A rule for a text whose brackets are not paired up: what ends like a link loses its title."""
    found = _LINK_END.match(state.src, state.pos, state.posMax)
    if not found:
        return False
    if not silent:
        state.push("link_title", "", 0).meta["span"] = found.span("title")
    state.pos = found.end()
    return True


def _parse(markdown: str) -> list[Token]:
    """Anyone can write a comment, and thousands of brackets would take seconds to pair up."""
    parser = _PARSER if markdown.count("[") <= _MOST_BRACKETS else _WITHOUT_LINKS
    return parser.parse(markdown)


def _parser() -> MarkdownIt:
    options = {"inline_definitions": True, "store_labels": True, "maxNesting": _DEEPEST}
    parser = MarkdownIt("commonmark", options).enable("table")
    parser.inline.ruler.at("backticks", _noting_span(rules_inline.backtick))
    parser.inline.ruler.at("html_inline", _noting_span(rules_inline.html_inline))
    parser.inline.ruler.at("image", _noting_span(rules_inline.image))
    parser.inline.ruler.at("link", _noting_span(rules_inline.link))
    parser.parse("warm *up*")  # It compiles its rules at first use, which threads must not race.
    return parser


_PARSER = _parser()
_WITHOUT_LINKS = _parser().disable(["link", "image"])
_WITHOUT_LINKS.inline.ruler.before("link", "link_title", _link_title)
