"""Work out what can be known of an expression without running it."""

import operator
from collections.abc import Callable, Sequence
from itertools import groupby

from guardrails.integrity.syntax.terms import (
    FALSE,
    LITERALS,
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
ORDER = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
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
    """Whether a value is truthy, or None if that is not known."""
    if term.kind == "attr" and _is_spelled_out(term.parts[0]):
        return False  # A member that the object has would have been folded.
    if term.kind in ("list", "map"):
        return bool(term.parts)
    if term.kind in LITERALS:
        return term.text not in ("", "0", "false", "null")
    return None


def _is_spelled_out(term: Term) -> bool:
    return term.kind == "map" and all(part.kind == "pair" for part in term.parts)


def negation(term: Term) -> Term:
    known = truth(term)
    if known is not None:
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
    """The parts of an `and`, without those that are sure to hold."""
    if term.kind != "op" or term.text != "and":
        return [] if truth(term) else [term]
    found = []
    for part in term.parts:
        found += conjuncts(part)
    return found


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
        case Term("choice", _, (condition, then, otherwise)) if truth(condition) is not None:
            return then if truth(condition) else otherwise
        case Term("attr", member, (owner,)):
            return _member(owner, member) or term
        case Term("index", _, (owner, key)):
            return _item(owner, key) or term
        case Term("call", _, (callee, *arguments)):
            arguments = _spread(arguments, "list")
            return _result(callee, arguments) or term.having([callee, *arguments])
        case Term("map", _, parts):
            return _map(_spread(parts, "map"))
        case Term("template", _, parts):
            return _joined(parts)
    return term


def _spread(parts: Sequence[Term], kind: str) -> list[Term]:
    """The parts, with each `...x` or `*x` of a written-out list or map replaced by its items."""
    spread: list[Term] = []
    for part in parts:
        is_spread = part.kind in ("spread_element", "list_splat", "dictionary_splat")
        if is_spread and part.parts and part.parts[0].kind == kind:
            spread += part.parts[0].parts
        else:
            spread.append(part)
    return spread


def _map(parts: list[Term]) -> Term:
    """A map in one order. Of two entries with the same key, the later one counts."""
    entries = {part.parts[0] if part.kind == "pair" else part: part for part in parts}
    return Term("map", "", sorted(entries.values(), key=lambda part: part.key))


def _joined(parts: Sequence[Term]) -> Term:
    """A template, with neighbouring pieces of known text made one."""
    pieces: list[Term] = []
    for part in parts:
        pieces += part.parts if part.kind == "template" else [part]
    merged: list[Term] = []
    for is_text, group in groupby(pieces, key=lambda piece: piece.kind in ("str", "num")):
        run = list(group)
        merged += [Term("str", "".join(piece.text for piece in run))] if is_text else run
    if len(merged) == 1 and merged[0].kind == "str":
        return merged[0]
    return Term("template", "", merged)


def _operation(symbol: str, left: Term, right: Term) -> Term | None:
    if symbol in ("and", "or"):
        return _short_circuit(left, right, stops_at=symbol == "or")
    if symbol in ("==", "!=", "is", "is not"):
        is_equal = _equality(left, right)
        if is_equal is None:
            return None
        return is_equal if symbol in ("==", "is") else negation(is_equal)
    if symbol == "in" and left.kind == "str" and _is_spelled_out(right):
        return TRUE if left.text in options([right]) else FALSE
    if symbol == "+" and left.kind == right.kind and left.kind in ("str", "list"):
        return Term(left.kind, left.text + right.text, left.parts + right.parts)
    first = value_of(left)
    second = value_of(right)
    if first is None or second is None:
        return None
    if symbol in ORDER:
        return TRUE if ORDER[symbol](first, second) else FALSE
    return number(repr(_ARITHMETIC[symbol](first, second))) if symbol in _ARITHMETIC else None


def _short_circuit(left: Term, right: Term, *, stops_at: bool) -> Term | None:
    if truth(left) is not None:
        return left if truth(left) == stops_at else right
    if right.kind == "const":
        return right if truth(right) == stops_at else left
    return None


def _equality(left: Term, right: Term) -> Term | None:
    """What `left == right` comes to. A field that a Go row leaves unset is null here."""
    if is_constant(left) and is_constant(right):
        is_zero_value = left == NULL and right.kind != "const" and truth(right) is False
        return TRUE if left == right or is_zero_value else FALSE
    if left.kind == "op" and left.text in OPPOSITE and right.kind == "const":
        return left if right == TRUE else negation(left)
    return None


def _member(owner: Term, member: str) -> Term | None:
    if owner.kind == "map":
        fields = options([owner])
        if member in fields or owner.text == "row":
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
    """The value of a call that only builds, wraps or unwraps."""
    title = dotted(callee)
    if title in _LIST_MAKERS:
        return Term("list", "set" if title == "Set.of" else "", arguments)
    if title in ("assert.New", "require.New"):
        return callee.parts[0]
    if len(arguments) == 1:
        return _of_one_argument(callee, title, arguments[0])
    if arguments:
        return None
    if callee.kind == "message" or (callee.kind == "call" and title == "len"):
        return callee  # Ruby and Java call what other languages read.
    return _of_a_method(callee.parts[0], callee.text) if callee.kind == "attr" else None


def _of_one_argument(callee: Term, title: str, argument: Term) -> Term | None:
    if title in _WRAPPERS or (title in ("list", "tuple") and argument.kind == "list"):
        return argument
    if title == "str" and argument.kind == "raised":
        return Term("message", "", [argument])
    is_rusts_expect = callee.kind == "attr" and callee.text == "expect" and argument.kind == "str"
    if is_rusts_expect and callee.parts[0].kind == "call":
        return callee.parts[0]
    return None


def _of_a_method(owner: Term, method: str) -> Term | None:
    if method == "unwrap_err":
        return raised(owner)
    if method == "getMessage" and owner.kind == "raised":
        return Term("message", "", [owner])
    if method in _SAME_VALUE:
        return owner
    return size_of(owner) if method in _SIZES else None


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
    if table.kind not in ("list", "map"):
        return None
    rows = []
    for row in table.parts:
        if "splat" in row.kind or "spread" in row.kind:
            return None
        if row.kind == "pair":
            rows.append(Term("list", "", row.parts))
        else:
            rows.append(Term("list", "", [name("index"), row]) if keyed else row)
    return rows
