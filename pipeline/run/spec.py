"""The spec as it was frozen, and what its review made of it."""

from dataclasses import dataclass, replace
from typing import Self

from pipeline.facts import Criterion, Feedback, Spec, SpecReview


@dataclass(frozen=True)
class SpecState:
    comprehended: bool = False  # False while the spec must be read, for the first time or again.
    frozen: Spec | None = None
    review: SpecReview | None = None

    @property
    def criteria(self) -> tuple[Criterion, ...]:
        return self.review.criteria if self.review else ()

    @property
    def tests_to_change(self) -> frozenset[str]:
        return self.review.tests_to_change if self.review else frozenset()

    def has_passed_as(self, spec: Spec) -> bool:
        """Whether a spec with this very text has been reviewed, and had no gaps."""
        if self.frozen is None or self.review is None:
            return False
        return self.frozen.text == spec.text and not self.review.gaps

    def with_amendments_of(self, request: Feedback) -> Self:
        swaps = [(amendment.old, amendment.new) for amendment in request.amendments]
        return self._amended(swaps, self.tests_to_change | request.tests_to_change)

    def without_amendments_of(self, request: Feedback) -> Self:
        """Put back the criteria that `request` changed, but not those changed again since."""
        swaps = [
            (amendment.new, amendment.old)
            for amendment in reversed(request.amendments)
            if amendment.new is None or amendment.new in self.criteria
        ]
        return self._amended(swaps, self.tests_to_change - request.tests_to_change)

    def _amended(
        self, swaps: list[tuple[Criterion | None, Criterion | None]], tests: frozenset[str]
    ) -> Self:
        """Put each pair's second criterion in place of its first, or last if that is not there."""
        if not self.review:
            return self
        criteria = list(self.criteria)
        for old, new in swaps:
            index = criteria.index(old) if old and old in criteria else len(criteria)
            criteria[index : index + 1] = [new] if new else []
        review = replace(self.review, criteria=tuple(criteria), tests_to_change=tests)
        return replace(self, review=review)

    def to_be_read_again(self) -> Self:
        return replace(self, comprehended=False)
