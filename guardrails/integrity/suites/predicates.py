"""What an assertion claims: a relation between a subject and an expected value."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from guardrails.integrity.suites.values import conjuncts, negation, raised, size_of
from guardrails.integrity.syntax.terms import (
    NOTHING,
    NULL,
    Term,
    arguments_of,
    call,
    dotted,
    is_constant,
    number,
    options,
    positional,
    value_of,
)
from guardrails.regexes import regex


class Predicate(NamedTuple):
    relation: str  # A leading "not " negates it.
    subject: Term
    expected: Term = NOTHING
    slack: float = 0  # The tolerance of an equality.


# Each relation, with the words for it in assertion libraries: in lower case, without `_`, and
# without a start such as `assert`, `toBe` or `is`.
RELATIONS = {
    "equal": "eq eql eql? equal equals equalto deepequal strictequal deepstrictequal strictsame "
    "same sameas be is sameinstanceas exactly equalvalues arrayequals iterableequals listequal "
    "dictequal tupleequal setequal sequenceequal multilineequal containsexactly "
    "containsexactlyelementsof dataeq matchinlinesnapshot jsoneq ==",
    "not equal": "ne notsame unequal",
    "same items": "countequal containexactly containsexactlyinanyorder elementsmatch matcharray",
    "near": "almostequal closeto indelta inepsilon within isclose allclose approx",
    "true": "true ok truthy assert that",
    "not true": "false falsy falsey refute",
    "null": "none null nullvalue nil nil? undefined noerror iferror error",
    "not null": "some defined exist exists",
    "empty": "empty empty?",
    "size": "length size len lengthof",
    "contains": "contain contains include include? includes containequal containskey "
    "containsstring property key? substring",
    "within": "in",
    "starts": "startwith startswith startwith? hasprefix prefix",
    "ends": "endwith endswith endwith? hassuffix suffix",
    "matches": "match matches match? regex regexp matchobject =~",
    "type": "instance instanceof kindof a an a? typeof type",
    ">": "greater greaterthan above gt",
    ">=": "greaterequal greaterorequal greaterthanorequal greaterthanorequalto least",
    "<": "less lessthan below lt",
    "<=": "lessequal lessorequal lessthanorequal lessthanorequalto most",
    "raises": "raise raises throw throws throwerror raiseerror raiseexception raisesregex rejects "
    "panics throwsexactly thrownby throwanyexception",
}
OPERATORS = {
    "==": "equal",
    "is": "equal",
    "!=": "not equal",
    "is not": "not equal",
    "=~": "matches",
    "in": "within",
    "not in": "not within",
    "instanceof": "type",
    "<": "<",
    "<=": "<=",
    ">": ">",
    ">=": ">=",
}


def _by_word() -> dict[str, str]:
    found: dict[str, str] = {}
    for relation, words in RELATIONS.items():
        found |= dict.fromkeys(words.split(), relation)
    return found


_BY_WORD = _by_word()
_FILLER = regex(
    r"^(assert|debugassert|must|should|wont|refute)?(to|is(?=not))?(not|doesnot)?(to)?"
    r"(be(?=.)|is(?=.)|have|has)?"
)
_NEGATIVE = regex(r"^(refute.|wont)|^(assert|must|should|to|is)?(is)?(not(?!hing)|doesnot)")
_STANDARD_MODULES = regex("reflect|strings|bytes|slices|maps|cmp|math|errors|Objects|Arrays")
_MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<="}
_DEFAULT_TOLERANCE = 5e-8


def negated(claim: Predicate) -> Predicate:
    if claim.relation.startswith("not "):
        return claim._replace(relation=claim.relation.removeprefix("not "))
    return claim._replace(relation=f"not {claim.relation}")


def relation_of(spelling: str) -> str | None:
    """The relation that a library's word stands for, such as "equal" for `assertEquals`."""
    word = spelling.lower().replace("_", "").removesuffix("!")
    return _BY_WORD.get(word) or _BY_WORD.get(_FILLER.sub("", word))


def holds(condition: Term) -> list[Predicate]:
    """The claims made by asserting `condition`."""
    claims = []
    for part in conjuncts(condition):
        claims += _condition(part)
    return claims


def _condition(term: Term) -> list[Predicate]:
    match term:
        case Term("not", _, (inner,)):
            return [negated(claim) for claim in _condition(inner)]
        case Term(
            "op",
            "<" | "<=",
            (Term("call", _, (Term(_, "abs" | "Abs"), Term("op", "-", (a, b)))), limit),
        ):
            return [equality(a, b)._replace(slack=_amount(limit))]
        case Term("op", symbol, (left, right)) if symbol in OPERATORS:
            return related(OPERATORS[symbol], left, [right])
        case Term("call", _, (Term("name", title), *_)) if title[:1].isupper():
            pass  # A Go package's own `Match` or `Contains` is what is tested.
        case Term("call", _, (callee, *arguments)):
            return _of_a_comparing_call(callee, arguments) or [Predicate("true", term)]
    return [Predicate("true", term)]


