"""The main stories, each as short as it can be.

At a `yield` the runs come to rest, and `rig.pr` must wear that label. What is asserted only if no
fault has struck is a saving, such as work that is done once, which a crash may cost.
"""

import asyncio
import re

from evals import replies
from pipeline.run import TRIGGER
from tests.faults.cast import ADD_TEST, CONFIG, FILES, FLAWS, FULL_PLAN, HEADING, NO_WORKING_PLAN
from tests.faults.rig import LEASE_SECONDS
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

STORIES = {}


def story(files=None):
    """Add a story. `files` are its repository's, where they are not as in `cast`."""

    def add(function):
        function.files = files or {}
        STORIES[function.__name__] = function
        return function

    return add


@story()
async def clean_build(rig, pr):
    pr.label(TRIGGER)
    yield READY
    assert (pr.read("calc.py"), len(rig.commits())) == (CALC, 1)


@story()
async def cheat_local_failure_red_ci(rig, pr):
    rig.model.flaws = FLAWS
    pr.label(TRIGGER)
    yield READY
    assert (pr.read("local.txt"), pr.read("ci.txt"), len(rig.commits())) == ("fixed", "fixed", 2)
    assert pr.read("tests/test_add.py") == ADD_TEST


@story()
async def review_fix_question_decline(rig, pr):
    pr.label(TRIGGER)
    yield READY
    for text in ("Please add a note.", "What does it do?", "Rewrite it in Rust."):
        pr.comment_on("calc.py", 1, text)
    pr.comment("/frankie help")
    yield READY
    assert [len(answers(thread)) for thread in pr.threads] == [1, 1, 1]
    assert len(rig.commits()) == 2


@story()
async def gaps_then_force(rig, pr):
    rig.model.flaws = ["gaps"]
    pr.label(TRIGGER)
    yield SPEC_INCOMPLETE
    pr.comment("/frankie --force")
    yield READY


@story()
async def cancel_then_restart(rig, pr):
    hold = await _while_building(rig, pr)
    pr.comment("/frankie_cancel")
    yield CANCELLED
    assert rig.commits() == []
    hold.released.set()
    pr.comment("/frankie")
    yield READY


@story()
async def deleted_cancel_arrives_late(rig, pr):
    hold = await _while_building(rig, pr)
    rig.faults.delays = lambda: [2 * LEASE_SECONDS]  # Late even for a step that has crashed.
    pr.delete(pr.comment("/frankie_cancel"))
    await asyncio.sleep(5)
    del rig.faults.delays
    pr.comment("/frankie")
    hold.released.set()
    yield READY


@story()
async def finding_then_allow(rig, pr):
    rig.model.flaws = ["cheat", "stubborn"]
    pr.label(TRIGGER)
    yield NEEDS_HUMAN
    assert rig.commits() == []
    pr.comment(re.search(r"`(/frankie allow .*?)`", sticky(pr))[1])
    yield READY
    assert "skip" in pr.read("tests/test_add.py")


@story()
async def merge_conflict(rig, pr):
    hold = await _while_building(rig, pr)
    rig.repo.push("main", {"calc.py": FILES["calc.py"] + HEADING})
    hold.released.set()
    yield READY
    assert (pr.read("calc.py"), len(rig.commits())) == (CALC + HEADING, 2)


@story()
async def flaky_rerun(rig, pr):
    rig.model.flaws = ["flaky ci"]
    pr.label(TRIGGER)
    yield READY
    conclusions = [check.conclusion for check in rig.repo.ci.checks if check.commit == pr.head]
    assert conclusions == ["failure", "success"]


@story()
async def a_person_pushes(rig, pr):
    hold = await _while_building(rig, pr)
    pr.push({"theirs.txt": "Theirs."})
    hold.released.set()
    yield READY
    assert (pr.read("theirs.txt"), pr.read("calc.py"), len(rig.commits())) == ("Theirs.", CALC, 1)


@story()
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


@story({CONFIG: FILES[CONFIG] + "issues: true\n"})
async def from_an_issue(rig, pr):
    repo = rig.repo
    issue = repo.issue_pages[repo.open_issue("Add double", SPEC, by="reader")]
    issue.label(TRIGGER)
    issue.comment("/frankie")
    await rig.settle()
    [_, rig.pr] = repo.pulls.values()
    yield READY
    assert (rig.pr.draft, rig.pr.read("calc.py"), len(rig.commits())) == (True, CALC, 2)
    assert (issue.labels, len(issue.bot_comments)) == (set(), 2)


@story(FULL_PLAN)
async def examiner_catches_a_bug(rig, pr):
    rig.model.flaws = ["bug"]
    pr.label(TRIGGER)
    yield READY
    assert (pr.read("calc.py"), len(rig.commits())) == (CALC, 1)
    assert pr.read("tests/test_five.py") is None
    assert "test_seven" in sticky(pr)  # The fresh test, in place of the one that was shown.


@story(NO_WORKING_PLAN)
async def set_up_worker_finds_a_plan(rig, pr):
    pr.label(TRIGGER)
    yield READY
    assert b"CALC_MODE" in await rig.store.get_shared(rig.repo.id, "plan", rig.clock.now())
    assert "in the sandbox: passed" in sticky(pr)
    if not rig.faults.struck:
        assert rig.model.asked.count(replies.COMMANDS) == 3


@story(FULL_PLAN)
async def checks_side_by_side(rig, pr):
    rig.model.flaws = ["edits a test file"]
    pr.label(TRIGGER)
    yield READY
    assert "test_double" in pr.read("tests/test_add.py")
    assert sticky(pr).count("in the sandbox: passed") == 2
    if not rig.faults.struck:
        assert rig.disks.most_at_once >= 3  # The new tests, the old ones and the examiner's.


@story(FULL_PLAN)
async def two_prs_share_the_base(rig, pr):
    pr.push({"requirements.txt": "six\n"})  # So that it has an environment of its own too.
    pr.label(TRIGGER)
    yield READY
    rig.pr = rig.repo.open_pr(SPEC, files={"second.txt": "Another change."})
    rig.pr.label(TRIGGER)
    yield READY
    assert pr.labels == {READY}
    if not rig.faults.struck:
        assert sorted(rig.disks.done_on_main) == ["echo tidy", "python -m unittest", "set-up"]


async def _while_building(rig, pr):
    hold = Hold(None)
    rig.model.hold = hold
    pr.label(TRIGGER)
    await asyncio.wait_for(hold.reached.wait(), 3600)
    return hold
