"""Find the pictures and links in Markdown. An address in code is an example, and not one."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from html.parser import HTMLParser

from markdown_it import MarkdownIt
from markdown_it.token import Token

_BARE_URL = re.compile(r"""https?://[^\s<>"]+""")
_WEB_ADDRESS = re.compile(r"(?i)https?://")


@dataclass(frozen=True)
class Reference:
    address: str  # For a picture, it may be a path in the repository.
    is_picture: bool

    @property
    def is_on_web(self) -> bool:
        return bool(_WEB_ADDRESS.match(self.address))

    def is_in(self, text: str) -> bool:
        return self.address in text or html.escape(self.address) in text


@lru_cache(maxsize=1024)  # Each worker asks about the same comments.
def references(markdown: str) -> tuple[Reference, ...]:
    """The pictures, and the links to the web, in the order in which a reader meets them."""
    found: dict[str, Reference] = {}
    for token in _AsWritten().enable("table").parse(markdown):
        for part in (token, *(token.children or ())):
            for reference in _in_token(part):
                if reference.is_on_web or (reference.is_picture and reference.address):
                    found.setdefault(reference.address, reference)
    return tuple(found.values())


def in_html(markup: str) -> list[Reference]:
    parser = _TagReader()
    parser.feed(markup)
    return parser.found


def _in_token(token: Token) -> Iterator[Reference]:
    if token.type == "image":
        yield Reference(str(token.attrs["src"]), is_picture=True)
    elif token.type == "link_open":
        yield Reference(str(token.attrs["href"]), is_picture=False)
    elif token.type in ("html_block", "html_inline"):
        yield from in_html(token.content)
    elif token.type == "text":
        for url in _BARE_URL.findall(token.content):
            yield Reference(_without_punctuation(url), is_picture=False)


def _without_punctuation(url: str) -> str:
    """A bare address without the end of the sentence that it stands in."""
    if "(" not in url:
        url = url.partition(")")[0]
    return url.rstrip(".,:;!?'")


class _AsWritten(MarkdownIt):
    """Leaves addresses as they were typed, so that they can be found in a worker's brief."""

    def normalizeLink(self, url: str) -> str:
        return url


class _TagReader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.found: list[Reference] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attribute = {"img": "src", "a": "href"}.get(tag, "")
        address = dict(attrs).get(attribute)
        if address:
            self.found.append(Reference(address, is_picture=tag == "img"))
