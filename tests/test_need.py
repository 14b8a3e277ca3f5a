"""`scripts/need`, on a PATH of stand-ins that install nothing."""

import subprocess
from pathlib import Path

import pytest

NEED = Path(__file__).parents[1] / "scripts/need"
USER = {"id": "echo 1000", "apt-get": "exit 1"}


def need(folder, programs):
    for name, script in programs.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
    command = [NEED, "bwrap", "bubblewrap"]
    return subprocess.run(command, env={"PATH": str(folder)}, capture_output=True, text=True)


def test_a_user_installs_through_sudo_even_if_one_source_cannot_be_updated(tmp_path):
    done = need(tmp_path, USER | {"sudo": 'echo "sudo $*"; [ "$2" != update ]'})

    assert done.returncode == 0
    assert done.stdout.endswith("apt-get install -y -qq bubblewrap\n")


@pytest.mark.parametrize("sudo", [{}, {"sudo": "exit 1"}], ids=["no sudo", "sudo refuses"])
def test_a_user_who_cannot_install_is_told_which_package_is_needed(tmp_path, sudo):
    done = need(tmp_path, USER | sudo)

    assert done.returncode == 2
    assert "needs the system package bubblewrap" in done.stderr
