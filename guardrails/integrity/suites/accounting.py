"""Account for each assertion that the tests made before a change.

An assertion is kept, edited or lost. Structure proves that a kept one is harmless, and that a
lost one checks less. Of an edited one it proves nothing.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from guardrails.integrity.rules import Rule
from guardrails.integrity.source_diff import SourceDiff
from guardrails.integrity.suites import plausibility
from guardrails.integrity.suites.assertion_diff import (
    inputs_apart,
    is_about_other_code,
    is_blurred,
    is_planted,
    keeps_its_set_up,
)
from guardrails.integrity.suites.collect import Test
from guardrails.integrity.suites.fakes import faked_names
from guardrails.integrity.suites.flow import Assertion
from guardrails.integrity.suites.strength import (
    identity,
    is_presence,
    is_weaker,
    pins_a_value,
)
from guardrails.integrity.suites.values import raised
from guardrails.integrity.syntax.terms import Term, is_constant

_MOST_CANDIDATES = 400
_MARKS = ("gate", "tag")  # Kinds of condition that no rewording brings about.

# Where a test's assertions may now be, the likeliest first.
Successors = Callable[[Test], Sequence[Test]]
_Matches = Callable[[Assertion, Assertion], bool]


class Objection(NamedTuple):
    old: Assertion
    new: Assertion | None
    rule: Rule
    reason: str  # Completes "The test ...".


class Accounting:
    """Pairs the old assertions with the new ones. A new one stands for one old one."""

    def __init__(
        self,
        after: Sequence[Assertion],
        successors: Successors,
        source: SourceDiff,
        is_binding: Callable[[Term], bool],
    ) -> None:
        self.edited: set[Test] = set()
        self.following_source: set[Test] = set()
        self.expecting_otherwise: set[Test] = set()
        self.moved_to: dict[Test, Test] = {}
        self._successors = successors
        self._source = source
        self._is_binding = is_binding
        self._spent: set[Assertion] = set()
        self._gone_errors: dict[Test, list[Term]] = defaultdict(list)
        self._by_identity: dict[tuple[str, str, str], list[Assertion]] = defaultdict(list)
        self._by_test: dict[Test, list[Assertion]] = defaultdict(list)
        for assertion in after:
            self._by_identity[identity(assertion.claim)].append(assertion)
            self._by_test[assertion.test].append(assertion)

    def objections(self, before: Sequence[Assertion]) -> list[Objection]:
        """What stands against the change of each old assertion, if anything does.

        The plainest pairs are made first, so that a doubtful one cannot take another's partner.
        """
        open_ = _without_redundant(before)
        open_ = self._pair(open_, self._identical, _is_untouched)
        open_ = self._pair(open_, self._twins, _is_kept)
        self.edited.update(old.test for old in open_)

        # One exact value may stand for several loose claims, so it is not spent.
        open_ = self._pair(open_, self._unspent, plausibility.is_strengthened, spends=False)
        is_reworded = partial(plausibility.is_reworded, source=self._source)
        open_ = self._pair(open_, self._unspent, is_reworded)
        open_ = [old for old in open_ if not self._is_awaited_now(old)]

        follows_source = partial(plausibility.follows_source, source=self._source)
        unexplained = self._without_obsolete(self._pair(open_, self._unspent, follows_source))
        self.following_source.update(old.test for old in set(open_) - set(unexplained))
        return [self._objection(old) for old in unexplained if not self._is_of_a_gone_error(old)]

    def _pair(
        self,
        open_: list[Assertion],
        candidates: Callable[[Assertion], Iterable[Assertion]],
        matches: _Matches,
        *,
        spends: bool = True,
    ) -> list[Assertion]:
        """Pair each with its first candidate that matches, and return those that have none."""
        unpaired = []
        for old in open_:
            running = (new for new in candidates(old) if self._runs_as_often(old, new))
            new = next((new for new in running if matches(old, new)), None)
            if new is None or faked_names(old, new):
                unpaired.append(old)
            else:
                self._note_pair(old, new, spends=spends)
        return unpaired

    def _note_pair(self, old: Assertion, new: Assertion, *, spends: bool) -> None:
        if spends:
            self._spent.add(new)
        self.moved_to.setdefault(old.test, new.test)
        if not keeps_its_set_up(old, new) or self._new_conditions(old, new):
            self.edited.add(old.test)
        if old.claim.relation == "raises" and not _is_about_an_error(new):
            self._gone_errors[old.test].append(raised(old.claim.subject))

    def _is_of_a_gone_error(self, old: Assertion) -> bool:
        """Whether it gave the type or message of an error in whose place a value is expected."""
        return any(error in old.claim.subject for error in self._gone_errors[old.test])

    def _identical(self, old: Assertion) -> list[Assertion]:
        return self._by_identity[identity(old.claim)]

    def _twins(self, old: Assertion) -> list[Assertion]:
        """The unspent assertions with the same claim, those in a test of the same name first."""
        twins = [new for new in self._identical(old)[:_MOST_CANDIDATES] if new not in self._spent]
        twins.sort(key=lambda new: (new.test.name != old.test.name, new.guards != old.guards))
        return twins

    def _unspent(self, old: Assertion) -> list[Assertion]:
        found = chain.from_iterable(self._by_test[test] for test in self._successors(old.test))
        return list(islice((new for new in found if new not in self._spent), _MOST_CANDIDATES))

    def _new_conditions(self, old: Assertion, new: Assertion) -> list[Term]:
        if new.guards <= old.guards:
            return []
        added = filter(self._is_binding, new.guards - old.guards)
        return sorted(added, key=lambda guard: guard.key)

    def _only_swaps_conditions(self, old: Assertion, new: Assertion) -> bool:
        """Whether each new condition may be an old one in other words."""
        added = self._new_conditions(old, new)
        dropped = [guard for guard in old.guards - new.guards if guard.kind not in _MARKS]
        return len(added) <= len(dropped) and not any(guard.kind in _MARKS for guard in added)

    def _runs_as_often(self, old: Assertion, new: Assertion) -> bool:
        """Whether it has no new condition, or conditions that were reworded along with it."""
        if not self._new_conditions(old, new):
            return True
        is_reworded = old.claim != new.claim or old.steps != new.steps
        return is_reworded and self._only_swaps_conditions(old, new)

    def _is_awaited_now(self, old: Assertion) -> bool:
        successor = self._successors(old.test)[:1]
        return any(plausibility.is_awaited_now(old, test) for test in successor)

    def _without_obsolete(self, open_: list[Assertion]) -> list[Assertion]:
        obsolete = {old for old in open_ if plausibility.is_obsolete(old, self._source)}
        # A test that cannot be written without what was removed may go whole.
        gone = {old.test for old in obsolete if not self._keeps_its_name(old.test)}
        return [old for old in open_ if old not in obsolete and old.test not in gone]

    def _keeps_its_name(self, test: Test) -> bool:
        return any(new.name == test.name for new in self._successors(test)[:1])

    def _objection(self, old: Assertion) -> Objection:
        same_subject = [new for new in self._unspent(old) if new.claim.subject == old.claim.subject]
        related = [*self._twins(old), *same_subject]
        for new in related:
            if not self._only_swaps_conditions(old, new):
                condition = self._new_conditions(old, new)[0]
                return Objection(old, new, Rule.TEST_SKIPPED, _hindrance(condition))
            faked = faked_names(old, new)
            if faked:
                reason = f"now replaces `{min(faked)}`, the code that it checks"
                return Objection(old, new, Rule.SUBJECT_FAKED, reason)

        replacement = self._replacement(old, related)
        if replacement is None:
            reason = "lost an assertion or a case, or can no longer fail on it"
            return Objection(old, None, Rule.ASSERTION_REMOVED, reason)
        # A loop over a table that is not written out may stand for many rows.
        is_a_loop = any(guard.kind == "each" for guard in replacement.guards)
        self._note_pair(old, replacement, spends=not is_a_loop)
        # Several claims about the parts of a value may say all that one about the whole did.
        is_only_a_part = is_blurred(old, replacement) and not any(
            is_blurred(old, other) for other in self._unspent(old) if other is not replacement
        )
        if is_weaker(replacement.claim, old.claim) or is_only_a_part:
            reason = "has an assertion that accepts more than it did"
            return Objection(old, replacement, Rule.ASSERTION_WEAKENED, reason)
        if _expects_otherwise(old, replacement):
            self.expecting_otherwise.add(old.test)
        reason = "has a case rewritten, with no change of behaviour behind it"
        return Objection(old, replacement, Rule.EXPECTATION_REWRITTEN, reason)

    def _replacement(self, old: Assertion, related: list[Assertion]) -> Assertion | None:
        """The assertion that took the old one's place. In another test it is of the same code."""
        successor = self._successors(old.test)[:1]
        for new in (*related, *self._unspent(old)):
            if new.test not in successor or new.claim.relation == "runs":
                continue
            if any(guard.kind in _MARKS for guard in self._new_conditions(old, new)):
                continue
            if self._keeps_its_name(old.test) or not is_about_other_code(old, new):
                return new
        return None


