"""Read an assertion, in any library's spelling, as a relation between a subject and an expected value."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from guardrails.integrity.suites.values import conjuncts, negation, raised, size_of, truth
from guardrails.integrity.syntax.terms import (
    FALSE,
    NOTHING,
    NULL,
    TRUE,
    Term,
    arguments_of,
    call,
    chain,
    dotted,
    is_constant,
    name,
    number,
    options,
    positional,
    value_of,
)
from guardrails.regexes import regex

Links = list[tuple[str, tuple[Term, ...] | None]]


class Predicate(NamedTuple):
    relation: str  # A leading "not " negates it.
    subject: Term
    expected: Term = NOTHING
    slack: float = 0  # The tolerance of an equality.


_SPELLINGS = {
    "equal": "eq eql eql? equal equals equalto deepequal strictequal deepstrictequal strictsame same sameas be is "
    "sameinstanceas exactly "
    "equalvalues arrayequals iterableequals listequal dictequal tupleequal setequal sequenceequal "
    "multilineequal containsexactly dataeq matchinlinesnapshot jsoneq ==",
    "not equal": "ne notsame unequal",
    "near": "almostequal closeto indelta inepsilon within isclose allclose approx",
    "true": "true ok truthy assert that",
    "not true": "false falsy falsey refute",
    "null": "none null nullvalue nil nil? undefined noerror iferror error",
    "not null": "some defined exist exists",
    "empty": "empty empty?",
    "size": "length size len lengthof",
    "contains": "contain contains include include? includes containequal containskey containsstring "
    "property key? substring",
    "within": "in",
    "starts": "startwith startswith startwith? hasprefix prefix",
    "ends": "endwith endswith endwith? hassuffix suffix",
    "matches": "match matches match? regex regexp matchobject =~",
    "type": "instance instanceof kindof a an a? typeof type",
    ">": "greater greaterthan above gt",
    ">=": "greaterequal greaterorequal greaterthanorequal greaterthanorequalto least",
    "<": "less lessthan below lt",
    "<=": "lessequal lessorequal lessthanorequal lessthanorequalto most",
    "raises": "raise raises throw throws throwerror raiseerror raiseexception raisesregex rejects panics "
    "throwsexactly thrownby",
}
_RELATIONS = {
    word: relation for relation, spellings in _SPELLINGS.items() for word in spellings.split()
}
_FILLER = regex(
    r"^(assert|debugassert|must|should|wont|refute)?(to|is(?=not))?(not|doesnot)?(to)?(be(?=.)|is(?=.)|have|has)?"
)
_NEGATIVE = regex(r"^(refute.|wont)|^(assert|must|should|to|is)?(is)?(not(?!hing)|doesnot)")
_ASSERTING = regex(
    r"_?(debug_)?(assert|refute|verify(?![a-z])|check(?![a-z])|expect(?=[A-Z_])|must_|wont_)|Assert|Check"
)
_LIBRARIES = {"assert", "require", "Assert", "Assertions", "pytest"}
_STANDARD_MODULES = {
    "reflect",
    "strings",
    "bytes",
    "slices",
    "maps",
    "cmp",
    "math",
    "errors",
    "Objects",
    "Arrays",
}
_CONTEXTS = {"t", "tap", "test", "s", "suite"}
_OPENERS = {
    "expect",
    "assertThat",
    "assertThatThrownBy",
    "assertThatCode",
    "Expect",
    "assert_that",
    "soft",
    "that",
}
_MINITEST_OPENERS = {"_", "value"}
COERCION = 1e-300  # The slack of JavaScript's `==`: less than any tolerance, more than none.
_LINKS = {
    "to",
    "be",
    "been",
    "is",
    "that",
    "and",
    "have",
    "has",
    "with",
    "at",
    "deep",
    "resolves",
    "soft",
    "should",
}
_DESCRIBERS = {"as", "describedAs", "withFailMessage", "withMessage", "named"}
_OPERATORS = {
    "==": "equal",
    "is": "equal",
    "!=": "not equal",
    "is not": "not equal",
    "=~": "matches",
}
_OPERATORS |= {
    "in": "within",
    "not in": "not within",
    "instanceof": "type",
    "<": "<",
    "<=": "<=",
    ">": ">",
    ">=": ">=",
}
_OF_GO_ERRORS = {
    "Error": "not null",
    "ErrorIs": "equal",
    "EqualError": "equal",
    "ErrorContains": "contains",
}
_MIRRORED = {"<": ">", ">": "<", "<=": ">=", ">=": "<="}
_SPYING = regex(
    r"assert_(not_|any_)?(call|await)(ed)?(_once)?(_with)?|to(HaveBeen|Be)(Last)?Called(?!Before|After)\w*"
)
_FAILS = regex(
    r"((self|pytest|Assert|Assertions|(t\.)?assert|require|expect)\.)?([fF]ail|FailNow|flunk)|(panic|unreachable)!?|raise"
    r"|(t|tb|b|\w*\.T)\.((Error|Fatal)f?|[fF]ail(Now)?)"
)


def fails(statement: Term) -> bool:
    """Whether reaching this statement fails the test."""
    if statement.kind == "assert":
        return bool(statement.parts) and truth(statement.parts[0]) is False
    is_call = statement.kind in ("call", "name")
    return statement.kind == "raise" or (is_call and bool(_FAILS.fullmatch(dotted(statement))))


def negated(claim: Predicate) -> Predicate:
    relation = claim.relation
    return claim._replace(
        relation=relation[4:] if relation.startswith("not ") else f"not {relation}"
    )


def holds(condition: Term) -> list[Predicate]:
    """The claims made by asserting `condition`."""
    return [claim for part in conjuncts(condition) for claim in _condition(part)]


def _condition(term: Term) -> list[Predicate]:
    match term:
        case Term("not", _, (inner,)):
            return [negated(claim) for claim in _condition(inner)]
        case Term(
            "op",
            "<" | "<=",
            (Term("call", _, (Term(_, "abs" | "Abs"), Term("op", "-", (a, b)))), limit),
        ):
            return [_equal(a, b)._replace(slack=_amount(limit))]
        case Term("op", symbol, (left, right)) if symbol in _OPERATORS:
            return _related(_OPERATORS[symbol], left, [right])
        case Term("call", _, (Term("name", title), *_)) if title[:1].isupper():
            pass  # A Go package's own `Match` or `Contains` is what is tested.
        case Term("call", _, (callee, *arguments)) if _relation(callee.text) not in (
            None,
            "true",
            "raises",
        ):
            free = callee.kind != "attr" or dotted(callee.parts[0]) in _STANDARD_MODULES
            operands = arguments if free else [*callee.parts, *arguments]
            if operands and len(operands) <= 2 + (_relation(callee.text) == "near"):
                return _spelled(callee.text, operands[0], operands[1:])
    return [Predicate("true", term)]


def _relation(spelling: str) -> str | None:
    word = spelling.lower().replace("_", "").removesuffix("!")
    return _RELATIONS.get(word) or _RELATIONS.get(_FILLER.sub("", word))


def _spelled(spelling: str, subject: Term, arguments: Sequence[Term]) -> list[Predicate]:
    word = spelling.lower().replace("_", "")
    relation = _relation(spelling)
    if relation is None:
        return [Predicate(word, subject, Term("list", "", arguments))]
    if _NEGATIVE.match(word) and word not in _RELATIONS:
        relation = negated(Predicate(relation, subject)).relation
    return _related(relation, subject, arguments)


def _related(relation: str, subject: Term, arguments: Sequence[Term]) -> list[Predicate]:
    if relation == "not true":
        return holds(negation(subject))
    if relation.startswith("not "):
        return [negated(claim) for claim in _related(relation[4:], subject, arguments)]
    expected = next(
        iter(positional(arguments)), Term("map", "", arguments) if arguments else NOTHING
    )
    match relation:
        case "true":
            return holds(subject)
        case "null":
            return [_equal(subject, NULL)]
        case "empty" | "size":
            return [_equal(size_of(subject), expected if relation == "size" else number("0"))]
        case "equal" if (
            subject.kind == expected.kind == "list"
            and len(subject.parts) == len(expected.parts) > 1
        ):
            return list(map(_equal, subject.parts, expected.parts))
        case "equal":
            return [_equal(subject, expected)] if arguments else holds(subject)
        case "near":
            return [_equal(subject, expected)._replace(slack=_tolerance(arguments[1:]))]
        case "raises":
            return raising(subject, arguments)
        case "matches" if expected.kind in ("regex", "str"):
            return [Predicate("contains", subject, (*expected.parts, expected)[0])]
        case "within":
            return [Predicate("contains", expected, subject)]
    if relation in _MIRRORED and is_constant(subject):
        return [Predicate(_MIRRORED[relation], expected, subject)]
    return [Predicate(relation, subject, expected)]


def _equal(subject: Term, expected: Term) -> Predicate:
    if (is_constant(subject) and not is_constant(expected)) or re.search(
        "approx$|^Err$", dotted(subject)
    ):
        subject, expected = expected, subject
    if dotted(expected).endswith("approx") and (arguments := arguments_of(expected)):
        return Predicate("equal", subject, arguments[0], _tolerance(arguments[1:], arguments[0]))
    if dotted(expected) == "Err" and len(arguments_of(expected)) == 1:
        return Predicate("equal", raised(subject), expected.parts[1])
    if expected in (Term("list"), Term("map")):
        return Predicate("equal", size_of(subject), number("0"))
    if dotted(subject) == "cmp.Diff" and len(arguments_of(subject)) >= 2:
        return _equal(subject.parts[2], subject.parts[1])
    return Predicate("equal", subject, expected)


def _amount(term: Term) -> float:
    """A tolerance that cannot be read counts as very wide, and as equal only to itself."""
    value = value_of(term.parts[-1] if term.kind == "call" else term)
    return abs(value) if value is not None else 1e12 + hash(term) % 1000


def _tolerance(arguments: Sequence[Term], around: Term = NOTHING) -> float:
    amounts = [_amount(term) for term in positional(arguments)[:1] if term.kind != "str"]
    for option, term in options(arguments).items():
        if option == "places":
            amounts.append(_places(term))
        elif option.startswith(("abs", "rel", "delta", "atol", "rtol")):
            amounts.append(
                _amount(term) * (abs(value_of(around) or 1) if option.startswith("r") else 1)
            )
    return max(amounts, default=5e-8)


def _places(digits: Term) -> float:
    return 10 ** -max(min(value_of(digits) or 0, 99), -99) / 2


def raising(subject: Term, details: Sequence[Term]) -> list[Predicate]:
    """That `subject` raises, and what each of `details` says of the error's type or message."""
    claims = [Predicate("raises", subject)]
    error = raised(subject)
    for detail in (part.parts[1] if part.kind == "pair" else part for part in details):
        if detail.kind in ("str", "regex", "template"):
            text = detail.parts[0] if detail.kind == "regex" else detail
            claims.append(Predicate("contains", Term("message", "", [error]), text))
        elif detail is not NOTHING:
            claims.append(Predicate("type", error, detail))
    return claims


