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


def fill(text: str, context: ExpressionContext) -> str:
    def spelled(found: re.Match[str]) -> str:
        value = evaluate(found[1], context)
        return (
            value
            if isinstance(value, str)
            else str(value).lower()
            if isinstance(value, bool)
            else UNKNOWN
        )

    return re.sub(r"\$\{\{(.*?)\}\}", spelled, text, flags=re.DOTALL)


def may_hold(condition: str, context: ExpressionContext) -> bool:
    value = evaluate(re.sub(r"\$\{\{|\}\}", "", condition), context)
    return value is None or _truth(value)


def evaluate(expression: str, context: ExpressionContext) -> object:
    try:
        return _value(
            ast.parse(f"({_TOKEN.sub(_as_python, expression)})", mode="eval").body, context
        )
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _as_python(token: re.Match[str]) -> str:
    if token[1] is not None:
        return repr(token[1].replace("''", "'"))
    if token[2] is None:
        return _OPERATORS[token[0]]
    if token[3]:
        return token[0].lower()
    return (
        repr(token[2]) if re.fullmatch(r"true|false|[\d.]+", token[2]) else f"lookup({token[2]!r})"
    )


def _value(node: ast.expr, context: ExpressionContext) -> object:
    match node:
        case ast.Constant(value):
            return value
        case ast.UnaryOp(ast.Not(), operand):
            return None if (negated := _value(operand, context)) is None else not _truth(negated)
        case ast.BoolOp(operator, operands):
            return _either_or_both(
                [_value(one, context) for one in operands], isinstance(operator, ast.Or)
            )
        case ast.Compare(left, [ast.Eq() | ast.NotEq() as operator], [right]):
            sides = [_value(left, context), _value(right, context)]
            if all(isinstance(side, str | bool) for side in sides):
                return (str(sides[0]).lower() == str(sides[1]).lower()) == isinstance(
                    operator, ast.Eq
                )
        case ast.Call(ast.Name(name), arguments):
            return _function(name, [_value(one, context) for one in arguments], context)
    return None


def _either_or_both(values: list[object], either: bool) -> object:
    decisive = [value for value in values if value is not None and _truth(value) == either]
    return decisive[0] if decisive else None if None in values else values[-1]


def _function(name: str, arguments: list[Any], context: ExpressionContext) -> object:
    if name in ("failure", "cancelled"):
        return False
    if not arguments or not all(isinstance(argument, str) for argument in arguments):
        return None
    text, *rest = arguments
    if name == "lookup":
        return _look_up(text.split("."), context)
    if name == "format":
        return re.sub(r"\{(\d)\}", lambda found: "".join(rest[int(found[1]) :][:1]), text)
    whole, part = text.lower(), "".join(rest).lower()
    return {
        "contains": part in whole,
        "startswith": whole.startswith(part),
        "endswith": whole.endswith(part),
    }.get(name)


def _look_up(keys: list[str], context: ExpressionContext) -> object:
    value = dig(context, *keys)
    is_unset = value is None and keys[0] in _KNOWN_IN_FULL and context.get(keys[0]) is not None
    is_computed = isinstance(value, str) and "${{" in value
    return "" if is_unset else None if is_computed else value


def _truth(value: object) -> bool:
    return bool(value) and value != "false"
