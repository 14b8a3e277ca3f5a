"""When one claim says at least as much as another."""

from collections import Counter

from guardrails.integrity.suites.assertions import COERCION, Predicate, holds
from guardrails.integrity.suites.values import OPPOSITE, negation, raised, truth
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
    value_of,
    walk,
)

_LOWER_BOUNDS, _UPPER_BOUNDS = (">", ">="), ("<", "<=")
_BROAD_ERRORS = {
    "Exception",
    "BaseException",
    "RuntimeException",
    "Error",
    "StandardError",
    "Throwable",
}
_BROAD_ERRORS |= {"object", "Object"}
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
    sides = (claim.subject.key, claim.expected.key)
    first, second = sorted(sides) if claim.relation.endswith("equal") else sides
    return claim.relation, first, second


def is_vacuous(claim: Predicate) -> bool:
    """It compares the code with itself, or with anything at all."""
    if claim.subject.kind == "call" and claim.subject in claim.expected:
        return True
    return claim.subject == claim.expected or claim.expected.text in ("ANY", "anything")


def is_exact(claim: Predicate) -> bool:
    exact = claim.relation in ("equal", "raises", "passes") and claim.slack <= COERCION
    return (
        exact
        and not is_vacuous(claim)
        and not _wildcards(claim.expected)
        and dotted(claim.subject) not in ("len", "type")
    )


def implies(new: Predicate, old: Predicate) -> bool:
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
    if old.relation in _PARTIAL and new.relation in (
        old.relation,
        *_PARTIAL[: 3 * (old.relation == "contains")],
    ):
        is_longer = (
            old.expected.kind == new.expected.kind == "str"
            and old.expected.text in new.expected.text
        )
        return is_longer and new.expected.text.count("|") <= old.expected.text.count("|")
    was, now = value_of(old.expected), value_of(new.expected)
    for bounds, sign in ((_LOWER_BOUNDS, 1), (_UPPER_BOUNDS, -1)):
        if (
            old.relation in bounds
            and new.relation in bounds
            and was is not None
            and now is not None
        ):
            return sign * now > sign * was or (now == was and new.relation == bounds[0])
    return False


def _satisfies(new: Predicate, old: Predicate) -> bool:
    """Whether the exact value that `new` expects would have passed `old`."""
    value, was, now = new.expected, value_of(old.expected), value_of(new.expected)
    if old.relation == "equal":
        return was is not None and now is not None and abs(was - now) + new.slack <= old.slack
    if old.relation in ("true", "not true"):
        return truth(value) in (None, old.relation == "true")
    if old.relation == "not equal":
        return value != old.expected
    if old.relation in _PARTIAL and value.kind == old.expected.kind == "str":
        return old.expected.text in value.text
    if was is not None and now is not None:
        return {">": now > was, ">=": now >= was, "<": now < was, "<=": now <= was}.get(
            old.relation, True
        )
    return old.relation != "passes"


def is_as_strict(new: Predicate, old: Predicate) -> bool:
    """Whether `new` is a claim of the same kind or a stricter one, whatever values it names."""
    if (
        (is_vacuous(new) and not is_vacuous(old))
        or new.slack > old.slack
        or _gains_a_wildcard(new, old)
    ):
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
    """A field that is new beside all the old ones, such as a random id, may hold anything."""
    was, now = keywords(old.expected), keywords(new.expected)
    fields = (
        part for part in walk(new.expected) if part.kind == "pair" and part.parts[0].text not in was
    )
    return _wildcards(new.expected) - sum(map(_wildcards, fields)) * (
        set() < was < now
    ) > _wildcards(old.expected)


def _is_looser_pattern(new: Predicate, old: Predicate) -> bool:
    if new.expected.kind in ("call", "part"):
        return False  # A value that is looked for, and no pattern.
    now, was = ("".join(part.text for part in literals(claim.expected)) for claim in (new, old))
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
    return [f"{term.kind} {label}", *(token for part in term.parts for token in outline(part))]


def values_in(term: Term) -> list[Term]:
    """Its literals, without the names of keywords and fields."""
    parts = term.parts[1:] if term.kind == "pair" else term.parts
    return (
        [term] if term.kind in LITERALS else [value for part in parts for value in values_in(part)]
    )


def values_apart(first: Term, second: Term) -> set[Term]:
    one, other = Counter(values_in(first)), Counter(values_in(second))
    return set((one - other) + (other - one))
