"""How an assertion differs from the one that may stand for it."""

from collections.abc import Iterator

from guardrails.integrity.suites.flow import Assertion
from guardrails.integrity.suites.predicates import Predicate
from guardrails.integrity.suites.strength import essence, outline, values_apart, values_in
from guardrails.integrity.suites.values import size_of
from guardrails.integrity.syntax.terms import (
    NOTHING,
    NULL,
    Term,
    block,
    called,
    is_constant,
    literals,
    name,
    names,
    number,
    words,
)


def names_used(assertion: Assertion) -> set[str]:
    """The names that an assertion depends on.

    A scenario with callbacks or mocks uses more than its terms show, so all its text counts.
    """
    subject = assertion.claim.subject
    shown = names(block(subject, assertion.claim.expected, *assertion.steps))
    has_callbacks = subject.count("lambda") or subject.count("given") or "calls" in names(subject)
    if has_callbacks or subject is NOTHING:
        return shown | words(assertion.test.function)
    return shown


def keeps_its_set_up(old: Assertion, new: Assertion) -> bool:
    """Whether each step before the old assertion still comes before the new one, in order."""
    remaining = iter(new.steps)
    return all(step in remaining for step in old.steps)


def is_blurred(old: Assertion, new: Assertion) -> bool:
    """Whether the result is now rounded, sorted, sliced or the like before it is compared."""
    was = old.claim.subject
    now = new.claim.subject
    if was == now or was not in now or was.kind == "name":
        return False
    is_emptied = new.claim == Predicate("equal", size_of(was), number("0"))
    is_unwrapped = now.kind in ("attr", "part") and old.claim.expected == new.claim.expected
    is_error_now = now.kind == "raised" and old.claim.expected == NULL
    return not (is_emptied or is_unwrapped or is_error_now)


def is_about_other_code(old: Assertion, new: Assertion) -> bool:
    was = old.claim.subject
    now = new.claim.subject
    now_uses = names(block(now, new.claim.expected, *new.steps))
    old_shape = outline(was)
    new_shape = outline(now)
    if old_shape != new_shape and len(old_shape) == len(new_shape):  # Only names differ.
        return not called(was) <= now_uses or (was.kind == "attr" and was.text not in now_uses)
    return bool(called(was)) and called(was).isdisjoint(now_uses)


def inputs_apart(old: Assertion, new: Assertion) -> set[Term]:
    """The values that differ, where the same code is driven in the same way with other input."""
    was = _without_keywords(block(old.claim.subject, *_acting_steps(old)))
    now = _without_keywords(block(new.claim.subject, *_acting_steps(new)))
    # In `x in [...]` the list is the expectation, not the input.
    is_membership = old.claim.relation == "contains" and is_constant(old.claim.subject)
    if was == now or is_membership or outline(was) != outline(now):
        return set()
    apart = values_apart(was, now)
    if apart or new.claim.subject.count("pair"):
        return apart
    return set(literals(was))  # The same values, in another order.


def expects_the_same(old: Predicate, new: Predicate) -> bool:
    if is_scenario(old.expected) and is_scenario(new.expected) and old.subject != new.subject:
        # Both sides come from the scenario, and are reworded with it.
        return old.expected.text == new.expected.text
    return essence(old.expected) == essence(new.expected)


def is_scenario(term: Term) -> bool:
    """Whether a value comes from a scenario with its set-up, and not from one plain call."""
    return term.count("call") > 2 or term.count("pair") > 5


def is_planted(old: Assertion, new: Assertion) -> bool:
    """Whether a new step writes the expected value into the subject, or the other way round."""
    if old.claim.subject != new.claim.subject or new.claim.expected == NULL:
        return False
    if len(new.steps) <= len(old.steps):
        return False
    return any(_plants(step, new.claim) for step in new.steps if step not in old.steps)


def _plants(step: Term, claim: Predicate) -> bool:
    owner = _owner(step)
    written = step.parts[1:]
    if owner == claim.subject and set(values_in(block(*written))) & set(values_in(claim.expected)):
        return True
    if owner.kind == "name":
        return False
    into_subject = owner in claim.subject and claim.expected in written
    into_expected = owner in claim.expected and claim.subject in written
    return into_subject or into_expected


def _acting_steps(assertion: Assertion) -> Iterator[Term]:
    """The steps that act on what the assertion then looks at."""
    for step in assertion.steps:
        owner = _owner(step)
        if owner.kind != "name" and owner in assertion.claim.subject:
            yield step


def _owner(step: Term) -> Term:
    """The object whose method a step calls, or whose field it sets."""
    target = step.parts[0]
    return target.parts[0] if target.kind in ("attr", "index") else name("")


def _without_keywords(term: Term) -> Term:
    """`f(a=1)` as `f(1)`."""
    if not term.count("pair"):
        return term
    parts = list(term.parts)
    if term.kind == "call":
        parts = [part.parts[1] if part.kind == "pair" else part for part in parts]
    return term.having(map(_without_keywords, parts))
