import os

import pytest

from tests.kit import READY, frankie


@pytest.mark.slow
async def test_the_demo_tells_its_whole_story_whatever_the_operator_has_set(tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/__init__.py").write_text("raise SystemExit('the wrong app')")
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "COLUMNS": "200", "FRANKIE_MODEL": "no-such-model"}

    status, output, errors = await frankie("demo", env=env, cwd=tmp_path)

    assert (status, errors) == (0, "")
    beats = ["model is scripted", "SPEC INCOMPLETE", "refuses a cheat", "CI is red", "Fixed in", READY, "Receipt for"]
    for beat in beats:
        assert beat in output
        output = output.partition(beat)[2]
    assert not (tmp_path / ".frankie").exists()
