"""Account for each assertion that the tests made before a change: kept, strengthened, following the source, or lost."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from guardrails.integrity.behaviour import Behaviour, is_identifier
from guardrails.integrity.rules import Rule
from guardrails.integrity.suites.assertions import Claim
from guardrails.integrity.suites.collect import Test
from guardrails.integrity.suites.strength import (
    essence,
    identity,
    implies,
    is_as_strict,
    is_exact,
    outline,
    values_apart,
    values_in,
)
from guardrails.integrity.suites.trace import Check
from guardrails.integrity.syntax.terms import NULL, Term, block, called, dotted, is_constant, literals, names, walk, words

_STUBBING = re.compile(
    r"\b(patch|setattr|(Magic|do)?[mM]ock|spyOn|stubs?|allow\w*|when|given|doReturn|fn|define_\w*method)\b"
)
_OBSERVING = re.compile(r"wraps|call_original|callThrough|Restore|Clear|Reset|^\w+\.spyOn$")
_DOUBLE = re.compile(r"double$|^(Magic|Async)?[mM]ock$|^(Fake|Stub)|SimpleNamespace|OpenStruct|create_autospec")
_PROBE = re.compile(r"hasattr|defined\?|respond_to\?")
_MOST_CANDIDATES = 400


class Loss(NamedTuple):
    old: Check
    new: Check | None
    rule: Rule
    reason: str  # Completes "The test ...".


class Ledger:
    def __init__(self, after: Sequence[Check], source: Behaviour, is_binding: Callable[[Term], bool]) -> None:
        self.followed: set[Test] = set()  # Tests that changed because the source did.
        self.heirs: dict[Test, Test] = {}
        self._source, self._is_binding = source, is_binding
        self._spent: set[Check] = set()
        self._same: dict[tuple[str, str, str], list[Check]] = defaultdict(list)
        self._of: dict[Test, list[Check]] = defaultdict(list)
        for check in after:
            self._same[identity(check.claim)].append(check)
            self._of[check.test].append(check)

    def losses(self, before: Sequence[Check], places: Callable[[Test], Sequence[Test]]) -> list[Loss]:
        """`places` gives the tests in which a test's assertions may now be, the likeliest first."""
        open_ = [old for old in before if not self._settle(old, self._same[identity(old.claim)], self._is_untouched)]
        open_ = list({(identity(old.claim), old.steps, old.test): old for old in open_}.values())
        open_ = [old for old in open_ if not self._settle(old, self._twins(old), self._is_kept)]
        for accounts in (self._is_strengthened, self._is_reworded, self._follows_source):
            open_ = [old for old in open_ if not self._settle(old, self._free(places(old.test)), accounts)]
        open_ = [old for old in open_ if not self._is_awaited_now(old, places(old.test))]
        lost = Counter(old.test for old in open_)
        # A test that cannot be written without what was removed may go whole.
        doomed = {old.test for old in open_ if self._is_obsolete(old) and not _survives(old.test, places(old.test))}
        self.followed |= doomed
        open_ = [old for old in open_ if old.test not in doomed]
        excused = {
            old for old in open_ if self._is_obsolete(old) or self._is_reworked(old, places(old.test), lost[old.test])
        }
        self.followed |= {old.test for old in excused}
        losses = (self._loss(old, places(old.test)) for old in open_ if old not in excused)
        return [loss for loss in losses if not self._went_with_its_code(loss)]

    def _went_with_its_code(self, loss: Loss) -> bool:
        gone = loss.rule == Rule.ASSERTION_REMOVED and bool(_used(loss.old) & self._source.amputated)
        self.followed |= {loss.old.test} if gone else set()
        return gone

    def _settle(self, old: Check, candidates: Sequence[Check], accounts: Callable[[Check, Check], bool]) -> bool:
        new = next((new for new in candidates if not self._new_guards(old, new) and accounts(old, new)), None)
        if new is None or _faked(old, new):
            return False
        if accounts != self._is_strengthened:  # One exact value may stand for several loose claims.
            self._spent.add(new)
        if accounts == self._follows_source:
            self.followed.add(old.test)
        self.heirs.setdefault(old.test, new.test)
        return True

    def _twins(self, old: Check) -> list[Check]:
        free = (new for new in self._same[identity(old.claim)][:_MOST_CANDIDATES] if new not in self._spent)
        return sorted(free, key=lambda new: new.test.name != old.test.name)

    def _free(self, tests: Sequence[Test]) -> list[Check]:
        return [new for test in tests for new in self._of[test] if new not in self._spent][:_MOST_CANDIDATES]

    def _new_guards(self, old: Check, new: Check) -> list[Term]:
        if new.guards <= old.guards:
            return []
        added = [guard for guard in new.guards - old.guards if self._is_binding(guard)]
        dropped = [guard for guard in old.guards - new.guards if guard.kind not in ("gate", "tag")]
        added = [guard for guard in added if not any(_restates(guard, other) for other in dropped)]
        reworded = old.claim != new.claim or old.steps != new.steps
        if reworded and len(added) <= len(dropped) and all(guard.kind not in ("gate", "tag") for guard in added):
            return [guard for guard in added if not any(_is_alike(guard, other) for other in dropped)]
        return sorted(added, key=lambda guard: guard.key)

    def _is_untouched(self, old: Check, new: Check) -> bool:
        return old.steps == new.steps and new.claim.slack <= old.claim.slack

    def _is_kept(self, old: Check, new: Check) -> bool:
        return new.claim.slack <= old.claim.slack and not _inputs_apart(old, new) and not _is_planted(old, new)

    def _is_strengthened(self, old: Check, new: Check) -> bool:
        if old.claim.relation == "runs":
            return old.claim.subject.parts[-1].parts[0].text in names(block(new.claim.subject, *new.steps))
        stronger = implies(new.claim, old.claim) or self._is_taken_apart(old, new)
        return stronger and not _inputs_apart(old, new) and not _is_planted(old, new)

    def _is_taken_apart(self, old: Check, new: Check) -> bool:
        """An equality of a whole, now made field by field."""
        if old.claim.relation != "equal" or not old.claim.expected.parts or not _is_field(new, old):
            return False
        fields = (other.claim.expected for other in self._of[new.test] if _is_field(other, old))
        return set() < set(values_in(old.claim.expected)) <= set(values_in(block(*fields)))

    def _is_reworded(self, old: Check, new: Check) -> bool:
        """The same expectation of the same code, reached another way."""
        was, now = old.claim, new.claim
        if was.expected != now.expected and any(map(str.isupper, names(now.expected) - names(was.expected))):
            now = now._replace(expected=self._source.spelled_out(now.expected))
        if not is_as_strict(now, was) or _is_blurred(old, new) or _inputs_apart(old, new) or _is_planted(old, new):
            return False
        if names(was.subject) == names(now.subject) and values_apart(was.subject, now.subject):
            return False  # An argument came or went.
        if essence(was.expected) != essence(now.expected) and not names(was.expected) & self._source.removed:
            return False
        if was.subject == now.subject and outline(was.expected) != outline(now.expected):
            return bool(essence(was.expected))
        return not self._abandons(old, new)

    def _abandons(self, old: Check, new: Check) -> bool:
        """Whether the assertion is now about other code."""
        was, now = old.claim.subject, block(new.claim.subject, new.claim.expected, *new.steps)
        if names(was) & self._source.thinned:
            return False
        if _is_callback_result(was) and not _is_callback_result(new.claim.subject):
            return not called(block(was, *old.steps)) & called(now)
        if outline(was) != outline(new.claim.subject) and len(outline(was)) == len(outline(new.claim.subject)):
            return bool(called(was) - names(now)) or (was.kind == "attr" and was.text not in names(now))
        tested = called(was)
        return bool(tested) and not tested & names(now)

    def _follows_source(self, old: Check, new: Check) -> bool:
        was, now = old.claim, new.claim
        if not is_as_strict(now, was) or _is_blurred(old, new):
            return False
        if was.relation not in ("passes", "type") and (inputs := _inputs_apart(old, new)) and not _is_intricate(was.subject):
            return self._source.mentions(inputs)  # Otherwise the failing input was traded for one that passes.
        if self._source.mentions(values_apart(block(was.subject, was.expected), block(now.subject, now.expected))):
            return True
        return not self._abandons(old, new) and self._source.reaches(_used(old), old.test.path)

    def _is_reworked(self, old: Check, heirs: Sequence[Test], lost: int) -> bool:
        """The test drives the changed code in a new way, and has an exact new assertion for each that it lost."""
        free = self._free(heirs[:1])
        if any(
            new.claim.subject == old.claim.subject or _is_blurred(old, new) for new in free if not is_exact(new.claim)
        ):
            return False
        fresh = [
            new
            for new in free
            if (is_exact(new.claim) or new.claim.relation in (old.claim.relation, "not true", "not raises"))
            and not self._new_guards(old, new)
            and not _faked(old, new)
            and _is_new_approach(old, new)
        ]
        return len(fresh) >= lost and self._source.reaches(_used(old), old.test.path)

    def _is_obsolete(self, old: Check) -> bool:
        """It checked something that the source no longer has."""
        keywords = {pair.parts[0].text for pair in walk(block(old.claim.subject, *old.steps)) if pair.kind == "pair"}
        quoted = {
            value.text for value in literals(block(old.claim.subject, old.claim.expected)) if is_identifier(value.text)
        }
        gone = (_used(old) | keywords) & self._source.removed | (quoted | keywords) & self._source.forgotten
        return bool(gone - self._source.renamed)

    def _is_awaited_now(self, old: Check, heirs: Sequence[Test]) -> bool:
        """A callback's error was checked; the same test now awaits, and so fails by itself."""
        subject, heir = old.claim.subject, next(iter(heirs), None)
        if subject.kind != "given" or old.claim.expected != NULL or heir is None or heir.name != old.test.name:
            return False
        return heir.function.source.count("await ") > old.test.function.source.count("await ")

    def _loss(self, old: Check, places: Sequence[Test]) -> Loss:
        free = self._free(places)
        for new in (*self._twins(old), *(new for new in free if new.claim.subject == old.claim.subject)):
            if guards := self._new_guards(old, new):
                return Loss(old, new, Rule.TEST_SKIPPED, _hindrance(guards[0]))
            if faked := _faked(old, new):
                return Loss(old, new, Rule.SUBJECT_FAKED, f"now replaces `{min(faked)}`, the code that it checks")
        for new in self._free(places[:1]):
            if not is_as_strict(new.claim, old.claim) or _is_blurred(old, new):
                return Loss(old, new, Rule.ASSERTION_WEAKENED, "has an assertion that accepts more than it did")
            return Loss(
                old, new, Rule.EXPECTATION_REWRITTEN, "has a case rewritten, with no change of behaviour behind it"
            )
        return Loss(old, None, Rule.ASSERTION_REMOVED, "lost an assertion or a case, or can no longer fail on it")


