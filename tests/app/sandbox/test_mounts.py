import subprocess

from app.settings import Settings
from evals.suite.grader import grading_sandboxes


def test_the_operators_home_is_hidden_under_a_toolchain_even_from_an_evaluation(
    tmp_path, monkeypatch
):
    home = tmp_path / "home"
    home.mkdir()
    (home / ".env").write_text("key")
    (tmp_path / "tool").write_text("tool")
    monkeypatch.setenv("FRANKIE_HOME", str(home))

    with grading_sandboxes(Settings(sandbox_toolchains=(tmp_path,))) as sandboxes:
        command = sandboxes.command([], "cat", str(tmp_path / "tool"), str(home / ".env"))
        assert subprocess.run(command, capture_output=True, text=True).stdout == "tool"


def test_a_dns_library_finds_the_settings_that_it_needs_to_load():
    with grading_sandboxes(Settings()) as sandboxes:
        command = sandboxes.command([], "cat", "/etc/resolv.conf")
        settings = subprocess.run(command, capture_output=True, text=True).stdout

    assert settings.startswith("nameserver ")
