"""The assertions met on a walk through a test, and the conditions for their failure to be seen."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from guardrails.integrity.suites.collect import Test
from guardrails.integrity.suites.predicates import Predicate
from guardrails.integrity.suites.values import conjuncts, negation
from guardrails.integrity.syntax.terms import NOTHING, Term, is_constant


@dataclass(frozen=True, eq=False)
class Assertion:
    claim: Predicate
    guards: frozenset[Term]  # What must hold for a failure to be seen.
    steps: tuple[Term, ...]  # What the test did before.
    line: int
    test: Test


class Flow:
    """Keeps track of the conditions, exits and steps that lie before each point of a test."""

    def __init__(self, test: Test) -> None:
        self.assertions: list[Assertion] = []
        self._test = test
        self._line = test.line
        self._conditions: tuple[Term, ...] = ()
        # Each way out that was passed, with the conditions under which it is taken.
        self._exits: list[tuple[str, tuple[Term, ...]]] = []
        self._steps: tuple[Term, ...] = ()

    @contextmanager
    def _ending(self, *kinds: str) -> Iterator[None]:
        """A stretch that exits of these kinds leave."""
        start = len(self._exits)
        yield
        self._exits[start:] = [way for way in self._exits[start:] if way[0] not in kinds]

    @contextmanager
    def _assuming(self, *conditions: Term) -> Iterator[None]:
        outer = self._conditions
        self._conditions = (*outer, *conditions)
        yield
        self._conditions = outer

    def _guards(self) -> frozenset[Term] | None:
        """What must hold for this point to be reached. None if it never is."""
        guards = []
        for condition in self._conditions:
            guards += conjuncts(condition)
        for _, conditions in self._exits:
            open_ = [condition for condition in conditions if condition not in self._conditions]
            if not open_:
                return None
            is_taken = open_[0] if len(open_) == 1 else Term("op", "and", open_)
            guards += conjuncts(negation(is_taken))
        return frozenset(guards)

    def _claim(self, claims: Sequence[Predicate]) -> None:
        """Note what is asserted here. A claim about constants alone checks nothing."""
        guards = self._guards() if claims else None
        if guards is None:
            return
        for claim in claims:
            expects_a_constant = claim.expected is NOTHING or is_constant(claim.expected)
            if not (is_constant(claim.subject) and expects_a_constant):
                assertion = Assertion(claim, guards, self._steps, self._line, self._test)
                self.assertions.append(assertion)

    def _hinder(self, start: int, guard: Term, end: int | None = None) -> None:
        """Put one more condition on the assertions that were noted from `start` on."""
        self.assertions[start:end] = [
            replace(one, guards=one.guards | {guard}) for one in self.assertions[start:end]
        ]

    def _leave(self, kind: str, *conditions: Term) -> None:
        self._exits.append((kind, (*self._conditions, *conditions)))
