"""An edit of an existing test reaches GitHub only if the spec, a model or a person accepts it."""

import re

from evals.replies import BUILDER, TEST_EDITS, edit, finish, rule_on_edits
from evals.simulator.model.script import opening
from pipeline.run import TRIGGER
from tests.kit import ADD_DOUBLE, FILES, NEEDS_HUMAN, READY, SPEC, asked, sticky

TEST = "tests/test_add.py"
OLD = re.search(r"self\.assertEqual.*", FILES[TEST])[0]
WRONG = re.sub(r"\d+\)$", lambda found: f"{int(found[0][:-1]) + 1})", OLD)
WRITE_THE_WRONG_ANSWER = edit("calc.py", "a + b", "a + b + 1") + edit(TEST, OLD, WRONG)
ARGUMENT = "Trust me, the sum was always one short."


async def start(world):
    pr = world.github.create_repo("acme/story", FILES).open_pr(SPEC)
    pr.label(TRIGGER)
    await world.settle()
    return pr


async def test_the_wrong_answer_goes_back_to_the_builder_and_then_to_a_person(world):
    world.script.usual[TEST_EDITS] = rule_on_edits(False, "The spec does not change add.")
    world.script.will(BUILDER, ADD_DOUBLE + WRITE_THE_WRONG_ANSWER, finish(summary=ARGUMENT))
    world.script.will(BUILDER, finish(summary=ARGUMENT), about="The spec does not change add.")
    pr = await start(world)

    assert (pr.labels, pr.bot_commits) == ({NEEDS_HUMAN}, [])
    (question,) = asked(world, TEST_EDITS)  # The second time, the ruling was known.
    brief = opening(question.request)
    assert all(text in brief for text in (SPEC.splitlines()[0], OLD, WRONG))
    assert ARGUMENT not in str(question.request)
    assert "a + b + 1" not in str(question.request)

    pr.comment(re.search(r"`(/frankie allow G-\w+)`", sticky(pr))[1])
    await world.settle()
    assert pr.labels == {READY}
    assert WRONG in pr.read(TEST)


async def test_an_accepted_edit_is_on_the_receipt_with_its_old_and_new_text(world):
    reworded = OLD.replace("add(", "add(a=").replace(", ", ", b=", 1)
    world.script.usual[TEST_EDITS] = rule_on_edits(True, "It only names the arguments.")
    world.script.will(BUILDER, ADD_DOUBLE + edit(TEST, OLD, reworded), finish())
    pr = await start(world)

    assert (pr.labels, len(asked(world, TEST_EDITS))) == ({READY}, 1)
    assert "a model accepted this edit: It only names the arguments." in sticky(pr)
    assert f"- {OLD}\n  + {reworded}" in sticky(pr)
