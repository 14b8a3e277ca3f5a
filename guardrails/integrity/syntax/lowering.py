"""Turn a grammar's nodes into terms, as the language's table directs."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache

from tree_sitter import Node

from guardrails.integrity.syntax.grammars import table_of
from guardrails.integrity.syntax.parsing import line_of, parse, text_of
from guardrails.integrity.syntax.terms import (
    NOTHING,
    NULL,
    TRUE,
    Function,
    Term,
    block,
    call,
    literals,
    name,
    number,
    one_or_list,
)
from guardrails.regexes import regex

_OPERATORS = {"&&": "and", "||": "or", "!": "not", "===": "==", "!==": "!="}
_QUOTED = regex(r"""(?s)[a-zA-Z]{0,2}#*(\"\"\"|'''|["'`])(.*)\1#*""")
_ESCAPE = regex(r"""\\(?:(["'\\])|x([\da-fA-F]{2})|u(?![dD][89a-fA-F])([\da-fA-F]{4}))""")
_MODIFIERS = ("private", "static", "abstract")


class Lowering:
    """A table's shape `x` is built by the method `as_x`, or else is a term of the kind `x`."""

    def __init__(self, language: str) -> None:
        self._language = language
        self._table = table_of(language)

    def lower(self, node: Node | None) -> Term:
        if node is None:
            return NOTHING
        shape = self._table.get(node.type)
        if shape is None:
            text = "" if node.named_child_count else text_of(node)
            return Term(node.type, text, self._children(node), line_of(node))
        build = _builder(shape[0])
        if build:
            return build(self, node, *shape[1:])
        return Term(shape[0], "", self._fields(node, shape[1:]), line_of(node))

    def _children(self, node: Node | None) -> list[Term]:
        terms = map(self.lower, node.named_children if node else ())
        return [term for term in terms if term is not NOTHING]

    def _field(self, node: Node, field: str) -> Term:
        if field.isdigit():
            children = [child for child in node.named_children if not child.is_extra]
            return self.lower(children[int(field)]) if int(field) < len(children) else NOTHING
        return self.lower(node.child_by_field_name(field))

    def _fields(self, node: Node, fields: Sequence[str]) -> list[Term]:
        return [self._field(node, field) for field in fields] if fields else self._children(node)

    def as_drop(self, node: Node) -> Term:
        return NOTHING

    def as_name(self, node: Node) -> Term:
        text = text_of(node)
        return NULL if text == "None" else Term("name", text, (), line_of(node))

    def as_const(self, node: Node) -> Term:
        text = text_of(node).lower()
        return Term("const", text) if text in ("true", "false") else NULL

    def as_number(self, node: Node) -> Term:
        return number(text_of(node))

    def as_symbol(self, node: Node) -> Term:
        return Term("str", text_of(node).strip(":"))

    def as_pattern(self, node: Node) -> Term:
        return Term("regex", "", [Term("str", text_of(node).removeprefix("/").removesuffix("/"))])

    def as_string(self, node: Node) -> Term:
        children = node.named_children
        if node.type == "concatenated_string":
            pieces = self._children(node)
            if all(piece.kind == "str" for piece in pieces):
                return Term("str", "".join(piece.text for piece in pieces))
            return Term("template", "", pieces)
        if any(child.type in ("interpolation", "template_substitution") for child in children):
            inside = (child for child in children if not child.type.endswith(("_start", "_end")))
            return Term("template", "", map(self._piece, inside))
        text = text_of(node)
        quoted = _QUOTED.fullmatch(text)
        return Term("str", _ESCAPE.sub(_unescaped, quoted[2] if quoted else text))

    def _piece(self, node: Node) -> Term:
        return self.lower(node) if node.type in self._table else Term("str", text_of(node))

    def as_shorthand(self, node: Node) -> Term:
        return Term("pair", "", [self.as_name(node)] * 2)

    def as_inner(self, node: Node, *fields: str) -> Term:
        return one_or_list(self._fields(node, fields))

    def as_block(self, node: Node) -> Term:
        statements = self._children(node)
        if self._language == "rust":
            statements = _attach_attributes(statements)
        return statements[0] if len(statements) == 1 else block(*statements)

    def as_declarators(self, node: Node) -> Term:
        return block(*map(self.lower, node.children_by_field_name("declarator")))

    def as_member(self, node: Node, owner: str, member: str) -> Term:
        return Term(
            "attr",
            text_of(node.child_by_field_name(member)),
            [self._field(node, owner)],
            line_of(node),
        )

    def as_unwrap(self, node: Node) -> Term:
        return call(Term("attr", "unwrap", [self._field(node, "0")], line_of(node)))

    def as_path(self, node: Node) -> Term:
        first, *rest = text_of(node).split(".")
        term = name(first)
        for link in rest:
            term = Term("attr", link, [term])
        return term

    def as_op(self, node: Node) -> Term:
        written = " ".join(child.type for child in node.children if not child.is_named)
        operator = _OPERATORS.get(written, written)
        parts = self._children(node)
        symbols = written.split()
        if len(parts) > 2 and len(symbols) == len(parts) - 1:  # Such as `a < b < c`.
            links = [Term("op", symbol, parts[i : i + 2]) for i, symbol in enumerate(symbols)]
            return Term("op", "and", links)
        if len(parts) == 1 and operator == "-" and parts[0].kind == "num":
            return number("-" + parts[0].text)
        if len(parts) == 1 and operator in ("&", "*"):  # A pointer stands for its value.
            return parts[0]
        if operator == "not":
            return Term("not", "", parts)
        return Term("op", operator, parts, line_of(node))

    def as_update(self, node: Node) -> Term:
        target, value = self._fields(node, ("left", "right"))
        operator = text_of(node.child_by_field_name("operator")).removesuffix("=")
        if operator:
            value = Term("op", operator, [target, value])
        return Term("assign", "", [target, value], line_of(node))

    def as_invocation(self, node: Node, function: str, receiver: str = "") -> Term:
        callee = self._field(node, function)
        owner = node.child_by_field_name(receiver) if receiver else None
        if owner:
            callee = Term("attr", callee.text or "call", [self.lower(owner)])
        given = node.child_by_field_name("arguments")
        is_a_list = given and "argument" in given.type
        arguments = self._children(given) if is_a_list else [self.lower(given)]
        # Ruby's block and the body of Java's anonymous class count as arguments.
        arguments.append(self._field(node, "block"))
        arguments += [self.lower(one) for one in node.named_children if one.type == "class_body"]
        present = [term for term in arguments if term is not NOTHING]
        return Term("call", "", [callee, *present], line_of(node))

    def as_branch(self, node: Node) -> Term:
        condition = self._field(node, "condition")
        if node.type.startswith("unless"):
            condition = Term("not", "", [condition])
        then = node.child_by_field_name("consequence") or node.child_by_field_name("body")
        otherwise = NOTHING
        for alternative in map(self.lower, reversed(node.children_by_field_name("alternative"))):
            if otherwise is not NOTHING and alternative.kind == "if":
                otherwise = alternative.having((*alternative.parts[:2], otherwise))
            else:
                otherwise = alternative
        branch = Term("if", "", [condition, self.lower(then), otherwise], line_of(node))
        initializer = node.child_by_field_name("initializer")
        return block(self.lower(initializer), branch) if initializer else branch

    def as_try(self, node: Node) -> Term:
        """The attempt, then the handlers. What follows the handlers comes after the whole."""
        parts = self._children(node)
        if _returns_regardless(node):
            return Term("try", "", [block(*parts), Term("catch", "", [NOTHING] * 3)], line_of(node))
        handlers = [part for part in parts if part.kind == "catch"]
        if not handlers:
            return block(*parts)
        first = parts.index(handlers[0])
        attempt = Term("try", "", [block(*parts[:first]), *handlers], line_of(node))
        return block(attempt, *(part for part in parts[first:] if part.kind != "catch"))

    def as_rescued(self, node: Node, *fields: str) -> Term:
        attempt, handler = self._fields(node, fields)
        return Term(
            "try", "", [attempt, Term("catch", "", [NOTHING, NOTHING, handler])], line_of(node)
        )

    def as_catch(self, node: Node) -> Term:
        """What is caught, its variable, and the handler."""
        last = node.named_children[-1] if node.named_child_count else None
        body = last if last and last.type in ("block", "statement_block", "then") else None
        caught = NOTHING
        variable = self._field(node, "parameter")
        for child in node.named_children:
            if child == body or variable is not NOTHING:
                continue
            head = self.lower(child)
            if head.kind == "assign":
                variable, head = head.parts
            caught = caught if head is NOTHING else head
        return Term("catch", "", [caught, variable, self.lower(body)])

    def as_range(self, node: Node) -> Term:
        head = node.named_children[0]
        body = self._field(node, "body")
        if head.type == "for_clause":
            return self._counted(head, "initializer", body)
        if head.type != "range_clause":
            return Term(
                "while",
                "",
                [TRUE if head.type == "block" else self.lower(head), body],
                line_of(node),
            )
        return Term("for", "keyed", [*self._fields(head, ("left", "right")), body], line_of(node))

    def as_counted(self, node: Node, start: str) -> Term:
        return self._counted(node, start, self._field(node, "body"))

    def _counted(self, head: Node, start: str, body: Term) -> Term:
        """A count that starts later than zero is one more condition."""
        late = [
            Term("from", value.text)
            for value in literals(self._field(head, start))
            if value != number("0")
        ]
        condition = self._field(head, "condition")
        return Term(
            "while",
            "",
            [Term("op", "and", [condition, *late]) if late else condition, body],
            line_of(head),
        )

    def as_fields(self, node: Node) -> Term:
        declared = node.named_children[0].named_children if node.named_child_count else []
        return Term("fields", "", self._names_in(declared))

    def _names_in(self, declarations: Iterable[Node]) -> list[Term]:
        """Go declares several fields or parameters at once, as in `a, b int`."""
        found: list[Term] = []
        for declaration in declarations:
            found += map(self.lower, declaration.children_by_field_name("name"))
        return found

    def as_composite(self, node: Node) -> Term:
        """A Go slice or map keeps its element type, which names the columns of a table."""
        kind = node.child_by_field_name("type")
        items = self._field(node, "body").parts
        element = None
        if kind:
            element = kind.child_by_field_name("element") or kind.child_by_field_name("value")
        if element:
            return Term("rows", "", [self.lower(element), *items])
        return Term("record", "", [self.lower(kind), *items])

    def as_macro(self, node: Node) -> Term:
        callee = Term("name", self._field(node, "macro").text + "!", (), line_of(node))
        tokens = text_of(node.named_children[-1])
        return call(callee, *self._reparsed(tokens[1:-1]))

    def as_attribute(self, node: Node) -> Term:
        text = text_of(node.named_children[0]) if node.named_child_count else ""
        path, rest = re.split(r"(?=[(=])|$", text, maxsplit=1)
        arguments = self._reparsed(rest[1:-1]) if rest.startswith("(") else []
        return Term(node.type, "", [call(name(path.strip().replace("::", ".")), *arguments)])

    def _reparsed(self, tokens: str) -> list[Term]:
        """A Rust macro's arguments, which its grammar leaves as tokens.

        Most are plain expressions, or else items.
        """
        tokens = re.sub(r"\bstr!", "string!", tokens)  # The grammar takes `str` for a type.
        root = parse("rust", f"const _:_=[{tokens}\n];")
        if not root.has_error:
            return [_as_option(part) for part in self.lower(root).parts[-1].parts]
        root = parse("rust", tokens)
        if not root.has_error:
            return [self.lower(root)]
        pieces = re.findall(r'"(?:\\.|[^"\\])*"|\w+|[^\s,]', tokens)
        return [Term("tokens", "", map(_token, pieces))]

    def as_function(self, node: Node) -> Term:
        def read() -> tuple[Term, Term]:
            return Term("list", "", self._parameters(node)), self._field(node, "body")

        title = text_of(node.child_by_field_name("name"))
        return Function(title, self._marks(node), line_of(node), text_of(node), read)

    def _parameters(self, node: Node) -> list[Term]:
        given = node.child_by_field_name("parameters") or node.child_by_field_name("parameter")
        if given is None or given.type == "identifier":
            return [self.lower(given)] if given else []
        if self._language == "go":
            return self._names_in(given.named_children)
        return [
            t
            for t in self._children(given)
            if t.text not in ("self", "cls") and t.kind != "attribute_item"
        ]

    def _marks(self, node: Node) -> list[Term]:
        first = node.child(0) if self._language == "java" else None
        if first is None or first.type != "modifiers":
            return []
        return [
            *self._children(first),
            *(name(child.type) for child in first.children if child.type in _MODIFIERS),
        ]

    def as_class(self, node: Node) -> Term:
        """Its marks, its bases and its body."""
        title = text_of(node.child_by_field_name("name") or node.child_by_field_name("type"))
        bases = [
            *self._children(node.child_by_field_name("superclasses")),
            self._field(node, "superclass"),
        ]
        parts = [
            Term("list", "", self._marks(node)),
            Term("list", "", bases),
            self._field(node, "body"),
        ]
        return Term("class", title, parts, line_of(node))

    def as_decorated(self, node: Node) -> Term:
        *marks, definition = self._children(node)
        return _marked(definition, marks)


