"""Cut tests out of their file, with what they need and with none of the other tests."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from guardrails.integrity.paths import language_of
from guardrails.integrity.syntax.parsing import parse, text_of

_WORD = re.compile(r"[\w$]+")
_SET_UP = re.compile(r"(?i)(before|after|set_?up|tear_?down)_?(each|all|class|method|module)?")
_WRAPPERS = ("decorated_definition", "expression_statement")
_DECLARERS = (*_WRAPPERS, "lexical_declaration", "variable_declaration")


def source_of_tests(path: str, text: str, tests: list[list[str]]) -> str:
    """The tests' lines, and those of the imports, helpers and set-up that they use.

    A test is given as the titles of its groups, and then its own. One that cannot be found adds
    nothing.
    """
    language = language_of(path)
    if not language:
        return ""
    root = parse(language, text)
    rows: set[int] = set()
    for titles in tests:
        rows |= _rows_needed(root, titles)
    lines = text.split("\n")
    return "\n".join(lines[row] for row in sorted(rows))


def _rows_needed(root: Node, titles: list[str]) -> set[int]:
    test = _find(root, titles)
    if not test:
        return set()
    groups = list(_ancestors(test))
    rows = {group.start_point.row for group in groups if group.parent and _title(group)}
    for node in _with_helpers(test, groups, titles[:-1]):
        rows |= _rows_to_show(node, test)
    return rows


def _find(root: Node, titles: list[str]) -> Node | None:
    """Of tests with one title, the one whose groups fit best."""
    *groups, own = titles
    matches = [node for node in _descendants(root) if _title(node) == own]
    if not matches:
        return None
    words = set(_WORD.findall(" ".join(groups)))

    def fit(node: Node) -> int:
        around = " ".join(map(_title, _ancestors(node)))
        return len(words.intersection(_WORD.findall(around)))

    return _statement(max(matches, key=fit))


def _statement(node: Node) -> Node:
    """The node with its decorators, or the statement that it is all of."""
    while node.parent and node.parent.type in _WRAPPERS:
        node = node.parent
    return node


def _rows(node: Node) -> set[int]:
    return set(range(node.start_point.row, node.end_point.row + 1))


def _rows_to_show(statement: Node, test: Node) -> set[int]:
    """Of a helper, none of the tests that it holds, as a base class or a shared `describe` can."""
    rows = _rows(statement)
    if statement == test:
        return rows
    for node in _descendants(statement):
        title = _title(node)
        is_call = node.child_by_field_name("arguments") is not None
        if title and (is_call or title.lower().startswith("test")):
            rows -= _rows(_statement(node))
    return rows


def _title(node: Node) -> str:
    """The name of a definition, or the text that a call such as `it("adds", ...)` begins with."""
    if node.child_by_field_name("body"):
        return text_of(node.child_by_field_name("name"))
    arguments = node.child_by_field_name("arguments")
    if not arguments or not arguments.named_children:
        return ""
    first, *others = arguments.named_children
    has_body = node.child_by_field_name("block") or any("function" in one.type for one in others)
    return text_of(first)[1:-1] if has_body and "string" in first.type else ""


def _with_helpers(test: Node, groups: list[Node], run_in: list[str]) -> list[Node]:
    """The test, and the statements around it that it names, directly or through one another.

    `run_in` names the class in which it ran, which may only inherit it.
    """
    around = [node for group in groups for node in group.named_children]
    unused = [node for node in around if node != test and node not in groups]
    kept = [test]
    for node in kept:  # It grows as helpers are found.
        words = set(_WORD.findall(" ".join([_code_of(node, test), *run_in])))
        needed = [other for other in unused if _is_needed(other, words)]
        unused = [other for other in unused if other not in needed]
        kept += needed
    return kept


def _code_of(node: Node, test: Node) -> str:
    """The text that will be shown of the node, so that no other test's data is drawn in."""
    rows = _rows_to_show(node, test)
    lines = enumerate(text_of(node).split("\n"), node.start_point.row)
    return "\n".join(line for row, line in lines if row in rows)


def _is_needed(statement: Node, words: set[str]) -> bool:
    if "import" in statement.type or statement.type == "use_declaration":
        return True
    names = _declared(statement)
    return any(name in words or _SET_UP.fullmatch(name) for name in names)


def _declared(node: Node) -> list[str]:
    """The names that a statement defines, or the hook that it calls."""
    if node.type in _DECLARERS:
        return [name for child in node.named_children for name in _declared(child)]
    callee = text_of(node.child_by_field_name("function"))
    if _SET_UP.fullmatch(callee):
        return [callee]
    target = node.child_by_field_name("name") or node.child_by_field_name("left")
    return _WORD.findall(text_of(target))


def _ancestors(node: Node) -> Iterator[Node]:
    while node.parent:
        node = node.parent
        yield node


def _descendants(node: Node) -> Iterator[Node]:
    for child in node.named_children:
        yield child
        yield from _descendants(child)
