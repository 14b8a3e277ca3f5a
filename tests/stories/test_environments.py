"""Frankie finds out how to run a repository, and keeps what it has found."""

import json
import subprocess
from ipaddress import ip_network

from aiohttp import web

from evals.replies import BUILDER, COMMANDS, EXAMINER, finish, hand_off, propose, run
from evals.replies import examine as examine_with
from evals.simulator.listening import listening
from evals.simulator.model.script import call, opening, results
from handlers.doctor.runner import examine
from pipeline.repo_settings import read_repo_settings
from pipeline.run import TRIGGER
from tests.conda_channel import NEEDS_GO, conda_channel
from tests.kit import (
    ADD_DOUBLE,
    FILES,
    NEEDS_HUMAN,
    READY,
    SPEC,
    WORKFLOW,
    Hold,
    asked,
    build,
    case,
    sticky,
)

LOOPBACK = (ip_network("127.0.0.1/32"),)
ONLINE_TESTS = "import socket, unittest\n\n\nclass Online(unittest.TestCase):\n" + "".join(
    f"    def test_{n}(self):\n        socket.create_connection(('127.0.0.1', 9))\n"
    for n in "abcde"
)
MOSTLY_ONLINE = FILES | {"tests/test_online.py": ONLINE_TESTS}
OFFLINE_ONLY = "python -m unittest discover -p 'test_[!o]*.py'"
BROKEN_COMMAND = FILES | {
    "Makefile": "test:\n\tnosetests\n",
    ".github/workflows/ci.yml": WORKFLOW.replace("python -m unittest", "make test"),
}


def try_plan(**plan):
    return call("try_plan", plan=plan)


def node_project(prepare):
    """One with a test and a local dependency, whose install runs the script `prepare`."""
    scripts = {"prepare": prepare, "test": "node --test"}
    return {
        "package.json": json.dumps({"dependencies": {"x": "file:x"}, "scripts": scripts}),
        "x/package.json": "{}",
        "a.test.js": "require('node:test')('a', () => {})",
        ".npmrc": "offline=true",
    }


async def built(world, repo):
    repo.ci.jobs = {"test": "true"}
    pr = repo.open_pr(SPEC)
    await build(world, pr)
    return pr


async def stopped(world, files):
    pr = world.github.create_repo("acme/calc", files).open_pr(SPEC)
    pr.label(TRIGGER)
    await world.settle()
    return pr


async def test_a_runtime_that_the_machine_lacks_is_installed_once_for_all_repositories(world):
    async with conda_channel() as channel:
        await world.serve(sandbox_conda_channel=channel.url, sandbox_allow=LOOPBACK)
        for name in ("acme/one", "acme/two"):
            pr = await built(world, world.github.create_repo(name, NEEDS_GO))

            assert pr.labels == {READY}
            assert "`go vet ./...` in the sandbox: passed" in sticky(pr)
    assert len(channel.downloads) == 1


async def test_a_detected_version_that_cannot_be_had_gives_way_to_the_machines(world):
    async with conda_channel() as channel:
        await world.serve(sandbox_conda_channel=channel.url, sandbox_allow=LOOPBACK)
        files = {".python-version": "3.99", ".frankie/config.yml": "test: python -m unittest"}
        pr = await built(world, world.github.create_repo("acme/calc", FILES | files))

    assert pr.labels == {READY}
    assert "(2 tests passed)" in sticky(pr)


async def test_a_package_that_does_not_exist_stops_the_run_and_names_the_setting(world):
    async with conda_channel() as channel:
        await world.serve(sandbox_conda_channel=channel.url, sandbox_allow=LOOPBACK)
        settings = "packages: go 10.*\ntest: python -m unittest"
        pr = await stopped(world, FILES | {".frankie/config.yml": settings})

    assert pr.labels == {NEEDS_HUMAN}
    assert "No candidates were found for go" in sticky(pr)
    assert "FRANKIE_SANDBOX_CONDA_CHANNEL" in sticky(pr).replace("\\", "")


