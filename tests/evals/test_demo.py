import os

import pytest

from evals.demo.show import _real_model
from pipeline.errors import UserError
from tests.kit import READY, frankie


@pytest.mark.slow
async def test_the_demo_tells_its_whole_story_whatever_the_operator_has_set(tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/__init__.py").write_text("raise SystemExit('the wrong app')")
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(tmp_path),
        "PYTHONPATH": ".",
        "COLUMNS": "200",
        "FRANKIE_MODEL": "no-such-model",
    }
    env["http_proxy"] = "http://127.0.0.1:1"

    status, output, errors = await frankie("demo", env=env, cwd=tmp_path)

    assert (status, errors) == (0, "")
    beats = [
        "model is scripted",
        "SPEC INCOMPLETE",
        "refuses a cheat",
        "The examiner catches a bug",
        "CI is red",
        "Fixed in",
        READY,
        "Receipt for",
    ]
    for beat in beats:
        assert beat in output
        output = output.partition(beat)[2]
    assert not (tmp_path / ".frankie").exists()


def test_the_live_demo_uses_the_operators_provider_or_says_where_the_key_goes(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("FRANKIE_HOME", str(tmp_path))
    with pytest.raises(UserError, match=f"{tmp_path}/.env"):
        _real_model()

    monkeypatch.setenv("FRANKIE_PROVIDER", "bedrock")
    assert _real_model()["provider"] == "bedrock"
