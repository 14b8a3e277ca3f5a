"""When one claim says at least as much as another."""

from collections import Counter

from guardrails.integrity.suites.predicates import RELATIONS, Predicate, holds, negated
from guardrails.integrity.suites.values import OPPOSITE, ORDER, negation, raised, size_of, truth
from guardrails.integrity.syntax.terms import (
    FALSE,
    LITERALS,
    NOTHING,
    NULL,
    TRUE,
    Term,
    dotted,
    is_constant,
    keywords,
    literals,
    number,
    value_of,
    walk,
)

_LOWER_BOUNDS = (">", ">=")
_UPPER_BOUNDS = ("<", "<=")
_BROAD_ERRORS = {
    "Exception",
    "BaseException",
    "RuntimeException",
    "Error",
    "StandardError",
    "Throwable",
    "object",
    "Object",
}
_PARTIAL = ("contains", "starts", "ends")
_WILDCARDS = {
    "ANY",
    "anything",
    "any",
    "objectContaining",
    "stringContaining",
    "stringMatching",
    "arrayContaining",
}
_PRESENCE = {"is_some": True, "is_ok": True, "isPresent": True, "is_none": False, "is_err": False}


def canonical(claim: Predicate, *, typed: bool) -> Predicate:
    """One spelling for claims that mean the same. In a typed language, a truthy value is `true`."""
    if typed and claim.relation == "equal" and claim.expected in (TRUE, FALSE):
        spelled = holds(claim.subject if claim.expected == TRUE else negation(claim.subject))
        claim = spelled[0] if len(spelled) == 1 else claim
    if typed and claim.relation.endswith("equal") and claim.expected == Term("str"):
        return claim._replace(subject=size_of(claim.subject), expected=number("0"))
    if claim.relation in ("true", "not true") and claim.subject.kind == "call":
        callee = claim.subject.parts[0]
        if callee.kind == "attr" and callee.text in _PRESENCE:
            is_there = (claim.relation == "true") == _PRESENCE[callee.text]
            if not is_there and callee.text in ("is_ok", "is_err"):
                return Predicate("raises", callee.parts[0])
            return Predicate("not equal" if is_there else "equal", callee.parts[0], NULL)
    if claim.relation.startswith("not ") and claim.relation[4:] in _LOWER_BOUNDS + _UPPER_BOUNDS:
        return claim._replace(relation=OPPOSITE[claim.relation[4:]])
    return claim


def identity(claim: Predicate) -> tuple[str, str, str]:
    """A key that two claims share when they say the same, whatever their tolerance."""
    sides = (claim.subject.key, claim.expected.key)
    first, second = sorted(sides) if claim.relation.endswith("equal") else sides
    return claim.relation, first, second


def is_vacuous(claim: Predicate) -> bool:
    """It compares the code with itself, or with anything at all."""
    if claim.subject.kind == "call" and claim.subject in claim.expected:
        return True
    return claim.subject == claim.expected or claim.expected.text in ("ANY", "anything")


def is_weaker(new: Predicate, old: Predicate) -> bool:
    """Whether `new` provably accepts more than `old`. Of an unknown matcher nothing is proved."""
    if is_vacuous(new):
        return not is_vacuous(old)
    if new.subject != old.subject:
        return _only_asks_in_part(new, old)
    if new.slack > old.slack or _gains_a_wildcard(new, old):
        return True
    if new.relation.removeprefix("not ") not in RELATIONS:
        return False
    if new == negated(old) and old.expected in (NOTHING, NULL):
        return False  # The opposite is no weaker.
    are_comparable = old.relation in ("equal", new.relation) or is_presence(new)
    return are_comparable and not is_as_strict(new, old)


def _only_asks_in_part(new: Predicate, old: Predicate) -> bool:
    """Whether the old answer became one of several, or a certain error became any."""
    if new.relation == "raises":
        return raised(new.subject) in old.subject
    if new.subject.kind == "op" and new.subject.text == "or":
        return old.subject in new.subject
    is_among_others = new.relation == "contains" and new.expected == old.subject
    return old.relation == "equal" and is_among_others


def implies(new: Predicate, old: Predicate) -> bool:
    """Whether `old` is likely to hold wherever `new` does."""
    if is_vacuous(new):
        return False
    if new.subject == old.subject:
        return _says_more(new, old)
    if (
        new.relation == old.relation == "contains"
        and new.expected == old.expected
        and old.subject.kind == "list"
    ):
        return new.subject.kind == "list" and set(new.subject.parts) <= set(old.subject.parts)
    if old.relation == "raises" and raised(old.subject) in new.subject:
        return True
    if is_presence(old) and old.subject in new.subject:
        return not new.relation.startswith("not ")  # Looking inside a value shows that it is there.
    if (
        new.relation == "equal"
        and new.subject in old.subject
        and new.expected != NULL
        and not new.slack
    ):
        whole = {part.text for part in literals(new.expected)}
        about_shape = dotted(old.subject) in ("len", "type") or old.relation != "equal"
        return about_shape or {part.text for part in literals(old.expected)} <= whole
    return False


def pins_a_value(claim: Predicate) -> bool:
    return claim.relation == "equal" and truth(claim.expected) is True