def _of_a_comparing_call(callee: Term, arguments: list[Term]) -> list[Predicate]:
    """Such as `text.startswith("a")` or `reflect.DeepEqual(a, b)`."""
    relation = relation_of(callee.text)
    if relation in (None, "true", "raises"):
        return []
    is_a_method = callee.kind == "attr" and not _STANDARD_MODULES.fullmatch(dotted(callee.parts[0]))
    operands = [*callee.parts, *arguments] if is_a_method else arguments
    if not operands or len(operands) > (3 if relation == "near" else 2):
        return []
    return spelled(callee.text, operands[0], operands[1:])


def spelled(spelling: str, subject: Term, arguments: Sequence[Term]) -> list[Predicate]:
    """The claims of a library's word. One that is not known is a relation of its own."""
    word = spelling.lower().replace("_", "")
    relation = relation_of(spelling)
    if relation is None:
        return [Predicate(word, subject, Term("list", "", arguments))]
    if _NEGATIVE.match(word) and word not in _BY_WORD:
        relation = negated(Predicate(relation, subject)).relation
    return related(relation, subject, arguments)


def related(relation: str, subject: Term, arguments: Sequence[Term]) -> list[Predicate]:
    """The claims of a relation, each in the one form that all its spellings share."""
    if relation == "not true":
        return holds(negation(subject))
    if relation.startswith("not "):
        return [negated(claim) for claim in related(relation[4:], subject, arguments)]
    keywords = Term("map", "", arguments) if arguments else NOTHING
    expected = next(iter(positional(arguments)), keywords)
    match relation:
        case "true":
            return holds(subject)
        case "null":
            return [equality(subject, NULL)]
        case "empty":
            return [equality(size_of(subject), number("0"))]
        case "size":
            return [equality(size_of(subject), expected)]
        case "equal" if _are_tuples_alike(subject, expected):
            return list(map(equality, subject.parts, expected.parts))
        case "equal":
            return [equality(subject, expected)] if arguments else holds(subject)
        case "near":
            return [equality(subject, expected)._replace(slack=_tolerance(arguments[1:]))]
        case "raises":
            return raising(subject, arguments)
        case "matches" if expected.kind in ("regex", "str"):
            return [Predicate("contains", subject, (*expected.parts, expected)[0])]
        case "within":
            return [Predicate("contains", expected, subject)]
    if relation in _MIRRORED and is_constant(subject):
        return [Predicate(_MIRRORED[relation], expected, subject)]
    return [Predicate(relation, subject, expected)]


def _are_tuples_alike(subject: Term, expected: Term) -> bool:
    return subject.kind == expected.kind == "list" and len(subject.parts) == len(expected.parts) > 1


def equality(subject: Term, expected: Term) -> Predicate:
    is_backwards = is_constant(subject) and not is_constant(expected)
    if is_backwards or re.search("approx$|^Err$", dotted(subject)):
        return _equality(expected, subject)
    return _equality(subject, expected)


def _equality(subject: Term, expected: Term) -> Predicate:
    wrapper = dotted(expected)
    wrapped = arguments_of(expected)
    if wrapper.endswith("approx") and wrapped:
        return Predicate("equal", subject, wrapped[0], _tolerance(wrapped[1:], wrapped[0]))
    if wrapper == "Err" and len(wrapped) == 1:
        return Predicate("equal", raised(subject), wrapped[0])
    if wrapper == "Optional.of" and len(wrapped) == 1:
        return Predicate("equal", call(Term("attr", "get", [subject])), wrapped[0])
    if expected.kind in ("list", "map") and not expected.parts:
        return Predicate("equal", size_of(subject), number("0"))
    if expected.kind == "list" and expected.text == "set":
        return Predicate("same items", subject, Term("list", "", expected.parts))
    if dotted(subject) == "cmp.Diff" and len(arguments_of(subject)) >= 2:
        return equality(subject.parts[2], subject.parts[1])
    return Predicate("equal", subject, expected)


def raising(subject: Term, details: Sequence[Term]) -> list[Predicate]:
    """That `subject` raises, and what each of `details` says of the error's type or message."""
    claims = [Predicate("raises", subject)]
    error = raised(subject)
    for given in details:
        detail = given.parts[1] if given.kind == "pair" else given
        if detail.kind in ("str", "regex", "template"):
            text = detail.parts[0] if detail.kind == "regex" else detail
            claims.append(Predicate("contains", Term("message", "", [error]), text))
        elif detail is not NOTHING:
            claims.append(Predicate("type", error, detail))
    return claims


def tolerance_of_places(digits: Term) -> float:
    return 10 ** -max(min(value_of(digits) or 0, 99), -99) / 2


def _tolerance(arguments: Sequence[Term], around: Term = NOTHING) -> float:
    amounts = [_amount(term) for term in positional(arguments)[:1] if term.kind != "str"]
    for option, term in options(arguments).items():
        if option == "places":
            amounts.append(tolerance_of_places(term))
        elif option.startswith(("abs", "delta", "atol")):
            amounts.append(_amount(term))
        elif option.startswith(("rel", "rtol")):
            amounts.append(_amount(term) * abs(value_of(around) or 1))
    return max(amounts, default=_DEFAULT_TOLERANCE)


def _amount(term: Term) -> float:
    """A tolerance. One that cannot be read counts as very wide, and as equal only to itself."""
    value = value_of(term.parts[-1] if term.kind == "call" else term)
    return abs(value) if value is not None else 1e12 + hash(term) % 1000
