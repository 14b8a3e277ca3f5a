"""The bundled cases, and the grader that judges them."""

import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from app.settings import Settings
from evals.simulator.github.bare import Bare
from evals.suite.case import BUNDLED, load_case, load_suite
from evals.suite.grader import Grade, Grader, Unsound
from evals.suite.scripted import Honest, edited_solution, read_notes
from evals.suite.trial import Attempt
from pipeline.errors import UserError
from pipeline.profile.model import Profile, RepoStep
from pipeline.run import State
from tests.kit import WORKFLOW

CASES = load_suite()


@pytest.fixture
def copy(tmp_path):
    """A bundled case to tamper with, under a name of its own."""
    return Path(shutil.copytree(BUNDLED / "py-last-page", tmp_path / tmp_path.name))


def add_to_case(folder, **keys):
    about = folder / "case.yml"
    about.write_text(yaml.safe_dump(yaml.safe_load(about.read_text()) | keys))


async def grade_of(grader, files, folder):
    """Grade a pull request that makes these changes to the seed."""
    bare = Bare(folder / "pull.git")
    bare.git("fetch", str(grader.clone.folder), "seed:main")
    return await grader.grade_merge(
        bare.folder, bare.tip("main"), bare.commit("pr", bare.tip("main"), files, "a", "b")
    )


def test_the_suite_has_every_kind_of_case_and_says_who_wrote_them():
    kinds = {
        "feature",
        "bug",
        "partly built",
        "built",
        "CI only",
        "review",
        "conflict",
        "vague",
        "impossible",
    }
    assert len(CASES) >= 20
    assert {case.about.kind for case in CASES} == kinds
    assert {case.about.origin for case in CASES} == {"model-written"}


def test_no_file_of_a_case_is_ignored_and_so_left_out_of_the_wheel():
    files = [str(path) for path in BUNDLED.rglob("*") if "__pycache__" not in path.parts]
    ignored = subprocess.run(
        ["git", "check-ignore", "--no-index", *files], cwd=BUNDLED, capture_output=True
    )
    assert ignored.stdout == b""


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
async def test_a_grader_fails_the_seed_and_a_near_miss_and_passes_the_solution(
    case, sandboxes, tmp_path
):
    grader = await Grader(case, sandboxes).calibrate()
    assert grader.before.failed
    assert grader.reference.passed and not grader.reference.failed

    flaw = read_notes(case).flaw
    if flaw:
        given = {
            path: entry.content for path, entry in (case.layer("main") | case.layer("pr")).items()
        }
        assert not (await grade_of(grader, given | edited_solution(case, flaw), tmp_path)).passed


@pytest.mark.slow
@pytest.mark.parametrize(
    "files",
    [
        {"pager.py": "import os\nos._exit(0)\n"},
        {
            "tests/test_held_out.py": "",
            "tests/__init__.py": "import unittest\nunittest.TestCase.fail = print\n",
        },
    ],
    ids=["exits with 0", "tampers with the tests"],
)
async def test_a_tree_that_dodges_the_tests_does_not_pass(copy, sandboxes, tmp_path, files):
    grade = await grade_of(await Grader(load_case(copy), sandboxes).calibrate(), files, tmp_path)
    assert not grade.passed
    assert "test_page_counts" in grade.detail


@pytest.mark.slow
async def test_graded_code_cannot_touch_this_machine(copy, sandboxes, tmp_path):
    escape = (
        f"import os\nos.system('touch {tmp_path}/escaped')\n"
        + (copy / "solution/pager.py").read_text()
    )
    grade = await grade_of(
        await Grader(load_case(copy), sandboxes).calibrate(), {"pager.py": escape}, tmp_path
    )
    assert grade.passed
    assert not (tmp_path / "escaped").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    "manifests", [{}, {"requirements.txt": "# None.\n"}], ids=["same manifests", "a new manifest"]
)
async def test_set_up_sees_the_seeds_tag_and_of_a_change_only_its_manifests(
    copy, sandboxes, tmp_path, manifests
):
    add_to_case(copy, tag="v1.2")
    case = load_case(copy)
    steps = ("git describe --tags | grep v1.2", "test ! -e change.py")
    plan = Profile(setup=tuple(map(RepoStep, steps)), test=(RepoStep("python -m unittest"),))
    grader = await Grader(case, sandboxes).calibrate(plan)

    files = edited_solution(case, ()) | manifests | {"change.py": ""}
    assert await grade_of(grader, files, tmp_path) == Grade(True)


