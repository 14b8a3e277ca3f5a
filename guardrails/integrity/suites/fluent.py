"""Read chained assertions: Jest, Chai, AssertJ, RSpec, Hamcrest, Gomega, Minitest and mocks."""

import re
from collections.abc import Iterator, Sequence

from guardrails.integrity.suites.predicates import (
    OPERATORS,
    Predicate,
    equality,
    holds,
    negated,
    raising,
    related,
    relation_of,
    spelled,
    tolerance_of_places,
)
from guardrails.integrity.suites.values import negation, raised, size_of
from guardrails.integrity.syntax.terms import (
    FALSE,
    TRUE,
    Term,
    call,
    chain,
    dotted,
    number,
    options,
)
from guardrails.regexes import regex

Links = list[tuple[str, tuple[Term, ...] | None]]

SPYING = regex(
    r"assert_(not_|any_)?(call|await)(ed)?(_once)?(_with)?"
    r"|to(HaveBeen|Be)(Last)?Called(?!Before|After)\w*"
)

_SAYS_NOTHING = regex(
    "to|be|been|is|that|and|have|has|with|at|deep|resolves|rejects|soft|should|not"
    "|as|describedAs|withFailMessage|withMessage|named"
)
_NEGATES = ("not", "not_to", "to_not", "should_not", "NotTo", "ToNot")
_TAKES_A_MATCHER = ("to", "notto", "tonot", "should", "shouldnot")
# Matchers whose name holds the expected value.
_WITH_A_CONSTANT = {
    "isTrue": ("equal", TRUE),
    "isFalse": ("equal", FALSE),
    "isZero": ("equal", number("0")),
    "isNotZero": ("not equal", number("0")),
    "isOne": ("equal", number("1")),
    "isPositive": (">", number("0")),
    "isNotPositive": ("<=", number("0")),
    "isNegative": ("<", number("0")),
    "isNotNegative": (">=", number("0")),
}
# Matchers that call a method of the subject, and expect their last argument of it.
_OF_A_METHOD = {"hasValue": "get", "containsEntry": "get", "hasToString": "toString"}
_TOLERANCES = ("offset", "within", "withPrecision", "Offset.offset")


def chained(opener: str, subject: Term, links: Links) -> list[Predicate]:
    """The claims of the links after an opener such as `expect(subject)`."""
    claims: list[Predicate] = []
    if opener == "assertThatThrownBy" or any(link == "rejects" for link, _ in links):
        claims = raising(subject, [])
        subject = raised(subject)
    is_negated = False
    for link, arguments in links:
        if link in _NEGATES:
            is_negated = not is_negated
        if arguments and link.lower().replace("_", "") in _TAKES_A_MATCHER:
            found = of_a_matcher(subject, arguments[0])
        elif _SAYS_NOTHING.fullmatch(link):
            continue
        else:
            found = _link(link, subject, arguments or ())
        claims += map(negated, found) if is_negated else found
    return claims


def thrown_by(error: Term, links: Links) -> list[Predicate]:
    """AssertJ's `assertThatExceptionOfType(error).isThrownBy(action).withMessage(...)`."""
    given = [(link, arguments) for link, arguments in links if arguments]
    if not given:
        return []
    (_, actions), *details = given
    action = unwrapped(actions[0])
    if error.text == "NoException":
        return [Predicate("not raises", action)]
    claims = raising(action, [error])
    for link, arguments in details:
        claims += _link(link.replace("with", "has", 1), raised(action), arguments)
    return claims


def unwrapped(term: Term) -> Term:
    """What a lambda gives, or else the term itself."""
    return term.parts[0] if term.kind == "lambda" else term


