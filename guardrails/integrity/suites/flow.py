"""The assertions met on a walk through a test, each with the conditions under which its failure would be seen."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from guardrails.integrity.suites.assertions import Predicate
from guardrails.integrity.suites.collect import Test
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
    def __init__(self, test: Test) -> None:
        self.checks: list[Assertion] = []
        self._test, self._line = test, test.line
        self._conditions: tuple[Term, ...] = ()
        self._exits: list[
            tuple[str, tuple[Term, ...]]
        ] = []  # Each way out that was passed, and when it is taken.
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
        """None where nothing runs."""
        guards = [part for condition in self._conditions for part in conjuncts(condition)]
        for _, conditions in self._exits:
            open_ = [condition for condition in conditions if condition not in self._conditions]
            if not open_:
                return None
            guards += conjuncts(negation(open_[0] if len(open_) == 1 else Term("op", "and", open_)))
        return frozenset(guards)

    def _claim(self, claims: Sequence[Predicate]) -> None:
        if claims and (guards := self._guards()) is not None:
            for claim in claims:
                if not (
                    is_constant(claim.subject)
                    and (claim.expected is NOTHING or is_constant(claim.expected))
                ):
                    self.checks.append(
                        Assertion(claim, guards, self._steps, self._line, self._test)
                    )

    def _hinder(self, start: int, guard: Term, end: int | None = None) -> None:
        self.checks[start:end] = [
            replace(check, guards=check.guards | {guard}) for check in self.checks[start:end]
        ]

    def _leave(self, kind: str, *conditions: Term) -> None:
        self._exits.append((kind, (*self._conditions, *conditions)))