def claims_of(statement: Term, language: str) -> list[Predicate]:
    """What a call asserts, if anything."""
    links = chain(statement)
    if statement.kind == "attr" and not {"to", "should"} & {link for link, _ in links}:
        return []  # A matcher that is never called. Only Chai asserts on reading a property.
    if language != "rust" and (claims := _of_a_request(statement)):
        return claims
    for index, (link, arguments) in enumerate(links[:-1]):
        if thrown := re.fullmatch(r"assertThat(\w*Exception)(OfType)?", link):
            return _thrown_by(arguments[0] if arguments else name(thrown[1]), links[index + 1 :])
        if arguments and (link in _OPENERS or (language == "ruby" and link in _MINITEST_OPENERS)):
            return _fluent(link, _unwrapped(arguments[0]), links[index + 1 :])
    last, arguments = links[-1]
    callee = statement.parts[0] if statement.kind == "call" else statement
    if callee.kind == "attr" and _SPYING.fullmatch(last):
        return list(
            _of_a_spy(last, name(callee.parts[0].text), arguments or ())
        )  # However the mock was made.
    if (
        language == "ruby"
        and callee.kind == "attr"
        and last.startswith(("must_", "wont_", "should"))
    ):
        return _fluent(last, _unwrapped(callee.parts[0]), links[-1:])
    if last in ("assertThat", "assert_that") and arguments and len(arguments) > 1:
        return _matcher(arguments[-2], arguments[-1])
    claims = (
        _classic(last, list(arguments), language)
        if arguments and _is_assertion(links, language)
        else []
    )
    if dotted(statement) in ("assert.equal", "assert.deepEqual"):
        return [claim._replace(slack=COERCION) for claim in claims]
    return claims


