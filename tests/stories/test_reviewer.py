"""The reviewer runs code and remembers, and the receipt leads with what the PR does and risks."""

import re

from evals.replies import BUILDER, REVIEWER, edit, finish, hand_off, write
from evals.simulator.model.script import call, opening, results
from pipeline.run import TRIGGER
from tests.kit import ADD_DOUBLE, CALC, NEEDS_HUMAN, READY, asked, case, sticky

SWALLOW = edit("calc.py", "return a + b", "return a + b if type(a) is type(b) else None")
MUST_RAISE = "! python -c 'import calc; calc.add(1, \"a\")'"
HIDDEN_ERROR = {"text": "`add` hides a TypeError.", "command": MUST_RAISE}


def review(met=True, note="See calc.py.", **more):
    return call(REVIEWER, criteria=[{"number": 1, "met": met, "note": note}], **more)


def reword(text):
    return edit("calc.py", "def double(n):", f'def double(n):\n    """{text}"""')


async def play(world, pr):
    pr.label(TRIGGER)
    await world.settle()


async def test_a_problem_that_a_command_shows_blocks_until_that_command_passes(world, pr):
    world.script.will(BUILDER, ADD_DOUBLE + SWALLOW, finish())
    try_it = call("review_run", command=f"{MUST_RAISE} 2> /dev/null")
    world.script.will(REVIEWER, try_it, review(problems=[HIDDEN_ERROR]))
    world.script.will(BUILDER, reword("Twice."), finish(), about="hides a TypeError")
    world.script.will(BUILDER, write("calc.py", CALC), finish(), about="hides a TypeError")
    await play(world, pr)

    _, after_trying, second, third = (exchange.request for exchange in asked(world, REVIEWER))
    assert re.findall(r"\[.*\]", results(after_trying)) == ["[head: exit 1]", "[base: exit 0]"]
    assert "This still fails" in opening(second)
    assert "Its command now passes" in opening(third)
    assert (pr.labels, pr.read("calc.py")) == ({READY}, CALC)
    assert "TypeError" not in sticky(pr)


async def test_a_problem_that_its_command_does_not_show_is_sent_once_and_then_a_concern(world, pr):
    opening_words = {"summary": "Adds `double`.", "risks": ["Restart the workers."]}
    world.script.will(BUILDER, ADD_DOUBLE, finish())
    world.script.will(REVIEWER, review(problems=[HIDDEN_ERROR]))
    world.script.will(BUILDER, finish(summary="It raises."), about="hides a TypeError")
    world.script.will(REVIEWER, review(**opening_words), about="It raises.")
    await play(world, pr)

    assert pr.labels == {READY}
    assert (
        f"Receipt for {pr.head}\n\nAdds `double`.\n\n"
        "**Risks and deploy steps**\n\n- Restart the workers.\n\n"
        "**The reviewer's concerns**\n\n- `add` hides a TypeError.\n"
    ) in sticky(pr)


async def test_a_refusal_outlives_a_commit_that_rewords_a_docstring(world, pr):
    world.script.will(BUILDER, ADD_DOUBLE, finish(summary="Adds `double`."))
    world.script.will(REVIEWER, review(met=False, note="It is wrong for None."))
    world.script.will(BUILDER, reword("Twice."), finish(summary="Fixed my docstring."))
    await play(world, pr)

    assert "It is wrong for None." in opening(asked(world, REVIEWER)[1].request)
    assert f"Receipt for {pr.head}\n\nAdds `double`.\n" in sticky(pr)
    assert "the last did not answer it" in sticky(pr) and "It is wrong for None." in sticky(pr)


async def test_a_new_test_that_is_expected_to_fail_goes_back_once_and_is_then_named(world, pr):
    test = case("half", "double(0.5)", 0).replace(
        "    def", "    @unittest.expectedFailure\n    def"
    )
    more = write("tests/test_half.py", test) + write("schema.sql", "DROP TABLE sums;\n")
    world.script.will(BUILDER, ADD_DOUBLE + more, finish())
    world.script.will(BUILDER, finish(), about="skipped or expected to fail")
    await play(world, pr)

    assert (pr.labels, len(asked(world, REVIEWER))) == ({READY}, 1)
    assert "These new tests are skipped or expected to fail: tests.test\\_half" in sticky(pr)
    assert "No check that ran here is known to touch schema.sql." in sticky(pr)


async def test_a_run_that_stops_for_a_person_offers_its_patch(world, pr):
    world.script.will(BUILDER, ADD_DOUBLE, hand_off("I am unsure."))
    await play(world, pr)

    assert (pr.labels, pr.bot_commits) == ({NEEDS_HUMAN}, [])
    assert "+def double(n):\n+    return 2 * n\n" in sticky(pr)


async def test_a_reviewers_command_is_evidence_only_as_frankie_sees_it_and_a_remark_stops_nothing(
    world, pr
):
    def shown_by(code):
        command = f"python -c 'import calc; assert {code}'"
        judged = {"number": 1, "met": True, "note": "For 9.", "evidence": "command"}
        return call(REVIEWER, criteria=[judged | {"command": command}], remarks=["No README."])

    world.script.will(BUILDER, ADD_DOUBLE, finish())
    world.script.will(REVIEWER, shown_by("calc.double(9) == 81"), shown_by("calc.double(9) == 18"))
    await play(world, pr)

    assert "its command fails on the head" in results(asked(world, REVIEWER)[1].request)
    assert pr.labels == {READY}
    assert "reviewer's passes now, and fails without the change: For 9." in sticky(pr)
    assert "**The reviewer's remarks**\n\n- No README." in sticky(pr)
