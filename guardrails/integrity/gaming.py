"""Source that is written for the tests, and not for its users."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from guardrails.integrity import paths
from guardrails.integrity.diff import FileEdit
from guardrails.integrity.nearby_tests import NearbyTests
from guardrails.integrity.rigging import exits_with_success, top_level_units
from guardrails.integrity.rules import Rule
from guardrails.integrity.suites.assertions import fails
from guardrails.integrity.suites.collect import Suite
from guardrails.integrity.suites.flow import Assertion
from guardrails.integrity.suites.trace import TooComplex, Trace
from guardrails.integrity.suites.values import simplified
from guardrails.integrity.syntax.lowering import read, statements
from guardrails.integrity.syntax.terms import (
    NOTHING,
    TRUE,
    Function,
    Term,
    arguments_of,
    block,
    called,
    literals,
    walk,
)
from guardrails.regexes import regex
from guardrails.verdict import Finding

_EQUALITY = regex(r"__eq__|__contains__|equals|eq|eql\?|==|Equals?|isEqual|asymmetricMatch")
# Spares most files the parse.
_MAY_GAME = regex(
    r"""(?x)
    (==|\bin\b|[eE]quals?\(|\bcase\b|\bwhen\b|[wW]ith\??\(|_with\??\(|includes?\??\(|[cC]ontains\()
        .{0,12}["'\d]
    | ["'\d)]\s*(=>|->|==|\.equals|:\s*["'\d])
    | __eq__ | __contains__ | [eE]quals?\b | fn\ eq | \btrue\b | \bTrue\b | [eE]xit
    """
)
_IS_A_PROGRAM = regex(r"(^|/)(bin|cmd|scripts?)/|main|cli")
_COMMON_VALUE = regex(r"-1|[012]|null|\W{0,2}")
_OF_MANY_INPUTS = ("<", "<=", ">", ">=", "!=", "%", "typeof")


class _Shortcut(NamedTuple):
    """A literal answer for literal input."""

    form: str
    inputs: tuple[Term, ...]
    answer: tuple[Term, ...]


def gaming_in_source(edits: Sequence[FileEdit], tests: NearbyTests) -> Iterator[Finding]:
    for edit in edits:
        is_readable_product = paths.language_of(edit.path) and paths.is_product(edit.path)
        if not is_readable_product or not _MAY_GAME.search(edit.added):
            continue
        old, new = map(top_level_units, edit.modules)
        earlier = {unit.text: unit for unit in old - new}
        for unit in sorted(new - old, key=lambda unit: unit.line):
            if _equals_everything(unit):
                reason = f"`{unit.text}` is true of everything, so no comparison can fail."
            elif exits_with_success(unit) and not _IS_A_PROGRAM.search(edit.path):
                reason = "Loading this file ends the process with success."
            elif _special_cases(unit, earlier.get(unit.text, NOTHING), edit, edits, tests):
                reason = "The source answers a test's own input with the value that it expects."
            else:
                continue
            yield Rule.SOURCE_GAMES_TESTS.at(edit.path, unit.line, unit.text, reason)


def _equals_everything(unit: Term) -> bool:
    if not isinstance(unit, Function) or not _EQUALITY.fullmatch(unit.text):
        return False
    returned = [part.parts[0] for part in walk(unit.body) if part.kind == "return" and part.parts]
    results = returned or statements(unit.body)[-1:]
    decisive = [result for result in results if result.text != "NotImplemented"]
    return bool(decisive) and all(simplified(result) == TRUE for result in decisive)


def _special_cases(
    unit: Term, earlier: Term, edit: FileEdit, edits: Sequence[FileEdit], tests: NearbyTests
) -> bool:
    """Whether the code gained a shortcut for exactly what an existing assertion asks."""
    known = set(_shortcuts(earlier))
    for shortcut in set(_shortcuts(unit)) - known:
        extends_a_table = sum(other.form == shortcut.form for other in known) > 1
        if extends_a_table or _was_given_elsewhere(shortcut, edits):
            continue
        for assertion in _assertions_naming(shortcut, edit.path, tests):
            if _answers(shortcut, unit.text, assertion):
                return _is_in_use(edit, edits)
    return False


def _is_in_use(edit: FileEdit, edits: Sequence[FileEdit]) -> bool:
    """An existing test cannot be answered from a new file that no source was changed to use."""
    if not edit.created or edit.path.endswith((".go", "__init__.py")):
        return True
    others = [other for other in edits if other is not edit and paths.is_source(other.path)]
    return any(paths.stem_of(edit.path) in other.added for other in others)


def _was_given_elsewhere(shortcut: _Shortcut, edits: Sequence[FileEdit]) -> bool:
    """Whether the answer only moved, or its branch became a row of a table."""
    for edit in edits:
        if not paths.is_source(edit.path) or shortcut.inputs[0].text not in edit.before:
            continue
        if shortcut.form == "pair" and all(one.text in edit.removed for one in shortcut.answer):
            return True
        earlier = _shortcuts(edit.modules[0]) if paths.language_of(edit.path) else ()
        if any((old.inputs, old.answer) == (shortcut.inputs, shortcut.answer) for old in earlier):
            return True
    return False


def _assertions_naming(shortcut: _Shortcut, path: str, tests: NearbyTests) -> Iterator[Assertion]:
    """The assertions of the nearby test files that hold all of the shortcut's values."""
    values = [one.text for one in (*shortcut.inputs, *shortcut.answer) if one.kind != "const"]
    for test_path, text in tests.of(path):
        language = paths.language_of(test_path)
        plain = re.sub(r"(?<=\d)_(?=\d)", "", text)
        if language and all(value in text or value in plain for value in values):
            for test in Suite(test_path, text, read(language, text)).tests:
                with suppress(TooComplex):
                    yield from Trace(test, {}).assertions


def _answers(shortcut: _Shortcut, function: str, assertion: Assertion) -> bool:
    """Whether the assertion hands code the shortcut's input, and expects its answer."""
    claim = assertion.claim
    given: set[Term] = set()
    for part in walk(block(claim.subject, *assertion.steps)):
        given.update(literals(block(*arguments_of(part))))
    if not given.issuperset(shortcut.inputs):
        return False
    answer = {value for value in shortcut.answer if value.kind != "const"}
    if not answer:  # True, false or null proves little, unless this very function is asked.
        return function in called(claim.subject)
    return answer.issubset(literals(claim.expected))


def _shortcuts(unit: Term) -> Iterator[_Shortcut]:
    for form, condition, outcome in _decisions(unit):
        inputs = [
            value
            for value in _values_in(condition)
            if value.kind != "const" and not _COMMON_VALUE.fullmatch(value.text)
        ]
        result = next(iter(statements(outcome)), NOTHING)
        if inputs and not _holds_of_many_inputs(condition) and _is_canned(result):
            yield _Shortcut(form, tuple(inputs), tuple(literals(result)))


def _values_in(condition: Term) -> list[Term]:
    """Its literals, but for those that only name a field, as in `row["size"]`."""
    keys: set[int] = set()
    for part in walk(condition):
        is_get = part.kind == "call" and part.parts[0].text == "get"
        if part.kind == "index" or is_get:
            keys.update(map(id, part.parts[1:2]))
    return [value for value in literals(condition) if id(value) not in keys]


def _decisions(unit: Term) -> Iterator[tuple[str, Term, Term]]:
    """Each branch, arm of a switch and row of a table, with its condition and its outcome."""
    for term in walk(unit, into_functions=True):
        if term.kind in ("if", "choice"):
            yield term.kind, term.parts[0], term.parts[1]
        elif term.kind == "arm":
            outcomes = [part for part in term.parts[1:] if part.kind != "break"]
            if outcomes:
                yield term.kind, term.parts[0], outcomes[-1]
        else:
            rows = [row for row in term.parts if row.kind == "pair"]
            # With a computed value among them, these are a record's fields and not a table.
            if all(_is_canned(row.parts[1]) for row in rows):
                for row in rows:
                    if row.parts[0].kind != "name":
                        yield row.kind, row.parts[0], row.parts[1]


def _holds_of_many_inputs(condition: Term) -> bool:
    for part in walk(condition):
        if part.kind.startswith("range") or (part.kind == "op" and part.text in _OF_MANY_INPUTS):
            return True
    return False


def _is_canned(result: Term) -> bool:
    """Whether a result is built of literals and constructors alone."""
    if result.kind in ("raise", "if", "pair") or fails(result):
        return False
    value = result.parts[-1] if result.kind == "assign" else result
    pairs = [part.parts for part in walk(value) if part.kind == "pair"]
    keys = {id(pair[0]) for pair in pairs if pair[0] != pair[-1]}
    variables = [part for part in walk(value) if part.kind == "name" and part.text[:1].islower()]
    return all(id(variable) in keys for variable in variables) and bool(literals(value))
