"""Work out what can be known of an expression without running it."""

import operator
from collections.abc import Callable, Sequence
from itertools import groupby

from guardrails.integrity.syntax.terms import (
    FALSE,
    NULL,
    TRUE,
    Term,
    call,
    dotted,
    is_constant,
    name,
    number,
    options,
    value_of,
)

OPPOSITE = {"==": "!=", "<": ">=", ">": "<=", "is": "is not", "in": "not in"}
OPPOSITE |= {negative: positive for positive, negative in OPPOSITE.items()}
_ARITHMETIC: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
}
_ORDER = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_LIST_MAKERS = {
    "vec!",
    "pytest.param",
    "param",
    "Arrays.asList",
    "asList",
    "arguments",
    "Arguments.arguments",
}
_LIST_MAKERS |= {
    f"{owner}.of" for owner in ("List", "Stream", "IntStream", "Arguments", "Set", "ImmutableList")
}
_LIST_MAKERS |= {
    f"Collections.{maker}" for maker in ("emptyList", "emptyMap", "emptySet", "singletonList")
}
_WRAPPERS = {"Some", "Ok", "String.from", "Object.entries", "Object.freeze"}
_SAME_VALUE = {
    "iter",
    "into_iter",
    "to_string",
    "to_owned",
    "as_str",
    "clone",
    "into",
    "freeze",
    "items",
    "unwrap",
}
_SIZES = {"len", "length", "size"}


def truth(term: Term) -> bool | None:
    if term.kind == "attr" and _is_spelled_out(term.parts[0]):
        return False  # A member that the object has would have been folded.
    if term.kind in ("list", "map"):
        return bool(term.parts)
    return (
        term.text not in ("", "0", "false", "null")
        if term.kind in ("str", "num", "const")
        else None
    )


def _is_spelled_out(term: Term) -> bool:
    return term.kind == "map" and all(part.kind == "pair" for part in term.parts)


def negation(term: Term) -> Term:
    if (known := truth(term)) is not None:
        return FALSE if known else TRUE
    match term:
        case Term("not", _, (inner,)):
            return inner
        case Term("op", "and" | "or" as joint, parts):
            return Term("op", "or" if joint == "and" else "and", map(negation, parts))
        case Term("op", relation, parts) if relation in OPPOSITE:
            return Term("op", OPPOSITE[relation], parts)
    return Term("not", "", [term])


def conjuncts(term: Term) -> list[Term]:
    if term.kind == "op" and term.text == "and":
        return [inner for part in term.parts for inner in conjuncts(part)]
    return [] if truth(term) else [term]


def size_of(term: Term) -> Term:
    return call(name("len"), term)


def raised(action: Term) -> Term:
    return Term("raised", "", [action])


def simplified(term: Term) -> Term:
    """One step of folding, for a term whose parts are folded already."""
    match term:
        case Term("not", _, (inner,)):
            return negation(inner)
        case Term("op", symbol, (left, right)):
            return _operation(symbol, left, right) or term
        case Term("choice", _, (condition, then, otherwise)) if (
            known := truth(condition)
        ) is not None:
            return then if known else otherwise
        case Term("attr", member, (owner,)):
            return _member(owner, member) or term
        case Term("index", _, (owner, key)):
            return _item(owner, key) or term
        case Term("call", _, (callee, *arguments)):
            return _result(callee, arguments) or term
        case Term("map", _, parts):
            return Term("map", "", sorted(parts, key=lambda part: part.key))
        case Term("template", _, parts):
            return _joined(
                [
                    inner
                    for part in parts
                    for inner in (part.parts if part.kind == "template" else [part])
                ]
            )
    return term


def _joined(pieces: list[Term]) -> Term:
    merged: list[Term] = []
    for is_text, group in groupby(pieces, key=lambda piece: piece.kind in ("str", "num")):
        run = list(group)
        merged += [Term("str", "".join(piece.text for piece in run))] if is_text else run
    return (
        merged[0] if len(merged) == 1 and merged[0].kind == "str" else Term("template", "", merged)
    )


