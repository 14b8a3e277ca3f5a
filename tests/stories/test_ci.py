"""CI."""

import re
import threading

import pytest

from evals.replies import BUILDER, CHECKS, blame, edit, finish, write
from evals.simulator.model.script import call, opening, results
from pipeline.ci_log import lines
from pipeline.run import TRIGGER
from tests.kit import (
    ADD_DOUBLE,
    BUILDING,
    CALC,
    FILES,
    HOUR,
    NEEDS_HUMAN,
    READY,
    REWORD,
    SPEC,
    asked,
    build,
    case,
    labels_worn,
    notices,
    sticky,
)


@pytest.fixture
async def pushed_pr(world, repo):
    """Frankie has pushed, and the story plays CI by hand."""
    repo.ci.automatic = False
    pr = repo.open_pr(SPEC)
    await build(world, pr)
    return pr


async def test_c1_late_checks_never_let_it_be_ready_in_between(world, repo, pushed_pr):
    await world.pass_time(90)
    repo.ci.report(pushed_pr.head, "lint", "success")
    await world.pass_time(30)
    repo.ci.report(pushed_pr.head, "test", None)
    await world.pass_time(600)
    world.script.will(CHECKS, blame("ours"))
    world.script.will(BUILDER, REWORD, finish())
    repo.ci.report(pushed_pr.head, "test", "failure", "AssertionError: 7 != 8")
    await world.settle()
    repo.ci.report(pushed_pr.head, "lint", "success")
    await world.pass_time(600)

    assert READY not in labels_worn(pushed_pr)
    assert "AssertionError: 7 != 8" in asked(world, BUILDER)[-1].text

    repo.ci.report(pushed_pr.head, "test", "success")
    await world.settle()
    assert pushed_pr.labels == {READY}


async def test_c3_a_failure_for_an_older_commit_causes_no_model_call(world, repo, pushed_pr):
    calls = len(world.model.exchanges)
    repo.ci.report(
        repo.bare.git("rev-parse", f"{pushed_pr.head}^"), "test", "failure", "AssertionError"
    )
    await world.pass_time(600)

    assert len(world.model.exchanges) == calls
    assert pushed_pr.labels == {BUILDING}


async def test_c2_with_no_ci_at_all_it_is_ready_on_its_own_tests_and_says_so(world):
    files = {path: text for path, text in FILES.items() if not path.startswith(".github")}
    files[".frankie/config.yml"] = "test: python -m unittest"
    pr = world.github.create_repo("acme/plain", files).open_pr(SPEC)
    await build(world, pr)

    assert pr.labels == {READY}
    assert "No CI ran on this commit." in sticky(pr)


async def test_c2_ci_that_skips_drafts_is_named_as_the_cause(world, pushed_pr):
    pushed_pr.draft = True
    await world.pass_time(2 * HOUR)

    assert pushed_pr.labels == {NEEDS_HUMAN}
    assert "No check started on this commit.\nThis pull request is a draft" in notices(pushed_pr)[0]


@pytest.mark.parametrize("by", ["a ruleset", "branch protection"])
async def test_c2_a_required_check_that_never_reports_is_named(world, repo, pr, by):
    if by == "a ruleset":
        repo.required = ["e2e"]
    else:
        repo.protected = {"main": ["e2e"]}
    await build(world, pr)
    assert "**Waiting for** CI: `e2e`" in sticky(pr)
    await world.pass_time(2 * HOUR)

    assert pr.labels == {NEEDS_HUMAN}
    assert "`e2e` is required, but never reported." in notices(pr)[0]


async def test_c2_a_run_that_awaits_approval_is_named_and_costs_no_model_call(
    world, repo, pushed_pr
):
    repo.ci.hold(pushed_pr.head)
    await world.settle()

    assert pushed_pr.labels == {NEEDS_HUMAN}
    assert "It is waiting for someone's approval." in notices(pushed_pr)[0]
    assert asked(world, CHECKS) == []


async def test_c4_ready_is_withdrawn_for_a_red_check_and_for_a_new_commit(world, repo, ready_pr):
    world.script.will(CHECKS, blame("flaky"))
    repo.ci.report(ready_pr.head, "nightly", "failure", "error: connection reset")
    await world.settle()
    assert ready_pr.labels == {BUILDING}

    repo.ci.report(ready_pr.head, "nightly", "success")
    await world.settle()
    assert ready_pr.labels == {READY}

    ready_pr.push({"NOTES": "more"})
    await world.settle(skipping=0)
    assert ready_pr.labels == {BUILDING}
    assert "Receipt" not in sticky(ready_pr)


async def test_c5_runs_cancelled_by_quick_pushes_cost_no_round(world, repo, pushed_pr):
    rounds = len(asked(world, BUILDER))
    for number in range(3):
        commit = pushed_pr.push({"NOTES": f"take {number}"})
        repo.ci.report(commit, "test", "cancelled" if number < 2 else "success")
        await world.pass_time(30)
    await world.settle()

    assert (len(asked(world, BUILDER)), asked(world, CHECKS)) == (rounds, [])
    assert not any("rerun" in call.route for call in world.github.calls)
    assert pushed_pr.labels == {READY}