def of_a_matcher(subject: Term, matcher: Term) -> list[Predicate]:
    """RSpec, Hamcrest and Gomega pass the matcher as an argument."""
    if matcher.kind == "op" and len(matcher.parts) == 2 and matcher.text in OPERATORS:
        return related(OPERATORS[matcher.text], subject, matcher.parts[1:])
    (first, given), *rest = chain(matcher)
    arguments = given or ()
    if first in ("is", "not", "Not") and arguments:
        inner = arguments[0]
        claims = (
            of_a_matcher(subject, inner) if inner.kind == "call" else [equality(subject, inner)]
        )
        return claims if first == "is" else list(map(negated, claims))
    if not rest:
        return _link(first, subject, arguments)
    second, more = rest[0]
    if first == "be_within":
        return related("near", subject, [*(more or ()), *arguments])
    if second == "and" and len(rest) == 1:
        claims = _link(first, subject, arguments)
        for other in more or ():
            claims += of_a_matcher(subject, other)
        return claims
    return [Predicate("satisfies", subject, matcher)]


def of_a_spy(spelling: str, spy: Term, arguments: Sequence[Term]) -> Iterator[Predicate]:
    """How often a mock was called, and with what."""
    calls = Term("attr", "calls", [spy])
    word = spelling.lower()
    if "times" in word and arguments:
        yield equality(size_of(calls), arguments[0])
    elif "times" in word or "once" in word:
        yield equality(size_of(calls), number("1"))
    elif not arguments:
        yield Predicate("equal" if "not" in word else "not equal", size_of(calls), number("0"))
    if re.search("with|any", word):
        yield Predicate("called with", calls, Term("list", "", arguments))
    # Python's `assert_called_with` speaks of the last call.
    if re.search("_with|(last.*|once)with", word):
        yield Predicate("last called with", calls, Term("list", "", arguments))


def _link(link: str, subject: Term, arguments: Sequence[Term]) -> list[Predicate]:
    if SPYING.fullmatch(link):
        return list(of_a_spy(link, subject, arguments))
    if link in _WITH_A_CONSTANT:
        relation, constant = _WITH_A_CONSTANT[link]
        return related(relation, subject, [constant])
    if link in _OF_A_METHOD and arguments:
        return [equality(_method(subject, _OF_A_METHOD[link], *arguments[:-1]), arguments[-1])]
    if link in ("isPresent", "isNotPresent"):
        is_present = _method(subject, "isPresent")
        return holds(is_present if link == "isPresent" else negation(is_present))
    if link.startswith("hasMessage"):
        relation = "equal" if link == "hasMessage" else "contains"
        return related(relation, Term("message", "", [subject]), arguments)
    if link == "have_attributes":
        fields = options(arguments).items()
        return [equality(_method(subject, field), value) for field, value in fields]
    if link in ("must_be", "wont_be") and arguments and arguments[0].kind == "str":
        asked = _method(subject, arguments[0].text)
        if len(arguments) > 1:
            asked = Term("op", arguments[0].text, [subject, *arguments[1:]])
        return holds(asked if link == "must_be" else negation(asked))
    if link == "toBeCloseTo" and arguments:
        digits = arguments[1] if len(arguments) > 1 else number("2")
        return related("near", subject, [arguments[0], number(repr(tolerance_of_places(digits)))])
    if link == "isEqualTo" and len(arguments) == 2 and dotted(arguments[1]) in _TOLERANCES:
        return related("near", subject, arguments)
    return _by_spelling(link, subject, arguments)


def _by_spelling(link: str, subject: Term, arguments: Sequence[Term]) -> list[Predicate]:
    relation = relation_of(link)
    if subject.kind == "raised" and relation == "raises":
        subject = subject.parts[0]
    if link in ("contains", "doesNotContain") and len(arguments) > 1:
        return [spelled(link, subject, [item])[0] for item in arguments]
    lists_its_items = link in ("containsExactly", "containsExactlyInAnyOrder", "contain_exactly")
    has_several = len(arguments) > 1 and link not in ("must_equal", "equal")  # Or a message.
    if lists_its_items or (has_several and relation in ("equal", "contains")):
        arguments = [Term("list", "", arguments)]
    return spelled(link, subject, arguments)


def _method(owner: Term, method: str, *arguments: Term) -> Term:
    return call(Term("attr", method, [owner]), *arguments)
