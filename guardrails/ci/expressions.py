"""Evaluate GitHub Actions expressions as far as a repository's files allow. None means unknown."""

import ast
import re
from typing import Any

from guardrails.ci.shell import UNKNOWN
from guardrails.ci.tree import dig

ExpressionContext = dict[str, object]

_TOKEN = re.compile(r"'((?:[^']|'')*)'|([\w.*-]+)(\s*\()?|&&|\|\||!(?!=)")
_OPERATORS = {"&&": " and ", "||": " or ", "!": " not "}
_KNOWN_IN_FULL = ("matrix", "inputs", "env")
# While the earlier steps have passed.
_STATUS_FUNCTIONS = {"always": True, "success": True, "failure": False, "cancelled": False}


def fill(text: str, context: ExpressionContext) -> str:
    """The text with each `${{ ... }}` replaced by its value."""

    def spelled(found: re.Match[str]) -> str:
        value = evaluate(found[1], context)
        if isinstance(value, bool):
            return str(value).lower()
        return value if isinstance(value, str) else UNKNOWN

    return re.sub(r"\$\{\{(.*?)\}\}", spelled, text, flags=re.DOTALL)


def may_hold(condition: str, context: ExpressionContext) -> bool:
    value = evaluate(_bare(condition), context)
    return value is None or _truth(value)


def open_conditions(condition: str, event: str) -> list[str]:
    """The parts of an `if:` that are not sure to hold for every run on this event."""
    known: ExpressionContext = {"github": {"event_name": event}}
    bare = _bare(condition)
    if not bare or _truth(evaluate(bare, known)):
        return []
    parts = [part.strip() for part in bare.split("&&")]
    return [part for part in parts if not _truth(evaluate(part, known))] or [bare]


def evaluate(expression: str, context: ExpressionContext) -> object:
    """The expression's value. It is parsed as Python, whose grammar is close, and is never run."""
    try:
        as_python = _TOKEN.sub(_python_token, expression)
        return _value(ast.parse(f"({as_python})", mode="eval").body, context)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _bare(condition: str) -> str:
    return " ".join(re.sub(r"\$\{\{|\}\}", "", condition).split())


def _python_token(token: re.Match[str]) -> str:
    quoted, word, opens_a_call = token.groups()
    if quoted is not None:
        return repr(quoted.replace("''", "'"))
    if word is None:
        return _OPERATORS[token[0]]
    if opens_a_call:
        return token[0].lower()
    if re.fullmatch(r"true|false|[\d.]+", word):
        return repr(word)
    return f"lookup({word!r})"


def _value(node: ast.expr, context: ExpressionContext) -> object:
    match node:
        case ast.Constant(value):
            return value
        case ast.UnaryOp(ast.Not(), operand):
            negated = _value(operand, context)
            return None if negated is None else not _truth(negated)
        case ast.BoolOp(operator, operands):
            values = [_value(operand, context) for operand in operands]
            return _short_circuit(values, stops_at=isinstance(operator, ast.Or))
        case ast.Compare(left, [ast.Eq() | ast.NotEq() as operator], [right]):
            are_equal = _are_equal(_value(left, context), _value(right, context))
            if are_equal is not None:
                return are_equal == isinstance(operator, ast.Eq)
        case ast.Call(ast.Name(name), arguments):
            values = [_value(argument, context) for argument in arguments]
            return _function(name, values, context)
    return None


def _are_equal(left: object, right: object) -> bool | None:
    if isinstance(left, str | bool) and isinstance(right, str | bool):
        return str(left).lower() == str(right).lower()
    return None


def _short_circuit(values: list[object], *, stops_at: bool) -> object:
    """The value of an `||`, which stops at a true operand, or an `&&`, which stops at a false."""
    for value in values:
        if value is not None and _truth(value) == stops_at:
            return value
    return None if None in values else values[-1]


def _function(name: str, arguments: list[Any], context: ExpressionContext) -> object:
    if name in _STATUS_FUNCTIONS:
        return _STATUS_FUNCTIONS[name]
    if not arguments or not all(isinstance(argument, str) for argument in arguments):
        return None
    text, *rest = arguments
    if name == "lookup":
        return _look_up(text.split("."), context)
    if name == "format":
        numbered = dict(enumerate(rest))
        return re.sub(r"\{(\d)\}", lambda found: numbered.get(int(found[1]), ""), text)
    whole = text.lower()
    part = "".join(rest).lower()
    results = {
        "contains": part in whole,
        "startswith": whole.startswith(part),
        "endswith": whole.endswith(part),
    }
    return results.get(name)


def _look_up(keys: list[str], context: ExpressionContext) -> object:
    value = dig(context, *keys)
    if value is None and keys[0] in _KNOWN_IN_FULL and context.get(keys[0]) is not None:
        return ""
    is_computed = isinstance(value, str) and "${{" in value
    return None if is_computed else value


def _truth(value: object) -> bool:
    return bool(value) and value not in ("false", "0")
