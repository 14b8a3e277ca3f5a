"""Stage 4: Frankie, not the model, runs the checks, and holds their failures against the base."""

import re
from collections import Counter

from guardrails.guard import Approved
from pipeline.actions import Refused, Verified, Verify
from pipeline.ci_log import excerpt
from pipeline.errors import Blocked
from pipeline.facts import LocalCheck, Status, Verification
from pipeline.ports.sandbox import SetUpFailed
from pipeline.profile.model import RepoStep
from pipeline.stages.context import Context
from pipeline.stages.environment import environment_for
from pipeline.stages.guarding import judge_candidate
from pipeline.stages.running import Ran, run_checks

_COMPLAINT = re.compile(r"(?i)error|fail|warn|would reformat|:\d+[:)]|^[A-Z]+\d{3,} ")
_NO_SUCH_COMMAND = (126, 127)


async def verify(action: Verify, context: Context) -> Verified | Refused:
    candidate = context.run.candidate
    if candidate and not isinstance(findings := await judge_candidate(context, candidate), Approved):
        return Refused(findings)
    tree = (candidate or context.run.head).tree
    try:
        environment = await environment_for(context, tree)
    except SetUpFailed as error:
        if not candidate:
            raise Blocked(f"Setting up the repository failed.\n{error}") from error
        return Verified(Verification(tree, (LocalCheck("setup", "set-up", Status.FAILED, str(error)),)))
    base = await context.fork_point()
    checks = await checks_for(context, tree)
    results = await run_checks(context, tree, environment, checks, attempt=context.run.generation)
    doubtful = [check for check, ran in zip(checks, results, strict=True) if ran.exit or check[0] == "build"]
    needs_base = any(ran.exit for ran in results)
    on_base = (
        dict(zip(doubtful, await run_checks(context, base, environment, doubtful), strict=True)) if needs_base else {}
    )
    judged = (compare(*check, ran, on_base.get(check)) for check, ran in zip(checks, results, strict=True))
    return Verified(Verification(tree, tuple(judged)))


async def checks_for(context: Context, tree: str) -> list[tuple[str, RepoStep]]:
    changed = await context.repo.changed_paths(await context.fork_point(), tree)
    return [(kind, step) for kind, step in context.run.profile.checks() if step.concerns(changed)]


def compare(kind: str, step: RepoStep, ran: Ran, base: Ran | None) -> LocalCheck:
    status, detail = _status(kind, ran, base)
    if status is not Status.PASSED:
        detail = f"{detail}\n{excerpt([ran.output.encode()], 8192 if status is Status.FAILED else 1500)}".strip()
    where = "" if step.cwd == "." else f"cd {step.cwd} && "
    return LocalCheck(kind, where + step.command, status, detail, len(ran.named("passed")) if ran.tests else None)


def _status(kind: str, ran: Ran, base: Ran | None) -> tuple[Status, str]:
    none_passed = kind == "test" and not ran.named("passed")
    if not ran.exit:
        ran_nothing = none_passed and (bool(ran.tests) or bool(re.search(r"(?m)^(Ran|. tests) 0\b", ran.output)))
        return (Status.NOT_RUN, "No test ran.") if ran_nothing else (Status.PASSED, "")
    if base is None or not base.exit:
        return Status.FAILED, ran.stopped
    if (ran.stopped and base.stopped) or (ran.exit in _NO_SUCH_COMMAND and base.exit in _NO_SUCH_COMMAND):
        return Status.NOT_RUN, ran.stopped or "The command cannot be run here."
    if new := ran.named("failed") - base.named("failed"):
        return Status.FAILED, "These do not fail on the base: " + ", ".join(sorted(new)[:30])
    if ran.stopped or (not ran.named("failed") and _complaints(ran) - _complaints(base)):
        return Status.FAILED, ran.stopped or "It fails on the base too, but with fewer complaints."
    if none_passed:
        return Status.NOT_RUN, "It fails on the base in the same way."
    return Status.AS_ON_BASE, ", ".join(sorted(ran.named("failed"))[:30])


def _complaints(ran: Ran) -> Counter[str]:
    """Without their numbers, since an edit moves the lines below it."""
    return Counter(re.sub(r"[\d\s]+", "", line) for line in ran.output.splitlines() if _COMPLAINT.search(line))
