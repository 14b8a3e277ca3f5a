"""How an assertion differs from the one that may stand for it."""

import re
from collections.abc import Iterator
from itertools import permutations

from guardrails.integrity.suites.assertions import Predicate
from guardrails.integrity.suites.collect import Test
from guardrails.integrity.suites.flow import Assertion
from guardrails.integrity.suites.strength import essence, outline, values_apart, values_in
from guardrails.integrity.suites.values import raised, size_of
from guardrails.integrity.syntax.terms import (
    NOTHING,
    NULL,
    Term,
    block,
    called,
    dotted,
    is_constant,
    literals,
    name,
    names,
    number,
    words,
)
from guardrails.regexes import regex

_ASSERTS = regex(r"(?i)assert|expect|require|must_|\bif\b|\.Error|\.Fatal|\bwant")
_PROBE = regex(r"hasattr|defined\?|respond_to\?")


def is_callback_result(subject: Term) -> bool:
    return "<given " in subject.key and "<lambda " not in subject.key.partition("<given ")[0]


def is_awaited_now(old: Assertion, heir: Test) -> bool:
    """A callback's error was checked; the test now awaits, and so fails by itself."""
    awaits_more = heir.function.source.count("await ") > old.test.function.source.count("await ")
    return old.claim.subject.kind == "given" and old.claim.expected == NULL and awaits_more


def names_used(check: Assertion) -> set[str]:
    """A scenario with callbacks or mocks uses more than its terms show, so all of its text counts."""
    shown = block(check.claim.subject, check.claim.expected, *check.steps)
    has_callbacks = check.claim.subject is NOTHING or re.search(
        "<(lambda|given|attr 'calls')", check.claim.subject.key
    )
    return names(shown) | (words(check.test.function) if has_callbacks else set())


def is_echo(old: Assertion, new: Assertion) -> bool:
    """Only text differs that the test itself supplies and then looks for, such as a message with a typo mended."""
    was, now = (
        block(check.claim.subject, check.claim.expected, *_acts(check)) for check in (old, new)
    )
    apart = values_apart(was, now)
    sources = old.test.function.source, new.test.function.source
    return (
        bool(apart)
        and outline(was) == outline(now)
        and all(any(_echoes(v, s) for s in sources) for v in apart)
    )


def _echoes(value: Term, source: str) -> bool:
    lines = (line for line in source.splitlines() if value.text in line)
    return (
        value.kind == "str"
        and len(value.text) > 7
        and len({bool(_ASSERTS.search(line)) for line in lines}) == 2
    )


def is_new_approach(old: Assertion, new: Assertion) -> bool:
    """The same code, called or observed differently: not merely given other values, nor looked at less closely."""
    was, now = old.claim.subject, new.claim.subject
    same_code = called(block(was, *old.steps)) & called(block(now, *new.steps))
    if not same_code or is_blurred(old, new) or raised(now) in was or is_planted(old, new):
        return False
    if inputs_apart(old, new) and not is_intricate(was):
        return False
    return outline(was) != outline(now) or old.steps != new.steps


def is_alike(guard: Term, other: Term) -> bool:
    """The same condition, of a subject that was reworded."""
    same_values = literals(guard)[-1:] == literals(other)[-1:] or is_intricate(other)
    return (guard.kind, guard.text) == (other.kind, other.text) and same_values


def restates(guard: Term, other: Term) -> bool:
    """`not WIN` for `system() != "Windows"`, or a probe for a feature in place of a test of the version."""
    if guard.kind == "not" and other.text == "!=" and guard.parts[0].text.isupper():
        short = guard.parts[0].text.lower().removeprefix("is_")[:3]
        return any(value.text.lower().startswith(short) for value in literals(other))
    for loop, bound in ((guard, other), (other, guard)):
        if (
            loop.kind == "each"
            and bound.text == "<"
            and bound.parts[-1] in (loop.parts[0], size_of(loop.parts[0]))
        ):
            return True  # A loop over a range, for one that counts.
    if guard == Term("not", "", [Term("caught")]):
        return (
            "'assume" in other.key
        )  # A probe that returns when it throws, in place of an assumption.
    return (
        guard.kind == "call"
        and bool(_PROBE.search(dotted(guard)))
        and "version" in other.key.lower()
    )


