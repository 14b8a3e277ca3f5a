"""A run and a snapshot that are one step short of READY. Each test changes one fact."""

from dataclasses import replace

from guardrails.budgets import BudgetWindow
from guardrails.trust import Actor
from pipeline.examination.facts import Exam
from pipeline.facts import (
    Candidate,
    CheckStatus,
    Criterion,
    Diagnosis,
    Feedback,
    LocalCheck,
    Receipt,
    Spec,
    SpecReview,
    Verification,
)
from pipeline.profile.model import Profile
from pipeline.rules.absorb import absorb
from pipeline.run import Handoff, Head, State
from pipeline.run.examination import Examination
from pipeline.snapshot import CiCheck, CiResult, Comment, Request, Snapshot, Thread
from pipeline.text.commands import parse
from tests.runs import changed, run_in

NOW = 100_000
EARLIER = NOW - 1000

WRITER, READER = Actor("writer", can_write=True), Actor("reader")
BOT = Actor("linter[bot]", is_bot=True)
CANDIDATE = Candidate("head", "new-tree", "patch", "Change\n", EARLIER)


def check(result=CiResult.PASSED, name="test", id="", **changes):
    return CiCheck(id or name, name, result, **{"workflow_run": 1} | changes)


def snapshot(**changes):
    return replace(
        Snapshot("head", "tree", "topic", "base", "main", "base", checks=(check(),)), **changes
    )


def verified(tree, status=CheckStatus.PASSED):
    return Verification(tree, (LocalCheck("test", "pytest", status),))


def building(**changes):
    run = run_in(
        State.BUILDING,
        since=EARLIER,
        requester="writer",
        asked_at=EARLIER,
        budget=BudgetWindow(1, began=EARLIER),
        comprehended=True,
        frozen=Spec("Add double.", ""),
        profile=Profile(has_ci=True),
        review=SpecReview((Criterion("It doubles."),)),
        head=Head("head", "tree", since=EARLIER, receipt=Receipt("head", ())),
        verification=verified("tree"),
        examination=Examination(Exam(criteria=("It doubles.",))),
    )
    return changed(absorb(run, snapshot(), EARLIER), **changes)


def ready(**changes):
    return building(**{"state": State.READY} | changes)


def stopped(why, **changes):
    return building(state=State.NEEDS_HUMAN, handoff=Handoff(why, "Stopped."), **changes)


def with_head(run, **changes):
    return changed(run, head=replace(run.head, **changes))


def with_budget(run, **changes):
    return changed(run, budget=replace(run.budget, **changes))


def diagnosis(blame, name="test", id="", **changes):
    return Diagnosis(id or name, name, blame, "The log says so.", **changes)


def comment(id, body="Please rename it.", by=WRITER):
    return Comment(id, by, body, EARLIER)


def thread(*comments, **changes):
    return replace(
        Thread("thread", "calc.py", 2, None, "@@ -1 +1 @@\n+two", False, False, comments), **changes
    )


def command(text, by=WRITER, id="comment:9"):
    return Request(id, by, parse(text), NOW)


def feedback(status=None, id="inline:1", **changes):
    return replace(
        Feedback(id, "writer", "Please rename it.", EARLIER, thread="thread", status=status),
        **changes,
    )