def _operation(symbol: str, left: Term, right: Term) -> Term | None:
    if symbol in ("and", "or"):
        for side, other in ((left, right), (right, left)):
            if (known := truth(side)) is not None and (side is left or side.kind == "const"):
                return side if known == (symbol == "or") else other
    if symbol in ("==", "!=", "is", "is not") and is_constant(left) and is_constant(right):
        same = left == right or (
            left == NULL and right.kind != "const" and truth(right) is False
        )  # An unset Go field.
        return TRUE if same == (symbol in ("==", "is")) else FALSE
    if (
        symbol in ("==", "!=")
        and right in (TRUE, FALSE)
        and left.kind == "op"
        and left.text in OPPOSITE
    ):
        return left if (right == TRUE) == (symbol == "==") else negation(left)
    if symbol in ("==", "!=") and right == NULL and left.kind == "op" and left.text in OPPOSITE:
        return negation(left) if symbol == "==" else left  # A Go row's unset flag.
    if symbol == "in" and left.kind == "str" and _is_spelled_out(right):
        return TRUE if left.text in options([right]) else FALSE
    if symbol == "+" and left.kind == right.kind and left.kind in ("str", "list"):
        return Term(left.kind, left.text + right.text, left.parts + right.parts)
    if (first := value_of(left)) is None or (second := value_of(right)) is None:
        return None
    if symbol in _ORDER:
        return TRUE if _ORDER[symbol](first, second) else FALSE
    return number(repr(_ARITHMETIC[symbol](first, second))) if symbol in _ARITHMETIC else None


def _member(owner: Term, member: str) -> Term | None:
    if owner.kind == "map" and (member in (fields := options([owner])) or owner.text == "row"):
        return fields.get(member, NULL)
    if owner.kind == "raised" and member in ("value", "exception", "message"):
        return Term("message", "", [owner]) if member == "message" else owner
    return size_of(owner) if member == "length" else None


def _item(owner: Term, key: Term) -> Term | None:
    if (
        owner.kind == "list"
        and key.kind == "num"
        and key.text.isdigit()
        and int(key.text) < len(owner.parts)
    ):
        return owner.parts[int(key.text)]
    return options([owner]).get(key.text) if owner.kind == "map" and is_constant(key) else None


def _result(callee: Term, arguments: Sequence[Term]) -> Term | None:
    title = dotted(callee)
    if title in _LIST_MAKERS:
        return Term("list", "", arguments)
    if len(arguments) == 1 and (
        title in _WRAPPERS or (title in ("list", "tuple") and arguments[0].kind == "list")
    ):
        return arguments[0]
    if title in ("assert.New", "require.New"):
        return callee.parts[0]
    if title == "str" and arguments and arguments[0].kind == "raised":
        return Term("message", "", arguments)
    if (
        callee.kind in ("message", "call")
        and not arguments
        and (callee.kind == "message" or title == "len")
    ):
        return callee  # Ruby and Java call what other languages read.
    if (
        callee.kind == "attr"
        and callee.text == "expect"
        and callee.parts[0].kind == "call"
        and len(arguments) == 1
    ):
        return (
            callee.parts[0] if arguments[0].kind == "str" else None
        )  # Rust's unwrap with a message.
    if callee.kind != "attr" or arguments:
        return None
    owner = callee.parts[0]
    if callee.text == "unwrap_err":
        return raised(owner)
    if callee.text == "getMessage" and owner.kind == "raised":
        return Term("message", "", [owner])
    return (
        owner if callee.text in _SAME_VALUE else size_of(owner) if callee.text in _SIZES else None
    )


def labelled(row: Term, columns: Term) -> Term:
    """A Go struct's value, with its fields named whether or not the source names them."""
    if row.kind == "pair":
        return row.having((row.parts[0], labelled(row.parts[1], columns)))
    if row.kind != "list" or columns.kind != "fields":
        return row
    cells = zip(columns.parts, row.parts, strict=False)
    pairs = (
        cell if cell.kind == "pair" else Term("pair", "", [Term("str", key.text), cell])
        for key, cell in cells
    )
    return Term("map", "row", sorted(pairs, key=lambda pair: pair.key))


def rows_of(table: Term, *, keyed: bool) -> list[Term] | None:
    """The values that a loop over `table` takes, when they are written out."""
    if table.kind not in ("list", "map") or any(
        "splat" in row.kind or "spread" in row.kind for row in table.parts
    ):
        return None
    return [
        Term("list", "", row.parts)
        if row.kind == "pair"
        else Term("list", "", [name("index"), row])
        if keyed
        else row
        for row in table.parts
    ]
