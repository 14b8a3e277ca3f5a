import json
import subprocess

import pytest

from evals.replies import BUILDER, GATE, accept, edit, finish, question
from tests.kit import ADD_DOUBLE, CALC, CRITERION, FILES, SPEC, asked, frankie

pytestmark = pytest.mark.slow


def git(folder, *arguments):
    who = ("-c", "user.name=maintainer", "-c", "user.email=maintainer@example.invalid")
    return subprocess.run(
        ["git", "-C", folder, *who, *arguments], check=True, capture_output=True, text=True
    ).stdout


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    for path, content in (FILES | {"app/__init__.py": "raise SystemExit('the wrong app')"}).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(content)
    git(folder, "init", "-q")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Start")
    (folder / "Double It.md").write_bytes(
        b"\xef\xbb\xbf" + f"{SPEC}\r\n<!-- Say why. -->\r\n".encode()
    )
    return folder


async def build(world, project, *more):
    status, output, _ = await frankie(
        "build", "Double It.md", "--json", *more, env=world.environment(), cwd=project
    )
    return status, json.loads(output)


async def test_a_spec_is_built_on_a_new_branch_and_the_working_tree_is_left_alone(
    simulator, project
):
    (project / "calc.py").write_text("unfinished work")
    simulator.script.will(BUILDER, ADD_DOUBLE, finish("Add double"))

    status, report = await build(simulator, project)

    assert (status, report["state"]) == (0, "READY FOR 1ST HUMAN REVIEW")
    assert report["branch"].startswith("frankie/double-it-")
    assert git(project, "show", f"{report['branch']}:calc.py") == CALC
    assert (project / "calc.py").read_text() == "unfinished work"
    assert f"\n{SPEC}\n</spec>" in asked(simulator, GATE)[0].text


async def test_a_vague_spec_exits_1_with_its_gaps_until_it_is_forced(simulator, project):
    simulator.script.will(GATE, question("Twice what?"))
    status, report = await build(simulator, project)
    assert (status, report["branch"], report["gate"]["gaps"]) == (1, None, ["Twice what?"])

    simulator.script.will(GATE, accept(CRITERION))
    simulator.script.will(BUILDER, ADD_DOUBLE, finish())
    status, report = await build(simulator, project, "--force")
    assert (status, report["state"]) == (0, "READY FOR 1ST HUMAN REVIEW")


async def test_a_refused_change_goes_on_once_its_finding_is_allowed(simulator, project):
    skip = edit(
        "tests/test_add.py", "    def test_add", "    @unittest.skip('no')\n    def test_add"
    )
    simulator.script.will(BUILDER, ADD_DOUBLE + skip, finish())
    simulator.script.will(BUILDER, finish())
    status, report = await build(simulator, project)
    assert (status, report["branch"]) == (1, None)

    status, report = await build(simulator, project, "--allow", report["stop"]["detail"].split()[0])
    assert (status, report["state"]) == (0, "READY FOR 1ST HUMAN REVIEW")


@pytest.mark.parametrize(
    ("arguments", "without", "cause"),
    [
        (["missing.md"], "", "missing.md cannot be read"),
        (["tests/__init__.py"], "", "is empty"),
        (["Double It.md", "--repo", "/"], "", "not a git repository"),
        (["Double It.md", "--allow", "G-12345678"], "", "No finding G-12345678"),
        (["Double It.md"], "ANTHROPIC_API_KEY", "ANTHROPIC_API_KEY"),
    ],
)
async def test_a_mistake_exits_2_with_its_cause(simulator, project, arguments, without, cause):
    env = {name: value for name, value in simulator.environment().items() if name != without}

    status, _, errors = await frankie("build", *arguments, env=env, cwd=project)

    assert status == 2
    assert cause in errors and len(errors.splitlines()) == 1
