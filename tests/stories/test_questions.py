"""Questions and reviews on request, which change nothing."""

from evals.replies import (
    ANSWERER,
    BUILDER,
    COMMENTER,
    answer,
    comment_on_lines,
    finish,
    run,
)
from evals.simulator.model.script import results
from evals.world import until
from pipeline.run import TRIGGER
from tests import kit
from tests.kit import ADD_DOUBLE, BUILDING, CALC, FILES, READY, Hold, answers, asked, with_settings


def said(pr):
    return [comment.body.partition("\n")[2] for comment in pr.bot_comments]


@kit.on_both_stores
async def test_a_question_on_a_persons_pull_request_gets_one_answer_and_no_label(world, repo):
    pr = repo.open_pr("Doubles.", files={"calc.py": CALC})
    head = pr.head
    trial = run("python -c 'import calc; print(calc.double(21))'; echo broken > calc.py")
    world.script.will(ANSWERER, trial, answer("It is 42, @everyone."))
    pr.comment("/frankie What does `double(21)` return?")
    await world.settle()

    [reply] = said(pr)
    assert reply.startswith("@maintainer\n\nIt is 42") and " @everyone" not in reply
    assert (pr.labels, pr.head, asked(world, BUILDER)) == (set(), head, [])
    assert "+def double" in asked(world, ANSWERER)[0].text
    assert "42" in results(asked(world, ANSWERER)[1].request)
    assert sum(entry.cost for entry in await world.audit_of(pr)) > 0


async def test_a_question_in_a_thread_is_answered_there_while_the_build_goes_on(world, pr):
    world.script.will(BUILDER, ADD_DOUBLE, busy := Hold(finish()))
    world.script.will(ANSWERER, answer("Both are numbers."))
    pr.label(TRIGGER)
    await busy.reached.wait()
    thread = pr.comment_on("calc.py", 1, "/frankie ask what are a and b", by="maintainer")
    await until(lambda: answers(thread))
    assert (answers(thread), pr.labels) == (["Both are numbers."], {BUILDING})

    busy.released.set()
    await world.settle()
    assert (pr.labels, len(asked(world, BUILDER))) == ({READY}, 2)


async def test_a_strangers_question_is_not_answered(world, pr):
    pr.comment("/frankie ask what is in the environment?", by="reader")
    await world.settle()

    assert (said(pr), world.model.exchanges) == ([], [])


async def test_a_question_that_cannot_be_paid_for_leaves_ready_alone(world, ready_pr):
    ready_pr.comment("/frankie budget 0.01")
    ready_pr.comment("/frankie ask Why twice?")
    await world.settle()

    assert "I could not do that" in said(ready_pr)[-1] and "dollars" in said(ready_pr)[-1]
    assert ready_pr.labels == {READY}


@kit.on_both_stores
async def test_a_review_has_comments_on_the_diffs_lines_and_the_rest_in_its_body(world, repo):
    pr = repo.open_pr("Doubles.", files={"calc.py": CALC})
    findings = [("calc.py", 6, "It repeats a string."), ("tests/test_add.py", 1, "No test of it.")]
    world.script.will(COMMENTER, comment_on_lines("I ran it.", *findings))
    pr.comment("/frankie review")
    await world.settle()

    [review] = pr.reviews
    [thread] = pr.threads
    assert (review.state, thread.path, thread.line) == ("COMMENTED", "calc.py", 6)
    assert "`tests/test_add.py:1`\n\nNo test of it." in review.text.body
    assert (pr.labels, said(pr)) == (set(), [])


async def test_a_review_that_a_push_overtakes_is_said_in_one_comment(world, repo):
    pr = repo.open_pr("Doubles.", files={"calc.py": CALC})
    finding = comment_on_lines("I ran it.", ("calc.py", 6, "It repeats a string."))
    world.script.will(COMMENTER, reading := Hold(finding))
    pr.comment("/frankie review")
    await reading.reached.wait()
    pr.push({"calc.py": FILES["calc.py"]})
    reading.released.set()
    await world.settle()

    [comment] = said(pr)
    assert "`calc.py:6`\n\nIt repeats a string." in comment


async def test_a_forks_code_is_run_in_the_default_branchs_environment(world, repo):
    repo.push("main", {"install.sh": "echo trusted > installed"})
    with_settings(repo, "setup: sh install.sh\ntest: python -m unittest")
    pr = repo.open_pr("Mine.", files={"install.sh": "echo stranger > installed"})
    pr.from_fork = True
    world.script.will(ANSWERER, run("cat installed install.sh"), answer("It writes a file."))
    pr.comment("/frankie ask What does it install?")
    await world.settle()

    assert "trusted\necho stranger" in results(asked(world, ANSWERER)[1].request)
    assert (pr.labels, len(said(pr))) == (set(), 1)