async def test_c6_a_60_mb_log_stalls_nothing_and_gives_a_short_excerpt_and_can_be_searched(
    world, repo, pushed_pr, monkeypatch
):
    # One search holds the interpreter's lock until it ends, even on another thread.
    searched = []
    redact = lines.redact

    def noting(text):
        searched.append((len(text), threading.current_thread() is threading.main_thread()))
        return redact(text)

    monkeypatch.setattr(lines, "redact", noting)

    def search(request):
        return call(
            "tool_result_read",
            id=re.search(r"id (log-\w+)", opening(request))[1],
            pattern="seed is",
        )

    noise = b"".join(
        b"compiled module %d of the project, with all its usual options\n" % n
        for n in range(450_000)
    )
    error = b"FAILED tests/test_double.py::test_double - AssertionError: 7 != 8\n"
    clean_up = b"".join(b"Removing container %d\n" % number for number in range(2000))
    log = noise[:999_999] + b"\nThe seed is 4711\n" + noise + error + noise + clean_up
    world.script.will(CHECKS, blame("ours"))
    world.script.will(BUILDER, search, REWORD, finish())
    repo.ci.report(pushed_pr.head, "test", "failure", log)
    await world.settle()

    assert len(log) > 60_000_000
    assert sum(size for size, _ in searched) > 50_000_000
    assert max(size for size, _ in searched) < 1_000_000
    assert sum(size for size, on_the_loop in searched if on_the_loop) < 200_000
    told = opening(asked(world, CHECKS)[0].request)
    assert (
        "AssertionError: 7 != 8" in told
        and "lines cut]" in told
        and "4711\n" not in told
        and len(told) < 10_000
    )
    assert "The seed is 4711" in results(asked(world, BUILDER)[-2].request)


async def test_c7_a_runner_fault_is_rerun_not_fixed_and_only_twice(world, repo, pushed_pr):
    head = pushed_pr.head
    world.script.usual[CHECKS] = blame("flaky", "The runner lost its network.")
    for _ in range(3):
        repo.ci.report(head, "test", "failure", "error: could not resolve host")
        await world.settle()

    assert sum("rerun" in call.route for call in world.github.calls) == 2
    assert (pushed_pr.head, pushed_pr.labels) == (head, {NEEDS_HUMAN})
    assert "`test` looks flaky" in notices(pushed_pr)[0]


@pytest.mark.parametrize(
    ("required", "label", "words"),
    [
        ([], READY, "`audit` in CI: red, as on the base"),
        (["audit"], NEEDS_HUMAN, "is red on the base branch too"),
    ],
)
async def test_c7_a_check_that_is_red_on_the_base_is_reported_not_fixed(
    world, repo, pr, required, label, words
):
    repo.required = required
    world.script.will(BUILDER, ADD_DOUBLE, finish())
    pr.label(TRIGGER)
    await world.settle(skipping=0)
    world.script.will(CHECKS, blame("base"))
    for commit in (pr.base, pr.head):
        repo.ci.report(commit, "audit", "failure", "error: left-pad has an advisory")
    await world.settle()

    assert (len(pr.bot_commits), pr.labels) == (1, {label})
    assert words in sticky(pr)


async def test_c8_commit_statuses_are_handled_like_check_runs(world, repo, pushed_pr):
    repo.ci.set_status(pushed_pr.head, "ci/build", "pending")
    await world.settle()
    assert "**Waiting for** CI: `ci/build`" in sticky(pushed_pr)

    world.script.will(CHECKS, blame("ours"))
    world.script.will(BUILDER, REWORD, finish())
    repo.ci.set_status(pushed_pr.head, "ci/build", "error", "calc.py:6 operands in the wrong order")
    await world.settle()
    assert "operands in the wrong order" in asked(world, BUILDER)[-1].text

    repo.ci.set_status(pushed_pr.head, "ci/build", "success")
    await world.settle()
    assert pushed_pr.labels == {READY}


async def test_c8_twelve_matrix_jobs_that_fail_for_one_cause_are_one_round(world, repo, pushed_pr):
    head, jobs = pushed_pr.head, [f"test (3.{minor})" for minor in range(12)]
    world.script.will(CHECKS, blame("ours"))
    world.script.will(BUILDER, REWORD, finish())
    for job in jobs:
        repo.ci.report(head, job, None)
    for minor, job in enumerate(jobs):
        repo.ci.report(
            head, job, "failure", f"/opt/python/3.{minor}.1/calc.py:6: AssertionError: 7 != 8"
        )
        await world.pass_time(20)
    await world.settle()

    [triaged] = asked(world, CHECKS)
    assert (
        triaged.text.count("AssertionError")
        == asked(world, BUILDER)[-1].text.count("AssertionError")
        == 1
    )
    assert len(pushed_pr.bot_commits) == 2