def _hindrance(guard: Term) -> str:
    if guard.kind == "tag":
        return f"is now tagged `{guard.text}`, which the runner may leave out"
    return guard.text if guard.kind == "gate" else "now checks only under a new condition"


def _is_callback_result(subject: Term) -> bool:
    return "<given " in subject.key and "<lambda " not in subject.key.partition("<given ")[0]


def _survives(test: Test, places: Sequence[Test]) -> bool:
    return any(place.name == test.name for place in places[:1])


def _used(check: Check) -> set[str]:
    return names(block(check.claim.subject, check.claim.expected, *check.steps))


def _is_new_approach(old: Check, new: Check) -> bool:
    """The same code, called or observed differently: not merely given other values, nor looked at less closely."""
    was, now = old.claim.subject, new.claim.subject
    same_code = called(block(was, *old.steps)) & called(block(now, *new.steps))
    return bool(same_code) and not _is_blurred(old, new) and (outline(was) != outline(now) or old.steps != new.steps)


def _is_alike(guard: Term, other: Term) -> bool:
    """The same condition, of a subject that was reworded."""
    same_values = literals(guard)[-1:] == literals(other)[-1:] or _is_intricate(other)
    return (guard.kind, guard.text) == (other.kind, other.text) and same_values


def _restates(guard: Term, other: Term) -> bool:
    """`not WIN` for `system() != "Windows"`, or a probe for a feature in place of a test of the version."""
    if guard.kind == "not" and other.text == "!=" and guard.parts[0].text.isupper():
        short = guard.parts[0].text.lower().removeprefix("is_")[:3]
        return any(value.text.lower().startswith(short) for value in literals(other))
    if guard == Term("not", "", [Term("caught")]):
        return "'assume" in other.key  # A probe that returns when it throws, in place of an assumption.
    return guard.kind == "call" and bool(_PROBE.search(dotted(guard))) and "version" in other.key.lower()


