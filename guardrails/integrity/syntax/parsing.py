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
    if not node.has_error:
        return
    is_in_a_child = any(child.has_error and child.text for child in node.children)
    if node.is_error or not is_in_a_child:
        yield node
    else:
        for child in node.children:
            yield from errors(child)


def region_at(root: Node, offset: int) -> str:
    """Whether the byte at `offset` is in a comment, a string or code."""
    node = root.descendant_for_byte_range(offset, offset + 1)
    if node is None:
        return "code"
    if "comment" in node.type or (node.parent and "comment" in node.parent.type):
        return "comment"
    is_text = any(word in node.type for word in ("content", "fragment", "regex_pattern"))
    return "string" if is_text else "code"
