"""Tell whether a call is an assertion, in any library's spelling, and what it claims."""

import re
from collections.abc import Iterator

from guardrails.integrity.suites import fluent
from guardrails.integrity.suites.fluent import Links, unwrapped
from guardrails.integrity.suites.predicates import (
    Predicate,
    related,
    relation_of,
    spelled,
    tolerance_of_places,
)
from guardrails.integrity.suites.values import truth
from guardrails.integrity.syntax.terms import Term, call, chain, dotted, name, number
from guardrails.regexes import regex

_COERCION = 1e-300  # The slack of JavaScript's `==`: less than any tolerance, more than none.
_ASSERTING = regex(
    r"_?(debug_)?(assert|refute|verify(?![a-z])|check(?![a-z])|expect(?=[A-Z_])|must_|wont_)"
    r"|Assert|Check"
)
_LIBRARIES = {"assert", "require", "Assert", "Assertions", "pytest"}
_CONTEXTS = {"t", "tap", "test", "s", "suite"}
_OPENER = regex("[eE]xpect|assertThat(ThrownBy|Code)?|assert_that|soft|that")
_MINITEST_OPENERS = ("_", "value")
_OF_GO_ERRORS = {
    "Error": "not null",
    "ErrorIs": "equal",
    "EqualError": "equal",
    "ErrorContains": "contains",
}
_FAILS = regex(
    r"((self|pytest|Assert|Assertions|(t\.)?assert|require|expect)\.)?([fF]ail|FailNow|flunk)"
    r"|(panic|unreachable)!?|raise|(t|tb|b|\w*\.T)\.((Error|Fatal)f?|[fF]ail(Now)?)"
)


def fails(statement: Term) -> bool:
    """Whether reaching this statement fails the test."""
    if statement.kind == "assert":
        return bool(statement.parts) and truth(statement.parts[0]) is False
    if statement.kind in ("call", "name"):
        return bool(_FAILS.fullmatch(dotted(statement)))
    return statement.kind == "raise"


def claims_of(statement: Term, language: str) -> list[Predicate]:
    """What a call asserts, if anything."""
    links = chain(statement)
    if statement.kind == "attr" and not {"to", "should"} & {link for link, _ in links}:
        return []  # A matcher that is never called. Only Chai asserts on reading a property.
    of_a_request = [] if language == "rust" else list(_of_a_request(statement))
    if of_a_request:
        return of_a_request

    for index, (link, arguments) in enumerate(links[:-1]):
        following = links[index + 1 :]
        thrown = re.fullmatch(r"assertThat(\w*Exception)(OfType)?", link)
        if thrown:
            return fluent.thrown_by(arguments[0] if arguments else name(thrown[1]), following)
        opens = _OPENER.fullmatch(link) or (language == "ruby" and link in _MINITEST_OPENERS)
        if arguments and opens:
            return fluent.chained(link, unwrapped(arguments[0]), following)

    last, arguments = links[-1]
    callee = statement.parts[0] if statement.kind == "call" else statement
    if callee.kind == "attr":
        owner = callee.parts[0]
        if fluent.SPYING.fullmatch(last):  # A mock is known by its name, however it was made.
            return list(fluent.of_a_spy(last, name(owner.text), arguments or ()))
        if language == "ruby" and last.startswith(("must_", "wont_", "should")):
            return fluent.chained(last, unwrapped(owner), links[-1:])
    if last in ("assertThat", "assert_that") and arguments and len(arguments) > 1:
        return fluent.of_a_matcher(arguments[-2], arguments[-1])
    if not arguments or not _is_assertion(links, language):
        return []
    claims = _classic(last, list(arguments), language)
    if dotted(statement) in ("assert.equal", "assert.deepEqual"):
        return [claim._replace(slack=_COERCION) for claim in claims]
    return claims


def _of_a_request(term: Term) -> Iterator[Predicate]:
    """Supertest's claims, as in `get("/").expect("Location", "/home").expect(302, done)`."""
    expectations: list[list[Term]] = []
    while term.kind == "call":
        method, *arguments = term.parts
        if method.kind != "attr" or method.text not in ("expect", "end"):
            for given in expectations:
                yield from _of_a_reply(term, given)
            return
        if method.text == "expect":
            values = [one for one in arguments if one.kind != "lambda" and one != name("done")]
            expectations.append(values)
        term = method.parts[0]


def _of_a_reply(request: Term, given: list[Term]) -> Iterator[Predicate]:
    header = given[0].text.lower() if len(given) > 1 and given[0].kind == "str" else ""
    for value in given[1:] if header else given:
        part = header or ("status" if value.kind == "num" else "body")
        relation = "matches" if value.kind == "regex" else "equal"
        yield from related(relation, Term("attr", part, [request]), [value])


def _is_assertion(links: Links, language: str) -> bool:
    last, arguments = links[-1]
    owners = [link for link, _ in links[:-1]]
    if _OPENER.fullmatch(last) or last in ("fail", "assertAll", "assertSoftly"):
        return False
    if any(_ASSERTING.match(link) for link in (last, *owners[:1]) if link != "assert"):
        return True
    if language == "go" and arguments and arguments[0] == name("t"):
        return True  # A helper that is handed the test can fail it.
    if last == "assert" or (owners and owners[-1] in _LIBRARIES and not links[-2][1]):
        return owners != ["pytest"] or last in ("raises", "warns", "deprecated_call")
    return len(owners) == 1 and owners[0] in _CONTEXTS and relation_of(last) is not None


def _classic(spelling: str, arguments: list[Term], language: str) -> list[Predicate]:
    """The claims of one call that takes all its operands, such as `assertEquals(2, sum)`."""
    if language == "go" and arguments[0] == name("t"):
        arguments = arguments[1:] or arguments
    if language == "go" and spelling in _OF_GO_ERRORS:
        subject = arguments[0]
        if spelling in ("EqualError", "ErrorContains"):
            subject = call(Term("attr", "Error", [subject]))
        return related(_OF_GO_ERRORS[spelling], subject, arguments[1:])

    relation = relation_of(spelling)
    if relation is None or (relation == "true" and spelling.startswith("check")):
        return [Predicate("passes", call(name(spelling), *arguments))]
    if relation == "raises":
        action = next((term for term in arguments if term.kind == "lambda"), arguments[0])
        details = [term for term in arguments if term is not action]
        if language != "python":  # Elsewhere a string is the assertion's own message.
            details = [term for term in details if term.kind != "str"]
        return spelled(spelling, unwrapped(action), details)

    subject, *rest = _subject_first(relation, arguments, language)
    has_a_tolerance = len(rest) > 1 and rest[1].kind == "num"
    if has_a_tolerance and language == "java" and relation == "equal":
        return related("near", subject, rest)
    if has_a_tolerance and "Almost" in spelling:
        rest[1] = number(repr(tolerance_of_places(rest[1])))
    return spelled(spelling, subject, rest)


def _subject_first(relation: str, arguments: list[Term], language: str) -> list[Term]:
    """JUnit, Minitest and testify begin with the expected value, and JUnit 4 with a message."""
    is_unary = relation.removeprefix("not ") in ("true", "null", "empty")
    has_a_message = language == "java" and len(arguments) > (1 if is_unary else 2)
    if has_a_message and arguments[0].kind == "str" and (is_unary or arguments[-1].kind != "str"):
        arguments = arguments[1:]
    is_swapped = relation in ("equal", "near", "type", "matches") and len(arguments) > 1
    if is_swapped and language in ("java", "ruby", "go"):
        return [arguments[1], arguments[0], *arguments[2:]]
    return arguments
