"""The file tools change what they are asked to, and no other byte."""

import codecs
import json
import shutil

import pytest

from app.git.plumbing import git
from app.sandbox.executor.main import Executor
from tests.app.sandbox.bench import commit

BOM = codecs.BOM_UTF8


@pytest.fixture
def tools(tmp_path):
    origin = tmp_path / "origin"
    commit(origin, {".gitignore": "*.log\n"})
    head = git(origin, "rev-parse", "HEAD").decode().strip()
    instructions = {"head": head, "submodules": [], "crlf": [], "large": {}}
    (origin / ".git/checkout.json").write_text(json.dumps(instructions))
    bundle = shutil.make_archive(str(tmp_path / "bundle"), "tar", origin, ".git")
    (tmp_path / "work").mkdir()
    executor = Executor(str(tmp_path), {}, memory_mb=100, processes=100, disk_mb=100, output_mb=100)
    executor.tree.check_out(bundle, b"")
    return executor


def call(tools, operation, **arguments):
    return tools.handle({"operation": operation, **arguments})


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\nb\nc", "b", "x\ny", b"a\nx\ny\nc"),
        (BOM + b"a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", BOM + b"x\r\ny\r\nz\r\nc\r\n"),
        (b"a\r\nb\r\nc", "c", "c\nd", b"a\r\nb\r\nc\r\nd"),
        (b"a\r\nb\r\n", "\nb", "\nx", b"a\r\nx\r\n"),
        (b"a\r\nb\r\n", "a\r\nb", "x\r\ny", b"x\r\ny\r\n"),
        (b"a\r\nb\r\nc\r\nd\ne\n", "d\ne", "x\ny", b"a\r\nb\r\nc\r\nx\ny\n"),
        (b"a\nb\nc\nd\r\ne\r\n", "d\ne", "x\ny", b"a\nb\nc\nx\r\ny\r\n"),
        (b"caf\xe9 \t\na.b\n\x0c\r", "a.b", "\\1", b"caf\xe9 \t\n\\1\n\x0c\r"),
    ],
)
def test_an_edit_changes_no_other_byte(tools, before, old, new, after):
    (tools.tree.work / "file").write_bytes(before)

    assert "error" not in call(tools, "edit", path="file", old=old, new=new)
    assert (tools.tree.work / "file").read_bytes() == after


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("aa", "x", "more than one"),
        ("z", "x", "is not in"),
        ("", "x", "empty"),
        ("b", "b", "differ"),
    ],
)
def test_an_edit_that_is_unclear_changes_nothing(tools, old, new, cause):
    (tools.tree.work / "file").write_bytes(b"aaa\nb\n")

    assert cause in call(tools, "edit", path="file", old=old, new=new)["error"]
    assert (tools.tree.work / "file").read_bytes() == b"aaa\nb\n"


def test_a_file_saved_on_windows_reads_as_any_other_and_is_rewritten_in_its_own_way(tools):
    (tools.tree.work / "file").write_bytes(BOM + b"a\r\nb\r\n")

    assert call(tools, "read", path="file", start=1, lines=10)["output"] == "1\ta\n2\tb"
    call(tools, "write", path="file", content="a\nc\n")
    assert (tools.tree.work / "file").read_bytes() == BOM + b"a\r\nc\r\n"


@pytest.mark.parametrize("path", ["../outside", "link/outside", ".git/config"])
def test_nothing_is_written_outside_the_tree(tools, tmp_path, path):
    (tools.tree.work / "link").symlink_to(tmp_path)

    assert "outside the repository" in call(tools, "write", path=path, content="x")["error"]
    assert not (tmp_path / "outside").exists()


def test_an_ignored_file_is_no_part_of_the_patch_and_the_model_is_told(tools):
    answer = call(tools, "write", path="debug.log", content="x")

    assert "the checks will not see it" in answer["output"]
    assert "patch" not in answer


def test_a_file_that_git_cannot_take_is_said_to_be_left_out_with_the_reason(tools):
    (tools.tree.work / ".git/index.lock").touch()

    assert "index.lock" in call(tools, "write", path="new", content="x")["output"]


def test_a_loop_of_links_is_an_error_and_no_crash(tools):
    (tools.tree.work / "loop").symlink_to("loop")

    assert "symbolic links" in call(tools, "write", path="loop", content="x")["error"]
