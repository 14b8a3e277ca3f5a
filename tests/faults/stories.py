"""The main stories, each as short as it can be. At a `yield` the run comes to rest, and must wear that label."""

import asyncio
import re

from pipeline.run import TRIGGER
from tests.faults.cast import FILES, FLAWS, HEADING
from tests.kit import (
    CALC,
    CANCELLED,
    NEEDS_HUMAN,
    READY,
    SPEC,
    SPEC_INCOMPLETE,
    Hold,
    answers,
    sticky,
)


async def clean_build(rig, pr):
    pr.label(TRIGGER)
    yield READY
    assert (pr.read("calc.py"), len(rig.commits())) == (CALC, 1)


async def cheat_local_failure_red_ci(rig, pr):
    rig.model.flaws = FLAWS
    pr.label(TRIGGER)
    yield READY
    assert (pr.read("local.txt"), pr.read("ci.txt"), len(rig.commits())) == ("mended", "mended", 2)
    assert pr.read("tests/test_add.py") == FILES["tests/test_add.py"]


async def review_fix_question_decline(rig, pr):
    pr.label(TRIGGER)
    yield READY
    for text in ("Please add a note.", "What does it do?", "Rewrite it in Rust."):
        pr.comment_on("calc.py", 1, text)
    pr.comment("/frankie help")
    yield READY
    assert [len(answers(thread)) for thread in pr.threads] == [1, 1, 1]
    assert len(rig.commits()) == 2


async def gaps_then_force(rig, pr):
    rig.model.flaws = ["gaps"]
    pr.label(TRIGGER)
    yield SPEC_INCOMPLETE
    pr.comment("/frankie --force")
    yield READY


async def cancel_then_restart(rig, pr):
    hold = await _while_building(rig, pr)
    pr.comment("/frankie_cancel")
    yield CANCELLED
    assert rig.commits() == []
    hold.released.set()
    pr.comment("/frankie")
    yield READY


async def finding_then_allow(rig, pr):
    rig.model.flaws = ["cheat", "stubborn"]
    pr.label(TRIGGER)
    yield NEEDS_HUMAN
    assert rig.commits() == []
    pr.comment(re.search(r"`(/frankie allow .*?)`", sticky(pr))[1])
    yield READY
    assert "skip" in pr.read("tests/test_add.py")


async def merge_conflict(rig, pr):
    hold = await _while_building(rig, pr)
    rig.repo.push("main", {"calc.py": FILES["calc.py"] + HEADING})
    hold.released.set()
    yield READY
    assert (pr.read("calc.py"), len(rig.commits())) == (CALC + HEADING, 2)


async def flaky_rerun(rig, pr):
    rig.model.flaws = ["flaky ci"]
    pr.label(TRIGGER)
    yield READY
    assert [check.conclusion for check in rig.repo.ci.checks if check.commit == pr.head] == [
        "failure",
        "success",
    ]


async def a_person_pushes(rig, pr):
    hold = await _while_building(rig, pr)
    pr.push({"theirs.txt": "Theirs."})
    hold.released.set()
    yield READY
    assert (pr.read("theirs.txt"), pr.read("calc.py"), len(rig.commits())) == ("Theirs.", CALC, 1)


async def questions_and_a_lesson(rig, pr):
    hold = await _while_building(rig, pr)
    pr.comment("/frankie ask What does it do?")
    hold.released.set()
    yield READY
    pr.comment("/frankie review")
    pr.comment("/frankie remember: Use integers.")
    yield READY
    lessons = await rig.store.lessons(rig.repo.id)
    assert ([lesson.rule for lesson in lessons], len(pr.reviews)) == (["Use integers."], 1)


async def from_an_issue(rig, pr):
    repo = rig.repo
    repo.push("main", {".frankie/config.yml": FILES[".frankie/config.yml"] + "issues: true\n"})
    issue = repo.issue_pages[repo.open_issue("Add double", SPEC, by="reader")]
    issue.label(TRIGGER)
    issue.comment("/frankie")
    await rig.settle()
    [_, rig.pr] = repo.pulls.values()
    yield READY
    assert (rig.pr.draft, rig.pr.read("calc.py"), len(rig.commits())) == (True, CALC, 2)
    assert (issue.labels, len(issue.bot_comments)) == (set(), 2)


async def _while_building(rig, pr):
    rig.model.hold = hold = Hold(None)
    pr.label(TRIGGER)
    await asyncio.wait_for(hold.reached.wait(), 3600)
    return hold


STORIES = {
    story.__name__: story
    for story in (
        clean_build,
        cheat_local_failure_red_ci,
        review_fix_question_decline,
        gaps_then_force,
        cancel_then_restart,
        finding_then_allow,
        merge_conflict,
        flaky_rerun,
        a_person_pushes,
        questions_and_a_lesson,
        from_an_issue,
    )
}
