"""Git that the machine fails must not pass for git's verdict on a patch."""

import os

import pytest

from app.git.clone import Clone
from app.git.plumbing import BrokenOff


@pytest.mark.parametrize(
    ("end", "cause"),
    [
        ("kill -9 $$", "killed by signal 9"),
        (
            "echo 'fatal: unable to write loose object file: No space left on device' >&2;"
            " exit 128",
            "No space left",
        ),
    ],
)
async def test_git_that_is_killed_or_has_no_room_names_that_cause(
    end, cause, tmp_path, monkeypatch
):
    (tmp_path / "git").write_text(f"#!/bin/sh\n{end}\n")
    (tmp_path / "git").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)

    with pytest.raises(BrokenOff, match=cause):
        await Clone(tmp_path).apply("HEAD", b"")
