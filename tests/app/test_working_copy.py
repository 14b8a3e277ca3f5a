import subprocess

import git
import pytest

from app.git.working_copy import WorkingCopy, repository_root
from pipeline.errors import UserError


@pytest.fixture
def copy(tmp_path):
    root = tmp_path / "repo"
    git.Repo.init(root)
    return WorkingCopy(root / "home/clone.git", root, root / "home")


async def test_links_stay_links_and_frankies_own_home_is_left_out(copy):
    empty = await copy.snapshot()
    await copy.bundle(empty, copy.root / "home/empty.bundle")
    (copy.root / "home/.env").write_text("ANTHROPIC_API_KEY=x")
    (copy.root / "link").symlink_to("home/.env")

    changes = await copy.changes(empty, await copy.snapshot())

    assert [(change.path, change.after) for change in changes] == [("link", b"home/.env")]


async def test_a_patch_that_is_already_applied_is_no_conflict(copy):
    before = await copy.snapshot()
    (copy.root / "a.py").write_text("x = 1\n")
    assert await copy.copy_back(await copy.patch(before, await copy.snapshot())) == ""


@pytest.mark.parametrize("path", ["../outside", ".git/hooks/pre-commit", "link/outside"])
async def test_a_patch_cannot_write_outside_the_persons_files(copy, path):
    (copy.root / "link").symlink_to("..")
    await copy.snapshot()
    header = f"diff --git a/{path} b/{path}\nnew file mode 100755\n"
    patch = header + f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+x\n"
    assert await copy.copy_back(patch.encode())
    assert not (copy.root / path).exists()


@pytest.mark.parametrize("name", [".", "absent"])
def test_a_folder_that_is_no_repository_is_refused(tmp_path, name):
    with pytest.raises(UserError, match="not in a git repository"):
        repository_root(tmp_path / name)


async def test_a_sandbox_gets_the_persons_history_and_tags_under_their_files(copy, tmp_path):
    theirs = git.Repo(copy.root)
    theirs.index.commit("First", author=git.Actor("A", "a@example.com"))
    theirs.create_tag("v1")
    (copy.root / "a.py").write_text("x = 1\n")

    await copy.bundle(await copy.snapshot(), tmp_path / "bundle")

    subprocess.run(["tar", "-xf", "bundle"], cwd=tmp_path, check=True)
    in_sandbox = git.Git(tmp_path)
    assert in_sandbox.log("--format=%s").split("\n") == ["The work as it stands", "First"]
    assert in_sandbox.describe("--tags").startswith("v1-1-g")
