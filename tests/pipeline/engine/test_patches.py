"""Reading the patches that git writes."""

import git
import pytest

from pipeline.engine.patches import changed_files, for_reading


@pytest.fixture
def patch_for(tmp_path):
    repo = git.Repo.init(tmp_path)

    def patch_for(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(content)
        repo.git.add("--all")
        diff = repo.git(c="core.quotePath=false").diff
        return diff("--cached", "--binary", "--full-index").encode() + b"\n"

    return patch_for


@pytest.mark.parametrize("name", ["plan b/x.md", "a b.md", "b/é.py"])
@pytest.mark.parametrize("content", [b"++ a b\n", b"", b"\0\1"])
def test_a_file_is_named_as_it_is(patch_for, name, content):
    patch = patch_for({name: content})
    assert changed_files(patch) == [name]
    assert f"diff --git a/{name} b/{name}\n" in for_reading(patch)


def test_only_files_that_differ_between_two_patches_have_changed(patch_for):
    before = patch_for({"same.py": b"1\n", "text.py": b"1\n", "logo.png": b"\0\1"})
    after = patch_for({"text.py": b"2\n", "logo.png": b"\0\2"})
    assert changed_files(after, before) == ["logo.png", "text.py"]


def test_a_reader_gets_the_hunks_without_ids_or_binary_content(patch_for):
    text = for_reading(patch_for({"a.py": b"index = 1\n", "logo.png": b"\0\1"}))
    assert "+index = 1\n" in text
    assert "\nindex " not in text
    assert "literal" not in text


def test_a_broken_patch_names_no_file():
    assert changed_files(b"@@ -1 +1 @@\n") == []
