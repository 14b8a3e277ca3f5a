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
        (["dashboard", "--host", "a..b"], {"FRANKIE_DASHBOARD_TOKEN": "x" * 16}, "no address of this machine"),
    ],
)
async def test_a_mistake_exits_2_with_one_line(simulator, tmp_path, arguments, variables, cause):
    git.Repo.init(folder := tmp_path / "project")

    status, _, errors = await frankie(*arguments, env=simulator.environment(**variables), cwd=folder)

    assert (status, len(errors.splitlines())) == (2, 1)
    assert cause in errors
