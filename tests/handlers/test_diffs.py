"""A diff from git, laid out for a page."""

from evals.simulator.github.bare import Bare
from handlers.runs.diffs import LINES_A_FILE, by_file


def files_between(folder, before, after):
    bare = Bare(folder / "repo")
    first = bare.commit("main", None, before, "maintainer", "Start")
    second = bare.commit("main", first, after, "maintainer", "Change")
    diff = bare.raw("diff-tree", "-p", "-M", "--binary", first, second)
    return {file.path: file for file in by_file(diff.decode(errors="replace"))}


def test_every_kind_of_change_is_named_by_its_real_path(tmp_path):
    before = {"old name.txt": "kept\n", "gone.txt": "a\n"}
    after = {
        "old name.txt": None,
        "plan b/new name.txt": "kept\n",
        "gone.txt": None,
        'café "1".txt': "b\n",
        "a b/logo.png": b"\0\1",
    }

    files = files_between(tmp_path, before, after)

    assert {path: file.remark for path, file in files.items()} == {
        "plan b/new name.txt": "moved from old name.txt",
        "gone.txt": "deleted",
        'café "1".txt': "new",
        "a b/logo.png": "new, binary",
    }


def test_lines_are_numbered_and_content_cannot_pass_for_a_header_or_hide(tmp_path):
    before = {"notes.sql": "one\n-- a/two\n"}
    after = {"notes.sql": "one\n++ b/two\ndiff --git a/x b/x\r\nadmin\u202e = 1\n"}

    [file] = files_between(tmp_path, before, after).values()

    assert [(line.kind, line.old_number, line.new_number, line.text) for line in file.lines] == [
        ("hunk", None, None, ""),
        ("same", 1, 1, "one"),
        ("removed", 2, None, "-- a/two"),
        ("added", None, 2, "++ b/two"),
        ("added", None, 3, "diff --git a/x b/x"),
        ("added", None, 4, "admin\ufffd = 1"),
    ]


def test_a_long_file_is_cut_and_still_counted_whole(tmp_path):
    [file] = files_between(tmp_path, {"a": ""}, {"a": "line\n" * 3000}).values()

    assert (file.added, len(file.lines), file.lines_left_out) == (3000, LINES_A_FILE, 2001)