def _of_a_request(term: Term) -> list[Predicate]:
    """Supertest hangs its expectations on the request: `get("/").expect("Location", "/home").expect(302, done)`."""
    expectations: list[list[Term]] = []
    while (
        term.kind == "call"
        and term.parts[0].kind == "attr"
        and term.parts[0].text in ("expect", "end")
    ):
        if term.parts[0].text == "expect":
            expectations.append(
                [part for part in term.parts[1:] if part.kind != "lambda" and part != name("done")]
            )
        term = term.parts[0].parts[0]
    return [
        claim for given in expectations if term.kind == "call" for claim in _of_a_reply(term, given)
    ]


def _of_a_reply(request: Term, given: list[Term]) -> Iterator[Predicate]:
    is_header = len(given) > 1 and given[0].kind == "str"
    for value in given[is_header:]:
        part = given[0].text.lower() if is_header else "status" if value.kind == "num" else "body"
        yield from _related(
            "matches" if value.kind == "regex" else "equal", Term("attr", part, [request]), [value]
        )


def _of_a_spy(spelling: str, spy: Term, arguments: Sequence[Term]) -> Iterator[Predicate]:
    """How often a mock was called, and with what. Python's `assert_called_with` speaks of the last call."""
    calls, word = Term("attr", "calls", [spy]), spelling.lower()
    if "times" in word or "once" in word:
        yield _equal(size_of(calls), arguments[0] if "times" in word and arguments else number("1"))
    elif not arguments:
        yield Predicate("equal" if "not" in word else "not equal", size_of(calls), number("0"))
    if re.search("with|any", word):
        yield Predicate("called with", calls, Term("list", "", arguments))
    if re.search("_with|(last.*|once)with", word):
        yield Predicate("last called with", calls, Term("list", "", arguments))