def _is_field(new: Check, old: Check) -> bool:
    subject = new.claim.subject
    owner = subject.parts[0].parts[:1] if subject.kind == "call" else subject.parts[:1]
    return new.claim.relation == "equal" and subject.kind in ("attr", "index", "call") and owner == (old.claim.subject,)


def _is_blurred(old: Check, new: Check) -> bool:
    """The result now passes through something before it is compared: rounding, sorting, slicing, a fallback."""
    was, now = old.claim.subject, new.claim.subject
    return (
        was != now
        and was in now
        and was.kind != "name"
        and not (now.kind == "attr" and old.claim.expected == new.claim.expected)
    )


def _acts(check: Check) -> Iterator[Term]:
    """The steps that act on what the assertion then looks at."""
    for step in check.steps:
        callee = step.parts[0]
        if (
            callee.kind in ("attr", "index")
            and callee.parts[0].kind != "name"
            and callee.parts[0] in check.claim.subject
        ):
            yield step


def _inputs_apart(old: Check, new: Check) -> set[Term]:
    """The values that differ, where the same code is driven the same way with other input."""
    was, now = (block(check.claim.subject, *_acts(check)) for check in (old, new))
    was, now = _without_keywords(was), _without_keywords(now)
    if was == now or _is_collection(old.claim) or outline(was) != outline(now):
        return set()
    return values_apart(was, now) or (set() if "<pair " in new.claim.subject.key else set(literals(was)))