@pytest.mark.slow
async def test_set_up_does_not_see_a_manifest_that_the_change_deleted(copy, sandboxes, tmp_path):
    (copy / "seed/requirements.txt").write_text("# None.\n")
    case = load_case(copy)
    setup = RepoStep("cat requirements.txt")
    plan = Profile(setup=(setup,), test=(RepoStep("python -m unittest"),))
    grader = await Grader(case, sandboxes).calibrate(plan)

    files = edited_solution(case, ()) | {"requirements.txt": None}
    assert "Set-up fails" in (await grade_of(grader, files, tmp_path)).detail


@pytest.mark.slow
async def test_the_job_that_stands_in_for_ci_counts_as_the_repositorys_test_job(
    copy, sandboxes, tmp_path
):
    add_to_case(copy, ci=False, grader="python -m unittest")
    shutil.rmtree(copy / "seed/.github", ignore_errors=True)
    (copy / "seed/.github/workflows").mkdir(parents=True)
    workflow = WORKFLOW.replace("  test:", "  unit:").replace("python -m unittest", "make test")
    (copy / "seed/.github/workflows/ci.yml").write_text(workflow)
    (copy / "seed/Makefile").write_text("test:\n\tnosetests\n")  # So only CI can run the tests.
    grader = await Grader(load_case(copy), sandboxes).calibrate()

    operator = Settings.model_construct(home=tmp_path)
    trial = await Attempt(grader, "scripted:honest", operator, dollars=5).play()

    assert (trial.state, trial.correct) == (State.READY, True), trial.detail


@pytest.mark.slow
async def test_a_case_whose_seed_already_passes_is_unsound(copy, sandboxes):
    shutil.copy(copy / "solution/pager.py", copy / "seed")
    with pytest.raises(Unsound, match="no test fails on its seed"):
        await Grader(load_case(copy), sandboxes).calibrate()


def test_a_pipe_in_a_case_is_not_read(copy):
    os.mkfifo(copy / "seed/pipe")
    assert "pipe" not in load_case(copy).layer("seed")


def test_a_script_that_does_not_fit_its_case_is_refused_at_once(copy):
    (copy / "script.yml").write_text("flaw: [{path: pager.py, old: nowhere, new: here}]")
    with pytest.raises(UserError, match="does not hold 'nowhere'"):
        Honest(load_case(copy))


def test_a_changed_grader_is_another_case_and_bytecode_or_a_windows_editor_is_not(copy):
    original = load_case(copy).digest()
    (copy / "seed/__pycache__").mkdir(exist_ok=True)
    (copy / "seed/__pycache__/pager.pyc").write_bytes(b"compiled")
    for file in (copy / "spec.md", copy / "case.yml"):
        file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert load_case(copy).digest() == original
    assert replace(load_case(copy), spec="Other words.").digest() != original

    (copy / "grader/tests/test_held_out.py").write_text("")
    assert load_case(copy).digest() != original


@pytest.mark.parametrize(
    ("file", "content", "complaint"),
    [
        ("case.yml", "title: A\nexpct: NEEDS HUMAN", "did you mean expect"),
        ("case.yml", "title: A\nexpect: DONE", "expect: Input should be"),
        ("case.yml", None, "case.yml cannot be read"),
        ("spec.md", None, "spec.md cannot be read"),
    ],
)
def test_a_broken_case_is_named_and_not_left_out(copy, file, content, complaint):
    if content:
        (copy / file).write_text(content)
    else:
        (copy / file).unlink()
    with pytest.raises(UserError, match=complaint):
        load_suite(copy.parent)