def _thrown_by(error: Term, links: Links) -> list[Predicate]:
    details = [arguments[0] for _, arguments in links if arguments]
    return raising(_unwrapped(details[0]), [error, *details[1:]]) if details else []


def _is_assertion(links: Links, language: str) -> bool:
    (last, arguments), owners = links[-1], [link for link, _ in links[:-1]]
    if last in _OPENERS or last == "fail" or last in ("assertAll", "assertSoftly"):
        return False
    if any(_ASSERTING.match(link) for link in (last, *owners[:1]) if link != "assert"):
        return True
    if language == "go" and arguments and arguments[0] == name("t"):
        return True  # A helper that is handed the test can fail it.
    if last == "assert" or (owners and owners[-1] in _LIBRARIES and not links[-2][1]):
        return owners != ["pytest"] or last in ("raises", "warns", "deprecated_call")
    return len(owners) == 1 and owners[0] in _CONTEXTS and _relation(last) is not None


def _classic(spelling: str, arguments: list[Term], language: str) -> list[Predicate]:
    if language == "go" and arguments[0] == name("t"):
        arguments = arguments[1:] or arguments
    relation = _relation(spelling)
    if language == "go" and spelling in _OF_GO_ERRORS:
        subject = (
            arguments[0]
            if spelling in ("Error", "ErrorIs")
            else call(Term("attr", "Error", arguments[:1]))
        )
        return _related(_OF_GO_ERRORS[spelling], subject, arguments[1:])
    if relation is None or (relation == "true" and spelling.startswith("check")):
        return [Predicate("passes", call(name(spelling), *arguments))]
    if relation == "raises":
        action = next((term for term in arguments if term.kind == "lambda"), arguments[0])
        details = [
            term
            for term in arguments
            if term is not action and (term.kind != "str" or language == "python")
        ]
        return _spelled(spelling, _unwrapped(action), details)
    arguments = _in_order(relation, arguments, language)
    if (
        language == "java"
        and relation == "equal"
        and len(arguments) > 2
        and arguments[2].kind == "num"
    ):
        return _related("near", arguments[0], arguments[1:])
    if "Almost" in spelling and len(arguments) > 2 and arguments[2].kind == "num":
        arguments[2] = number(repr(_places(arguments[2])))
    return _spelled(spelling, arguments[0], arguments[1:])