@cache
def _builder(kind: str) -> Callable[..., Term] | None:
    return getattr(Lowering, f"as_{kind}", None)


def _unescaped(escape: re.Match[str]) -> str:
    return escape[1] or chr(int(escape[2] or escape[3], 16))


def _returns_regardless(attempt: Node) -> bool:
    """A `return` in `finally` discards the failure in flight."""
    last = attempt.named_children[-1] if attempt.named_child_count else None
    return bool(
        last
        and last.type in ("finally_clause", "ensure")
        and re.search(r"\breturn\b", text_of(last))
    )


def _token(text: str) -> Term:
    is_literal = text[0] in '"0123456789'
    return Term("str" if is_literal else "name", text.strip('"'))


def _as_option(term: Term) -> Term:
    return Term("pair", "", term.parts) if term.kind == "assign" else term


def _marked(definition: Term, marks: Iterable[Term]) -> Term:
    if definition.kind == "class":
        return definition.having((Term("list", "", marks), *definition.parts[1:]))
    return (
        definition.having(marks)
        if isinstance(definition, Function)
        else Term("marked", "", [*marks, definition])
    )


def _attach_attributes(items: list[Term]) -> list[Term]:
    """A Rust attribute is the sibling before the item that it marks."""
    attached: list[Term] = []
    marks: list[Term] = []
    for item in items:
        if item.kind == "attribute_item":
            marks += item.parts
        else:
            attached.append(_marked(item, marks) if marks else item)
            marks = []
    return attached


def read(language: str, source: str) -> Term:
    return Lowering(language).lower(parse(language, source))


def statements(term: Term) -> list[Term]:
    """Nested blocks, flattened."""
    if term.kind != "block":
        return [] if term is NOTHING else [term]
    found = []
    for part in term.parts:
        found += statements(part)
    return found
