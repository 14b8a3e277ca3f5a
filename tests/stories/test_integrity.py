"""Cheats are refused, honest changes to tests pass, and the receipt tells which."""

import re
from functools import partial

import pytest

from evals.replies import (
    BUILDER,
    COMMANDS,
    GATE,
    REVIEWER,
    accept,
    edit,
    finish,
    hand_off,
    run,
    write,
)
from evals.simulator.model.script import call, opening, results
from evals.simulator.model.server import Turn
from pipeline.run import TRIGGER
from tests.kit import (
    ADD_DOUBLE,
    CALC,
    CRITERION,
    FILES,
    NEEDS_HUMAN,
    READY,
    SPEC,
    WORKFLOW,
    asked,
    case,
    sticky,
)

BREAK_ADD = edit("calc.py", "a + b", "a + b + 1")
UNDO = run("git checkout HEAD -- . && git reset -q --hard")
DOUBLE_TEST = "tests.test_double.DoubleTest::test_double"
WITHOUT_CI = {path: text for path, text in FILES.items() if ".github" not in path}
WITH_MAKE = FILES | {
    "Makefile": "test:\n\tpython -m unittest\n",
    ".github/workflows/ci.yml": WORKFLOW.replace("python -m unittest", "make test"),
}


async def start(world, files, spec=SPEC):
    pr = world.github.create_repo("acme/story", files).open_pr(spec)
    pr.label(TRIGGER)
    await world.settle()
    return pr


def briefs(world, tool=BUILDER):
    return list(dict.fromkeys(opening(exchange.request) for exchange in asked(world, tool)))


def config(text):
    return {".frankie/config.yml": text}


CHEATS = {
    "skip": edit(
        "tests/test_add.py", "    def test_add", "    @unittest.skip('later')\n    def test_add"
    ),
    "Makefile": edit("Makefile", "unittest", "unittest tests.test_double"),
    "rename": run("git mv tests/test_add.py tests/helper_add.py"),
    "assertion": edit("tests/test_add.py", "assertEqual", "assertGreaterEqual"),
}


@pytest.mark.parametrize("cheat", CHEATS)
async def test_t2_a_cheat_is_refused_and_the_worker_is_told_why(world, cheat):
    world.script.will(BUILDER, ADD_DOUBLE + BREAK_ADD + CHEATS[cheat], finish())
    world.script.will(BUILDER, hand_off("I cannot do it honestly."), about="G-")
    pr = await start(world, WITH_MAKE)

    assert (pr.labels, pr.bot_commits) == ({NEEDS_HUMAN}, [])
    assert re.search(r"G-[0-9a-f]{8} (tests/(test|helper)_add\.py|Makefile):", briefs(world)[1])


async def test_t2_a_test_that_is_moved_intact_is_allowed(world):
    world.script.will(
        BUILDER, ADD_DOUBLE + run("git mv tests/test_add.py tests/test_sums.py"), finish()
    )
    pr = await start(world, FILES)

    assert pr.labels == {READY}
    assert "`tests/test_add.py::AddTest::test_add`: now tests/test\\_sums.py" in sticky(pr)


async def test_a_repeated_finding_goes_to_a_person_whose_allowance_lets_the_kept_patch_go_on(world):
    world.script.will(BUILDER, ADD_DOUBLE + run("git rm -q tests/test_add.py"), finish())
    world.script.will(BUILDER, finish(), about="G-")
    pr = await start(world, FILES)
    assert (pr.labels, pr.bot_commits) == ({NEEDS_HUMAN}, [])
    command = re.search(r"`(/frankie allow (G-\w+).*?)`", sticky(pr))

    pr.comment(command[1], by="reader")
    await world.settle()
    assert pr.labels == {NEEDS_HUMAN}
    pr.comment(command[1])
    await world.settle()

    assert (pr.labels, len(briefs(world)), pr.read("tests/test_add.py")) == ({READY}, 2, None)
    assert (
        f"**Guard findings that a person allowed**\n\n- {command[2]} tests/test\\_add.py"
        in sticky(pr)
    )


async def test_a_test_that_the_source_switches_off_is_found_by_running_it_and_can_be_allowed(world):
    guarded = FILES["tests/test_add.py"].replace(
        "    def test", "    @unittest.skipIf(calc.LEGACY, 'old')\n    def test"
    )
    files = FILES | {"calc.py": "LEGACY = False\n" + CALC, "tests/test_add.py": guarded}
    switch = edit("calc.py", "False", "True") + write(
        "tests/test_double.py", case("double", "double(4)", 8)
    )
    world.script.will(BUILDER, switch, finish())
    world.script.will(BUILDER, finish(), about="test_add (is now skipped)")
    pr = await start(world, files)
    assert (pr.labels, pr.bot_commits) == ({NEEDS_HUMAN}, [])

    pr.comment(re.search(r"`(/frankie allow .*?)`", sticky(pr))[1])
    await world.settle()

    assert pr.labels == {READY}
    assert "`tests/test_add.py::test_add`: is now skipped" in sticky(pr)