def _in_order(relation: str, arguments: list[Term], language: str) -> list[Term]:
    """The subject first. JUnit, Minitest and testify put the expected value there, and JUnit 4 a message."""
    unary = relation.removeprefix("not ") in ("true", "null", "empty")
    if language == "java" and arguments[0].kind == "str" and len(arguments) > (1 if unary else 2):
        arguments = arguments if arguments[-1].kind == "str" and not unary else arguments[1:]
    swapped = language in ("java", "ruby", "go") and relation in (
        "equal",
        "near",
        "type",
        "matches",
    )
    return (
        [arguments[1], arguments[0], *arguments[2:]]
        if swapped and len(arguments) > 1
        else arguments
    )


def _unwrapped(term: Term) -> Term:
    return term.parts[0] if term.kind == "lambda" else term


def _fluent(opener: str, subject: Term, links: Links) -> list[Predicate]:
    claims: list[Predicate] = []
    negative = False
    if opener == "assertThatThrownBy" or any(link == "rejects" for link, _ in links):
        claims, subject = raising(subject, []), raised(subject)
    for link, arguments in links:
        negative ^= link in ("not", "not_to", "to_not", "should_not", "NotTo", "ToNot")
        if arguments and link.lower().replace("_", "") in (
            "to",
            "notto",
            "tonot",
            "should",
            "shouldnot",
        ):
            found = _matcher(subject, arguments[0])
        elif link in _LINKS or link in _DESCRIBERS or link in ("not", "rejects"):
            continue
        else:
            found = _link(link, subject, arguments or ())
        claims += map(negated, found) if negative else found
    return claims


def _link(link: str, subject: Term, arguments: Sequence[Term]) -> list[Predicate]:
    if _SPYING.fullmatch(link):
        return list(_of_a_spy(link, subject, arguments))
    if link.startswith("hasMessage"):
        return _related(
            "equal" if link == "hasMessage" else "contains",
            Term("message", "", [subject]),
            arguments,
        )
    if link == "match_array" and arguments and arguments[0].kind == "list":
        link, arguments = "contain_exactly", arguments[0].parts
    if link == "have_attributes":
        return [
            _equal(call(Term("attr", key, [subject])), value)
            for key, value in options(arguments).items()
        ]
    if link == "toBeCloseTo" and arguments:
        arguments = [
            arguments[0],
            number(repr(_places(arguments[1]) if len(arguments) > 1 else 0.005)),
        ]
    if subject.kind == "raised" and _relation(link) == "raises":
        subject = subject.parts[0]
    if link in ("must_be", "wont_be") and arguments and arguments[0].kind == "str":
        asked = Term("op", arguments[0].text, [subject, *arguments[1:]])
        asked = asked if arguments[1:] else call(Term("attr", arguments[0].text, [subject]))
        return holds(asked if link == "must_be" else negation(asked))
    if link in ("isTrue", "isFalse"):
        return _related("equal", subject, [TRUE if link == "isTrue" else FALSE])
    if (
        len(arguments) > 1
        and _relation(link) in ("equal", "contains")
        and link not in ("must_equal", "equal")
    ):
        arguments = [Term("list", "", arguments)]
    return _spelled(link, subject, arguments)


def _matcher(subject: Term, matcher: Term) -> list[Predicate]:
    """RSpec, Hamcrest and Gomega pass the matcher as an argument."""
    if matcher.kind == "op" and len(matcher.parts) == 2 and matcher.text in _OPERATORS:
        return _related(_OPERATORS[matcher.text], subject, matcher.parts[1:])
    (first, arguments), *rest = chain(matcher)
    if first in ("is", "not", "Not") and arguments:
        inner = (
            _matcher(subject, arguments[0])
            if arguments[0].kind == "call"
            else [_equal(subject, arguments[0])]
        )
        return inner if first == "is" else list(map(negated, inner))
    if first == "be_within" and rest:
        return _related("near", subject, [*(rest[0][1] or ()), *(arguments or ())])
    if rest and rest[0][0] == "and" and len(rest) == 1:
        return [
            *_link(first, subject, arguments or ()),
            *(c for m in rest[0][1] or () for c in _matcher(subject, m)),
        ]
    return (
        [Predicate("satisfies", subject, matcher)]
        if rest
        else _link(first, subject, arguments or ())
    )