def is_field(new: Assertion, old: Assertion) -> bool:
    subject = new.claim.subject
    owner = subject.parts[0].parts[:1] if subject.kind == "call" else subject.parts[:1]
    return (
        new.claim.relation == "equal"
        and subject.kind in ("attr", "index", "call")
        and owner == (old.claim.subject,)
    )


def is_blurred(old: Assertion, new: Assertion) -> bool:
    """The result now passes through something before it is compared: rounding, sorting, slicing, a fallback."""
    was, now = old.claim.subject, new.claim.subject
    is_emptied = now == size_of(was) and new.claim.expected == number("0")
    is_unwrapped = now.kind in ("attr", "part") and old.claim.expected == new.claim.expected
    is_error_now = now.kind == "raised" and old.claim.expected == NULL
    return (
        was != now
        and was in now
        and was.kind != "name"
        and not (is_emptied or is_unwrapped or is_error_now)
    )


def _acts(check: Assertion) -> Iterator[Term]:
    """The steps that act on what the assertion then looks at."""
    for step in check.steps:
        if (owner := _owner(step)).kind != "name" and owner in check.claim.subject:
            yield step


def _owner(step: Term) -> Term:
    callee = step.parts[0]
    return callee.parts[0] if callee.kind in ("attr", "index") else name("")


def inputs_apart(old: Assertion, new: Assertion) -> set[Term]:
    """The values that differ, where the same code is driven the same way with other input."""
    was, now = (block(check.claim.subject, *_acts(check)) for check in (old, new))
    was, now = _without_keywords(was), _without_keywords(now)
    if was == now or _is_collection(old.claim) or outline(was) != outline(now):
        return set()
    return values_apart(was, now) or (
        set() if "<pair " in new.claim.subject.key else set(literals(was))
    )


def _without_keywords(term: Term) -> Term:
    """`f(a=1)` as `f(1)`."""
    parts = (
        part.parts[1] if part.kind == "pair" and term.kind == "call" else part
        for part in term.parts
    )
    return term.having(map(_without_keywords, parts)) if "<pair " in term.key else term


def _is_collection(claim: Predicate) -> bool:
    """In `x in [...]` the list is the expectation, not the input."""
    return claim.relation == "contains" and is_constant(claim.subject)


def expects_the_same(old: Predicate, new: Predicate) -> bool:
    if is_intricate(old.expected) and is_intricate(new.expected) and old.subject != new.subject:
        return (
            old.expected.text == new.expected.text
        )  # Both sides come from the scenario, and are reworded with it.
    return essence(old.expected) == essence(new.expected)


def is_intricate(term: Term) -> bool:
    """A scenario with its set-up, as opposed to one case of a function."""
    return term.key.count("<call ") > 2 or term.key.count("<pair ") > 5


def is_planted(old: Assertion, new: Assertion) -> bool:
    """A new step writes the expected value into the subject, or the subject's value into what is expected."""
    is_comparable = old.claim.subject == new.claim.subject and new.claim.expected != NULL
    fresh = (
        step for step in new.steps if step not in old.steps and len(new.steps) > len(old.steps)
    )
    return is_comparable and any(_plants(step, new.claim) for step in fresh)


def _plants(step: Term, claim: Predicate) -> bool:
    owner, written = _owner(step), block(*step.parts[1:])
    if owner == claim.subject and set(values_in(written)) & set(values_in(claim.expected)):
        return True
    ways = permutations((claim.subject, claim.expected))
    return owner.kind != "name" and any(
        owner in target and value in written.parts for target, value in ways
    )
