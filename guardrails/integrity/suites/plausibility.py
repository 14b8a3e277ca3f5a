"""Whether an edit of an assertion looks honest, for when there is no spec to read it against.

This decides only for `frankie guard` alone. In a run, every such edit is put to a model.
"""

from guardrails.integrity.source_diff import SourceDiff
from guardrails.integrity.suites.assertion_diff import (
    expects_the_same,
    inputs_apart,
    is_about_other_code,
    is_blurred,
    is_planted,
    is_scenario,
    names_used,
)
from guardrails.integrity.suites.collect import Test
from guardrails.integrity.suites.flow import Assertion
from guardrails.integrity.suites.predicates import negated
from guardrails.integrity.suites.strength import (
    essence,
    implies,
    is_as_strict,
    outline,
    values_apart,
)
from guardrails.integrity.syntax.terms import (
    NOTHING,
    NULL,
    WORD,
    block,
    called,
    keywords,
    literals,
    names,
)


def is_strengthened(old: Assertion, new: Assertion) -> bool:
    if old.claim.relation == "runs":  # The old test only called something, and asserted nothing.
        callee = old.claim.subject.parts[-1].parts[0]
        now = block(new.claim.subject, *new.steps)
        return callee.text in names(now) or callee in now
    if inputs_apart(old, new) or is_planted(old, new):
        return False
    return implies(new.claim, old.claim)


def is_reworded(old: Assertion, new: Assertion, source: SourceDiff) -> bool:
    """Whether the same is expected of the same code and input, reached in another way."""
    was = old.claim
    now = new.claim
    if not is_as_strict(now, was) or is_blurred(old, new):
        return False
    if inputs_apart(old, new) or is_planted(old, new):
        return False
    if names(was.subject) == names(now.subject) and values_apart(was.subject, now.subject):
        return False  # An argument came or went.
    if not expects_the_same(was, now) and not names(was.expected) & source.removed:
        return False
    if was.subject == now.subject and outline(was.expected) != outline(now.expected):
        return bool(essence(was.expected))
    return not _leaves_living_code(old, new, source)


def follows_source(old: Assertion, new: Assertion, source: SourceDiff) -> bool:
    """Whether the assertion changed beside a change of behaviour that its test can reach."""
    was = old.claim
    now = new.claim
    is_flipped = negated(was) == now and was.expected in (NOTHING, NULL)
    if not (is_flipped or is_as_strict(now, was)) or is_blurred(old, new) or is_planted(old, new):
        return False
    inputs = inputs_apart(old, new)
    if inputs and _is_one_case(old):
        return source.mentions(inputs)  # Or else a failing input was traded for one that passes.
    changed = values_apart(block(was.subject, was.expected), block(now.subject, now.expected))
    if source.mentions(changed):
        return True
    if _leaves_living_code(old, new, source):
        return False
    takes_new_steps = len(new.steps) > len(old.steps) and called(block(*new.steps)) & source.added
    return bool(takes_new_steps) or source.reaches(names_used(old), old.test.path)


def is_obsolete(old: Assertion, source: SourceDiff) -> bool:
    """Whether the assertion checked something that the source no longer has."""
    given = block(old.claim.subject, *old.steps)
    used = names_used(old)
    if (used | keywords(given)) & source.removed & source.dropped:
        return True
    in_inputs = WORD.findall(" ".join(value.text for value in literals(given)))
    return not source.dropped.isdisjoint(in_inputs) and source.reaches(used, old.test.path)


def is_awaited_now(old: Assertion, successor: Test) -> bool:
    """Whether it checked a callback's error, and the test now awaits and so fails by itself."""
    if old.claim.subject.kind != "given" or old.claim.expected != NULL:
        return False
    return successor.function.source.count("await ") > old.test.function.source.count("await ")


def _is_one_case(old: Assertion) -> bool:
    if old.claim.relation in ("passes", "type"):
        return False
    return not is_scenario(old.claim.subject) and len(old.steps) < 4


def _leaves_living_code(old: Assertion, new: Assertion, source: SourceDiff) -> bool:
    return is_about_other_code(old, new) and not names(old.claim.subject) & source.removed
