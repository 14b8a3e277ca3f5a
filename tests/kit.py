"""The small repository, spec and replies that most stories share."""

import asyncio

import pytest

from evals import processes
from evals.processes import FRANKIE
from evals.replies import BUILDER, edit, finish, write
from pipeline.run import TRIGGER, State

on_both_stores = pytest.mark.parametrize(
    "chosen_store", ["sqlite", pytest.param("dynamodb", marks=pytest.mark.slow)], indirect=True
)

BUILDING = State.BUILDING.label
SPEC_INCOMPLETE = State.SPEC_INCOMPLETE.label
READY = State.READY.label
NEEDS_HUMAN = State.NEEDS_HUMAN.label
CANCELLED = State.CANCELLED.label

HOUR = 3600


def case(name, call, expected):
    return (
        f"import unittest\n\nimport calc\n\n\nclass {name.title()}Test(unittest.TestCase):\n"
        f"    def test_{name}(self):\n        self.assertEqual(calc.{call}, {expected})\n"
    )


WORKFLOW = """name: CI
on: pull_request
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - run: python -m unittest
"""
FILES = {
    "calc.py": "def add(a, b):\n    return a + b\n",
    "tests/__init__.py": "",
    "tests/test_add.py": case("add", "add(1, 2)", 3),
    ".github/workflows/ci.yml": WORKFLOW,
}
SPEC = "Add `calc.double(n)`, which returns twice its argument."
CRITERION = "`calc.double(4)` is 8."
CALC = FILES["calc.py"] + "\n\ndef double(n):\n    return 2 * n\n"

ADD_DOUBLE = write("calc.py", CALC) + write("tests/test_double.py", case("double", "double(4)", 8))
REWORD = edit("calc.py", "2 * n", "n * 2")


async def build(world, pr):
    """Label the pull request, have the model build it in one round, and let short waits pass."""
    world.script.will(BUILDER, ADD_DOUBLE, finish("Add double"))
    pr.label(TRIGGER)
    await world.settle()


def sticky(pr):
    [comment] = [
        comment for comment in pr.bot_comments if comment.body.startswith("<!-- frankie:sticky -->")
    ]
    return comment.body


def notices(pr):
    """Frankie's other comments in the conversation, without their markers."""
    return [
        comment.body.partition("\n")[2] for comment in pr.bot_comments if comment.body != sticky(pr)
    ]


def answers(thread):
    """Frankie's replies in a review thread, without their markers."""
    return [
        comment.body.partition("\n")[2]
        for comment in thread.comments
        if comment.author == "frankie[bot]"
    ]


def with_settings(repo, text):
    repo.push("main", {".frankie/config.yml": text})


def labels_worn(pr):
    return [event.label for event in pr.labellings if event.added]


def asked(world, tool):
    """The requests made by workers that have `tool`."""
    return [
        e
        for e in world.model.exchanges
        if tool in {definition["name"] for definition in e.request["tools"]}
    ]


class Hold:
    """A line of the script that keeps the model busy until the story releases it."""

    def __init__(self, line):
        self.line, self.reached, self.released = line, asyncio.Event(), asyncio.Event()

    async def __call__(self, request):
        self.reached.set()
        await self.released.wait()
        return self.line(request) if callable(self.line) else self.line


async def frankie(*arguments, env, cwd=None):
    """Run the command; return its exit status, output and errors."""
    pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.PIPE}
    process = await asyncio.create_subprocess_exec(
        FRANKIE, *map(str, arguments), env=env, cwd=cwd, **pipes
    )
    output, errors = await process.communicate()
    return process.returncode, output.decode(), errors.decode()


def server_process(world, under=(), **variables):
    return processes.server_process(world, under, **{"FRANKIE_LEASE_SECONDS": "4"} | variables)