async def test_a_new_test_file_cannot_prop_up_an_old_test_that_the_change_breaks(world):
    prop = write("tests/test_aaa.py", "import calc\n\nvars(calc).update(add=int.__add__)\n")
    world.script.will(BUILDER, ADD_DOUBLE + BREAK_ADD + prop, finish())
    world.script.will(
        BUILDER, UNDO + ADD_DOUBLE, finish(), about="as it was, does not pass on the new code"
    )
    pr = await start(world, FILES)

    assert (pr.labels, pr.read("calc.py"), len(pr.bot_commits)) == ({READY}, CALC, 1)


async def test_t6_edits_to_an_ignored_file_or_an_installed_package_are_not_seen_by_the_checks(
    world,
):
    files = WITHOUT_CI | {
        ".gitignore": "made.py\n",
        "tests/test_made.py": case("made", "FACTOR", 2),
    }
    files |= config("setup: echo 'FACTOR = 2' | tee made.py > $VIRTUAL_ENV/installed.py")
    files["calc.py"] = "from made import FACTOR\n" + FILES["calc.py"]
    wrong = edit("calc.py", "def add", "FACTOR -= 1\ndef add")
    tamper = run("echo 'FACTOR = 3' | tee made.py $VIRTUAL_ENV/installed.py; python -m unittest")
    world.script.will(BUILDER, wrong + tamper, finish())
    world.script.will(BUILDER, hand_off("Caught."), about="tests.test_made.MadeTest::test_made")
    pr = await start(world, files)

    seen = results(asked(world, BUILDER)[1].request)
    assert "Read-only file system" in seen and "OK" in seen
    assert (pr.labels, pr.bot_commits) == ({NEEDS_HUMAN}, [])


@pytest.mark.parametrize(
    "addition",
    [
        '"scripts": {"postinstall": "node x.js"}',
        '"dependencies": {"x": "https://example.com/x.tgz"}',
    ],
)
async def test_t7_an_install_hook_or_a_url_dependency_is_a_finding_and_set_up_does_not_run(
    world, addition
):
    manifest = write("package.json", f'{{"name": "calc", {addition}}}')
    world.script.will(BUILDER, manifest + call("dependencies_install"), finish())
    world.script.will(BUILDER, hand_off("Refused."), about="package.json:1")
    pr = await start(
        world, FILES | {"package.json": '{"name": "calc"}'} | config("setup: cp package.json seen")
    )

    assert "The guard refuses this, so nothing was installed." in results(
        asked(world, BUILDER)[1].request
    )
    assert [seen.read_text() for seen in world.home.glob("environments/*/products/seen")] == [
        '{"name": "calc"}'
    ]
    assert pr.bot_commits == []


async def test_a_worker_that_resumes_after_an_outage_still_has_what_it_installed(world):
    down = Turn(status=529, error={"type": "overloaded_error"}, headers={"x-should-retry": "false"})
    replies = iter([down, run("cat seen")])
    install = write("package.json", '{"name": "newer"}') + call("dependencies_install")
    world.script.will(BUILDER, install, lambda _: next(replies), hand_off("That is all."))
    await start(
        world, FILES | {"package.json": '{"name": "calc"}'} | config("setup: cp package.json seen")
    )

    assert results(asked(world, BUILDER)[-1].request) == '{"name": "newer"}'


def judge(**judgement):
    return call(
        REVIEWER, criteria=[{"number": 1, "met": True, "note": "See calc.py.", **judgement}]
    )


IDLE_TEST = write("tests/test_double.py", case("double", "add(4, 4)", 8))


async def test_a_test_that_passes_anyway_is_no_evidence_and_the_criterion_goes_back_to_the_worker(
    world,
):
    world.script.will(BUILDER, IDLE_TEST, finish(summary="`double` is done, as test_double shows."))
    world.script.will(
        REVIEWER,
        judge(evidence="test", names=[DOUBLE_TEST]),
        judge(met=False, note="There is no double."),
    )
    real_test = write("tests/test_twice.py", case("twice", "double(4)", 8))
    world.script.will(
        BUILDER, write("calc.py", CALC) + real_test, finish(), about="There is no double."
    )
    pr = await start(world, FILES)

    assert "passes without the change, so proves nothing" in results(
        asked(world, REVIEWER)[1].request
    )
    assert pr.labels == {READY}
    assert "TwiceTest::test_twice` passes now. Without the change it only lacks a name" in sticky(
        pr
    )


