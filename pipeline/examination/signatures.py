"""The public interface that a change adds, without any body."""

import re
from collections.abc import Iterator, Sequence

from tree_sitter import Node

from guardrails.integrity.paths import is_source, language_of
from guardrails.integrity.syntax.parsing import parse, text_of
from guardrails.verdict import FileChange

MAX_SIGNATURES = 200
MAX_LENGTH = 400

_FUNCTION = re.compile(r"function|method|constructor_declaration")
_TYPE = re.compile(r"(class|interface|trait|impl|mod|struct|enum|record)(_\w+)?|module")
# What gives a nameless function or class its name, as in `exports.slug = function (text) {}`.
_NAMING = re.compile(
    r"variable_declarator|lexical_declaration|assignment_expression|pair|export_.*"
)
_PRIVATE = {
    "python": re.compile(r"(def|class) _(?!_\w+__\b)"),
    "go": re.compile(r"^func (\([^)]*\) )?[a-z_]"),
    "rust": re.compile(r"^(async )?(fn|struct|enum|mod|trait) "),
}
_PRIVATE_ELSEWHERE = re.compile(r"^[^(]*(\bprivate\b|#|\b_\w)")


def new_signatures(changes: Sequence[FileChange]) -> tuple[str, ...]:
    """Each new or altered public declaration in the source, as `path: declaration`."""
    lines = []
    for change in changes:
        language = language_of(change.path)
        if not language or not is_source(change.path):
            continue
        old = set(_signatures(language, change.before))
        for signature in _signatures(language, change.after):
            if signature not in old:
                lines.append(f"{change.path}: {signature}")
    return tuple(lines[:MAX_SIGNATURES])


def _signatures(language: str, content: bytes | None) -> Iterator[str]:
    root = parse(language, (content or b"").decode(errors="replace"))
    return _declared_in(root, _PRIVATE.get(language, _PRIVATE_ELSEWHERE), owner="")


def _declared_in(parent: Node, private: re.Pattern[str], owner: str) -> Iterator[str]:
    for node in parent.named_children:
        body = node.child_by_field_name("body")
        is_function = _FUNCTION.search(node.type)
        if not body or not (is_function or _TYPE.fullmatch(node.type)):
            yield from _declared_in(node, private, owner)
            continue
        header = _header(node, body)
        if private.search(header):
            continue
        yield owner + header
        if not is_function:
            yield from _declared_in(body, private, f"{owner}{header} > ")


def _header(node: Node, body: Node) -> str:
    """The words from the start of the declaration up to its body."""
    statement = node
    while statement.parent and _NAMING.fullmatch(statement.parent.type):
        statement = statement.parent
    text, end = "", statement.start_byte
    for token in _tokens(statement, before=body.start_byte):
        space = " " if token.start_byte > end else ""
        text += space + ("..." if _is_inner_body(token) else text_of(token))
        end = token.end_byte
    return text.removesuffix(":")[:MAX_LENGTH]


def _tokens(node: Node, before: int) -> Iterator[Node]:
    """Without comments, which can say how the body works."""
    for child in node.children:
        if child.start_byte >= before or "comment" in child.type:
            continue
        if child.child_count and not _is_inner_body(child) and "string" not in child.type:
            yield from _tokens(child, before)
        else:
            yield child


def _is_inner_body(node: Node) -> bool:
    """As of a lambda that is a parameter's default."""
    return node.parent is not None and node.parent.child_by_field_name("body") == node
