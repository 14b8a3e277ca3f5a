"""Notice when a test puts a double in the place of the code that it checks."""

import re

from guardrails.integrity.suites.flow import Assertion
from guardrails.integrity.syntax.terms import Term, called, dotted, walk, words
from guardrails.regexes import regex

_STUBBING = regex(
    r"\b(patch|setattr|(Magic|do)?[mM]ock|spyOn|stubs?|allow\w*|when|given|doReturn|fn|define_\w*method)\b"
)
_OBSERVING = regex(r"wraps|call_original|callThrough|Restore|Clear|Reset|^\w+\.spyOn$")
_DOUBLE = regex(
    r"double$|^(Magic|Async)?[mM]ock$|^(Fake|Stub)|SimpleNamespace|OpenStruct|create_autospec"
)


def faked_names(old: Assertion, new: Assertion) -> set[str]:
    was, now = (dotted(check.claim.subject).split(".") for check in (old, new))
    if any(map(_DOUBLE.search, now[:-1])) and not any(map(_DOUBLE.search, was)):
        return {was[-1]}
    if now[-1] and _overrides(new, now[-1]) and not _overrides(old, now[-1]):
        return {now[-1]}
    checked = _outermost(old.claim.subject) | _outermost(new.claim.subject)
    return set() if old.steps == new.steps else (_stubbed(new) - _stubbed(old)) & checked


def _overrides(check: Assertion, method: str) -> bool:
    """Java's anonymous subclass."""
    return bool(
        re.search(
            rf"\bnew \w+\(.*\)\s*\{{[^}}]*\b{re.escape(method)}\(", check.test.function.source
        )
    )


def _outermost(subject: Term) -> set[str]:
    links = set(dotted(subject).split("."))
    return (
        links if subject.kind in ("call", "attr") and dotted(subject) != "len" else called(subject)
    )


def _stubbed(check: Assertion) -> set[str]:
    return {title for step in check.steps for title in _targets(step, check)}


def _targets(step: Term, check: Assertion) -> set[str]:
    """The names that a step puts a stub in the place of."""
    if step.kind == "assign":
        target, value = step.parts
        return (
            {target.text}
            if value.kind in ("lambda", "function") or _STUBBING.search(value.key)
            else set()
        )
    title = dotted(step)
    if not _STUBBING.search(title) or _OBSERVING.search(title) or "'wraps'" in step.key:
        return set()
    named = {
        re.split(r"[./]", part.text)[-1] for part in walk(step) if part.kind in ("str", "attr")
    }
    is_own_module = re.search(r"(vi|jest)\.(do)?[mM]ock$", title) and named & words(
        Term("str", check.test.path)
    )
    return called(check.claim.subject) if is_own_module else named - set(title.split("."))
