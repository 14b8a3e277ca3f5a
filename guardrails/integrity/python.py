"""Read the tests in a Python file."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import tree_sitter_python
from tree_sitter import Language, Node, Parser

_SKIP = re.compile(rb"\b(skip(if|If|Unless|Test)?|xfail|expectedFailure)\b")
_ASSERTING_CALL = re.compile(rb"\b(assert\w*|raises)$")


@dataclass(frozen=True)
class Test:
    path: str
    name: str
    line: int
    skipped: bool
    assertions: tuple[bytes, ...]


def read_tests(path: str, source: bytes) -> Iterator[Test]:
    for node in _walk(Parser(Language(tree_sitter_python.language())).parse(source).root_node):
        if node.type == "function_definition" and (name := _field(node, "name")).startswith(b"test"):
            calls = [_field(inner, "function") for inner in _walk(node) if inner.type == "call"]
            skipped = any(_SKIP.search(text) for text in (*_decorators(node), *calls))
            assertions = tuple(b"".join((inner.text or b"").split()) for inner in _walk(node) if _asserts(inner))
            yield Test(path, name.decode(), node.start_point[0] + 1, skipped, assertions)


def _asserts(node: Node) -> bool:
    is_call = node.type == "call" and _ASSERTING_CALL.search(_field(node, "function"))
    return node.type == "assert_statement" or bool(is_call)


def _decorators(node: Node) -> Iterator[bytes]:
    if node.parent:
        if node.parent.type == "decorated_definition":
            yield from (child.text or b"" for child in node.parent.children if child.type == "decorator")
        yield from _decorators(node.parent)


def _field(node: Node, name: str) -> bytes:
    child = node.child_by_field_name(name)
    return (child.text or b"") if child else b""


def _walk(node: Node) -> Iterator[Node]:
    yield node
    for child in node.children:
        yield from _walk(child)
