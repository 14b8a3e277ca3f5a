"""Parse with tree-sitter. A grammar is loaded when its first file is met."""

from collections.abc import Iterator
from functools import cache
from importlib import import_module

from tree_sitter import Language, Node, Parser

from guardrails.integrity.syntax.grammars import GRAMMARS


@cache
def _language(name: str) -> Language:
    module, function, _ = GRAMMARS[name]
    return Language(getattr(import_module(module), function)())


def parse(language: str, source: str) -> Node:
    return Parser(_language(language)).parse(source.encode()).root_node


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def line_of(node: Node) -> int:
    return node.start_point[0] + 1


def errors(node: Node) -> Iterator[Node]:
    """The smallest stretches that hold each syntax error."""
    if node.is_error or (
        node.has_error and not any(child.has_error and child.text for child in node.children)
    ):
        yield node
    elif node.has_error:
        for child in node.children:
            yield from errors(child)


def region_at(root: Node, offset: int) -> str:
    """Whether the byte at `offset` is in a comment, a string or code."""
    node = root.descendant_for_byte_range(offset, offset + 1)
    kinds = f"{node.type} {node.parent.type if node.parent else ''}" if node else ""
    if "comment" in kinds:
        return "comment"
    return (
        "string"
        if node and any(word in node.type for word in ("content", "fragment", "regex_pattern"))
        else "code"
    )