async def test_the_variables_and_preparing_steps_of_ci_reach_the_tests(world):
    workflow = WORKFLOW.replace("    steps:\n", "    env: {WORD: hello}\n    steps:\n")
    workflow = workflow.replace("      - run:", "      - run: python generate.py\n      - run:")
    files = {
        ".github/workflows/ci.yml": workflow,
        "generate.py": "import os\nopen('word.py', 'w').write('WORD = %r' % os.getenv('WORD'))\n",
        "tests/__init__.py": "import word\nassert word.WORD == 'hello'\n",
    }
    pr = await built(world, world.github.create_repo("acme/calc", FILES | files))

    assert "`python -m unittest` in the sandbox: passed (2 tests passed)" in sticky(pr)
    assert asked(world, COMMANDS) == []


async def test_a_plan_that_the_worker_narrowed_is_counted_kept_and_printed(world, tmp_path, capsys):
    world.script.will(COMMANDS, try_plan(test=OFFLINE_ONLY), propose(OFFLINE_ONLY))
    repo = world.github.create_repo("acme/calc", MOSTLY_ONLINE)
    first = await built(world, repo)
    second = await built(world, repo)

    brief, tried = [exchange.request for exchange in asked(world, COMMANDS)]
    assert "much of the suite fails" in opening(brief)
    assert "double" not in json.dumps(tried)
    assert "this plan can be kept" in results(tried)
    for pr in (first, second):
        assert pr.labels == {READY}
        assert "passed (2 tests passed). The model proposed this command" in sticky(pr)
        assert "leaves out tests that ran under other plans: 5" in sticky(pr)

    checkout = tmp_path / "checkout"
    subprocess.run(["git", "clone", "-q", "-b", "main", repo.bare.folder, checkout], check=True)
    origin = ["remote", "set-url", "origin", "git@github.example:acme/calc.git"]
    subprocess.run(["git", "-C", checkout, *origin], check=True)
    await examine(world.settings(), checkout, as_json=True)
    findings = json.loads(capsys.readouterr().out)["findings"]
    [printed] = [one["detail"] for one in findings if one["check"] == "plan"]
    [test] = read_repo_settings(printed.partition("\n")[2]).test
    assert test.command == OFFLINE_ONLY


async def test_a_test_command_is_tried_again_when_only_the_build_before_it_changes(world):
    test = "test -e built && python -m unittest"
    tries = [try_plan(build=build, test=test) for build in ("true", "touch built", "rm -f built")]
    world.script.will(COMMANDS, *tries, propose("python -m unittest"))
    await built(world, world.github.create_repo("acme/calc", BROKEN_COMMAND))

    answers = [results(exchange.request) for exchange in asked(world, COMMANDS)[1:4]]
    assert ["this plan can be kept" in answer for answer in answers] == [False, True, False]


async def test_a_plan_under_which_no_test_reports_is_not_kept(world):
    world.script.will(COMMANDS, propose("true"), propose("python -m unittest"), about="nosetests")
    pr = await built(world, world.github.create_repo("acme/calc", BROKEN_COMMAND))

    assert "cannot be kept" in results(asked(world, COMMANDS)[1].request)
    assert "`python -m unittest` in the sandbox: passed (2 tests passed)" in sticky(pr)