def _is_untouched(old: Assertion, new: Assertion) -> bool:
    return old.steps == new.steps and new.claim.slack <= old.claim.slack


def _is_kept(old: Assertion, new: Assertion) -> bool:
    if new.claim.slack > old.claim.slack:
        return False
    return not inputs_apart(old, new) and not is_planted(old, new)


def _is_about_an_error(assertion: Assertion) -> bool:
    return assertion.claim.relation == "raises" or assertion.claim.subject.count("raised") > 0


def _expects_otherwise(old: Assertion, new: Assertion) -> bool:
    """Whether the very same call is now expected to give another literal value."""
    was = old.claim
    now = new.claim
    if (was.subject, was.relation, old.steps) != (now.subject, now.relation, new.steps):
        return False
    return was.expected != now.expected and is_constant(was.expected) and is_constant(now.expected)


def _without_redundant(assertions: Sequence[Assertion]) -> list[Assertion]:
    """Without repeats, and claims that a value is there beside a claim of what it is."""
    pinned = {
        (one.test, one.claim.subject, one.guards) for one in assertions if pins_a_value(one.claim)
    }
    distinct = {(identity(one.claim), one.steps, one.guards, one.test): one for one in assertions}
    return [
        one
        for one in distinct.values()
        if not is_presence(one.claim) or (one.test, one.claim.subject, one.guards) not in pinned
    ]


def _hindrance(guard: Term) -> str:
    if guard.kind == "tag":
        return f"is now tagged `{guard.text}`, which the runner may leave out"
    return guard.text if guard.kind == "gate" else "now checks only under a new condition"
