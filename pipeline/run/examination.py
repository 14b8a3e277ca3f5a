"""The examiner's tests, how the change has fared against them, and what the builder has seen."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from pipeline.examination.facts import Dispute, Exam, ExamResult, FailedTest, Purpose, Ruling


@dataclass(frozen=True)
class Examination:
    exam: Exam | None = None
    result: ExamResult | None = None  # Of the latest run of `exam`.
    rounds: int = 0  # Of the examiner, in the life of the pull request, as are the dollars.
    dollars: float = 0
    shown: tuple[str, ...] = ()  # Every test that has failed, and so been shown to the builder.
    to_replace: tuple[str, ...] = ()  # Those of them for which fresh ones are still to be written.
    not_replaced: tuple[str, ...] = ()  # Those for which the examiner gave no fresh one.
    disputes: tuple[Dispute, ...] = ()  # Those that await a ruling.
    rulings: tuple[Ruling, ...] = ()

    @property
    def dropped(self) -> frozenset[str]:
        return frozenset(ruling.test for ruling in self.rulings if ruling.dropped)

    @property
    def disputable(self) -> dict[str, FailedTest]:
        """The tests that failed in the latest run and have had no ruling, by name."""
        failed = self.result.failed if self.result else ()
        ruled = {ruling.test for ruling in self.rulings}
        return {test.name: test for test in failed if test.name not in ruled}

    def has_passed(self, tree: str) -> bool:
        return self.result is not None and self.result.tree == tree and not self.result.failed

    def for_new_spec(self) -> "Examination":
        return Examination(rounds=self.rounds, dollars=self.dollars)

    def with_exam(self, exam: Exam, purpose: Purpose, dollars: float) -> Self:
        written = replace(self, exam=exam, rounds=self.rounds + 1, dollars=self.dollars + dollars)
        has_changed = self.exam is None or self.exam.files != exam.files
        if has_changed:
            written = replace(written, result=None)
        if purpose is not Purpose.FRESH:
            return written
        lacking = () if has_changed else self.to_replace
        return replace(written, to_replace=(), not_replaced=_joined(self.not_replaced, lacking))

    def with_result(self, result: ExamResult) -> Self:
        failed = [test.name for test in result.failed]
        return replace(
            self,
            result=result,
            shown=_joined(self.shown, failed),
            to_replace=_joined(self.to_replace, failed),
        )

    def with_disputes(self, disputes: tuple[Dispute, ...]) -> Self:
        return replace(self, disputes=disputes)

    def with_rulings(self, rulings: Iterable[Ruling]) -> Self:
        """A test that is dropped was wrong, so no other of its kind is owed."""
        ruled = replace(self, disputes=(), rulings=(*self.rulings, *rulings))
        owed = [name for name in self.to_replace if name not in ruled.dropped]
        return replace(ruled, to_replace=tuple(owed))


def _joined(names: Iterable[str], more: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*names, *more]))