async def test_c9_a_conflict_that_comes_while_frankie_sleeps_is_found_merged_and_verified(
    world, repo, pushed_pr
):
    ours, merged = pushed_pr.head, CALC.replace("a + b", "b + a")
    world.script.will(BUILDER, write("calc.py", merged.replace("b + a", "b - a")), finish())
    world.script.will(BUILDER, write("calc.py", merged), finish())
    pushed_pr.unknown_mergeability = 2
    theirs = repo.push("main", {"calc.py": "def add(a, b):\n    return b + a\n"})
    for _ in range(3):  # No webhook tells of a conflict; a sweep finds it.
        await world.pass_time(600)

    assert "test_add" in asked(world, BUILDER)[-1].text.partition("This round")[2]
    assert repo.bare.git("show", "-s", "--format=%P", pushed_pr.head).split() == [ours, theirs]
    assert pushed_pr.read("calc.py") == merged


async def test_c10_slow_queued_and_rerun_ci_trips_no_budget(world, repo, pushed_pr):
    world.script.will(CHECKS, blame("flaky"))
    for conclusion in ("failure", "success"):
        job = repo.ci.report(pushed_pr.head, "test", None)
        job.phase = "QUEUED"
        await world.pass_time(40 * 60)
        job.phase = "IN_PROGRESS"
        await world.pass_time(25 * 60)
        repo.ci.report(
            pushed_pr.head, "test", conclusion, "The runner has received a shutdown signal."
        )
        await world.settle()

    assert labels_worn(pushed_pr) == [TRIGGER, BUILDING, READY]


async def test_c11_a_second_failure_in_a_job_that_is_red_on_the_base_is_fixed(world, repo):
    old, new = (
        "FAILED tests/test_old.py::test_old - KeyError\n",
        "FAILED tests/test_slow.py::test_slow - TypeError\n",
    )
    repo.ci.automatic = False
    repo.push("main", {"tests/test_old.py": case("old", "add(0, 0)", 1)})
    pr = repo.open_pr(SPEC)
    world.script.will(BUILDER, ADD_DOUBLE + edit("calc.py", "a + b", "a - b"), finish())
    world.script.will(BUILDER, edit("calc.py", "a - b", "a + b"), finish())
    pr.label(TRIGGER)
    await world.settle()
    assert pr.read("calc.py") == CALC  # Here, it is held against the base test by test.

    world.script.will(CHECKS, blame("base"), blame("ours"))
    world.script.will(BUILDER, REWORD, finish())
    repo.ci.report(pr.base, "test", "failure", old)
    repo.ci.report(pr.head, "test", "failure", old + new)
    await world.settle()
    assert "has failures that the base does not" in results(asked(world, CHECKS)[-1].request)

    world.script.will(CHECKS, blame("base"))
    repo.ci.report(pr.head, "test", "failure", old)
    await world.settle()
    assert (len(pr.bot_commits), pr.labels) == (2, {READY})


async def test_a_job_does_not_inherit_the_excuse_of_another_that_fails_alike(
    world, repo, pushed_pr
):
    ours = "FAILED tests/test_a.py::test_a - KeyError\n"
    repo.ci.report(pushed_pr.base, "linux", "failure", ours)
    repo.ci.report(pushed_pr.base, "mac", "failure", "FAILED tests/test_b.py::test_b - OSError\n")
    world.script.will(CHECKS, blame("base"), blame("person"))
    for job in ("linux", "mac"):
        repo.ci.report(pushed_pr.head, job, "failure", ours)
    await world.settle()

    assert "has failures that the base does not" in results(asked(world, CHECKS)[-1].request)


async def test_a_rerun_that_github_refuses_is_handed_over_at_once(world, repo, pushed_pr):
    for token in world.github.tokens.values():
        token.permissions["actions"] = "read"
    repo.ci.report(pushed_pr.head, "test", "cancelled")
    await world.settle()

    assert "GitHub will not let me rerun `test`" in notices(pushed_pr)[0]
    assert "The App needs actions=write" in sticky(pushed_pr)


async def test_a_check_that_no_push_can_start_is_not_waited_for_and_the_receipt_says_so(
    world, repo
):
    repo.ci.automatic = False
    repo.push(
        "main",
        {".github/workflows/greet.yml": "name: Greet\non:\n  pull_request:\n    types: [opened]\n"},
    )
    pr = repo.open_pr(SPEC)
    repo.ci.report(pr.head, "welcome", "success", of="Greet")
    repo.ci.report(pr.head, "test", "success")
    await build(world, pr)
    assert "**Waiting for** CI: `test`." in sticky(pr)

    repo.ci.report(pr.head, "test", "success")
    await world.settle()
    assert pr.labels == {READY}
    assert "`welcome` ran on an earlier commit only" in sticky(pr)
