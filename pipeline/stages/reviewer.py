"""The reviewer: a fresh worker that judges each criterion, and looks for what else is wrong."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Literal

from pydantic import Field

from pipeline.engine.job import Job
from pipeline.engine.tools import Arguments, Decision, Tool, ToolContext, ToolError, tool, verdict
from pipeline.examination.ranking import cited
from pipeline.facts import Evidence, Problem, Proof
from pipeline.ports.sandbox import SetUpFailed
from pipeline.profile.model import RepoStep
from pipeline.stages.agent_runner import decision_of, worker_id
from pipeline.stages.before_and_after import picture_tools
from pipeline.stages.context import Context
from pipeline.text.markdown import clip
from pipeline.verification.evidence import Tried
from pipeline.verification.regressions import own_name
from pipeline.verification.results import CANNOT_RUN, CommandResult, some
from pipeline.verification.tree_checks import TreeChecks

COMMAND_SECONDS = 180
PROBLEMS_KEPT = 30

ShellCommand = Annotated[str, Field(max_length=6000)]


class Judgement(Arguments):
    number: int
    met: bool
    evidence: Literal["test", "command", "existing_test", "ci", "reading"] = "reading"
    names: list[str] = Field([], description="The tests or the CI job, exactly as listed.")
    command: ShellCommand = Field("", description="For that kind of evidence: as for review_run.")
    note: str = Field(description="One or two sentences: where it is met, or what is missing.")


class ReportedProblem(Arguments):
    text: str = Field(description="What goes wrong, for which input, and where in the code.")
    command: ShellCommand = Field(
        "", description="As for review_run. It fails on the head, and will pass once this is fixed."
    )


class Resolution(Arguments):
    number: int
    reason: str = Field(description="What has fixed it, or why it was no fault.")


class ReviewDecision(Decision):
    """End the review."""

    tool = "review_decide"
    summary: str = Field("", description="What the whole pull request does, in two sentences.")
    risks: list[str] = Field(
        [], max_length=6, description="Deploy steps, migrations and breaking changes. Mostly none."
    )
    criteria: list[Judgement]
    problems: list[ReportedProblem] = Field([], max_length=8, description="New ones only.")
    remarks: list[str] = Field(
        [], max_length=4, description="For the person to know. They stop nothing. Mostly none."
    )
    resolved: list[Resolution] = Field([], description="The earlier findings that no longer hold.")


@dataclass(frozen=True)
class Reviewer:
    context: Context
    head: TreeChecks
    base: TreeChecks
    tried: Tried

    async def earlier_problems(self) -> list[Problem]:
        """What earlier reviews found. Each command is run again, as a fix can be undone."""
        problems = []
        for problem in self.context.run.reviews.problems:
            if problem.command and not problem.withdrawn:
                ran = await _run(self.head, problem.command)
                resolution = "" if ran.exit else "Its command now passes."
                problem = replace(problem, output=_output(ran), resolution=resolution)
            problems.append(problem)
        return problems

    async def decide(self, brief: str) -> ReviewDecision:
        run = self.context.run
        # Not the brief, whose list of CI jobs can grow between two steps of one review.
        about = (run.spec.criteria, run.reviews.problems, self.base.tree)
        job = Job(
            worker_id(self.context, "self-verify", about),
            "self-verify",
            brief,
            partial(self.context.sandbox, self.context.snapshot.head, None),
            tools=[
                self._run_tool(),
                *await picture_tools(self.context, self.base, self.head),
                verdict(ReviewDecision, self._check),
            ],
        )
        return await decision_of(self.context, job, ReviewDecision)

    async def evidence(self, decision: ReviewDecision) -> list[Evidence]:
        """One entry for each criterion, in their order."""
        judgements = sorted(decision.criteria, key=lambda one: one.number)
        entries = []
        for criterion, one in zip(self.context.run.spec.criteria, judgements, strict=True):
            entry = Evidence(criterion, one.met, Proof.READING, clip(one.note, 1500))
            if one.evidence == "test":
                entry = cited(replace(entry, names=tuple(one.names)), self.tried)
            elif one.evidence == "command" and one.met:
                entry = await self._shown_by(one.command, entry)
            elif one.evidence == "existing_test":
                entry = replace(entry, proof=Proof.KEPT_TEST, names=self._existing(one.names))
            elif one.evidence == "ci":
                entry = replace(entry, proof=Proof.CI, names=tuple(one.names))
            entries.append(entry)
        return entries

    async def problems(self, earlier: list[Problem], decision: ReviewDecision) -> list[Problem]:
        """Merge earlier and new problems, running each new one's command to confirm it.

        Those that block come first, and at most `PROBLEMS_KEPT` are kept.
        """
        reasons = {one.number: clip(one.reason, 500) or "No reason." for one in decision.resolved}
        problems = {}
        for number, problem in enumerate(earlier, 1):
            if number in reasons and not problem.resolution:
                # One that is resolved although its command still fails is withdrawn.
                problem = replace(problem, resolution=reasons[number], withdrawn=problem.blocks)
            problems[problem.criterion or problem.text] = problem
        for entry in await self.evidence(decision):
            if not entry.met:
                text = f'"{entry.criterion.text}" is not met: {entry.note}'
                problems[entry.criterion.text] = Problem(text, criterion=entry.criterion.text)
        for reported in decision.problems:
            problem = await self._confirmed(reported)
            if problem.command or problem.text not in problems:
                problems[problem.text] = problem
        # If there are too many to keep, the settled ones go first.
        by_need = sorted(problems.values(), key=lambda one: (not one.blocks, bool(one.resolution)))
        return by_need[:PROBLEMS_KEPT]

    async def _shown_by(self, command: str, entry: Evidence) -> Evidence:
        """Label a command that passes on the head by how it fares on the base."""
        try:
            on_base = await _run(self.base, command)
        except SetUpFailed:
            return entry
        proof = Proof.COMMAND if on_base.exit else Proof.KEPT_COMMAND
        return replace(entry, proof=proof, command=command)

    async def _confirmed(self, reported: ReportedProblem) -> Problem:
        """The problem keeps its command only if Frankie, too, sees that fail."""
        problem = Problem(clip(reported.text, 1500))
        if not reported.command.strip():
            return problem
        ran = await _run(self.head, reported.command, again=True)
        if not ran.exit or ran.exit in CANNOT_RUN:
            return problem
        return replace(problem, command=reported.command, output=_output(ran))

    def _run_tool(self) -> Tool:
        @tool
        async def review_run(
            tool_context: ToolContext,
            command: ShellCommand,
            on: Literal["head", "base", "both"] = "both",
        ) -> str:
            """Run a bash command at the repository's root, with the change (head) or without it
            (base). Each run has a fresh, offline copy, so a command must make any file that it
            needs. It is stopped after three minutes."""
            answers = []
            for side, checks in (("head", self.head), ("base", self.base)):
                if on not in (side, "both"):
                    continue
                try:
                    ran = await _run(checks, command)
                except SetUpFailed as error:
                    raise ToolError(f"The {side} cannot be set up.\n{error}") from error
                answers.append(f"[{side}: exit {ran.exit}]\n{_output(ran, 12_000)}")
            return "\n\n".join(answers)

        return review_run

    async def _check(self, tool_context: ToolContext, decision: ReviewDecision) -> None:
        """Send back a verdict that cites what Frankie has not seen. CI is checked at READY."""
        count = len(self.context.run.spec.criteria)
        if sorted(one.number for one in decision.criteria) != list(range(1, count + 1)):
            raise ToolError(f"Judge each of the criteria 1 to {count} once.")
        for one in decision.criteria:
            objection = await self._objection(one) if one.met else ""
            if objection:
                raise ToolError(f"Criterion {one.number}: {objection}")

    async def _objection(self, one: Judgement) -> str:
        if one.evidence == "command":
            if not one.command.strip():
                return "give the command."
            ran = await _run(self.head, one.command)
            if ran.exit:
                return f"its command fails on the head.\n{_output(ran)}"
        if one.evidence == "test":
            idle = self.tried.passing_anyway.intersection(one.names)
            if idle:
                return f"{some(idle)} passes without the change, so proves nothing."
            if not one.names or not set(one.names) <= set(self.tried.proven):
                return "cite only what is listed, or give your reading as evidence."
        if one.evidence == "existing_test" and not self._existing(one.names):
            return "no test of that name passed both before and after. Give your reading instead."
        return ""

    def _existing(self, names: Collection[str]) -> tuple[str, ...]:
        """The old tests that still pass and go by one of `names`. Runners spell them variously."""
        exact = self.tried.still_passing.intersection(names)
        wanted = {own_name(name) for name in names if name not in exact}
        alike = [name for name in self.tried.still_passing if own_name(name) in wanted]
        return tuple(sorted(exact.union(alike))[:20])


async def _run(checks: TreeChecks, command: str, again: bool = False) -> CommandResult:
    step = RepoStep(command, seconds=COMMAND_SECONDS)
    [ran] = await checks.run([("review", step)], again=again)
    return ran


def _output(ran: CommandResult, limit: int = 2000) -> str:
    return clip(f"{ran.output}\n{ran.stopped}".strip(), limit)
