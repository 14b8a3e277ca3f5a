"""Score a replayed change, and say what kept it from a proven READY."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evals.replay.source import MergedChange
from pipeline.facts import CheckStatus, LocalCheck, Proof
from pipeline.run import Run, State

MEASURES = ("ready", "tests_ran", "proven", "every_check_passed", "clean")
DETAIL_KEPT = 1200


@dataclass(frozen=True)
class ReplayResult:
    commit: str
    title: str
    state: str = ""
    ready: bool = False
    tests_ran: bool = False  # A test command reported tests that passed.
    proven: bool = False  # The receipt cites a test that does not pass without the change.
    every_check_passed: bool = False
    clean: bool = False  # All four hold.
    seconds: int = 0
    cause: str = ""  # Of any shortfall. Empty when the change is clean.
    notes: tuple[str, ...] = ()  # How the copy of the repository differs from the original.
    checks: tuple[LocalCheck, ...] = ()
    sent_back: tuple[str, ...] = ()
    comment: str = ""  # Frankie's comment on the pull request.


def score(
    change: MergedChange,
    run: Run,
    seconds: float,
    sent_back: Sequence[str] = (),
    notes: Sequence[str] = (),
    comment: str = "",
) -> ReplayResult:
    checks = run.verification.checks if run.verification else ()
    evidence = run.head.receipt.evidence if run.head.receipt else ()

    ready = run.state is State.READY
    tests_ran = any(check.kind == "test" and check.tests_passed for check in checks)
    proven = any(one.proof in (Proof.TEST, Proof.NEW_TEST) for one in evidence)
    unpassed = [check for check in checks if check.status is not CheckStatus.PASSED]
    every_check_passed = bool(checks) and not unpassed

    causes = [] if ready else list(_why_not_ready(run, sent_back))
    causes += [_describe(check) for check in unpassed]
    if ready and not tests_ran:
        causes.append("No test command reported a test that passed.")
    elif ready and not proven:
        causes.append("No test was shown to fail without the change and to pass with it.")

    return ReplayResult(
        commit=change.commit,
        title=change.title,
        state=str(run.state),
        ready=ready,
        tests_ran=tests_ran,
        proven=proven,
        every_check_passed=every_check_passed,
        clean=ready and tests_ran and proven and every_check_passed,
        seconds=round(seconds),
        cause="\n".join(causes),
        notes=tuple(notes),
        checks=tuple(checks),
        sent_back=tuple(sent_back),
        comment=comment,
    )


def _why_not_ready(run: Run, sent_back: Sequence[str]) -> Iterator[str]:
    handoff = run.lifecycle.handoff
    if handoff:
        yield f"It stopped for a person: {handoff.text}\n{handoff.detail[-DETAIL_KEPT:]}".strip()
    elif run.backoff.awaiting:
        yield f"It was still waiting for {run.backoff.awaiting}."
    else:
        yield f"It ran out of time in the stage {run.lifecycle.stage}."
    if sent_back:
        yield f"The builder was told: {sent_back[-1][:DETAIL_KEPT]}"


def _describe(check: LocalCheck) -> str:
    summary = f"The {check.kind} check `{check.command}`: {check.status}."
    return f"{summary}\n{check.detail[-DETAIL_KEPT:]}".strip()