async def test_workers_go_on_in_the_better_plan_when_the_first_runs_no_test(world):
    set_up = try_plan(setup="echo installed > seen", test="python -m unittest")
    decision = Hold(propose("python -m unittest", setup=("echo installed > seen",)))
    world.script.will(COMMANDS, set_up, decision)
    looking = Hold(run("cat seen; grep -c double calc.py"))
    world.script.will(BUILDER, ADD_DOUBLE, looking, finish("Add double"))
    examining = Hold(examine_with({"tests/test_exam.py": case("double", "double(4)", 8)}))
    world.script.will(EXAMINER, examining)
    repo = world.github.create_repo("acme/calc", BROKEN_COMMAND)
    repo.ci.jobs = {"test": "true"}
    pr = repo.open_pr(SPEC)

    pr.label(TRIGGER)
    await decision.reached.wait()
    for held in (looking, examining, decision):
        held.released.set()
    await world.settle()

    last = asked(world, BUILDER)[-1]
    assert "installed\n1" in results(last.request)
    assert "- test: `python -m unittest`" in last.text
    assert len(asked(world, EXAMINER)) == 1
    assert pr.labels == {READY}


async def test_the_workers_set_up_gets_no_credentials_and_its_shell_is_left_in_the_result(world):
    operators = {"*": {"NPM_TOKEN": "a-registry-token", "MIRROR": "near"}}
    await world.serve(sandbox_setup_env=operators)
    plan = try_plan(setup='echo "[$NPM_TOKEN][$MIRROR]" > seen', test="python -m unittest")
    world.script.will(COMMANDS, plan, run("cat seen"), propose())
    await built(world, world.github.create_repo("acme/calc", BROKEN_COMMAND))

    assert results(asked(world, COMMANDS)[2].request) == "[][near]"


async def test_the_worker_stops_at_its_own_cap_and_is_not_asked_again_for_the_next_change(world):
    await world.serve(setup_worker_dollars=1e-9)
    world.script.will(COMMANDS, run("ls"))
    repo = world.github.create_repo("acme/calc", BROKEN_COMMAND)
    await built(world, repo)
    pr = await built(world, repo)

    assert len(asked(world, COMMANDS)) == 1
    assert "`make test` in the sandbox: not run" in sticky(pr)


async def test_an_install_script_that_fails_is_passed_over_with_no_model(world):
    files = node_project(prepare="husky")
    world.script.will(BUILDER, run("ls node_modules"), hand_off("Enough."))
    await stopped(world, files)

    assert results(asked(world, BUILDER)[1].request).startswith("x")
    assert asked(world, COMMANDS) == []


async def test_the_builder_does_not_wait_for_a_whole_suite_when_set_up_needed_a_search(world):
    files = node_project(prepare="husky")
    files |= {f"{letter}.test.js": files["a.test.js"] for letter in "bcdefgh"}
    files["z.test.js"] = "require('node:test')('z', () => new Promise(() => setInterval(Date, 99)))"
    world.script.will(BUILDER, run("ls node_modules"), hand_off("Enough."))
    await stopped(world, files)

    assert results(asked(world, BUILDER)[1].request).startswith("x")


async def test_a_set_up_that_fails_once_for_no_known_reason_does_not_stop_the_run(world):
    statuses = iter([404])

    async def registry(request):
        return web.Response(status=next(statuses, 200))

    application = web.Application()
    application.router.add_get("/", registry)
    async with listening(application) as url:
        await world.serve(sandbox_allow=LOOPBACK)
        fetch = f"import urllib.request as r; r.urlopen('{url}')"
        files = node_project(prepare=f'no_proxy= python3 -c "{fetch}" && touch x/built')
        world.script.will(BUILDER, run("ls x"), hand_off("Enough."))
        await stopped(world, files)

    assert "built" in results(asked(world, BUILDER)[1].request)
    assert list(statuses) == []


async def test_a_registry_that_times_out_is_waited_for_until_that_seems_in_vain(world):
    settings = "setup: echo 'npm error code ETIMEDOUT'; false"
    pr = world.github.create_repo("acme/calc", FILES | {".frankie/config.yml": settings}).open_pr(
        SPEC
    )
    pr.label(TRIGGER)
    await world.settle(skipping=0)
    assert NEEDS_HUMAN not in pr.labels

    await world.settle(skipping=3600)
    assert pr.labels == {NEEDS_HUMAN}
    assert "ETIMEDOUT" in sticky(pr)