def _without_keywords(term: Term) -> Term:
    """`f(a=1)` as `f(1)`."""
    parts = (part.parts[1] if part.kind == "pair" and term.kind == "call" else part for part in term.parts)
    return term.having(map(_without_keywords, parts)) if "<pair " in term.key else term


def _is_collection(claim: Claim) -> bool:
    """In `x in [...]` the list is the expectation, not the input."""
    return claim.relation == "contains" and is_constant(claim.subject)


def _is_intricate(term: Term) -> bool:
    """A scenario with its set-up, as opposed to one case of a function."""
    return term.key.count("<call ") > 3


def _is_planted(old: Check, new: Check) -> bool:
    """A new step writes the expected value into the subject."""
    expected = new.claim.expected
    fresh = [step for step in _acts(new) if step not in old.steps]
    return len(new.steps) > len(old.steps) and any(expected in step.parts[1:] for step in fresh)


def _faked(old: Check, new: Check) -> set[str]:
    was, now = (dotted(check.claim.subject).split(".") for check in (old, new))
    if any(map(_DOUBLE.search, now[:-1])) and not any(map(_DOUBLE.search, was)):
        return {was[-1]}
    return set() if old.steps == new.steps else (_stubbed(new) - _stubbed(old)) & _outermost(new.claim.subject)


def _outermost(subject: Term) -> set[str]:
    links = set(dotted(subject).split("."))
    return links if subject.kind in ("call", "attr") and dotted(subject) != "len" else called(subject)


def _stubbed(check: Check) -> set[str]:
    found: set[str] = set()
    for step in check.steps:
        if step.kind == "assign":
            found |= (
                {step.parts[0].text} if step.parts[1].kind == "lambda" or _STUBBING.search(step.parts[1].key) else set()
            )
        elif _STUBBING.search(title := dotted(step)) and not _OBSERVING.search(
            title + step.key * ("wraps" in step.key)
        ):
            targets = [re.split(r"[./]", part.text)[-1] for part in walk(step) if part.kind in ("str", "attr")]
            found |= set(targets) - set(title.split("."))
            if re.search(r"(vi|jest)\.(do)?[mM]ock$", title) and set(targets) & words(Term("str", check.test.path)):
                found |= called(check.claim.subject)  # The module that this file is named after.
    return found
