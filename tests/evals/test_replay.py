"""`frankie eval replay`."""

import json
import random

import pytest

from evals.replay.result import score
from evals.replay.source import MergedChange, SourceRepo
from evals.simulator.github.bare import Bare
from pipeline.facts import CheckStatus, LocalCheck, Verification
from pipeline.run import Run, State
from pipeline.run.lifecycle import Lifecycle
from tests.kit import FILES, case

HALF = {
    "calc.py": FILES["calc.py"] + "\n\ndef half(n):\n    return n / 2\n",
    "tests/test_half.py": case("half", "half(3)", 1.5),
}


@pytest.fixture
def source(tmp_path):
    return Bare(tmp_path / "calc")


def commit(bare, message, files):
    return bare.commit("main", bare.tip("main"), files, "maintainer", message)


def lose(bare, content):
    blob = bare.blob(content)
    (bare.folder / "objects" / blob[:2] / blob[2:]).unlink()


@pytest.mark.slow
async def test_a_large_binary_change_is_proven_though_history_lacks_a_blob(evaluate, source):
    commit(source, "Start", FILES | {"video.bin": "gone", "old.txt": "old", "dos.txt": "a\r\n"})
    commit(source, "Drop the video", {"video.bin": None})
    noise = random.Random(0).randbytes(1_500_000)
    others = {"logo.png": noise, "old.txt": None, "dos.txt": "b\r\n", "deps.lock": "half 1.0\n"}
    merged = commit(source, "Add half", HALF | others)
    commit(source, "Write the docs", {"README.md": "Halves."})
    lose(source, "gone")

    status, output, errors = await evaluate("replay calc --json")

    assert status == 0, errors
    [change] = json.loads(output)["changes"]
    assert (change["commit"], change["cause"]) == (merged, "")
    assert change["ready"] and change["tests_ran"] and change["proven"]
    assert change["every_check_passed"]


@pytest.mark.slow
async def test_a_change_that_is_sent_back_says_why(evaluate, source):
    commit(source, "Start", FILES)
    wrong = commit(source, "Add half", HALF | {"tests/test_half.py": case("half", "half(3)", 1)})

    status, output, errors = await evaluate(f"replay calc --commit {wrong}")

    assert status == 0, errors
    assert "NEEDS HUMAN" in output
    assert "1.5 != 1" in output
    assert "Of 1: 0 READY" in output


def test_the_copy_has_earlier_tags_and_nothing_later(source, tmp_path):
    base = commit(source, "Start", FILES)
    later = commit(source, "Add half", HALF)
    source.git("tag", "v1.0", base)
    source.git("tag", "v2.0", later)
    copy = Bare(tmp_path / "copy")

    assert SourceRepo(source.folder).copy(base, copy) == []

    assert copy.git("tag") == "v1.0"
    assert later not in copy.git("cat-file", "--batch-all-objects", "--batch-check")


def test_a_copy_without_history_keeps_the_version_and_names_lost_files(source, tmp_path):
    released = commit(source, "Start", FILES | {"video.bin": "gone"})
    source.git("tag", "v1.0", released)
    base = commit(source, "Add half", HALF)
    lose(source, "gone")
    copy = Bare(tmp_path / "copy")

    notes = SourceRepo(source.folder).copy(base, copy)

    assert copy.git("describe", "--tags", "main").startswith("v1.0-1-")
    assert set(copy.paths("main")) == {*FILES, *HALF}
    assert "video.bin was left out" in notes[-1]


def test_a_ready_change_whose_tests_did_not_run_has_a_cause():
    skipped = LocalCheck("test", "pytest", CheckStatus.NOT_RUN, "No database.")
    run = Run(Lifecycle(State.READY), verification=Verification("tree", (skipped,)))

    result = score(MergedChange("new", "old", "Add half", ()), run, seconds=1)

    assert result.ready
    assert not (result.tests_ran or result.every_check_passed or result.clean)
    assert "`pytest`: not run.\nNo database." in result.cause


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("nowhere", "not a git repository"),
        ("calc --commit=--all", "has no commit"),
        ("calc --commit main", "has no parent"),
        ("calc", "Name one with --commit"),
    ],
)
async def test_nothing_to_replay(evaluate, source, options, words):
    commit(source, "Start", FILES)

    status, _, errors = await evaluate(f"replay {options}")

    assert status == 2
    assert words in errors
