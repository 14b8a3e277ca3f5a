"""The spec as it was frozen, and what its review made of it."""

from dataclasses import dataclass, replace
from typing import Self

from pipeline.facts import Criterion, Spec, SpecReview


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

    def to_be_read_again(self) -> Self:
        return replace(self, comprehended=False)
