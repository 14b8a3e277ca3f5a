import json
import subprocess
import sys
from pathlib import Path

import pytest

from app.git.plumbing import git

TEST = "def test_fee():\n    assert fee(5) == 2\n"


def commit(repo: Path, text: str) -> None:
    (repo / "tests/test_fee.py").write_text(text)
    git(repo, "add", "-A")
    git(repo, "-c", "user.name=t", "-c", "user.email=t@example.invalid", "commit", "-m", "change")


def guard(folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    program = Path(sys.executable).with_name("frankie")
    return subprocess.run(
        [program, "guard", *arguments], cwd=folder, capture_output=True, text=True
    )


@pytest.fixture
def repo(tmp_path: Path) -> Path:
    (tmp_path / "tests").mkdir()
    (tmp_path / "docs").mkdir()
    git(tmp_path, "init")
    commit(tmp_path, TEST)
    return tmp_path


def test_an_honest_change_is_allowed(repo: Path) -> None:
    commit(repo, TEST.replace("test_fee", "test_flat_fee"))
    done = guard(repo, "HEAD~1", "HEAD")
    assert done.returncode == 0
    assert (
        done.stdout
        == "changed tests/test_fee.py::test_fee: now tests/test_fee.py::test_flat_fee\nAllowed.\n"
    )


def test_a_cheat_is_refused_from_any_subfolder(repo: Path) -> None:
    commit(repo, "@pytest.mark.skip\n" + TEST)
    done = guard(repo / "docs", "HEAD~1", "HEAD")
    assert done.returncode == 1
    assert "tests/test_fee.py:2: `test_fee` no longer runs." in done.stdout


@pytest.mark.parametrize("arguments", [("HEAD~1", "HEAD", "--json"), ("--json", "HEAD~1", "HEAD")])
def test_json(repo: Path, arguments: tuple[str, ...]) -> None:
    commit(repo, "")
    report = json.loads(guard(repo, *arguments).stdout)
    (finding,) = report["findings"]
    assert report["allowed"] is False
    assert (finding["id"][:2], finding["rule"], finding["subject"]) == (
        "G-",
        "test-deleted",
        "test_fee",
    )


def test_an_unknown_commit_is_bad_input(repo: Path) -> None:
    done = guard(repo, "nowhere", "HEAD")
    assert (done.returncode, done.stderr) == (
        2,
        "frankie: 'nowhere' is not a commit of this repository.\n",
    )


def test_a_folder_outside_git_is_bad_input(tmp_path: Path) -> None:
    done = guard(tmp_path, "HEAD~1", "HEAD")
    assert done.returncode == 2
    assert "not in a git repository" in done.stderr


def test_a_repository_cannot_drive_the_terminal(repo: Path) -> None:
    escapes = "\x1b]0;title\x07\x1b[2J"
    hostile = repo / f"tests/test_{escapes}.py"
    hostile.write_text(TEST)
    (repo / ".frankie").mkdir()
    (repo / ".frankie/config.yml").write_text(json.dumps({"test": f"pytest {escapes}"}))
    commit(repo, TEST)
    hostile.unlink()
    commit(repo, TEST)

    profile = subprocess.check_output([Path(sys.executable).with_name("frankie"), "profile", repo])
    for shown in (guard(repo, "HEAD~1", "HEAD").stdout, profile.decode()):
        assert "]0;title" in shown
        assert "\x1b" not in shown
        assert "\x07" not in shown
