"""What people have told a run to do, by label or command."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from pipeline.facts import Feedback


@dataclass(frozen=True)
class Orders:
    requester: str = ""
    asked_at: float = 0
    issue_seen_at: float = 0  # When a writer last gave the word on the issue that it came from.
    ordered_at: float = 0  # The time of the newest command to stop or go.
    force: bool = False  # Build despite gaps in the spec.
    handled: frozenset[str] = frozenset()  # The ids of the commands and comments taken in so far.
    dollar_cap: float | None = None
    allowed: frozenset[str] = frozenset()  # The ids of the guard's findings that a person allowed.
    skills: tuple[str, ...] = ()
    waived_checks: frozenset[str] = frozenset()  # Optional ones to go on without, while they wait.
    waived_on: str = ""  # The commit on which a person last saw them waiting.
    waived_unread: frozenset[str] = frozenset()  # What GitHub would not show.
    # A command that may be a cancel or an instruction. Nothing is pushed until someone says which.
    unclear_cancel: Feedback | None = None

    def with_handled(self, ids: Iterable[str]) -> Self:
        return replace(self, handled=self.handled.union(ids))

    def with_allowed(self, ids: Iterable[str]) -> Self:
        return replace(self, allowed=self.allowed.union(ids))

    def with_skill(self, skill: str) -> Self:
        return self if skill in self.skills else replace(self, skills=(*self.skills, skill))

    def after_round(self) -> Self:
        """Drop the skills that were added for one round."""
        lasting = [skill for skill in self.skills if not skill.lower().endswith(" --once")]
        return replace(self, skills=tuple(lasting))
