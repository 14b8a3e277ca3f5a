"""Tests that time out because the machine is busy are not blamed, and hide no regression."""

import asyncio
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from evals.replies import BUILDER, finish, hand_off, write
from pipeline.facts import CheckStatus
from pipeline.run import TRIGGER
from pipeline.verification import base_run
from tests.kit import ADD_DOUBLE, CALC, FILES, NEEDS_HUMAN, READY, SPEC, sticky

# The tests ask the story how busy the machine is, as nothing in a sandbox outlives one run.
TIMED_TESTS = """import os, socket, time, unittest

import calc

if not hasattr(calc, "double"):
    SIDE = "base"
else:
    SIDE = "change" if os.path.exists("tests/test_double.py") else "old tests"
with socket.socket(socket.AF_UNIX) as line:
    line.connect({socket!r})
    line.sendall(SIDE.encode() + b"\\n")
    LOAD = line.recv(99).decode()
if LOAD == "frozen":
    time.sleep(100)


class TimedTest(unittest.TestCase):
    def add(self, number):
        if str(number) in LOAD:
            raise TimeoutError(f"No answer after {{time.time() % 9}} s")
        self.assertEqual(calc.add(number, 0.5), number + 0.5)
"""
TIMED_TESTS += "".join(f"\n    def test_{n}(self):\n        self.add({n})\n" for n in range(5))
ALL = "01234"
ROUNDS = write("calc.py", CALC.replace("a + b", "int(a + b)"))


@pytest.fixture
async def open_pr(world, monkeypatch):
    """Opens a pull request. `loads` has, for each side, the tests that time out in each run.

    A side's last entry stands for its later runs.
    """
    monkeypatch.setattr(base_run, "WAIT_SECONDS", 200)
    planned = {}
    counts = Counter()

    async def answer(reader, writer):
        side = (await reader.readline()).decode().strip()
        loads = planned.get(side, [""])
        writer.write(loads[min(counts[side], len(loads) - 1)].encode())
        counts[side] += 1
        writer.close()

    def opening(loads, files=FILES, job="test"):
        planned.update(loads)
        timed = {"tests/test_timed.py": TIMED_TESTS.format(socket=f"{folder}/load")}
        repo = world.github.create_repo("acme/story", files | timed)
        repo.ci.jobs = {job: "true"}
        return repo.open_pr(SPEC)

    with tempfile.TemporaryDirectory() as folder:
        async with await asyncio.start_unix_server(answer, f"{folder}/load"):
            await world.serve(sandbox_toolchains=(Path(folder),))
            yield opening


async def play(world, pr, change=ADD_DOUBLE):
    world.script.will(BUILDER, change, finish())
    pr.label(TRIGGER)
    await world.settle()


STAYS_BUSY = {"base": ["", ALL], "change": [ALL], "old tests": [ALL]}


@pytest.mark.parametrize(
    ("loads", "said"),
    [
        ({"change": [ALL, ""]}, "These failed once, and passed when run again: "),
        ({"change": ["1", "0"]}, "failed in only one of two runs, and are left to CI: "),
        (STAYS_BUSY, "now fail there in the same way, and are left to CI: "),
    ],
    ids=["once", "each time another", "on the base too"],
)
async def test_a_time_out_costs_no_round_and_is_named(world, open_pr, loads, said):
    pr = open_pr(loads)
    await play(world, pr)

    assert pr.labels == {READY}
    assert f"{said}tests.test\\_timed.TimedTest::test\\_0" in sticky(pr)


async def test_a_time_out_among_the_old_tests_refuses_no_push_and_is_named(world, open_pr):
    pr = open_pr({"base": ["", "1"], "old tests": ["01", "1"]})
    await play(world, pr)

    assert pr.labels == {READY}
    assert "test_0`: as it was, failed once and passed when run again" in sticky(pr)
    assert "test_1`: as it was, does not pass on the new code, and now" in sticky(pr)


async def test_a_test_that_has_only_timed_out_is_not_ready_without_ci(world, open_pr):
    files = {path: text for path, text in FILES.items() if ".github" not in path}
    pr = open_pr(STAYS_BUSY, files, job="docs")
    await play(world, pr)

    assert pr.labels == {NEEDS_HUMAN}
    assert "have not passed here or in CI" in sticky(pr)


@pytest.mark.parametrize(
    ("loads", "change"),
    [({"change": ["0"]}, ADD_DOUBLE), ({"base": ["", ALL]}, ADD_DOUBLE + ROUNDS)],
    ids=["only the change times out", "a wrong answer, while the base times out"],
)
async def test_a_regression_is_not_excused(world, open_pr, loads, change):
    pr = open_pr(loads)
    blamed = "do not on the base: tests.test_timed.TimedTest::test_0"
    world.script.will(BUILDER, hand_off("It is my fault."), about=blamed)
    await play(world, pr, change)

    assert (pr.labels, pr.bot_commits) == ({NEEDS_HUMAN}, [])
    assert "It is my fault." in sticky(pr)


@pytest.mark.parametrize(
    ("loads", "status"),
    [
        ({"change": ["frozen", ""]}, CheckStatus.PASSED),
        ({"base": ["", "frozen"], "change": ["frozen"]}, CheckStatus.NOT_RUN),
    ],
    ids=["once", "on the base too"],
)
async def test_a_suite_that_runs_out_of_time_is_not_blamed_on_an_earlier_run_of_the_base(
    world, open_pr, loads, status
):
    settings = "test:\n  - command: python -m unittest\n    seconds: 6\n"
    pr = open_pr(loads, FILES | {".frankie/config.yml": settings})
    await play(world, pr)

    [check] = (await world.run_of(pr)).verification.checks
    assert (pr.labels, check.status) == ({READY}, status)
    assert "time limit" in sticky(pr)