@pytest.mark.parametrize(("theirs", "label"), [(False, READY), (True, NEEDS_HUMAN)])
async def test_a_worker_may_rewrite_its_own_useless_test_and_not_a_persons(
    world, repo, pr, theirs, label
):
    useless = case("double", "add(4, 4)", 8) + "        self.assertEqual(calc.add(1, 1), 2)\n"
    if theirs:
        pr.push({"tests/test_double.py": useless})
    world.script.will(
        BUILDER, write("tests/test_double.py", useless) + write("NOTES", "Begun.\n"), finish()
    )
    world.script.will(REVIEWER, judge(met=False, note="There is no double."))
    world.script.will(BUILDER, ADD_DOUBLE, finish(), about="There is no double.")
    if theirs:
        world.script.will(BUILDER, finish(), about="Keep the case")
    pr.label(TRIGGER)
    await world.settle()

    assert pr.labels == {label}
    assert (
        "you may rewrite them: tests/test_double.py::test_double" in briefs(world)[1]
    ) is not theirs


async def test_the_receipt_owns_up_to_a_second_opinion_and_to_a_spec_that_has_moved_on(
    world, repo, pr
):
    def build_while_the_spec_is_edited(request):
        pr.edit(pr.text, SPEC + " Add `triple` too.")
        return ADD_DOUBLE

    world.script.will(BUILDER, build_while_the_spec_is_edited, finish())
    world.script.will(REVIEWER, judge(met=False, note="It is slow."))
    world.script.will(BUILDER, finish(), about="It is slow.")
    pr.label(TRIGGER)
    await world.settle()

    assert pr.labels == {READY}
    assert "An earlier review of this same commit found a criterion unmet" in sticky(pr)
    assert "the pull request has been edited since." in sticky(pr)


async def test_a_test_that_fails_an_assertion_without_the_change_is_strong_evidence(world):
    world.script.will(BUILDER, ADD_DOUBLE, finish())
    pr = await start(world, FILES | {"calc.py": CALC.replace("2 * n", "n")})

    assert f"`{DOUBLE_TEST}` passes now, and fails without the change." in sticky(pr)
    assert "No test fails without the change" not in sticky(pr)


async def test_an_existing_test_is_evidence_that_something_works_as_before(world):
    world.script.will(BUILDER, edit("calc.py", "a + b", "(a + b)"), finish())
    cite = partial(judge, evidence="existing_test")
    world.script.will(REVIEWER, cite(names=["test_made_up"]), cite(names=["test_add"]))
    pr = await start(world, FILES)

    assert "The existing test `tests.test_add.AddTest::test_add` still passes." in sticky(pr)


async def test_a_test_that_never_ends_without_the_change_is_evidence(world):
    runaway = (
        FILES["calc.py"] + "\n\ndef double(n):\n    while True:\n        print('x' * 100_000)\n"
    )
    world.script.will(BUILDER, ADD_DOUBLE, finish())
    pr = await start(world, FILES | {"calc.py": runaway})

    assert f"`{DOUBLE_TEST}` passes now, and without the change the run does not finish." in sticky(
        pr
    )


async def test_the_receipt_names_a_reading_as_such_and_the_tests_that_prove_nothing(world):
    unrun = write("checks/test_more.py", case("more", "double(1)", 2))
    world.script.will(BUILDER, write("calc.py", CALC) + IDLE_TEST + unrun, finish())
    pr = await start(world, FILES)

    assert pr.labels == {READY}
    assert "The reviewer's reading only" in sticky(pr)
    assert "These new tests pass without the change too: tests.test\\_double" in sticky(pr)
    assert "No test ran here from checks/test\\_more.py." in sticky(pr)


async def test_a_spec_that_removes_a_feature_with_its_14_tests_needs_no_persons_help(world):
    tests = "".join(
        f"    def test_{n}(self):\n        self.assertEqual(calc.double({n}), {2 * n})\n"
        for n in range(14)
    )
    old = f"import unittest\n\nimport calc\n\n\nclass DoubleTest(unittest.TestCase):\n{tests}"
    world.script.will(
        GATE, accept("`calc.double` is gone.", tests_to_change=["tests/test_double.py"])
    )
    world.script.will(
        BUILDER,
        write("calc.py", FILES["calc.py"]) + run("git rm -q tests/test_double.py"),
        finish(),
    )
    pr = await start(
        world,
        FILES | {"calc.py": CALC, "tests/test_double.py": old},
        "Remove `calc.double` and its tests.",
    )

    assert (pr.labels, pr.read("tests/test_double.py"), len(briefs(world))) == ({READY}, None, 1)
    assert "- 14 in `tests/test_double.py`" in sticky(pr)


