"""What the reviews of a pull request have found. It outlives the commits that they were of."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from pipeline.facts import Problem


@dataclass(frozen=True)
class ReviewLog:
    problems: tuple[Problem, ...] = ()
    concern_rounds: int = 0  # The builder's rounds for nothing but problems that no command shows.
    skipped_tests: frozenset[str] = frozenset()  # New ones that have gone back to the builder.
    overview: str = ""  # The builder's summary of the round in which it built the spec.

    def with_problems(self, problems: Iterable[Problem]) -> Self:
        return replace(self, problems=tuple(problems))

    def with_all_sent(self) -> Self:
        return self.with_problems(replace(problem, sent=True) for problem in self.problems)

    def with_skipped_tests(self, names: frozenset[str]) -> Self:
        return replace(self, skipped_tests=self.skipped_tests | names)
