"""Run a repository's checks on one tree, in a fresh sandbox."""

from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass

import msgspec

from guardrails.secrets import redact
from pipeline import test_reports
from pipeline.ports.sandbox import Sandbox
from pipeline.profile.model import RepoStep
from pipeline.stages.context import Context, digest
from pipeline.text import clip


@dataclass(frozen=True)
class Ran:
    exit: int
    output: str
    stopped: str  # The limit that ended it, if one did.
    tests: dict[str, test_reports.Outcome]

    def named(self, outcome: test_reports.Outcome) -> set[str]:
        return {name for name, result in self.tests.items() if result == outcome}


async def run_checks(
    context: Context, tree: str, environment: str, checks: Sequence[tuple[str, RepoStep]], attempt: object = None
) -> list[Ran]:
    """Results are kept by their inputs, so a step that runs out of time is carried on by the next."""
    names = [f"check/{digest(tree, environment, step, context.run.arming.number, attempt)}" for _, step in checks]
    kept = [await context.get(name) for name in names]
    results = []
    async with aclosing(context.sandbox(tree, environment)) as sandbox:
        for index, (kind, step) in enumerate(checks):
            builds_for_later = kind == "build" and not all(kept[index + 1 :])
            if (stored := kept[index]) and not builds_for_later:
                results.append(msgspec.json.decode(stored, type=Ran))
            else:
                results.append(await _run(context, sandbox, step))
                await context.put(names[index], msgspec.json.encode(results[-1]))
    return results


async def _run(context: Context, sandbox: Sandbox, step: RepoStep) -> Ran:
    longest = context.services.allowances.command
    context.deadline.need(seconds := min(step.seconds or longest, longest))
    command = test_reports.reporting(step.command)
    answer = await sandbox.call("check", command=command, cwd=step.cwd, seconds=seconds, env=test_reports.ENVIRONMENT)
    if "error" in answer:
        return Ran(127, redact(str(answer["error"])), "", {})
    output = redact(answer["output"])
    tests = test_reports.read_report(output, answer["reports"])
    return Ran(answer["exit"], clip(output, 200_000), answer["stopped"], tests)