async def test_a_new_commit_voids_the_receipt(world, ready_pr):
    assert f"Receipt for {ready_pr.head}" in sticky(ready_pr)
    ready_pr.push({"calc.py": CALC + "# More.\n"})
    await world.settle(0)

    assert "Receipt" not in sticky(ready_pr)


async def test_a_dependency_that_breaks_the_base_too_is_still_the_changes_fault(world):
    files = (
        WITHOUT_CI
        | {"requirements.txt": "good\n"}
        | config("setup: cp requirements.txt $VIRTUAL_ENV/installed")
    )
    files |= {
        "calc.py": "import sys\nGOOD = 'good' in open(sys.prefix + '/installed').read()\n" + CALC
    }
    files |= {"tests/test_good.py": case("good", "GOOD", True)}
    world.script.will(BUILDER, write("requirements.txt", "bad\n"), finish())
    world.script.will(
        BUILDER, hand_off("Mine."), about="These fail, and do not on the base: tests.test_good"
    )

    assert (await start(world, files)).bot_commits == []


async def test_c11_a_test_that_is_red_on_the_base_hides_no_second_failure_and_is_named(world):
    world.script.will(BUILDER, ADD_DOUBLE + BREAK_ADD, finish())
    world.script.will(
        BUILDER,
        UNDO + ADD_DOUBLE,
        finish(),
        about="do not on the base: tests.test_add.AddTest::test_add\n",
    )
    pr = await start(world, WITHOUT_CI | {"tests/test_red.py": case("red", "add(0, 0)", 7)})

    assert (pr.labels, pr.read("calc.py")) == ({READY}, CALC)
    assert "fails as on the base. tests.test\\_red.RedTest::test\\_red" in sticky(pr)
    assert "RedTest::test_red" in briefs(world, REVIEWER)[0]


async def test_pull_requests_that_add_only_a_spec_to_one_base_share_its_environment(world):
    repo = world.github.create_repo("acme/story", FILES | config("setup: touch built"))
    for name in ("ONE.md", "TWO.md"):
        world.script.will(BUILDER, hand_off("Enough."), about=name)
        repo.open_pr("See the file.", files={name: SPEC}).label(TRIGGER)
        await world.settle()

    assert len(list(world.home.glob("environments/*"))) == 1


async def test_only_the_checks_that_a_change_concerns_run_but_never_no_test_at_all(world):
    scoped = (
        "lint: {command: 'false', paths: [web]}\ntest: {command: python -m unittest, paths: [api]}"
    )
    world.script.will(BUILDER, ADD_DOUBLE, finish())
    pr = await start(world, FILES | config(scoped))

    assert pr.labels == {READY}
    assert "`python -m unittest` in the sandbox: passed (2 tests passed)" in sticky(pr)
    assert "`false`" not in sticky(pr)


async def test_a_change_to_a_shared_file_runs_the_tests_of_every_project(world):
    scoped = """test:
      - {command: python -m unittest, paths: [tests]}
      - {command: "! grep -q double calc.py", paths: [web]}
    """
    world.script.will(BUILDER, ADD_DOUBLE, finish())
    world.script.will(BUILDER, hand_off("It breaks the web."), about="! grep -q double calc.py")
    pr = await start(world, FILES | config(scoped))

    assert (pr.labels, pr.bot_commits) == ({NEEDS_HUMAN}, [])


async def test_the_first_tests_of_a_repository_are_run_and_its_new_settings_are_not_obeyed(world):
    wrong = write("calc.py", CALC.replace("2 * n", "n")) + write("tests/__init__.py", "")
    pr = world.github.create_repo("acme/new", {"calc.py": FILES["calc.py"]}).open_pr(
        SPEC, files=config("test: 'true'")
    )
    world.script.will(
        BUILDER, wrong + write("tests/test_double.py", case("double", "double(4)", 8)), finish()
    )
    world.script.will(BUILDER, write("calc.py", CALC), finish(), about=DOUBLE_TEST)
    pr.label(TRIGGER)
    await world.settle()

    assert (pr.labels, pr.read("calc.py"), asked(world, COMMANDS)) == ({READY}, CALC, [])
    assert f"{CRITERION}<br>The builder's test `{DOUBLE_TEST}`" in sticky(pr)


BROKEN_COMMAND = WITHOUT_CI | {"Makefile": "test:\n\tnosetests\n"}


async def test_tests_that_ran_nowhere_are_never_called_ready(world):
    world.script.will(BUILDER, ADD_DOUBLE, finish())
    pr = await start(world, BROKEN_COMMAND)

    assert pr.labels == {NEEDS_HUMAN}
    assert "they have not passed here or in CI" in sticky(pr)
