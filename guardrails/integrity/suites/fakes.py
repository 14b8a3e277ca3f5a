"""Notice when a test puts a double in the place of the code that it checks."""

import re

from guardrails.integrity.suites.flow import Assertion
from guardrails.integrity.syntax.terms import WORD, Term, called, dotted, walk
from guardrails.regexes import regex

_STUBBING = regex(
    r"\b(patch|setattr|(Magic|do)?[mM]ock|spyOn|stubs?|allow\w*"
    r"|when|given|doReturn|fn|define_\w*method)\b"
)
_OBSERVING = regex(r"wraps|call_original|callThrough|Restore|Clear|Reset|^\w+\.spyOn$")
_DOUBLE = regex(
    r"double$|^(Magic|Async)?[mM]ock$|^(Fake|Stub)|SimpleNamespace|OpenStruct|create_autospec"
)


def faked_names(old: Assertion, new: Assertion) -> set[str]:
    """The names of checked code that the new test replaces, and the old one did not."""
    was = dotted(old.claim.subject).split(".")
    now = dotted(new.claim.subject).split(".")
    if any(map(_DOUBLE.search, now[:-1])) and not any(map(_DOUBLE.search, was)):
        return {was[-1]}
    if now[-1] and _overrides(new, now[-1]) and not _overrides(old, now[-1]):
        return {now[-1]}
    checked = _outermost(old.claim.subject) | _outermost(new.claim.subject)
    return set() if old.steps == new.steps else (_stubbed(new) - _stubbed(old)) & checked


def _overrides(assertion: Assertion, method: str) -> bool:
    """Whether the test overrides the method in one of Java's anonymous subclasses."""
    subclass = rf"\bnew \w+\(.*\)\s*\{{[^}}]*\b{re.escape(method)}\("
    return bool(re.search(subclass, assertion.test.function.source))


def _outermost(subject: Term) -> set[str]:
    links = set(dotted(subject).split("."))
    return (
        links if subject.kind in ("call", "attr") and dotted(subject) != "len" else called(subject)
    )


def _stubbed(assertion: Assertion) -> set[str]:
    found: set[str] = set()
    for step in assertion.steps:
        found |= _targets(step, assertion)
    return found


def _targets(step: Term, assertion: Assertion) -> set[str]:
    """The names that a step puts a stub in the place of."""
    if step.kind == "assign":
        target, value = step.parts
        is_a_stub = value.kind in ("lambda", "function") or _STUBBING.search(value.key)
        return {target.text} if is_a_stub else set()
    title = dotted(step)
    if not _STUBBING.search(title) or _OBSERVING.search(title) or "'wraps'" in step.key:
        return set()
    named = {
        re.split(r"[./]", part.text)[-1] for part in walk(step) if part.kind in ("str", "attr")
    }
    mocks_a_module = re.search(r"(vi|jest)\.(do)?[mM]ock$", title)
    if mocks_a_module and named.intersection(WORD.findall(assertion.test.path)):
        return called(assertion.claim.subject)  # The module that the test is named after.
    return named - set(title.split("."))
