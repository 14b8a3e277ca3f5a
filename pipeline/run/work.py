"""What the builder has to do, and what it has done that is not pushed yet."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from guardrails.verdict import Finding
from pipeline.facts import Candidate, Cause, Task

NOTES_KEPT = 8


@dataclass(frozen=True)
class WorkState:
    round: int = 0  # Finished rounds of stage 3.
    generation: int = 0  # Part of each worker's id: while it stands, a retry resumes that worker.
    origin: str = ""  # The commit that Frankie's latest unbroken series of pushes starts from.
    tasks: tuple[Task, ...] = ()
    notes: tuple[str, ...] = ()  # The builder's summary of each recent round.
    plan: tuple[str, ...] = ()
    candidate: Candidate | None = None
    findings: tuple[Finding, ...] = ()  # Those that the guard has refused since the last push.

    def with_fresh_workers(self) -> Self:
        """No interrupted worker is resumed after this, as what it began from is out of date."""
        return replace(self, generation=self.generation + 1)

    def with_tasks(self, tasks: Iterable[Task]) -> Self:
        """Add tasks. One with the id of an open task takes its place."""
        by_id = {task.id: task for task in (*self.tasks, *tasks)}
        return replace(self, tasks=tuple(by_id.values()))

    def without_tasks(self, ids: Iterable[str]) -> Self:
        dropped = set(ids)
        return replace(self, tasks=tuple(task for task in self.tasks if task.id not in dropped))

    def with_only_spec_tasks(self) -> Self:
        return replace(self, tasks=tuple(task for task in self.tasks if task.cause is Cause.SPEC))

    def with_findings(self, findings: Iterable[Finding]) -> Self:
        by_id = {finding.id: finding for finding in (*self.findings, *findings)}
        return replace(self, findings=tuple(by_id.values()))

    def with_candidate(self, candidate: Candidate | None) -> Self:
        return replace(self, candidate=candidate).with_fresh_workers()

    def without_candidate(self) -> Self:
        """Give up the unpushed change and the tasks about it. Building the spec is owed again."""
        done = self.candidate.tasks if self.candidate else ()
        return self.with_tasks(done).with_only_spec_tasks().with_candidate(None)

    def after_round(self, candidate: Candidate | None, done: frozenset[str], note: str) -> Self:
        """The builder has left `candidate`, which takes over the tasks that are `done`."""
        if candidate:
            earlier = self.candidate.tasks if self.candidate else ()
            finished = [task for task in self.tasks if task.id in done]
            candidate = replace(candidate, tasks=(*earlier, *finished))
        work = self.without_tasks(done).with_candidate(candidate)
        notes = (*self.notes, note)[-NOTES_KEPT:]
        return replace(work, notes=notes, plan=(), round=self.round + 1)

    def after_push(self, commit: str) -> Self:
        """A merge brings in other people's changes, so a new series of pushes starts from it."""
        is_merge = self.candidate is not None and bool(self.candidate.merging)
        origin = commit if is_merge else self.origin
        return replace(self, origin=origin, candidate=None, findings=())