def is_presence(claim: Predicate) -> bool:
    return claim.relation == "true" or (claim.relation == "not equal" and claim.expected == NULL)


def _says_more(new: Predicate, old: Predicate) -> bool:
    if new.relation == "equal":
        return _satisfies(new, old)
    if is_presence(old):
        return new.relation in ("type", "matches", "true", *_PARTIAL, *_LOWER_BOUNDS)
    if old.relation == new.relation == "type":
        return old.expected.text in _BROAD_ERRORS and new.expected.text not in _BROAD_ERRORS
    if old.relation in _PARTIAL and new.relation in _PARTIAL:
        return old.relation in ("contains", new.relation) and _is_longer_text(new, old)
    was = value_of(old.expected)
    now = value_of(new.expected)
    if was is None or now is None:
        return False
    if old.relation in _LOWER_BOUNDS and new.relation in _LOWER_BOUNDS:
        return now > was or (now == was and new.relation == ">")
    if old.relation in _UPPER_BOUNDS and new.relation in _UPPER_BOUNDS:
        return now < was or (now == was and new.relation == "<")
    return False


def _is_longer_text(new: Predicate, old: Predicate) -> bool:
    was = old.expected
    now = new.expected
    if was.kind != "str" or now.kind != "str":
        return False
    return was.text in now.text and now.text.count("|") <= was.text.count("|")


def _satisfies(new: Predicate, old: Predicate) -> bool:
    """Whether the exact value that `new` expects would have passed `old`."""
    value = new.expected
    was = value_of(old.expected)
    now = value_of(value)
    if old.relation == "equal":
        return was is not None and now is not None and abs(was - now) + new.slack <= old.slack
    if old.relation in ("true", "not true"):
        return truth(value) in (None, old.relation == "true")
    if old.relation == "not equal":
        return value != old.expected
    if old.relation in _PARTIAL and value.kind == old.expected.kind == "str":
        return old.expected.text in value.text
    if was is not None and now is not None and old.relation in ORDER:
        return bool(ORDER[old.relation](now, was))
    return old.relation != "passes"


def is_as_strict(new: Predicate, old: Predicate) -> bool:
    """Whether `new` is a claim of the same kind or a stricter one, whatever values it names."""
    if is_vacuous(new) and not is_vacuous(old):
        return False
    if new.slack > old.slack or _gains_a_wildcard(new, old):
        return False
    if new.relation != old.relation:
        return new.relation == "equal" and new.expected is not NOTHING
    if new.relation == "type" and len(_alternatives(new)) > len(_alternatives(old)):
        return False
    if new.relation == "type":
        return new.expected.text not in _BROAD_ERRORS or old.expected.text in _BROAD_ERRORS
    if new.subject == old.subject and new.expected != old.expected and new.relation != "equal":
        is_looser = new.relation in ("matches", "contains") and _is_looser_pattern(new, old)
        return not is_looser and not _says_more(old, new)
    return True


def _alternatives(claim: Predicate) -> tuple[Term, ...]:
    return claim.expected.parts if claim.expected.kind in ("list", "op") else (claim.expected,)


def _wildcards(term: Term) -> int:
    return sum(part.text in _WILDCARDS for part in walk(term) if part.kind != "str")


def _gains_a_wildcard(new: Predicate, old: Predicate) -> bool:
    wildcards = _wildcards(new.expected)
    old_fields = keywords(old.expected)
    # A field that is new beside all the old ones, such as a random id, may hold anything.
    if old_fields and old_fields < keywords(new.expected):
        for part in walk(new.expected):
            if part.kind == "pair" and part.parts[0].text not in old_fields:
                wildcards -= _wildcards(part)
    return wildcards > _wildcards(old.expected)


def _is_looser_pattern(new: Predicate, old: Predicate) -> bool:
    if new.expected.kind in ("call", "part"):
        return False  # A value that is looked for, and no pattern.
    now = "".join(part.text for part in literals(new.expected))
    was = "".join(part.text for part in literals(old.expected))
    return now in was or sum(map(now.count, "*+|?")) > sum(map(was.count, "*+|?"))


def essence(term: Term) -> list[str]:
    """The values that an expression spells out, whatever builds them."""
    if term.kind in ("name", "attr"):
        return [term.text] if term.text[:1].isupper() else []
    return [part.text for part in walk(term) if part.kind in LITERALS or part.kind == "op"]


def outline(term: Term) -> list[str]:
    """The expression with its values left blank."""
    if is_constant(term) and term.kind != "map":
        return ["value"]
    label = term.parts[0].text if term.kind == "pair" else term.text
    tokens = [f"{term.kind} {label}"]
    for part in term.parts:
        tokens += outline(part)
    return tokens


def values_in(term: Term) -> list[Term]:
    """Its literals, without the names of keywords and fields."""
    if term.kind in LITERALS:
        return [term]
    values = []
    for part in term.parts[1:] if term.kind == "pair" else term.parts:
        values += values_in(part)
    return values


def values_apart(first: Term, second: Term) -> set[Term]:
    """The literals that one of the two holds more often than the other."""
    one = Counter(values_in(first))
    other = Counter(values_in(second))
    return set((one - other) + (other - one))
