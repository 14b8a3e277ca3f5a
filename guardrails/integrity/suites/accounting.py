"""Account for each assertion that the tests made before a change: kept, strengthened, following the source, or lost."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from guardrails.integrity.rules import Rule
from guardrails.integrity.source_diff import SourceDiff
from guardrails.integrity.suites.assertion_diff import (
    expects_the_same,
    inputs_apart,
    is_alike,
    is_awaited_now,
    is_blurred,
    is_callback_result,
    is_echo,
    is_field,
    is_intricate,
    is_new_approach,
    is_planted,
    names_used,
    restates,
)
from guardrails.integrity.suites.assertions import negated
from guardrails.integrity.suites.collect import Test
from guardrails.integrity.suites.fakes import faked_names
from guardrails.integrity.suites.flow import Assertion
from guardrails.integrity.suites.strength import (
    essence,
    identity,
    implies,
    is_as_strict,
    is_exact,
    is_presence,
    outline,
    pins_a_value,
    values_apart,
    values_in,
)
from guardrails.integrity.syntax.terms import (
    NOTHING,
    NULL,
    WORD,
    Term,
    block,
    called,
    keywords,
    literals,
    names,
    walk,
)

_MOST_CANDIDATES = 400


Places = Callable[
    [Test], Sequence[Test]
]  # Where a test's assertions may now be, the likeliest first.


class Loss(NamedTuple):
    old: Assertion
    new: Assertion | None
    rule: Rule
    reason: str  # Completes "The test ...".


class Ledger:
    def __init__(
        self, after: Sequence[Assertion], source: SourceDiff, is_binding: Callable[[Term], bool]
    ) -> None:
        self.followed: set[Test] = set()  # Tests that changed because the source did.
        self.heirs: dict[Test, Test] = {}
        self._source, self._is_binding = source, is_binding
        self._spent: set[Assertion] = set()
        self._same: dict[tuple[str, str, str], list[Assertion]] = defaultdict(list)
        self._of: dict[Test, list[Assertion]] = defaultdict(list)
        for check in after:
            self._same[identity(check.claim)].append(check)
            self._of[check.test].append(check)

    def losses(self, before: Sequence[Assertion], places: Places) -> list[Loss]:
        """The plainest explanations go first, so that a doubtful match cannot take another assertion's heir."""
        open_ = _without_redundant(before)
        open_ = [
            old
            for old in open_
            if not self._settle(old, self._same[identity(old.claim)], self._is_untouched)
        ]
        open_ = [old for old in open_ if not self._settle(old, self._twins(old), self._is_kept)]
        for accounts in (self._is_strengthened, self._is_reworded, self._follows_source):
            open_ = [
                old
                for old in open_
                if not self._settle(old, self._free(places(old.test)), accounts)
            ]
        by_test: dict[Test, list[Assertion]] = defaultdict(list)
        for old in open_:
            by_test[old.test].append(old)
        return [
            loss
            for test, lost in by_test.items()
            for loss in self._unexcused(test, lost, places(test))
        ]

    def _unexcused(self, test: Test, lost: list[Assertion], heirs: Sequence[Test]) -> list[Loss]:
        survives = any(heir.name == test.name for heir in heirs[:1])
        lost = [
            old
            for old in lost
            if not (survives and is_awaited_now(old, heirs[0])) and not self._is_quelled(old)
        ]
        # A test that cannot be written without what was removed may go whole.
        doomed = not survives and any(map(self._is_obsolete, lost))
        open_ = [old for old in lost if not (doomed or self._is_obsolete(old))]
        open_ = [old for old in open_ if not self._is_reworked(old, heirs, len(lost))]
        losses = [
            loss for old in open_ if not self._went_with_its_code(loss := self._loss(old, heirs))
        ]
        if len(losses) < len(lost) and self._source.alters_anything():
            self.followed.add(test)
        return losses

    def _is_quelled(self, old: Assertion) -> bool:
        """It described an error that the source now answers with a value."""
        now = (new.claim for new in self._of[self.heirs.get(old.test, old.test)])
        values = [
            claim.subject
            for claim in now
            if claim.relation == "equal" and "<raised " not in claim.subject.key
        ]
        actions = [part.parts[0] for part in walk(old.claim.subject) if part.kind == "raised"]
        return old.test in self.followed and any(
            action in value for value in values for action in actions
        )

    def _went_with_its_code(self, loss: Loss) -> bool:
        return loss.rule == Rule.ASSERTION_REMOVED and bool(
            names_used(loss.old) & self._source.amputated
        )

    def _settle(
        self,
        old: Assertion,
        candidates: Sequence[Assertion],
        accounts: Callable[[Assertion, Assertion], bool],
    ) -> bool:
        new = next(
            (new for new in candidates if not self._new_guards(old, new) and accounts(old, new)),
            None,
        )
        if new is None or faked_names(old, new):
            return False
        if accounts != self._is_strengthened:  # One exact value may stand for several loose claims.
            self._spent.add(new)
        if accounts == self._follows_source:
            self.followed.add(old.test)
        self.heirs.setdefault(old.test, new.test)
        return True

    def _twins(self, old: Assertion) -> list[Assertion]:
        free = (
            new
            for new in self._same[identity(old.claim)][:_MOST_CANDIDATES]
            if new not in self._spent
        )
        return sorted(
            free, key=lambda new: (new.test.name != old.test.name, new.guards != old.guards)
        )

    def _free(self, tests: Sequence[Test]) -> list[Assertion]:
        return [new for test in tests for new in self._of[test] if new not in self._spent][
            :_MOST_CANDIDATES
        ]

    def _new_guards(self, old: Assertion, new: Assertion) -> list[Term]:
        if new.guards <= old.guards:
            return []
        added = [guard for guard in new.guards - old.guards if self._is_binding(guard)]
        dropped = [guard for guard in old.guards - new.guards if guard.kind not in ("gate", "tag")]
        added = [
            guard for guard in added if not any(self._restates(guard, other) for other in dropped)
        ]
        reworded = old.claim != new.claim or old.steps != new.steps
        if (
            reworded
            and len(added) <= len(dropped)
            and all(guard.kind not in ("gate", "tag") for guard in added)
        ):
            return [
                guard for guard in added if not any(is_alike(guard, other) for other in dropped)
            ]
        return sorted(added, key=lambda guard: guard.key)

    def _restates(self, guard: Term, other: Term) -> bool:
        was, now = names(other) - names(guard), names(guard) - names(other)
        is_respelled = (
            bool(was and now)
            and len(outline(guard)) == len(outline(other))
            and guard.kind == other.kind
        )
        return restates(guard, other) or (
            is_respelled and was <= self._source.renamed and now <= self._source.added
        )

    def _is_untouched(self, old: Assertion, new: Assertion) -> bool:
        return old.steps == new.steps and new.claim.slack <= old.claim.slack

    def _is_kept(self, old: Assertion, new: Assertion) -> bool:
        return (
            new.claim.slack <= old.claim.slack
            and not inputs_apart(old, new)
            and not is_planted(old, new)
        )

    def _is_strengthened(self, old: Assertion, new: Assertion) -> bool:
        if old.claim.relation == "runs":
            callee, now = old.claim.subject.parts[-1].parts[0], block(new.claim.subject, *new.steps)
            return callee.text in names(now) or callee in now
        stronger = implies(new.claim, old.claim) or self._is_taken_apart(old, new)
        return stronger and not inputs_apart(old, new) and not is_planted(old, new)

    def _is_taken_apart(self, old: Assertion, new: Assertion) -> bool:
        """An equality of a whole, now made field by field."""
        if old.claim.relation != "equal" or not old.claim.expected.parts or not is_field(new, old):
            return False
        fields = (other.claim.expected for other in self._of[new.test] if is_field(other, old))
        return set() < set(values_in(old.claim.expected)) <= set(values_in(block(*fields)))

    def _is_reworded(self, old: Assertion, new: Assertion) -> bool:
        """The same expectation of the same code, reached another way."""
        was, now = old.claim, new.claim
        if was.relation == now.relation and is_as_strict(now, was) and is_echo(old, new):
            return True
        if was.expected != now.expected and any(
            map(str.isupper, names(now.expected) - names(was.expected))
        ):
            now = now._replace(expected=self._source.spelled_out(now.expected))
        if (
            not is_as_strict(now, was)
            or is_blurred(old, new)
            or inputs_apart(old, new)
            or is_planted(old, new)
        ):
            return False
        if names(was.subject) == names(now.subject) and values_apart(was.subject, now.subject):
            return False  # An argument came or went.
        if not expects_the_same(was, now) and not names(was.expected) & self._source.removed:
            return False
        if was.subject == now.subject and outline(was.expected) != outline(now.expected):
            return bool(essence(was.expected))
        return not self._abandons(old, new)

    def _abandons(self, old: Assertion, new: Assertion) -> bool:
        """Whether the assertion is now about other code."""
        was, now = old.claim.subject, block(new.claim.subject, new.claim.expected, *new.steps)
        if names(was) & self._source.thinned:
            return False
        if is_callback_result(was) and not is_callback_result(new.claim.subject):
            return not called(block(was, *old.steps)) & called(now)
        if outline(was) != outline(new.claim.subject) and len(outline(was)) == len(
            outline(new.claim.subject)
        ):
            return bool(called(was) - names(now)) or (
                was.kind == "attr" and was.text not in names(now)
            )
        tested = called(was)
        return bool(tested) and not tested & names(now)

    def _follows_source(self, old: Assertion, new: Assertion) -> bool:
        was, now = old.claim, new.claim
        is_flipped = negated(was) == now and was.expected in (NOTHING, NULL)
        if (
            not (is_flipped or is_as_strict(now, was))
            or is_blurred(old, new)
            or is_planted(old, new)
        ):
            return False
        is_one_case = (
            was.relation not in ("passes", "type")
            and not is_intricate(was.subject)
            and len(old.steps) < 4
        )
        if is_one_case and (inputs := inputs_apart(old, new)):
            # Otherwise the failing input was traded for one that passes.
            return self._source.mentions(inputs) or self._source.moves(inputs)
        if self._source.mentions(
            values_apart(block(was.subject, was.expected), block(now.subject, now.expected))
        ):
            return True
        is_extended = was.subject == now.subject and 1 < len(old.steps) < len(new.steps)
        if is_extended and called(block(*new.steps)) & self._source.added:
            return True  # A scenario takes in what the source has gained.
        return not self._abandons(old, new) and self._source.reaches(names_used(old), old.test.path)

    def _is_reworked(self, old: Assertion, heirs: Sequence[Test], lost: int) -> bool:
        """The test drives the changed code in a new way, and has an exact new assertion for each that it lost."""
        free = self._free(heirs[:1])
        loose = (new for new in free if not is_exact(new.claim))
        if any(new.claim.subject == old.claim.subject or is_blurred(old, new) for new in loose):
            return False
        kinds = (old.claim.relation, "not true", "not raises")
        firm = (new for new in free if is_exact(new.claim) or new.claim.relation in kinds)
        fresh = [
            n
            for n in firm
            if not (self._new_guards(old, n) or faked_names(old, n)) and is_new_approach(old, n)
        ]
        return len(fresh) >= lost and self._source.reaches(names_used(old), old.test.path)

    def _is_obsolete(self, old: Assertion) -> bool:
        """It checked something that the source no longer has."""
        given, source = block(old.claim.subject, *old.steps), self._source
        quoted = {value.text for value in literals(block(old.claim.subject, old.claim.expected))}
        gone = (names_used(old) | keywords(given)) & source.removed | (
            quoted | keywords(given)
        ) & source.forgotten
        inputs = {word for value in literals(given) for word in WORD.findall(value.text)}
        asks_for_dropped = inputs & source.dropped_options and source.reaches(
            names_used(old), old.test.path
        )
        return bool(gone - source.succeeded or asks_for_dropped)

    def _loss(self, old: Assertion, heirs: Sequence[Test]) -> Loss:
        kin = (
            *self._twins(old),
            *(new for new in self._free(heirs) if new.claim.subject == old.claim.subject),
        )
        for new in kin:
            if guards := self._new_guards(old, new):
                return Loss(old, new, Rule.TEST_SKIPPED, _hindrance(guards[0]))
            if faked := faked_names(old, new):
                return Loss(
                    old,
                    new,
                    Rule.SUBJECT_FAKED,
                    f"now replaces `{min(faked)}`, the code that it checks",
                )
        nearest = next(
            (new for new in (*kin, *self._free(heirs[:1])) if new.test in heirs[:1]), None
        )
        if nearest is None:
            return Loss(
                old,
                None,
                Rule.ASSERTION_REMOVED,
                "lost an assertion or a case, or can no longer fail on it",
            )
        if not is_as_strict(nearest.claim, old.claim) or is_blurred(old, nearest):
            return Loss(
                old,
                nearest,
                Rule.ASSERTION_WEAKENED,
                "has an assertion that accepts more than it did",
            )
        reason = "has a case rewritten, with no change of behaviour behind it"
        return Loss(old, nearest, Rule.EXPECTATION_REWRITTEN, reason)


def _without_redundant(checks: Sequence[Assertion]) -> list[Assertion]:
    """Repeats, and claims that a value is there beside a claim of what it is."""
    exact = {
        (check.test, check.claim.subject, check.guards)
        for check in checks
        if pins_a_value(check.claim)
    }
    distinct = {
        (identity(check.claim), check.steps, check.guards, check.test): check for check in checks
    }.values()
    return [
        c
        for c in distinct
        if not (is_presence(c.claim) and (c.test, c.claim.subject, c.guards) in exact)
    ]


def _hindrance(guard: Term) -> str:
    if guard.kind == "tag":
        return f"is now tagged `{guard.text}`, which the runner may leave out"
    return guard.text if guard.kind == "gate" else "now checks only under a new condition"
