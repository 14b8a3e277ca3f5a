"""Mistakes that any command can meet."""

import os

import git
import pytest

from tests.kit import frankie

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("arguments", "variables", "cause"),
    [
        (["build", "spec.md"], {"PATH": "/nowhere"}, "git is not on the PATH"),
        (["guard", "HEAD~", "HEAD"], {"PATH": "/nowhere"}, "git is not on the PATH"),
        (["agent", os.fsdecode(b"caf\xe9")], {}, "is not UTF-8"),
        (
            ["dashboard", "--host", "a..b"],
            {"FRANKIE_DASHBOARD_TOKEN": "x" * 16},
            "no address of this machine",
        ),
    ],
)
async def test_a_mistake_exits_2_with_one_line(simulator, tmp_path, arguments, variables, cause):
    git.Repo.init(folder := tmp_path / "project")

    status, _, errors = await frankie(
        *arguments, env=simulator.environment(**variables), cwd=folder
    )

    assert (status, len(errors.splitlines())) == (2, 1)
    assert cause in errors


async def test_a_terminal_that_lacks_a_letter_gets_an_escape(simulator, tmp_path):
    (folder := tmp_path / "\N{RIGHTWARDS ARROW}").mkdir()
    (folder / "go.mod").touch()
    env = simulator.environment(PYTHONIOENCODING="latin-1")

    status, output, _ = await frankie("profile", env=env, cwd=tmp_path)

    assert (status, "\\u2192" in output) == (0, True)
